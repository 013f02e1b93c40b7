"""The curves of one or several runs, beside one's scores and settings or the settings that differ."""

import asyncio
from collections.abc import Sequence

from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll

from topotext.app.drawing import run_charts, run_settings
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.chart_panel import ChartPanel
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.engine.runs.curves import Curve
from topotext.engine.runs.folder import Run
from topotext.engine.runs.history import History
from topotext.engine.runs.overview import RunSnapshot


class RunComparison(Horizontal):
    app: ExplorerApp

    def __init__(self) -> None:
        super().__init__()
        self._snapshots: Sequence[RunSnapshot] = ()
        self._histories: dict[Run, History] = {}
        self._cursor: int | None = None
        self._log = False
        self._picked: Curve | None = None
        self._loss, self._accuracy = ChartPanel(id="loss"), ChartPanel(id="accuracy")

    def compose(self) -> ComposeResult:
        with Vertical(id="compared-charts"):
            yield from (self._loss, self._accuracy)
        with VerticalScroll(id="compared-settings", classes="panel"):
            yield DrawingView(id="settings")

    def on_mount(self) -> None:
        self.set_interval(0.5, self._poll)
        self.watch(self.app, "palette", self._redraw, init=False)

    @work(exclusive=True)
    async def compare(self, snapshots: Sequence[RunSnapshot]) -> None:
        known = self._histories
        runs = [snapshot.run for snapshot in snapshots]
        self._histories = await asyncio.to_thread(lambda: {run: known.get(run) or History(run) for run in runs})
        self._snapshots = snapshots
        self._redraw()

    @property
    def _steps(self) -> list[Curve]:
        """The curves of the first run that has any. The others show their counterparts, or else add their own."""
        steps: list[Curve] = []
        for history in self._histories.values():
            kinds = {curve.is_learning_curve for curve in steps}
            steps += [curve for curve in history.averaged_curves if curve.is_learning_curve not in kinds]
        return steps

    def _main_curve(self) -> Curve | None:
        first = next((history.averaged_curves for history in self._histories.values() if history.curves), [])
        return (self._picked and run_charts.main_curve(self._steps, like=self._picked)) or run_charts.main_curve(first)

    def step(self, step: int) -> None:
        steps, main = self._steps, self._main_curve()
        if steps:
            index = next(index for index, curve in enumerate(steps) if curve is main)
            self._picked = steps[(index + step) % len(steps)]
            self._redraw()

    def toggle_log(self) -> None:
        self._log = not self._log
        self._redraw()

    def on_chart_panel_pointed(self, event: ChartPanel.Pointed) -> None:
        if event.epoch != self._cursor:
            self._cursor = event.epoch
            self._redraw()

    def _poll(self) -> None:
        if self.screen.is_current and sum(history.update() for history in self._histories.values()):
            self._redraw()

    def _redraw(self) -> None:
        snapshots, main = self._snapshots, self._main_curve()
        curves: list[run_charts.NamedCurve | None] = []
        for snapshot in snapshots:
            curve = run_charts.main_curve(self._histories[snapshot.run].averaged_curves, like=main)
            curves.append(run_charts.NamedCurve(snapshot.manifest.name, curve) if curve else None)
        which = f"← {run_charts.curve_title(main, self._steps)} →" if main and len(self._steps) > 1 else ""
        if main and (missing := sum(curve is None for curve in curves)):
            which = f"{which}  {missing} not drawn".strip()
        elif main and not (which or snapshots[1:]):
            which = run_charts.fold_remark(main)
        loss, accuracy = run_charts.compared_charts(curves, self.app.palette)
        rows = "held-out texts" if loss.points else "validation"
        self.set_class(not loss.lines, "-no-curve")
        self.set_class(not accuracy.lines, "-no-accuracy")
        self._loss.plot("Loss", loss._replace(log=self._log), self._cursor, which)
        self._accuracy.plot(f"Accuracy on {rows}", accuracy, self._cursor, which)
        self.query_one("#compared-settings").border_title = "What differs" if snapshots[1:] else "Scores and settings"
        self.get_widget_by_id("settings", DrawingView).show(
            lambda width, _, palette: run_settings.describe_runs(snapshots, width, palette)
        )
