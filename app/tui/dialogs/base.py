"""The frame that every dialog shares."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen

from topotext.app.drawing.text import visible
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.styling import StyledOnce

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer], StyledOnce[Answer]):
    """A titled box around `compose_body`, with its keys in the lower border. Esc answers None.

    It answers once. Keys that were pressed before it could close do nothing.
    """

    app: ExplorerApp
    BINDINGS = [Binding("escape", "cancel", "Cancel")]
    hint = "enter accept · esc cancel"

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title
        self._answered = False
        self._close: Callable[[], object] | None = None

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title, box.border_subtitle = Content(visible(self._title)), Content(self.hint)
            yield from self.compose_body()

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def dismiss(self, result: Answer | None = None) -> AwaitComplete:
        """Textual closes whichever screen is on top, so a dialog that is covered waits until it shows again."""
        if not self._answered:
            self._answered, self._close = True, partial(super().dismiss, result)
            self.on_screen_resume()
        return AwaitComplete.nothing()

    def on_screen_resume(self) -> None:
        if self._close and self.is_active:
            close, self._close = self._close, None
            close()

    async def _on_message(self, message: Message) -> None:
        # A second enter may be on its way already, as a key or as a widget's message, and its handler would save again.
        if not (self._answered and (message.control or isinstance(message, events.Key))):
            await super()._on_message(message)

    def action_cancel(self) -> None:
        self.dismiss(None)


class Form(Dialog[Answer]):
    """The arrow keys move between its fields."""

    BINDINGS = [Binding("up", "app.focus_previous", show=False), Binding("down", "app.focus_next", show=False)]
