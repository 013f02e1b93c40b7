"""Whether a new run is better than the one in use, on rows that neither trained on."""

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from topotext.app.drawing.paired import paired_report
from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs.base import Dialog
from topotext.app.tui.dialogs.browse import Browse
from topotext.app.tui.dialogs.projects import name_of
from topotext.app.tui.widgets.job_bar import JobBar
from topotext.engine.errors import TopotextError
from topotext.engine.files import ASSETS
from topotext.engine.projects.lookup import project_with
from topotext.engine.records.review import PairedRuns
from topotext.engine.runs.folder import Run
from topotext.engine.workers.client import result_of
from topotext.engine.workers.requests import Compare

_LISTED = 100


class CompareRuns(Dialog[None]):
    """On the new run's data, or the project that has it, until another file is chosen."""

    CSS_PATH = ASSETS / "styles" / "projects.tcss"
    AUTO_FOCUS = "#report"
    BINDINGS = [Binding("o", "other_data", show=False)]
    hint = "↑↓ scroll · o compare on another file · esc close"

    def __init__(self, old: Run, new: Run) -> None:
        super().__init__(f"Is {new.manifest().name} better than {old.manifest().name}?")
        self._runs, self._bar, self._body = (old, new), JobBar(), Static()
        self._paired: PairedRuns | None = None
        self._data = ""

    def compose_body(self) -> ComposeResult:
        with VerticalScroll(id="report"):
            yield self._body
            yield self._bar

    def on_mount(self) -> None:
        if data := self._runs[1].settings().data:
            self._compare(str(project_with(data) or data))
        else:
            self._body.update("It names no data. o chooses a file to compare on.")

    @work(exclusive=True)
    async def _compare(self, data: str) -> None:
        self._paired, self._data = None, name_of(data)
        self._body.update(plain(f"Comparing on {self._data}…"))
        old, new = (str(run.path) for run in self._runs)
        try:
            self._paired = await self._bar.run("start", lambda report: result_of(Compare(old, new, data), report))
        except TopotextError as error:
            self._body.update(plain(str(error), self.app.palette.error))
        self.on_resize()

    def on_resize(self) -> None:
        if self._paired:
            lines = paired_report(self._paired, self._body.size.width, self.app.palette, _LISTED)
            lines[0].append_text(plain(f"  Compared on {self._data}.", f"not bold {self.app.palette.muted}"))
            self._body.update(Text("\n").join(lines))

    @work
    async def action_other_data(self) -> None:
        if path := await self.app.push_screen_wait(Browse()):
            self._compare(str(path))
