"""Many named values in one widget, which opens at once where a field for each would take seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList

from topotext.app.drawing.text import padded, visible

NAME_WIDTH = 22


class NamedValue(NamedTuple):
    name: str
    value: str
    choices: Sequence[str] = ()
    changed: bool = False


class ValueList(OptionList):
    """It only asks for changes, and its owner shows them. Up and down leave it at its ends."""

    BINDINGS = [
        Binding("enter", "select", "Change"),
        Binding("left", "step(-1)", show=False),
        Binding("right,space", "step(1)", show=False),
    ]

    @dataclass
    class Stepped(Message):
        name: str
        choice: str | None
        """None for a value that has to be typed."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id, markup=False, compact=True)
        self._values: Sequence[NamedValue] = ()

    @property
    def current(self) -> NamedValue | None:
        return None if self.highlighted is None else self._values[self.highlighted]

    def show(self, values: Sequence[NamedValue]) -> None:
        index, scrolled, self._values = self.highlighted or 0, self.scroll_y, values
        self.set_options([_row(value) for value in values])
        self.scroll_y = scrolled
        self.highlighted = min(index, len(values) - 1) if values else None

    def action_cursor_up(self) -> None:
        if self.highlighted:
            super().action_cursor_up()
        else:
            self.screen.focus_previous()

    def action_cursor_down(self) -> None:
        if (self.highlighted or 0) < self.option_count - 1:
            super().action_cursor_down()
        else:
            self.screen.focus_next()

    def action_step(self, step: int) -> None:
        if current := self.current:
            choices = list(current.choices)
            index = choices.index(current.value) if current.value in choices else 0
            self.post_message(self.Stepped(current.name, choices[(index + step) % len(choices)] if choices else None))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.action_step(1)


def _row(named: NamedValue) -> Content:
    chosen = "bold $text-accent" if named.changed else ""
    choices = [(f"[{each}]", chosen) if each == named.value else (f" {each} ", "dim") for each in named.choices]
    value = choices or [(f" {visible(named.value)}", chosen)]
    return Content.assemble((padded(named.name, NAME_WIDTH).plain, "" if named.changed else "dim"), *value)
