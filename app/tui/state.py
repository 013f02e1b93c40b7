"""What the explorer's screens and widgets may ask of the app. It imports none of them, so all of them can import it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from textual import work
from textual.app import App
from textual.notifications import SeverityLevel
from textual.reactive import reactive, var
from textual.screen import ModalScreen

from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import ANSI, Palette
from topotext.app.drawing.text import visible
from topotext.app.tui.messages import ShowError, WatchRun
from topotext.engine.errors import TopotextError
from topotext.engine.files import typed_path
from topotext.engine.runs.folder import TOPICS, Run
from topotext.engine.runs.overview import RunSnapshot, snapshot_of, survey
from topotext.engine.runs.store import list_runs
from topotext.engine.settings import ReadOptions

if TYPE_CHECKING:
    from topotext.engine.splits.statistics import Summary

Answer = TypeVar("Answer")


class ExplorerApp(App[None]):
    """The state that the screens share: the data in view, the runs, and the screens visited."""

    DEFAULT_MODE = "data"

    current_run: reactive[Run | None] = reactive(None)
    """The run that Inspect, Review and Topics show."""
    runs: var[tuple[RunSnapshot, ...]] = var(())
    """Every run, newest first, at most a second old."""
    summaries: var[dict[str, "Summary"]] = var(dict)
    """Of each source that the Data screen has read."""
    palette: reactive[Palette] = reactive(ANSI)
    """The theme's colours, for drawings."""

    def __init__(self, data: str | None = None) -> None:
        super().__init__()
        given = Run(typed_path(data).resolve()) if data else None
        self._opened = [given] if given and given.exists else []
        """Runs opened from their folders, such as someone else's export. They are listed until the explorer closes."""
        self.data = None if self._opened else data
        self.data_in_view = self.data or "sample", ReadOptions()
        """What the Data screen shows, with which Label and the Train form first open."""
        self._surveying = asyncio.Lock()
        self._visited = [self.DEFAULT_MODE]
        self._awaited: Run | None = None
        """A run that becomes the current one once it has weights."""

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """The app catches what an action or a worker raises, but not what a message's handler does."""
        try:
            yield
        except (TopotextError, OSError) as error:
            self.post_message(ShowError(error))

    def tell(
        self, *lines: str, title: str = "", severity: SeverityLevel = "information", timeout: float | None = None
    ) -> None:
        """A notification whose words are text, never markup. Empty lines are left out."""
        words = "\n".join(visible(line) for line in lines if line)
        self.notify(words, title=visible(title), severity=severity, timeout=timeout, markup=False)

    def ask(self, dialog: ModalScreen[Answer | None], then: Callable[[Answer], object]) -> None:
        """The dialog opens within the key's own action, or what is typed ahead would be taken for more keys."""

        def answered(answer: Answer | None) -> None:
            if answer is not None:
                with self.showing_errors():
                    then(answer)

        self.push_screen(dialog, answered)

    async def survey_runs(self) -> None:
        """Other processes train, rename and delete runs, so they are polled."""
        async with self._surveying:
            before = {snapshot.run: snapshot for snapshot in self.runs}
            self.runs = await asyncio.to_thread(survey, self.runs, self._opened)
        self._update_current_run()
        for now in self.runs:
            ended = now.run in before and before[now.run].live and not now.live
            if ended and self.current_mode != "train" and not now.manifest.benchmark:
                score = f"Its accuracy is {percent(now.scores.accuracy)}." if now.scores and now.finished else ""
                self.tell(f"{now.manifest.name} has ended: {now.status}.", score)

    def live_runs(self) -> list[RunSnapshot]:
        """In the order in which they train."""
        return sorted((each for each in reversed(self.runs) if each.live), key=lambda each: each.status != "running")

    async def open_run(self, run: Run) -> None:
        """List a run where it is, make it the current run, and show it. Nothing is written to its folder."""
        snapshot = await asyncio.to_thread(snapshot_of, run)
        self._opened.insert(0, run)
        await self.survey_runs()
        if snapshot.has_weights:
            self.current_run, self._awaited = run, None
        await self.action_show("runs")

    def _update_current_run(self) -> None:
        if self._awaited and self._awaited.has_weights:
            self.current_run, self._awaited = self._awaited, None
        elif not (self.current_run and self.current_run.exists):
            trained = (run for run, manifest in list_runs() if run.has_weights and manifest.benchmark is None)
            self.current_run = next(trained, None)

    def stop_run(self, snapshot: RunSnapshot) -> None:
        snapshot.run.request_stop()
        self.call_later(self.survey_runs)
        self.tell(f"Stopping {snapshot.manifest.name}. Its best weights are kept.", timeout=3)

    @work(thread=True)
    def resume_run(self, run: Run) -> None:
        from topotext.engine.workers.launch import resume_training

        resume_training(run)
        self.post_message(WatchRun(run))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Topics is a tab only for a run that has them."""
        run = self.current_run
        return (action, parameters) != ("show", ("topics",)) or bool(run and (run.path / TOPICS).is_file())

    async def action_show(self, name: str) -> None:
        if name != self.current_mode:
            self._visited = [*(visited for visited in self._visited if visited != name), name]
            await self.switch_mode(name)

    async def action_go_back(self) -> None:
        if len(self._visited) > 1:
            self._visited.pop()
            await self.switch_mode(self._visited[-1])
