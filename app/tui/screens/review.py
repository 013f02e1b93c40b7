"""From a mistake to a better model: scores, the texts behind them, suspect labels, edits and a retrain."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec.structs import replace
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import ContentSwitcher, Tab, Tabs

from topotext.app.drawing.cases import first_cases, named
from topotext.app.drawing.confidence import describe_threshold
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.review_status import comparison_lines, score_line
from topotext.app.drawing.text import plain, visible
from topotext.app.tui.dialogs import Confirm, Prompt
from topotext.app.tui.dialogs.merge_labels import MergeLabels
from topotext.app.tui.dialogs.pick_labels import PickLabel, PickLabels
from topotext.app.tui.messages import ChooseRun, LabelTexts, ShowError, WatchRun
from topotext.app.tui.screens.run_reader import RunReader
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.review.case_list import CaseList
from topotext.app.tui.widgets.review.case_panel import CasePanel
from topotext.app.tui.widgets.review.listing import Listing
from topotext.app.tui.widgets.review.retraining import Retraining
from topotext.app.tui.widgets.review.suspect_list import SuspectList
from topotext.app.tui.widgets.review.views import WITHOUT_TEXTS, ConfidenceView, ConfusionView, ScoresView, View
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import typed_path
from topotext.engine.labelling.editing import export_edited, known_labels, no_dataset, spell_labels
from topotext.engine.labels.edits import LabelEdits, describe_change
from topotext.engine.records.datasets import Row
from topotext.engine.records.review import RunComparison, Suspect
from topotext.engine.runs.folder import METRICS, Run
from topotext.engine.runs.protected import why_protected
from topotext.engine.wording import counted, quoted

if TYPE_CHECKING:
    from topotext.engine.review.summary import Summary

_VIEWS = {
    "scores": ("Scores", "Precision: how often a prediction is right. Recall: how many texts it finds."),
    "confusion": ("Confusion", "A pair that is confused both ways may be one label: g merges the two."),
    "confidence": ("Confidence", "Abstaining has mistakes caught, and right answers lost. p sets a precision."),
    "suspects": ("Suspects", "Each label is checked against the other texts. Test rows are never listed."),
    "edits": ("Edits", "Saved at once, beside the runs. The data file is never written."),
}
_MOST_TEXTS = 1000
_PREVIEWED = 40
_ROWS_CHECKED_UNASKED = 3000
_NO_EDITS = "No edits yet. On a text in any list, l sets its label."


class ReviewScreen(RunReader["Summary"]):
    help_page = "review"
    follows = METRICS
    without_run = ("Nothing to review yet", "Press 2 to train a model. Its mistakes will show here.")
    way_out = "F8 chooses another run."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "tab,right_square_bracket", "view(1)", "Next view", tooltip="Scores, Confusion, Confidence, Suspects, Edits"
        ),
        Binding("shift+tab,left_square_bracket", "view(-1)", "Previous view", show=False),
        Binding("u", "undo", "Undo", tooltip="Take back the newest label edit"),
        Binding("r", "retrain", "Retrain", tooltip="Train again with the edits, and compare before and after"),
        Binding("n", "label_more", "Label more", tooltip="Label the unlabelled texts of this run's data"),
        Binding("w", "watch", "Watch", tooltip="See the retrain's curves"),
        Binding("c", "cancel", "Cancel", tooltip="Stop the retrain"),
        Binding("e", "export", "Export", tooltip="Write the data with its edits to a new file"),
        Binding("h", "report", "Report", show=False, tooltip="Write an HTML page on how the run routes texts"),
        Binding("escape", "back", "Back", show=False, tooltip="From a list of texts, or to the screen before"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._edits: LabelEdits | None = None
        self._edits_version = 0
        self._comparisons: dict[Run, RunComparison] = {}

    def compose_content(self) -> ComposeResult:
        self._tabs = Tabs(*(Tab(name, id=view) for view, (name, _) in _VIEWS.items()))
        self._tabs.can_focus = False
        self._texts, self._edited = CaseList("texts", "answers"), CaseList("edits", "edits", "Edits, newest first")
        self._suspects, self._retraining = SuspectList(), Retraining()
        yield DrawingView(id="summary")
        yield DrawingView(id="comparison")
        yield self._tabs
        with ContentSwitcher(initial="scores") as self._switcher:
            yield ScoresView(id="scores")
            yield ConfusionView(id="confusion")
            yield ConfidenceView(id="confidence")
            yield self._suspects
            yield self._edited
            yield self._texts
        yield CasePanel(id="detail")
        yield DrawingView(id="status")
        yield self._retraining

    def read_run(self, run: Run) -> "Summary":
        from topotext.engine.review.summary import read_summary

        summary = read_summary(run)
        summary.pending_edits()  # Damaged edits are reported here, in the screen's place.
        return summary

    def show(self, read: "Summary") -> None:
        self._edits, self._texts.run_created = read.edits, read.manifest.created
        for view in self.query(View):
            view.load(read)
        self._load_suspects(read)
        comparison, lines = self._comparisons.get(read.run), self.query_one("#comparison", DrawingView)
        lines.display = comparison is not None
        lines.show((lambda width, _, palette: comparison_lines(comparison, width, palette)) if comparison else None)
        self._show_edits()
        self._open(self._tabs.active)

    def _load_suspects(self, summary: "Summary") -> None:
        self._suspects.load(summary)
        if summary.predictions and len(summary.predictions.on("train", "validation")) <= _ROWS_CHECKED_UNASKED:
            self._suspects.fill()

    def look(self) -> None:
        super().look()
        try:
            if self.is_active and self.read and self._edits and self._edits.version != self._edits_version:
                self._show_edits()  # Made on another screen, or from a shell.
        except TopotextError as error:
            self.show_nothing(error.title, error.cause, error.advice)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("watch", "cancel"):
            return self._retraining.busy
        if action in ("undo", "export"):
            return bool(self.read and self._edits and (self._edits.current() or self._edits.renames()))
        if action == "label":
            return isinstance(self.focused, CaseList) and bool(self.focused.items)
        if action == "retrain":
            return bool(self.read) and not self._retraining.busy
        return (
            bool(self.read) if action in ("view", "label_more", "report") else super().check_action(action, parameters)
        )

    # Moving about

    @property
    def _listing(self) -> Listing[Any]:
        shown = self._switcher.visible_content
        assert isinstance(shown, View | Listing)
        return shown.listing if isinstance(shown, View) else shown

    def _open(self, view: str) -> None:
        self._switcher.current = view
        self._share_height()
        if isinstance(self._listing, SuspectList):
            self._listing.fill()
        self.set_focus(self._listing)
        self._say(_VIEWS[view][1] if view in _VIEWS else "Esc goes back.", "muted")
        self._show_detail()

    def _share_height(self) -> None:
        shown = self._switcher.visible_content
        lines = shown.lines_needed if self.read and isinstance(shown, View) else None
        few = lines is not None and lines <= self.size.height // 2 and not self.has_class("-short")
        self._switcher.styles.height = lines if few else None
        self.query_one("#detail").set_class(few, "-roomy")

    def on_resize(self) -> None:
        self._share_height()

    def action_view(self, step: int) -> None:
        views = list(_VIEWS)
        self._tabs.active = views[(views.index(self._tabs.active) + step) % len(views)]
        self._open(self._tabs.active)

    def on_tabs_tab_activated(self) -> None:
        if self.read and self._switcher.current != self._tabs.active:
            self._open(self._tabs.active)

    async def action_back(self) -> None:
        if self.read and self._switcher.current == "texts":
            self._open(self._tabs.active)
        else:
            await self.app.action_go_back()

    def on_listing_opened(self) -> None:
        view = self._switcher.visible_content
        if isinstance(view, View) and (texts := view.texts(_MOST_TEXTS)):
            self._texts.retitle(texts.title + (f" (the first {_MOST_TEXTS:,})" * (len(texts.cases) == _MOST_TEXTS)))
            self._texts.typed = ""
            self._texts.show_cases(texts.cases, self._edits, self._no_texts(view) + " Esc goes back.")
            self._open("texts")

    def on_listing_moved(self, event: Listing.Moved) -> None:
        if self.read and event.listing is self._listing:
            self._show_detail()

    def _show_detail(self) -> None:
        detail, shown = self.query_one("#detail", CasePanel), self._switcher.visible_content
        detail.set_class(not self._listing.items, "-unused")
        if isinstance(shown, CaseList) and shown.current and self.read:
            detail.show_case(self.read.run, shown.current)
        elif isinstance(shown, View) and (texts := shown.texts(_PREVIEWED)):
            entries = [self._texts.entry(case, self._edits) for case in texts.cases]
            draw = partial(first_cases, entries) if entries else partial(_remark, self._no_texts(shown), "muted")
            detail.present(draw, texts.title, texts.remark)

    def _no_texts(self, view: View) -> str:
        return "No texts." if view.summary.predictions else WITHOUT_TEXTS

    def _say(self, words: str, role: str = "text") -> None:
        self.query_one("#status", DrawingView).show(partial(_remark, words, role))

    # Editing

    def _editable(self) -> tuple["Summary", LabelEdits]:
        if self.read is None:
            raise InputError("The run is gone", "Nothing was changed.", "F8 chooses another run.")
        if self._edits is None:
            raise no_dataset(self.read.manifest.name)
        return self.read, self._edits

    def action_label(self) -> None:
        """The dialog opens within the key's own action, or a label typed ahead would be taken for editing keys."""
        listing, (summary, edits) = self._listing, self._editable()
        assert isinstance(listing, CaseList)
        entry, multi_label = listing.items[listing.cursor], summary.manifest.multi_label
        known = known_labels(summary.manifest.labels, edits, since=summary.manifest.created)

        # The run may change while the dialog is open, so the answer goes to the edits that it was asked for.
        def chosen(typed: tuple[str, ...] | None) -> None:
            if typed is not None:
                listing.move_on()
                with self._showing_errors():
                    self._save(edits, entry.case.row, spell_labels(summary.renamed(typed) or (), known, multi_label))

        self.app.push_screen((PickLabels if multi_label else PickLabel)(entry, known), chosen)

    def on_case_list_relabel(self, event: CaseList.Relabel) -> None:
        with self._showing_errors():
            summary, edits = self._editable()
            case = event.entry.case  # A suspect's labels have today's names already.
            self._save(edits, case.row, event.labels if isinstance(case, Suspect) else summary.renamed(event.labels))

    def _save(self, edits: LabelEdits, row: Row, labels: tuple[str, ...] | None) -> None:
        edits.set(row, labels)
        if self.read:
            self._show_edits()
            self._say(f"Saved {named(labels)} for {quoted(row.text)}")

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        """The app catches what an action raises, but not what a message's handler does."""
        try:
            yield
        except (TopotextError, OSError) as error:
            self.post_message(ShowError(error))

    def action_merge(self) -> None:
        summary, cell = self._editable()[0], self.query_one(ConfusionView).cell
        names = summary.renamed(cell) if cell and set(cell) <= set(summary.manifest.labels) else None
        if not names or len(set(names)) < 2:
            self._say("Move to a pair of two labels that are not merged yet.", "warning")
            return

        def merged(outcome: str | None) -> None:
            if outcome and self.read:
                self._load_suspects(self.read)
                self._show_edits()
                self._say(f"{outcome} r retrains, and u undoes it.")

        self.app.push_screen(MergeLabels(summary.settings, names[0], names[1]), merged)

    def action_label_more(self) -> None:
        self.post_message(LabelTexts(replace(self._editable()[0].settings, edits=True)))

    def action_undo(self) -> None:
        summary, edits = self._editable()
        if not (undone := edits.undo()):
            self._say("Nothing to undo from this session. `topotext labels undo` takes back earlier edits.")
            return
        if undone.renames:
            self._load_suspects(summary)
        self._show_edits()
        if isinstance(self._listing, CaseList):
            self._listing.go_to_text(undone.text)
        self._say(f"Undid {describe_change(undone)}")

    def on_suspect_list_filled(self) -> None:
        if self.read:
            with self._showing_errors():
                self._show_edits()

    def _show_edits(self) -> None:
        summary, edits = self.read, self._edits
        assert summary
        self._edits_version, current = (edits.version, edits.current()) if edits else (0, [])
        for listing in (self._texts, self._suspects):
            listing.mark(edits)
        empty = _NO_EDITS if edits else no_dataset(summary.manifest.name).cause
        self._edited.show_cases(summary.edited(current[-_MOST_TEXTS:]), edits, empty, self._edited.cursor)
        suspects = sum(not entry.edit for entry in self._suspects.entries)
        for view, count in {"suspects": suspects, "edits": len(current)}.items():
            tab = self._tabs.query_one(f"#{view}", Tab)
            tab.label = Content.assemble(_VIEWS[view][0], (f" {count:,}" if count else "", "not bold $text-primary"))
        pending_edits, multi_label = summary.pending_edits(), summary.manifest.multi_label
        self.query_one("#summary", DrawingView).show(
            lambda width, height, palette: score_line(summary.scores, multi_label, pending_edits, width, palette)
        )
        self.refresh_bindings()

    # Changing the run, and exporting

    @work(exclusive=True, group="adopt")
    async def action_adopt(self) -> None:
        from topotext.engine.jobs.policy_changes import adopt

        summary, chosen = self.read, self._listing.current
        if summary is None or chosen is None or chosen.current:
            self._say("Move to a threshold other than the run's own, which has a ●.", "warning")
            return
        own = next(each for each in summary.thresholds if each.current and each.setting == chosen.setting)
        question = f"From now on {summary.manifest.name} will {describe_threshold(chosen)}."
        question += f" Until now it would {describe_threshold(own)}."
        if chosen.setting == "min_confidence" and summary.settings.precision:
            question += " Its precision target is dropped."
        if await self.app.push_screen_wait(Confirm("Adopt this threshold?", question, "Adopt")):
            await asyncio.to_thread(adopt, summary.run, **{chosen.setting: chosen.value})
            self.notify(f"The run will now {describe_threshold(chosen)}.", title="Threshold adopted")
            self.look()

    @work(exclusive=True, group="adopt")
    async def action_precision(self) -> None:
        from topotext.app.tui.dialogs.routing import set_precision

        if self.read and await set_precision(self.app, self.read):
            self.look()

    @work(exclusive=True, group="report")
    async def action_report(self) -> None:
        from topotext.app.tui.dialogs.routing import write_report

        if self.read:
            await write_report(self.app, self.read)

    @work(exclusive=True, group="retrain")
    async def action_retrain(self) -> None:
        from topotext.app.tui.dialogs.projects import with_every_label
        from topotext.engine.runs.kept_policy import settings_to_repeat

        summary = self._editable()[0]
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
            self._say("The retrain did not finish. The edits are kept.")
            return
        if event.comparison:
            self._comparisons[event.run] = event.comparison
        self._seen = None
        self.post_message(ChooseRun(event.run))

    def action_export(self) -> None:
        summary = self._editable()[0]

        def named_file(typed: str | None) -> None:
            if typed and typed.strip():
                self.run_worker(self._export(summary, typed))

        question, name = "To a .csv, .tsv, .xlsx or .jsonl file.", f"{summary.manifest.data}-edited.csv"
        self.app.push_screen(Prompt("Export the data with its edits", question, name), named_file)

    async def _export(self, summary: "Summary", typed: str) -> None:
        path = typed_path(typed.strip())
        reason = await asyncio.to_thread(why_protected, path) or f"{path} exists already."
        if path.is_file() and not await self.app.push_screen_wait(Confirm("Replace the file?", reason, "Replace")):
            return
        self._say("Exporting…")
        try:
            done = await asyncio.to_thread(export_edited, summary.settings.data, summary.settings.read_options(), path)
        finally:
            self._say("")
        words = f"{counted(done.rows, 'row')}, with {counted(done.applied, 'edit')}, are in {path.absolute()}."
        if done.unmatched:
            words += f" Left out {counted(done.unmatched, 'edit')} that matched no row."
        self.notify(visible(" ".join([words, *done.notices])), title="Exported", markup=False, timeout=10)


def _remark(words: str, role: str, width: int, height: int, palette: Palette) -> Text:
    return plain(words, getattr(palette, role), width)
