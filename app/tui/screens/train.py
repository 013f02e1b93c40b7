"""Train: a form that starts a run, and a view that follows one."""

import asyncio

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import ContentSwitcher

from topotext.app.tui.dialogs import PickRun
from topotext.app.tui.messages import ChooseData, SetUpTraining, WatchRun
from topotext.app.tui.screens.base import ExplorerScreen
from topotext.app.tui.widgets.job_bar import JobBar
from topotext.app.tui.widgets.run_watch import RunWatch
from topotext.app.tui.widgets.training_form import TrainingForm
from topotext.engine.runs.folder import Run
from topotext.engine.workers.launch import start_training


class TrainScreen(ExplorerScreen):
    help_page = "train"
    parts = (TrainingForm, RunWatch)
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("n", "new", "New run", tooltip="Set up another training. It queues behind a live one"),
        Binding("w", "pick_watched", "Watch a run", show=False, tooltip="Any run, wherever it was started"),
        Binding("escape", "back", "Back", show=False, tooltip="Cancel what is under way, or else go back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._form = TrainingForm(*self.app.data_in_view, id="form")
        self._watch = RunWatch(id="watch")
        self._job = JobBar()
        self._opened_on_request = False

    def compose_body(self) -> ComposeResult:
        with ContentSwitcher(initial="form"):
            yield self._form
            yield self._watch
        yield self._job

    def on_mount(self) -> None:
        self._form.focus_first()
        self.call_after_refresh(self._join_training)

    def _join_training(self) -> None:
        """Opened for no run in particular, it shows what is training, wherever that was started."""
        if (live := self.app.live_runs()) and not self._opened_on_request:
            self.post_message(WatchRun(live[0].run))

    @property
    def _watching(self) -> bool:
        return self.query_one(ContentSwitcher).current == "watch"

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._watching if action == "new" else True

    def _show_form(self) -> None:
        self._opened_on_request = True
        self.workers.cancel_group(self, "open")
        self.query_one(ContentSwitcher).current = "form"
        self._form.focus_first()

    def _show_watch(self) -> None:
        self.query_one(ContentSwitcher).current = "watch"
        self._watch.focus()

    def action_new(self) -> None:
        self._show_form()

    async def action_back(self) -> None:
        if self._job.busy:
            self._job.cancel()
        elif not self._watching and self._watch.snapshot and self._watch.snapshot.live:
            self._show_watch()
        else:
            await self.app.action_go_back()

    @work(exclusive=True, group="pick")
    async def action_pick_watched(self) -> None:
        if run := await self.app.push_screen_wait(PickRun("Watch a run", lambda run: True)):
            self.post_message(WatchRun(run))

    def on_choose_data(self, message: ChooseData) -> None:
        self._form.take_data(message.data, message.options)
        self._show_form()

    async def on_set_up_training(self, message: SetUpTraining) -> None:
        settings = message.settings
        if settings.rules or settings.precision or settings.min_confidence is not None:
            from topotext.engine.runs.kept_policy import without_kept_policy

            settings = await asyncio.to_thread(without_kept_policy, settings)
        self._show_form()
        self._form.take_settings(settings)

    def on_watch_run(self, message: WatchRun) -> None:
        # The same message comes up from this screen's own widgets, on its way to the app, which hands it back.
        if not message.bubble:
            self._opened_on_request = True
            self._open(message.run)

    @work(exclusive=True, group="open")
    async def _open(self, run: Run) -> None:
        await self._watch.open(run)
        self._show_watch()

    def on_run_watch_lost(self) -> None:
        self.notify("The run on show was deleted, or can no longer be read.", title="Run gone", severity="warning")
        self._show_form()

    def on_training_form_submitted(self, message: TrainingForm.Submitted) -> None:
        starting = any(each.node is self and each.group == "start" and not each.is_finished for each in self.workers)
        if not (starting or self._watching):  # A second enter must not start a second run.
            self._start(message)

    @work(group="start")
    async def _start(self, form: TrainingForm.Submitted) -> None:
        from topotext.app.tui.dialogs.projects import with_every_label

        if not (settings := await with_every_label(self.app, form.settings)):
            return
        if settings != form.settings:
            self._form.take_settings(settings)
        run = await self._job.run("starting", lambda report: start_training(settings, form.name, report=report))
        if run:
            await self._watch.open(run)
            self._show_watch()
            self.post_message(WatchRun(run))
