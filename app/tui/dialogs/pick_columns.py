"""What each of a file's columns holds, and how the file is read."""

from collections.abc import Sequence
from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Button, Input, OptionList, Static

from topotext.app.drawing.text import visible
from topotext.app.tui.dialogs.base import Dialog
from topotext.app.tui.widgets.fields import Choice, Field
from topotext.app.tui.widgets.value_list import NAME_WIDTH, NamedValue, ValueList
from topotext.engine.errors import InputError
from topotext.engine.settings import ReadOptions, column_setting

_ROLES = ("unused", "text", "label", "id", "parent")
_NOTE = "Several text columns are joined, and several may hold labels."
_NOTE_WIDTH = 66
_HOW_MANY = ("as in the file", "several")


class _Roles(ValueList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.accept", show=False)]


class PickColumns(Dialog[ReadOptions | None]):
    """Several columns may be text, and are joined. Several may be labels. Only one is the id, or the parent."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]
    hint = "↑↓ move · ←→ change · enter accept · esc cancel"

    def __init__(self, columns: Sequence[str], options: ReadOptions) -> None:
        super().__init__("Columns")
        roles = dict.fromkeys(options.text_column, "text") | dict.fromkeys(options.label_columns, "label")
        roles |= {options.id_column or "": "id", options.parent_column or "": "parent"}
        self._roles = {column: roles.get(column, "unused") for column in columns}
        self._note = Static(_NOTE, classes="muted", markup=False)
        self._empty_list = Choice(("none", "unlabelled"), options.empty_list or "none")
        self._how_many = Choice(_HOW_MANY, _HOW_MANY[options.multi_label])
        self._separator = Input(options.label_separator, placeholder="one label a cell", compact=True)
        self._encoding = Input(options.encoding, placeholder="found from the file", compact=True)

    def compose_body(self) -> ComposeResult:
        yield self._note
        yield _Roles()
        yield Field("label separator", self._separator)
        yield Field("encoding", self._encoding)
        yield Field("an empty list means", self._empty_list)
        yield Field("labels for a text", self._how_many)
        yield Button("Read the file", "primary", compact=True, action="screen.accept")

    def on_mount(self) -> None:
        self._list_roles()

    def on_value_list_stepped(self, event: ValueList.Stepped) -> None:
        self._roles[event.name] = event.choice or "unused"
        self._list_roles()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        """The list cuts a name short, and a survey's columns differ only at their ends."""
        name = visible(list(self._roles)[event.option_index][-200:])
        start = next(at for at in range(len(name) + 1) if cell_len(name[at:]) < _NOTE_WIDTH)
        self._note.update("…" * bool(start) + name[start:] if cell_len(name) > NAME_WIDTH else _NOTE)

    async def on_input_submitted(self) -> None:
        await self.run_action("accept")

    def _list_roles(self) -> None:
        self.query_one(ValueList).show(
            [NamedValue(column, role, _ROLES, role != "unused") for column, role in self._roles.items()]
        )

    def action_accept(self) -> None:
        named = {role: [column for column, its in self._roles.items() if its == role] for role in _ROLES}
        for role in ("id", "parent"):
            if len(named[role]) > 1:
                raise InputError(
                    f"Two {role} columns", f"Only one column can be the {role}.", "Set the others to unused."
                )
        options = ReadOptions(
            text_column=tuple(named["text"]),
            label_column=column_setting(named["label"]),
            id_column=next(iter(named["id"]), None),
            parent_column=next(iter(named["parent"]), None),
            multi_label=self._how_many.value == "several",
            label_separator=self._separator.value or None,
            encoding=self._encoding.value.strip() or None,
            empty_list="unlabelled" if self._empty_list.value == "unlabelled" else None,
        )
        self.dismiss(options)
