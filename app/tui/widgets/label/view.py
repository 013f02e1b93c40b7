"""What the Label screen's views share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from textual.containers import Vertical
from textual.message import Message
from textual.screen import ModalScreen

from topotext.app.tui.messages import ShowError
from topotext.app.tui.state import ExplorerApp
from topotext.engine.errors import TopotextError
from topotext.engine.labelling.session import LabellingSession

Answer = TypeVar("Answer")


class LabelView(Vertical):
    """It is shown only once it has a session."""

    app: ExplorerApp
    session: LabellingSession
    hint = ""
    """What the status line says when the view opens."""

    @dataclass
    class Changed(Message):
        """The session has changed, as this sentence says."""

        sentence: str
        go_to: str | None = None

    def redraw(self) -> None:
        raise NotImplementedError

    def take_focus(self) -> None:
        raise NotImplementedError

    def changed(self, sentence: str, go_to: str | None = None) -> None:
        self.session.refresh()
        self.redraw()
        self.post_message(self.Changed(sentence, go_to))

    def ask(self, dialog: ModalScreen[Answer | None], then: Callable[[Answer], object]) -> None:
        """The dialog opens within the key's own action, or what is typed ahead would be taken for more keys."""

        def answered(answer: Answer | None) -> None:
            try:
                if answer is not None:
                    then(answer)
            except (TopotextError, OSError) as error:
                self.post_message(ShowError(error))

        self.app.push_screen(dialog, answered)
