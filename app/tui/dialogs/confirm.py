"""Yes or no."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Button, Static

from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs.base import Dialog


class Confirm(Dialog[bool]):
    """Cancel has the focus, so that a stray enter destroys nothing."""

    AUTO_FOCUS = "#no"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("n", "cancel", "No"),
        Binding("left,right", "app.focus_next", show=False),
    ]
    hint = "y yes · n no"

    def __init__(self, title: str, question: str, verb: str = "Yes") -> None:
        super().__init__(title)
        self._question, self._verb = question, verb

    def compose_body(self) -> ComposeResult:
        yield Static(plain(self._question))
        with Horizontal(classes="buttons"):
            yield Button(self._verb, "error", id="yes", compact=True)
            yield Button("Cancel", id="no", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes")

    def action_cancel(self) -> None:
        self.dismiss(False)
