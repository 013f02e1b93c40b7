"""What each of a file's columns holds, and how the file is read."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Button, Input, OptionList, Static

from topotext.app.drawing.text import visible
from topotext.app.tui.dialogs.base import Form
from topotext.app.tui.widgets.fields import Choice, Field
from topotext.app.tui.widgets.value_list import NAME_WIDTH, NamedValue, ValueList
from topotext.engine.errors import InputError
from topotext.engine.presets import SettingHelp, describe, read_options
from topotext.engine.settings import COLUMN_OPTIONS, ReadOptions

_ROLES = {each.name.removesuffix("_column"): each for each in describe(ReadOptions) if each.name in COLUMN_OPTIONS}
_FIELDS = [each for each in describe(ReadOptions) if each.name not in COLUMN_OPTIONS]
_NOTE = "Several text columns are joined, and several may hold labels."
_NOTE_WIDTH = 66


def _control(option: SettingHelp, value: object) -> Choice | Input:
    if option.is_switch:
        choices = option.wording.unset or "no", option.wording.on
        return Choice(choices, choices[bool(value)])
    if option.choices:
        return Choice(option.choices, str(value or option.choices[0]))
    return Input("" if value is None else str(value), placeholder=option.wording.unset, compact=True)


def _value(option: SettingHelp, control: Choice | Input) -> str | bool | None:
    """An empty field, or the first choice, leaves the option at its default."""
    if control.value == (control.choices[0] if isinstance(control, Choice) else ""):
        return None
    return option.is_switch or control.value


class _Roles(ValueList):
    BINDINGS = [Binding("enter", "screen.accept", show=False)]


class PickColumns(Form[ReadOptions | None]):
    """Several columns may be text, and are joined. Several may be labels. Only one is the id, or the parent."""

    hint = "↑↓ move · ←→ change · enter accept · esc cancel"

    def __init__(self, columns: Sequence[str], options: ReadOptions) -> None:
        super().__init__("Columns")
        named = options.named_columns()
        roles = {column: role for role, option in _ROLES.items() for column in named[option.name]}
        self._roles = {column: roles.get(column, "unused") for column in columns}
        self._note = Static(_NOTE, classes="muted", markup=False)
        self._controls = {option: _control(option, getattr(options, option.name)) for option in _FIELDS}

    def compose_body(self) -> ComposeResult:
        yield self._note
        yield _Roles()
        for option, control in self._controls.items():
            yield Field(option.wording.title or option.name.replace("_", " "), control)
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
            [NamedValue(column, role, ("unused", *_ROLES), role != "unused") for column, role in self._roles.items()]
        )

    def action_accept(self) -> None:
        values: dict[str, object] = {option.name: _value(option, each) for option, each in self._controls.items()}
        for role, option in _ROLES.items():
            columns = [column for column, its in self._roles.items() if its == role]
            if len(columns) > 1 and not option.is_list:
                cause = f"Only one column can be the {role}."
                raise InputError(f"Two {role} columns", cause, "Set the others to unused.")
            values[option.name] = columns if option.is_list else next(iter(columns), None)
        self.dismiss(read_options(values))
