"""One line of text."""

from textual.app import ComposeResult
from textual.widgets import Input, Static

from topotext.app.drawing.text import plain, visible
from topotext.app.tui.dialogs.base import Dialog


class Prompt(Dialog[str | None]):
    def __init__(self, title: str, question: str = "", value: str = "") -> None:
        super().__init__(title)
        self._question, self._value = question, value

    def compose_body(self) -> ComposeResult:
        if self._question:
            yield Static(plain(self._question), classes="question")
        yield Input(visible(self._value), compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)
