"""The names of labels, typed or pasted."""

from collections.abc import Callable, Iterable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Button, Static, TextArea

from topotext.app.tui.dialogs.base import Dialog


class AddNames(Dialog[dict[str, str] | None]):
    """Where `save` refuses the lines, the dialog stays open with them."""

    BINDINGS = [Binding("ctrl+s", "save", show=False)]
    hint = "ctrl+s save · esc cancel"

    def __init__(self, save: Callable[[Iterable[str]], dict[str, str]]) -> None:
        super().__init__("Add labels by name")
        self._save = save

    def compose_body(self) -> ComposeResult:
        yield Static("One a line, in plain words. A description can follow a colon.", classes="question")
        yield TextArea(compact=True, placeholder="refund: the customer wants their money back")
        yield Button("Save", "primary", compact=True, action="screen.save")

    def action_save(self) -> None:
        self.dismiss(self._save(self.query_one(TextArea).text.splitlines()))
