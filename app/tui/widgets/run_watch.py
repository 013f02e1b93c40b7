"""One run, live or over: its progress, curves, notices and scores."""

import asyncio

from msgspec.structs import replace
from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.message import Message

from topotext.app.drawing import run_charts, run_plots, run_settings, run_status, run_steps
from topotext.app.drawing.palette import Palette
from topotext.app.tui.dialogs import PickRun
from topotext.app.tui.messages import InspectText, LabelTexts
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.chart_panel import ChartPanel
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.map_replay import MapReplay
from topotext.engine.errors import TopotextError
from topotext.engine.records.events import Progress
from topotext.engine.runs.curves import Curve
from topotext.engine.runs.folder import Run
from topotext.engine.runs.history import History
from topotext.engine.runs.overview import RunSnapshot, changed_settings, snapshot_of


class RunWatch(Vertical, can_focus=True, can_focus_children=False):
    app: ExplorerApp
    BINDINGS = [
        Binding("enter", "review", "Review", tooltip="See this run's mistakes, and fix labels"),
        Binding("enter", "label", "Label texts", tooltip="Label some texts, so that the next run can be scored"),
        Binding("f12", "use_on_file", "Label a file", tooltip="Write this run's predictions for a file of texts"),
        Binding("s", "stop", "Stop", tooltip="Stop training and keep the best weights"),
        Binding("r", "resume", "Resume", tooltip="Carry on from the last checkpoint"),
        Binding("i", "inspect", "Inspect", tooltip="Ask the best weights so far about a text"),
        Binding("m", "toggle_map", "Map", tooltip="Give the curves' room to the map of the validation texts, or back"),
        Binding("v", "toggle_views", "Two views", tooltip="Draw how well the two branches agree, or the loss again"),
        Binding("space", "play_map", "Replay", tooltip="Play the map, epoch by epoch, or pause it"),
        Binding("b", "next_branch", "Branch", tooltip="Show the other branch's map"),
        Binding("left", "read(-1)", "Values", key_display="←→", tooltip="Read each line's value along the curve"),
        Binding("right", "read(1)", show=False),
        Binding("shift+left,home", "jump(-1)", "Jump back", show=False, tooltip="By a tenth of the curve"),
        Binding("shift+right,end", "jump(1)", "Jump forward", show=False, tooltip="By a tenth of the curve"),
        Binding("up", "step(-1)", "Stage", key_display="↑↓", tooltip="Step between the run's folds and stages"),
        Binding("down", "step(1)", show=False),
        Binding("l", "toggle_log", "Log scale", tooltip="Show the loss on a logarithmic scale"),
        Binding("p", "toggle_parts", "Loss terms", tooltip="Draw each term of the loss, such as label and contrast"),
        Binding("o", "overlay", "Overlay a run", tooltip="Draw another run behind this one, or take it away"),
        Binding("escape", "drop_cursor", show=False),
    ]

    class Lost(Message):
        """The run can no longer be read."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.snapshot: RunSnapshot | None = None
        self._history: History | None = None
        self._overlay: tuple[str, History] | None = None
        self._tasks: dict[str, Progress] = {}
        self._picked: int | None = None
        """The curve that the user stepped to. None follows the run."""
        self._cursor: int | None = None
        self._log = self._parts = False
        self._map = MapReplay()

    def compose(self) -> ComposeResult:
        yield DrawingView(id="headline")
        with Horizontal(id="watch-body"):
            with Vertical(id="watch-side"):
                yield DrawingView(id="step-list", classes="panel")
                yield DrawingView(id="facts", classes="panel")
                with VerticalScroll(id="watch-settings", classes="panel"):
                    yield DrawingView(id="settings")
            with Vertical():
                yield DrawingView(id="step-line")
                with Horizontal(id="charts"):
                    yield Vertical(ChartPanel(id="loss"), ChartPanel(id="agreement"), id="losses")
                    yield ChartPanel(id="accuracy")
                    yield self._map
                    yield DrawingView(id="no-curve", classes="panel")
                yield DrawingView(id="scores", classes="panel")
                with VerticalScroll(id="notices"):
                    yield DrawingView(id="remarks")

    def on_mount(self) -> None:
        for part, title in {"#step-list": "Curves", "#facts": "Split", "#watch-settings": "Changed settings"}.items():
            self.query_one(part).border_title = title
        self.set_interval(0.25, self._poll)
        self.watch(self.app, "palette", self._redraw, init=False)
        self.watch(self.app, "runs", self._redraw, init=False)

    async def open(self, run: Run) -> None:
        snapshot = await asyncio.to_thread(snapshot_of, run)
        changed, history = await asyncio.to_thread(lambda: (changed_settings(snapshot), History(run)))
        self.snapshot, self._history = snapshot, history
        self._view("settings").show(lambda width, _, palette: run_settings.setting_lines(changed, width, palette))
        self._tasks, self._picked, self._cursor, self._overlay = {}, None, None, None
        self._redraw()

    async def _poll(self) -> None:
        before, history = self.snapshot, self._history
        if not (before and history and self.screen.is_current and self.display):
            return
        # A run at rest is read again only once the app's survey tells of a change.
        if not before.live and before in self.app.runs and not self._overlay:
            return
        try:
            snapshot = await asyncio.to_thread(snapshot_of, before.run)
        except (TopotextError, OSError):
            if history is self._history:
                self.snapshot = self._history = None
                self.post_message(self.Lost())
            return
        if history is self._history:
            self.snapshot = snapshot
            if history.update() | (snapshot != before) | bool(self._overlay and self._overlay[1].update()):
                self._redraw()

    @property
    def _curves(self) -> list[Curve]:
        return self._history.averaged_curves if self._history else []

    @property
    def _newest_index(self) -> int:
        """The curve that was last added to. Each fold comes back to the one learning curve."""
        if self._history and self._history.curves and self._history.curves[-1].is_learning_curve:
            return next(index for index, curve in enumerate(self._curves) if curve.is_learning_curve)
        return len(self._curves) - 1

    @property
    def _curve_index(self) -> int:
        """Which curve is shown."""
        curves = self._curves
        if self._picked is not None:
            return min(self._picked, len(curves) - 1)
        main = None if self.snapshot and self.snapshot.live else run_charts.main_curve(curves)
        return next((index for index, curve in enumerate(curves) if curve is main), self._newest_index)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        snapshot, epochs = self.snapshot, self._curves[self._curve_index].epochs if self._curves else []
        finished = snapshot and snapshot.status == "finished"
        applies = {
            "review": snapshot and snapshot.scores and not snapshot.live,
            "label": snapshot and finished and not snapshot.scores and snapshot.values.get("data"),
            "use_on_file": snapshot and snapshot.has_weights and not snapshot.live,
            "stop": snapshot and snapshot.live and not snapshot.stopping,
            "resume": snapshot and snapshot.resumable,
            "inspect": snapshot and snapshot.has_weights,
            "step": len(self._curves) > 1,
            "toggle_parts": epochs and len(epochs[0].losses) > 1,
            "toggle_views": self.has_class("-two-views") and not self.screen.has_class("-tall"),
            "drop_cursor": self._cursor,
            "toggle_map": self._map.frames,
            "play_map": self._map.frames and self._map.display,
            "next_branch": self._map.has_branches and self._map.display,
        } | dict.fromkeys(("read", "jump", "toggle_log", "overlay"), self._curves)
        return bool(applies.get(action, True))

    def action_stop(self) -> None:
        if self.snapshot:
            self.app.stop_run(self.snapshot)

    def action_resume(self) -> None:
        if self.snapshot:
            self.app.resume_run(self.snapshot.run)

    async def action_review(self) -> None:
        if self.snapshot:
            self.app.current_run = self.snapshot.run
            await self.app.action_show("review")

    def action_label(self) -> None:
        if self.snapshot:
            self.post_message(LabelTexts(replace(self.snapshot.run.settings(), edits=True)))

    def action_use_on_file(self) -> None:
        if self.snapshot:
            self.app.current_run = self.snapshot.run
            self.call_later(self.run_action, "screen.use_on_file")

    def action_inspect(self) -> None:
        if self.snapshot:
            self.post_message(InspectText(None, self.snapshot.run))

    def action_read(self, step: int) -> None:
        """The cursor appears at the best epoch."""
        epochs = self._curves[self._curve_index].epochs
        self._move_cursor(
            self._cursor + step if self._cursor else epochs[-1].best_epoch or len(epochs) if epochs else None
        )

    def action_jump(self, direction: int) -> None:
        self.action_read(direction * max(2, len(self._curves[self._curve_index].epochs) // 10))

    def action_drop_cursor(self) -> None:
        self._move_cursor(None)

    def on_chart_panel_pointed(self, event: ChartPanel.Pointed) -> None:
        self._move_cursor(event.epoch)

    def _move_cursor(self, epoch: int | None) -> None:
        longest = max((len(line.values) for panel in self.query(ChartPanel) for line in panel.chart.lines), default=1)
        cursor = None if epoch is None else min(max(epoch, 1), longest)
        if cursor != self._cursor:
            self._cursor = cursor
            self._redraw()

    def action_step(self, step: int) -> None:
        self._pick(self._curve_index + step)

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get(run_steps.CURVE)) is not None:
            self._pick(index)

    def _pick(self, index: int) -> None:
        """Stepping to a live run's newest curve goes back to following it."""
        index = min(max(index, 0), len(self._curves) - 1)
        following = self.snapshot and self.snapshot.live and index == self._newest_index
        self._picked, self._cursor = None if following else index, None
        self._redraw()

    def action_toggle_map(self) -> None:
        self.toggle_class("-only-map")
        self.call_after_refresh(self.refresh_bindings)

    def action_play_map(self) -> None:
        self._map.play()

    def action_next_branch(self) -> None:
        self._map.next_branch()

    def on_map_replay_grew(self) -> None:
        self._redraw()

    def action_toggle_log(self) -> None:
        self._log = not self._log
        self._redraw()

    def action_toggle_views(self) -> None:
        self.toggle_class("-views-first")

    def action_toggle_parts(self) -> None:
        self._parts = not self._parts
        self._redraw()

    @work(exclusive=True)
    async def action_overlay(self) -> None:
        shown = self.snapshot and self.snapshot.run
        if self._overlay:
            self._overlay = None
        elif run := await self.app.push_screen_wait(PickRun("Overlay a run", lambda run: run != shown)):
            name, history = run.manifest().name, await asyncio.to_thread(History, run)
            if not any(run_charts.main_curve(history.curves, like=curve) for curve in self._curves):
                self.app.tell(f"{name} has no curve of this kind to overlay.")
                return
            self._overlay = name, history
        self._redraw()

    def _redraw(self) -> None:
        snapshot, history, index = self.snapshot, self._history, self._curve_index
        if not (snapshot and history):
            return
        if history.progress:
            self._tasks[history.progress.task] = history.progress
        curves, tasks, others = self._curves, list(self._tasks.values()), self.app.runs
        growing = self._newest_index if snapshot.live else None
        self._view("headline").show(
            lambda width, _, palette: [
                run_status.headline(snapshot, history.device, width, palette),
                run_status.activity_line(snapshot, history, width, palette),
            ]
        )
        self._view("step-list").show(
            lambda width, _, palette: run_steps.step_list(curves, index, growing, width, palette)
        )
        self._view("step-line").show(lambda width, _, palette: run_steps.step_line(curves, index, width, palette))
        self._view("facts").show(lambda width, _, palette: run_status.split_lines(snapshot.manifest, width, palette))
        self._view("no-curve").show(
            lambda width, _, palette: run_steps.before_curves(snapshot, tasks, history.progress, width, palette)
        )
        self._view("remarks").show(lambda _, __, palette: run_status.remarks(snapshot, history, others, palette))
        self._view("scores").show(self._draw_scores)
        self._view("scores").border_title = "Scores" if snapshot.finished else "Scores so far"
        self.set_class(not any(curve.epochs for curve in curves), "-no-curve")
        self.set_class(len(curves) > 1, "-several")
        self.set_class(snapshot.scores is not None, "-scored")
        self._map.follow(snapshot.run, curves[index] if curves else None, self._cursor)
        self.set_class(bool(self._map.frames), "-mapped")
        if curves:
            self._plot(curves[index], index == growing, "Micro-F1" if snapshot.manifest.multi_label else "Accuracy")
        self.refresh_bindings()

    def _view(self, id: str) -> DrawingView:
        return self.get_widget_by_id(id, DrawingView)

    def _draw_scores(self, width: int, _: int, palette: Palette) -> list[Text]:
        if not (self.snapshot and (scores := self.snapshot.scores)):
            return []
        lines = run_status.score_lines(self.snapshot, palette, self.screen.has_class("-tall") or not self._curves)
        last = run_status.estimate_lines(self.snapshot, palette)
        room = self.screen.size.height - len(lines + last) - (30 if self._curves else 12)
        return lines + run_status.label_scores(scores, width, min(room, 6) if self._curves else room, palette) + last

    def _plot(self, curve: Curve, growing: bool, measure: str) -> None:
        overlay = None
        if self._overlay and (counterpart := run_charts.main_curve(self._overlay[1].averaged_curves, like=curve)):
            overlay = run_charts.NamedCurve(self._overlay[0], counterpart)
        if curve.is_learning_curve:
            plots = run_plots.by_labelled_texts(curve, overlay, measure, self.app.palette)
        else:
            plots = run_plots.by_epochs(curve, self._curves, overlay, measure, self.app.palette, self._parts, growing)
        is_starting = curve.stage.patience and not curve.epochs
        self.set_class("agreement" in plots, "-two-views")
        self.set_class(not (plots["accuracy"].chart.lines or is_starting), "-no-accuracy")
        for name, (title, chart, remark) in plots.items():
            chart = chart._replace(log=self._log and name == "loss")
            self.get_widget_by_id(name, ChartPanel).plot(title, chart, self._cursor, remark)
