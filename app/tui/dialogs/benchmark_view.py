"""A benchmark's results so far, and the curves of its latest trial, whichever process runs it."""

import asyncio
from collections.abc import Sequence

from rich.console import Group, RenderableType
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static

from topotext.app.drawing import benchmark as drawing
from topotext.app.drawing import papers, run_charts, run_status
from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs.base import Dialog
from topotext.app.tui.dialogs.benchmarks import next_seeds
from topotext.app.tui.dialogs.prompt import Prompt
from topotext.app.tui.messages import WatchRun
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.chart_panel import ChartPanel
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.line import Line
from topotext.engine.errors import InputError
from topotext.engine.experiments.papers import Cell, all_results
from topotext.engine.experiments.plan import parse_seeds, seed_ranges
from topotext.engine.experiments.store import Benchmark, read_benchmark, stop_benchmark
from topotext.engine.experiments.worker import start_benchmark
from topotext.engine.runs.history import History
from topotext.engine.runs.overview import RunSnapshot


def stop(benchmark: Benchmark, app: ExplorerApp) -> None:
    if benchmark.running:
        stop_benchmark(benchmark)
        app.tell(f"Stopping {benchmark.title}. Its results are kept.", timeout=3)


class BenchmarkView(Dialog[None]):
    BINDINGS = [
        Binding("s", "stop", show=False),
        Binding("r", "resume", show=False),
        Binding("m", "more_seeds", show=False),
        Binding("w", "watch", show=False),
    ]
    hint = "↑↓ · s stop · r resume · m more seeds · w watch in Train · esc close"

    def __init__(self, benchmark: Benchmark) -> None:
        super().__init__(benchmark.title)
        self._benchmark = benchmark
        self._history: History | None = None
        self._shown: object = None

    def compose_body(self) -> ComposeResult:
        yield Line(id="standing")
        with VerticalScroll():
            yield Static(id="findings")
        yield DrawingView(id="activity")
        yield Horizontal(ChartPanel(id="loss"), ChartPanel(id="accuracy"), id="curves")

    def on_mount(self) -> None:
        self.set_interval(0.5, self._look)

    def on_resize(self) -> None:
        self.call_after_refresh(self._look)

    @property
    def _trial(self) -> RunSnapshot | None:
        """The live one, or else the newest to have finished."""
        own = (each for each in self.app.runs if each.manifest.benchmark == self._benchmark.name)
        return max(own, key=lambda each: (each.live, each.finished, each.manifest.created), default=None)

    async def _look(self) -> None:
        try:
            benchmark = self._benchmark = read_benchmark(self._benchmark.folder)
        except (OSError, ValueError):
            self.query_one(Line).show(plain("Its folder has been deleted or damaged."))
            return
        findings, running = self.query_one("#findings", Static), benchmark.running
        self.query_one(Line).show(plain(drawing.standing(benchmark)))
        self.set_class(running, "-live")
        self.query_one("#activity", DrawingView).show(lambda _, __, palette: plain("Starting a trial…", palette.muted))
        self._follow(self._trial if running or benchmark.cell else None)
        if self._shown != (now := (benchmark.trials, findings.size.width)):
            self._shown = now
            findings.update(Group(*await asyncio.to_thread(self._report, findings.size.width)))

    def _report(self, width: int) -> list[RenderableType]:
        benchmark, palette = self._benchmark, self.app.palette
        if not benchmark.cell:
            return [*drawing.report(benchmark, width, palette, verdict_first=True)]
        return [*papers.details(Cell.of(benchmark.cell), all_results([benchmark]), width, palette)]

    def _follow(self, trial: RunSnapshot | None) -> None:
        if not trial:
            self.remove_class("-curves")
            return
        if not self._history or self._history.run != trial.run:
            self._history = History(trial.run)
        history, palette = self._history, self.app.palette
        history.update()
        if trial.live:
            self.query_one("#activity", DrawingView).show(
                lambda width, _, palette: run_status.activity_line(trial, history, width, palette)
            )
        curves = [curve for curve in history.averaged_curves if curve.epochs]
        if not curves:  # The trial before it stays on show.
            return
        curve = curves[-1] if trial.live else run_charts.main_curve(curves) or curves[-1]
        loss, accuracy = run_charts.compared_charts([run_charts.NamedCurve("held out", curve)], palette)
        if not curve.is_learning_curve:
            loss = run_charts.loss_chart(curve, palette, False, None)
            accuracy = run_charts.accuracy_chart(curve, curves, palette, None)
        self.get_widget_by_id("loss", ChartPanel).plot("Loss", loss, remark=trial.manifest.name)
        self.get_widget_by_id("accuracy", ChartPanel).plot("Accuracy on validation", accuracy)
        self.add_class("-curves")

    def action_watch(self) -> None:
        if trial := self._trial:
            self.dismiss(None)
            self.app.post_message(WatchRun(trial.run))

    def action_stop(self) -> None:
        stop(self._benchmark, self.app)

    def action_more_seeds(self) -> None:
        if self._benchmark.running:
            raise InputError("Experiment in use", "It is still running.", "Let it finish, or stop it first.")
        question = Prompt("Seeds", "Those that are done are kept.", seed_ranges(next_seeds(self._benchmark)))
        self.app.ask(question, lambda typed: self.action_resume(parse_seeds(typed)))

    @work(thread=True)
    def action_resume(self, seeds: Sequence[int] = ()) -> None:
        benchmark = self._benchmark
        benchmark.add_seeds(seeds)
        if not benchmark.finished:
            start_benchmark(benchmark)
