"""What Label, Map and Count share: a card stands in for their content until their worker has answered."""

from collections.abc import Callable, Iterable

from rich.text import Text

from topotext.app.drawing.run_status import job_line
from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs import Prompt
from topotext.app.tui.screens.base import ExplorerScreen
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.engine.errors import as_topotext_error
from topotext.engine.records.events import Progress


class WorkerScreen(ExplorerScreen):
    """Its body has `card` and `#content`, which shows once the screen has the class -ready."""

    AUTO_FOCUS = ""

    def __init__(self) -> None:
        super().__init__()
        self.card = DrawingView(id="card")
        self._began: Progress | None = None

    def forget(self) -> None:
        """Drop what the worker has sent."""
        raise NotImplementedError

    def show_card(self, title: str, *lines: str) -> None:
        self.forget()
        self._began = None
        self.remove_class("-ready")
        self.set_focus(None)
        self.refresh_bindings()
        self.card.show(lambda _, __, palette: [plain(title, "bold"), *(plain(line, palette.muted) for line in lines)])

    def show_failure(self, error: Exception, *way_out: str) -> None:
        shown = as_topotext_error(error)
        self.show_card(shown.title, shown.cause, shown.advice, *way_out)

    def show_progress(self, now: Progress, title: str = "", view: DrawingView | None = None) -> None:
        began = self._began = self._began if self._began and now.continues(self._began) else now
        head = [plain(title, "bold"), Text()] if title else []
        (view or self.card).show(lambda width, _, palette: [*head, job_line(began, now, min(width, 80), palette)])

    def ask_for_encoder(self, current: str, then: Callable[[str], None]) -> None:
        question = "A Hugging Face model, a folder, or multilingual for texts that are not in English."
        self.app.ask(Prompt("Encoder", question, current), lambda typed: then(typed.strip()))

    def warn_of_encoder(self, notices: Iterable[str]) -> None:
        for notice in notices:
            self.app.tell(f"{notice} Here, ctrl+e changes it.", severity="warning", timeout=15)
