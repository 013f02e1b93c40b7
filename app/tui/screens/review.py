"""From a mistake to a better model. The screen reads the run, and hands each key to the part that has its job."""

import asyncio
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding

from topotext.app.drawing.review_status import comparison_lines
from topotext.app.tui.dialogs.export_edits import export_edits
from topotext.app.tui.dialogs.outputs import ask_for_output, write_report
from topotext.app.tui.messages import ChooseRun, LabelTexts, WatchRun
from topotext.app.tui.screens.run_reader import RunReader
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.review.case_list import CaseList
from topotext.app.tui.widgets.review.editor import LabelEditor
from topotext.app.tui.widgets.review.retraining import Retraining
from topotext.app.tui.widgets.review.tabs import VIEW_NAMES, ReviewTabs
from topotext.engine.errors import TopotextError
from topotext.engine.records.review import RunComparison
from topotext.engine.runs.folder import METRICS, Run

if TYPE_CHECKING:
    from topotext.engine.review.summary import Summary


class ReviewScreen(RunReader["Summary"]):
    help_page = "review"
    follows = METRICS
    without_run = ("Nothing to review yet", "Press 2 to train a model. Its mistakes will show here.")
    way_out = "F8 chooses another run."
    BINDINGS = [
        Binding("tab,right_square_bracket", "view(1)", "Next view", tooltip=VIEW_NAMES),
        Binding("shift+tab,left_square_bracket", "view(-1)", "Previous view", show=False),
        Binding("u", "undo", "Undo", tooltip="Take back the newest label edit"),
        Binding("r", "retrain", "Retrain", tooltip="Train again with the edits, and compare before and after"),
        Binding("n", "label_more", "Label more", tooltip="Label the unlabelled texts of this run's data"),
        Binding("w", "watch", "Watch", tooltip="See the retrain's curves"),
        Binding("c", "cancel", "Cancel", tooltip="Stop the retrain"),
        Binding("e", "export", "Export", tooltip="Write the data with its edits to a new file"),
        Binding("h", "report", "Report", show=False, tooltip="Write an HTML page on the run's coverage and precision"),
        Binding("escape", "back", "Back", show=False, tooltip="From a list of texts, or to the screen before"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._tabs, self._retraining, self._scores = ReviewTabs(), Retraining(), DrawingView(id="summary")
        self._editor = LabelEditor(self._tabs, self._scores)
        self._comparisons: dict[Run, RunComparison] = {}

    def compose_content(self) -> ComposeResult:
        yield from (self._scores, DrawingView(id="comparison"), self._tabs, self._retraining)

    def read_run(self, run: Run) -> "Summary":
        from topotext.engine.review.policy_parts import policy_parts
        from topotext.engine.review.summary import read_summary

        summary = read_summary(run)
        summary.pending_edits()  # Damaged edits are reported here, in the screen's place.
        summary.policy = policy_parts(run)
        return summary

    def show(self, read: "Summary") -> None:
        comparison, lines = self._comparisons.get(read.run), self.query_one("#comparison", DrawingView)
        lines.display = comparison is not None
        lines.show((lambda width, _, palette: comparison_lines(comparison, width, palette)) if comparison else None)
        self._tabs.load(read)
        self._editor.show()

    def show_nothing(self, title: str, *sentences: str) -> None:
        self._tabs.summary = None
        super().show_nothing(title, *sentences)

    def look(self) -> None:
        super().look()
        try:
            if self.is_active:
                self._editor.follow()
        except TopotextError as error:
            self.show_nothing(error.title, error.cause, error.advice)

    def on_view_run_changed(self) -> None:
        self._seen = None
        self.look()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("watch", "cancel"):
            return self._retraining.busy
        if action in ("undo", "export"):
            edits = self.read.edits if self.read else None
            return bool(edits and (edits.current() or edits.renames()))
        if action == "label":
            return isinstance(self.focused, CaseList) and bool(self.focused.items)
        if action == "retrain":
            return bool(self.read) and not self._retraining.busy
        if action in ("view", "label_more", "report"):
            return bool(self.read)
        return super().check_action(action, parameters)

    def action_view(self, step: int) -> None:
        self._tabs.step(step)

    async def action_back(self) -> None:
        if not (self.read and self._tabs.close_texts()):
            await self.app.action_go_back()

    def action_label(self) -> None:
        self._editor.choose_label()

    def action_merge(self) -> None:
        self._editor.merge()

    def action_undo(self) -> None:
        self._editor.undo()

    def on_case_list_relabel(self, event: CaseList.Relabel) -> None:
        self._editor.relabel(event)

    def on_suspect_list_filled(self) -> None:
        with self.app.showing_errors():
            self._editor.show()

    def action_label_more(self) -> None:
        summary = self._editor.editable()[0]
        self.post_message(LabelTexts(replace(summary.settings, edits=True), sample=not summary.scores))

    def action_export(self) -> None:
        summary = self._editor.editable()[0]
        export_edits(self.app, summary.settings, summary.manifest.data, self._tabs.say)

    @work(exclusive=True, group="report")
    async def action_report(self) -> None:
        if read := self.read:
            question, name = "To an HTML file. It quotes no text.", f"{read.manifest.name}-report.html"
            if path := await ask_for_output(self.app, "Write a report", question, name, read.run):
                await write_report(self.app, read.run, path)

    @work(exclusive=True, group="retrain")
    async def action_retrain(self) -> None:
        from topotext.app.tui.dialogs.projects import with_every_label
        from topotext.engine.runs.kept_policy import settings_to_repeat

        summary = self._editor.editable()[0]
        current = await asyncio.to_thread(settings_to_repeat, summary.run)
        if settings := await with_every_label(self.app, replace(current, edits=True)):
            self._retraining.start(summary, settings)
            self.add_class("-retraining")
            self.refresh_bindings()

    def action_watch(self) -> None:
        if self._retraining.run:
            self.post_message(WatchRun(self._retraining.run))

    def action_cancel(self) -> None:
        self._retraining.cancel()

    def on_retraining_ended(self, event: Retraining.Ended) -> None:
        self.remove_class("-retraining")
        self.refresh_bindings()
        if event.run is None:
            self._tabs.say("The retrain did not finish. The edits are kept.")
            return
        if event.comparison:
            self._comparisons[event.run] = event.comparison
        self._seen = None
        self.post_message(ChooseRun(event.run))
