"""The rows of a form: a name beside a text field or a row of choices."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from topotext.app.drawing.text import visible


class Choice(Widget, can_focus=True):
    """A few values side by side, one of them chosen."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"choice--chosen"}
    BINDINGS = [
        Binding("left", "step(-1)", show=False),
        Binding("right,space", "step(1)", show=False),
    ]

    @dataclass
    class Changed(Message):
        choice: "Choice"

    def __init__(self, choices: Sequence[str], value: str, name: str | None = None) -> None:
        super().__init__(name=name)
        self.offer(choices, value)

    def offer(self, choices: Sequence[str], value: str) -> None:
        """Set what is shown, without announcing a change."""
        self.choices, self.value = list(dict.fromkeys([*choices, value])), value
        self.refresh()

    def _in_view(self) -> list[str]:
        """Those that fit, which always include the chosen one."""
        shown, index = self.choices, self.choices.index(self.value)
        while index and sum(len(choice) + 2 for choice in shown[: index + 1]) > self.size.width:
            shown, index = shown[1:], index - 1
        return shown

    def render(self) -> Content:
        chosen = self.get_visual_style("choice--chosen")
        parts = ((f"[{each}]", chosen) if each == self.value else f" {each} " for each in self._in_view())
        return Content.assemble(*parts)

    def action_step(self, step: int) -> None:
        self._choose(self.choices[(self.choices.index(self.value) + step) % len(self.choices)])

    def on_click(self, event: events.Click) -> None:
        column = event.x
        for choice in self._in_view():
            column -= len(choice) + 2
            if column < 0:
                return self._choose(choice)
        return None

    def _choose(self, value: str) -> None:
        self.value = value
        self.refresh()
        self.post_message(self.Changed(self))


class Field(Horizontal):
    def __init__(self, label: str, control: Widget) -> None:
        super().__init__()
        self._label, self.control = label, control

    def compose(self) -> ComposeResult:
        yield Static(Content(visible(self._label)), classes="field-name")
        yield self.control

    def on_click(self) -> None:
        self.control.focus()
