"""One line of text."""

from textual.app import ComposeResult
from textual.widgets import Input, Static

from topotext.app.drawing.text import plain, visible
from topotext.app.tui.dialogs.base import Dialog
from topotext.app.tui.state import ExplorerApp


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


async def ask_line(app: ExplorerApp, title: str, question: str, value: str = "") -> str:
    """Without the spaces around it, and empty where it was cancelled. Call it from a worker."""
    return (await app.push_screen_wait(Prompt(title, question, value)) or "").strip()
