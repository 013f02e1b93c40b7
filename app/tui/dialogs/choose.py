"""One of a list, found by typing part of it."""

from collections.abc import Iterable
from typing import TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs.base import Dialog

Value = TypeVar("Value")


class Choose(Dialog[Value | None]):
    """`options` pairs what is shown with the value that it stands for."""

    BINDINGS = [
        Binding("up", "move('cursor_up')", show=False),
        Binding("down", "move('cursor_down')", show=False),
        Binding("pageup", "move('page_up')", show=False),
        Binding("pagedown", "move('page_down')", show=False),
    ]
    hint = "↑↓ move · enter choose · esc cancel"
    placeholder = "Type to filter"

    def __init__(
        self, title: str, options: Iterable[tuple[str | Text, Value]], empty: str = "Nothing matches."
    ) -> None:
        super().__init__(title)
        self._options = [(plain(shown) if isinstance(shown, str) else shown, value) for shown, value in options]
        self.matches = self._options
        self._empty = empty

    def compose_body(self) -> ComposeResult:
        yield Input(placeholder=self.placeholder, compact=True)
        choices = OptionList(compact=True, markup=False)
        choices.can_focus = False
        yield choices

    def on_mount(self) -> None:
        self.refill("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self.refill(event.value)

    def matching(self, typed: str) -> list[tuple[Text, Value]]:
        typed = typed.strip().casefold()
        matches = (option for option in self._options if typed in option[0].plain.casefold())
        return sorted(matches, key=lambda option: not option[0].plain.casefold().startswith(typed))

    def refill(self, typed: str) -> None:
        self.matches, choices = self.matching(typed), self.query_one(OptionList)
        choices.set_options([shown for shown, _ in self.matches] or [Option(self._empty, disabled=True)])
        choices.highlighted = 0 if self.matches else None

    def accept(self, value: Value) -> None:
        self.dismiss(value)

    async def action_move(self, action: str) -> None:
        await self.query_one(OptionList).run_action(action)

    def on_input_submitted(self) -> None:
        self.query_one(OptionList).action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.accept(self.matches[event.option_index][1])
