"""Yes or no."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Button, Static

from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs.base import Dialog


class Confirm(Dialog[bool]):
    """Where it is `destructive`, Cancel has the focus, so that a stray enter destroys nothing."""

    BINDINGS = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("n", "cancel", "No"),
        Binding("left,right", "app.focus_next", show=False),
    ]
    hint = "y yes · n no"

    def __init__(self, title: str, question: str, verb: str = "Yes", destructive: bool = True) -> None:
        super().__init__(title)
        self._question, self._verb, self._destructive = question, verb, destructive

    def on_mount(self) -> None:
        self.query_one("#no" if self._destructive else "#yes").focus()

    def compose_body(self) -> ComposeResult:
        yield Static(plain(self._question))
        with Horizontal(classes="buttons"):
            yield Button(self._verb, "error" if self._destructive else "primary", id="yes", compact=True)
            yield Button("Cancel", id="no", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes")

    def action_cancel(self) -> None:
        self.dismiss(False)
