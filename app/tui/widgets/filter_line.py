"""The line that `/` opens above a list."""

from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input


class FilterLine(Input):
    """It shows while it has the focus or holds something. Enter and esc go back to the list.

    Bind the key that opens it with `priority`, or the letters that arrive right behind that key are lost.
    """

    BINDINGS = [
        Binding("enter,down", "leave", "Keep the filter"),
        Binding("escape", "drop", "Clear it"),
    ]

    def __init__(self, filtered: Widget) -> None:
        super().__init__(placeholder="Type to filter", compact=True)
        self._filtered = filtered
        self.display = False

    def check_consume_key(self, key: str, character: str | None) -> bool:
        """Textual knows no character for this key, and would leave it to the binding that opens the filter."""
        return key == "slash" or super().check_consume_key(key, character)

    def open(self) -> None:
        self.display = True
        self.screen.set_focus(self)

    def action_leave(self) -> None:
        self.screen.set_focus(self._filtered)

    def action_drop(self) -> None:
        self.clear()
        self.action_leave()

    def on_blur(self) -> None:
        self.display = bool(self.value)
