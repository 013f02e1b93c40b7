"""What the Label screen's views share."""

from dataclasses import dataclass

from textual.containers import Vertical
from textual.message import Message

from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.listing import Listing
from topotext.engine.labelling.session import LabellingSession


class LabelView(Vertical):
    """It is shown only once it has a session. It has a list, or else takes the focus and the digit keys itself."""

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
        self.screen.set_focus(self if self.can_focus else self.query_one(Listing))

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return self.can_focus and key.isdigit()

    def changed(self, sentence: str, go_to: str | None = None) -> None:
        self.session.refresh()
        self.redraw()
        self.post_message(self.Changed(sentence, go_to))
