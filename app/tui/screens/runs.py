"""Runs: every run in a table, one in detail or several compared, and what can be done with them."""

import asyncio

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Input, Static

from topotext.app.tui.dialogs import Choose, Confirm, PickRun, Prompt
from topotext.app.tui.messages import ChooseRun, InspectText, SetUpTraining, WatchRun
from topotext.app.tui.screens.base import ExplorerScreen
from topotext.app.tui.widgets.filter_line import FilterLine
from topotext.app.tui.widgets.run_comparison import RunComparison
from topotext.app.tui.widgets.run_table import COLUMNS, RunTable
from topotext.app.tui.widgets.tab_strip import TABS
from topotext.engine.errors import InputError
from topotext.engine.files import typed_path
from topotext.engine.runs import store
from topotext.engine.runs.folder import Run
from topotext.engine.runs.overview import RunSnapshot
from topotext.engine.wording import counted


class RunsScreen(ExplorerScreen):
    help_page = "runs"
    parts = (RunTable,)
    AUTO_FOCUS = "RunTable"
    BINDINGS = [
        Binding("s", "stop", "Stop", tooltip="Stop training and keep the best weights"),
        Binding("r", "resume", "Resume", tooltip="Carry on from the last checkpoint"),
        Binding("i", "inspect", "Inspect", tooltip="Ask this run about a text"),
        Binding("p", "apply", "Predict", tooltip="Label a file with this run, or check the file for drift"),
        Binding("v", "versus", "Better?", tooltip="Is this run better than another, on rows that neither trained on?"),
        Binding(
            "a", "repeat", "Again", tooltip="Open the Train form with this run's settings, to repeat it with a change"
        ),
        Binding("d,delete", "delete", "Delete", tooltip="Delete the marked runs, or else those under the cursor"),
        Binding("o", "order", "Sort", show=False, tooltip="Sort by a column; the same column again reverses the order"),
        Binding("slash", "filter", "Filter", show=False, tooltip="Show only the runs that match", priority=True),
        Binding("n", "rename", "Rename", show=False, tooltip="Give this run another name"),
        Binding("e", "export", "Export", show=False, tooltip="Copy this run, with a model card, into a folder"),
        Binding(
            "f", "open_export", "Open an export", show=False, tooltip="Use a run from a folder, without copying it"
        ),
        Binding("c", "choose", "Make current", show=False, tooltip="Use this run in Inspect, Review and Topics"),
        Binding("l", "toggle_log", "Log scale", show=False, tooltip="Show the loss on a logarithmic scale"),
        Binding("escape", "back", "Back", show=False, tooltip="Clear the marks, or else go back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._table = RunTable()
        self._comparison = RunComparison()

    def compose_body(self) -> ComposeResult:
        with Vertical(id="run-list", classes="panel"):
            yield FilterLine(self._table)
            yield self._table
        yield self._comparison
        train = next(tab.digit for tab in TABS if tab.name == "train")
        hints = f"[b]{train}[/b] opens Train, where [b]enter[/b] trains on the sample.\n[b]f[/b] opens an export."
        yield Static(f"No runs yet.\n\n{hints}", classes="empty")

    def on_mount(self) -> None:
        self.watch(self.app, "runs", self._list)
        self.watch(self.app, "current_run", self._table.move_to)

    def on_screen_resume(self) -> None:
        self._list()
        self.app.call_later(self.app.survey_runs)

    def _list(self) -> None:
        self.set_class(not self.app.runs, "-empty")
        self._table.show(self.app.runs)
        if self.app.runs and not self.focused:
            self._table.focus()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._table.filter(event.value)

    def on_run_table_changed(self) -> None:
        table, panel = self._table, self.query_one("#run-list")
        every = counted(len(self.app.runs), "run")
        panel.border_title = every if table.matching == len(self.app.runs) else f"{table.matching:,} of {every}"
        marked = f"{len(table.marked)} marked · esc clears"
        panel.border_subtitle = marked if table.marked else "/ filter · o sort · n rename · e export · f open an export"
        self._comparison.compare(table.compared)
        self.refresh_bindings()

    def on_data_table_row_selected(self) -> None:
        if self._table.experiment:
            self._table.action_fold()
        else:
            self.post_message(WatchRun(self._snapshot.run))

    @property
    def _snapshot(self) -> RunSnapshot:
        if self._table.snapshot is None:
            raise InputError("No run", "No run is under the cursor.")
        return self._table.snapshot

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        snapshot = self._table.snapshot
        applies = (
            {"stop": snapshot and snapshot.live and not snapshot.stopping, "resume": snapshot and snapshot.resumable}
            | dict.fromkeys(("inspect", "apply", "choose", "export", "versus"), snapshot and snapshot.has_weights)
            | dict.fromkeys(("repeat", "rename", "toggle_log"), snapshot)
            | dict.fromkeys(("order", "filter"), self.app.runs)
            | {"delete": self._table.marked or self._table.experiment or (snapshot and not snapshot.live)}
        )
        return bool(applies.get(action, True))

    def action_stop(self) -> None:
        self.app.stop_run(self._snapshot)

    def action_resume(self) -> None:
        self.app.resume_run(self._snapshot.run)

    def action_inspect(self) -> None:
        self.post_message(InspectText(None, self._snapshot.run))

    def action_choose(self) -> None:
        self.post_message(ChooseRun(self._snapshot.run))

    def action_repeat(self) -> None:
        self.post_message(SetUpTraining(self._snapshot.run.settings()))

    def action_filter(self) -> None:
        self.query_one(FilterLine).open()

    async def action_back(self) -> None:
        if self._table.marked:
            self._table.unmark()
        else:
            await self.app.action_go_back()

    def action_step(self, step: int) -> None:
        self._comparison.step(step)

    def action_toggle_log(self) -> None:
        self._comparison.toggle_log()

    @work
    async def action_order(self) -> None:
        if title := await self.app.push_screen_wait(Choose("Sort by", [(title, title) for title in COLUMNS])):
            self._table.order_by(title)

    @work
    async def action_rename(self) -> None:
        snapshot = self._snapshot
        name = await self.app.push_screen_wait(Prompt("Rename the run", value=snapshot.manifest.name))
        if name is not None:
            store.rename_run(snapshot.run, name.strip())
            await self.app.survey_runs()

    @work
    async def action_apply(self) -> None:
        from topotext.app.tui.dialogs.apply_run import apply_run

        await apply_run(self.app, self._snapshot.run)

    @work
    async def action_versus(self) -> None:
        """Two marked runs, of which the earlier is the old one, or else this run against one to be chosen."""
        from topotext.app.tui.dialogs.compare_runs import CompareRuns

        runs = [each.run for each in sorted(self._table.compared, key=lambda each: each.manifest.created)]
        if len(runs) != 2:
            new, title = self._snapshot.run, f"Compare {self._snapshot.manifest.name} with"
            if not (old := await self.app.push_screen_wait(PickRun(title, lambda run: run.has_weights and run != new))):
                return
            runs = [old, new]
        self.app.push_screen(CompareRuns(*runs))

    @work
    async def action_open_export(self) -> None:
        from topotext.app.tui.dialogs.open_export import OpenExport

        if folder := await self.app.push_screen_wait(OpenExport()):
            await self.app.open_run(Run(folder.resolve()))

    @work
    async def action_export(self) -> None:
        from topotext.engine.jobs.export import export_run
        from topotext.engine.jobs.model_card import privacy_notice

        snapshot, name = self._snapshot, self._snapshot.manifest.name
        question = "A new or empty folder. It will work on a machine with no network."
        folder = await self.app.push_screen_wait(Prompt(f"Export {name}", question, f"{snapshot.run.path.name}-export"))
        if not folder:
            return
        contents = [("Without the texts, to share the model", False), ("With the texts, so that Review works", True)]
        with_texts = await self.app.push_screen_wait(Choose(f"Export {name}", contents))
        if with_texts is not None:
            self.app.tell(f"Exporting {name}…", timeout=2)
            copy = await asyncio.to_thread(export_run, snapshot.run, typed_path(folder), with_texts)
            self.app.tell(f"It is in {copy.path}. {privacy_notice(copy)}", title=f"Exported {name}", timeout=10)

    @work
    async def action_delete(self) -> None:
        selected = self._table.marked or (self._table.experiment.trials if self._table.experiment else [self._snapshot])
        if live := next((snapshot for snapshot in selected if snapshot.live), None):
            raise InputError("Run in use", f"{live.manifest.name} is still {live.status}.", "Stop it first.")
        names = ", ".join(snapshot.manifest.name for snapshot in selected[:5]) + (" and others" if selected[5:] else "")
        question = (
            f"The weights, curves and scores of {names} will be gone for good. The data and its label edits stay."
        )
        if any(snapshot.manifest.benchmark for snapshot in selected):
            question += " So do the figures in Experiments, until they are deleted there."
        if await self.app.push_screen_wait(Confirm(f"Delete {counted(len(selected), 'run')}?", question, "Delete")):
            for snapshot in selected:
                await asyncio.to_thread(store.delete_run, snapshot.run)
            await self.app.survey_runs()
