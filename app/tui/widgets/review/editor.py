"""The label edits that Review makes, and the line of scores that counts them."""

from typing import TYPE_CHECKING

from topotext.app.drawing.cases import named
from topotext.app.drawing.review_status import score_line
from topotext.app.tui.dialogs.merge_labels import MergeLabels
from topotext.app.tui.dialogs.pick_labels import label_picker
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.review.case_list import CaseList
from topotext.app.tui.widgets.review.tabs import ReviewTabs
from topotext.app.tui.widgets.review.views import ConfusionView
from topotext.engine.errors import InputError
from topotext.engine.labelling.editing import known_labels, no_dataset, spell_labels
from topotext.engine.projects.edits import LabelEdits, describe_change
from topotext.engine.records.datasets import Row
from topotext.engine.records.review import Suspect
from topotext.engine.wording import quoted

if TYPE_CHECKING:
    from topotext.engine.review.summary import Summary


class LabelEditor:
    """It edits the data of the run that `tabs` has at that moment."""

    def __init__(self, tabs: ReviewTabs, scores: DrawingView) -> None:
        self._tabs, self._scores = tabs, scores
        self._version_shown = 0

    def editable(self) -> tuple["Summary", LabelEdits]:
        if (summary := self._tabs.summary) is None:
            raise InputError("The run is gone", "Nothing was changed.", "F8 chooses another run.")
        if summary.edits is None:
            raise no_dataset(summary.manifest.name)
        return summary, summary.edits

    def show(self) -> None:
        if (summary := self._tabs.summary) is None:
            return
        self._version_shown = summary.edits.version if summary.edits else 0
        self._tabs.mark_edits(summary)
        pending_edits, multi_label = summary.pending_edits(), summary.manifest.multi_label
        self._scores.show(
            lambda width, height, palette: score_line(summary.scores, multi_label, pending_edits, width, palette)
        )
        self._tabs.refresh_bindings()

    def follow(self) -> None:
        """Show the edits that were made on another screen, or from a shell."""
        summary = self._tabs.summary
        if summary and summary.edits and summary.edits.version != self._version_shown:
            self.show()

    def choose_label(self) -> None:
        listing, (summary, edits) = self._tabs.listing, self.editable()
        assert isinstance(listing, CaseList)
        entry, multi_label = listing.items[listing.cursor], summary.manifest.multi_label
        known = known_labels(summary.manifest.labels, edits, since=summary.manifest.created)

        # The run may change while the dialog is open, so the answer goes to the edits that it was asked for.
        def chosen(typed: tuple[str, ...]) -> None:
            listing.move_on()
            self._save(edits, entry.case.row, spell_labels(summary.renamed(typed) or (), known, multi_label))

        self._tabs.app.ask(label_picker(entry, known, multi_label), chosen)

    def relabel(self, request: CaseList.Relabel) -> None:
        with self._tabs.app.showing_errors():
            (summary, edits), case, labels = self.editable(), request.entry.case, request.labels
            # A suspect's labels have today's names already.
            self._save(edits, case.row, labels if isinstance(case, Suspect) else summary.renamed(labels))

    def merge(self) -> None:
        summary, cell = self.editable()[0], self._tabs.query_one(ConfusionView).cell
        names = summary.renamed(cell) if cell and set(cell) <= set(summary.manifest.labels) else None
        if not names or len(set(names)) < 2:
            self._tabs.say("Move to a pair of two labels that are not merged yet.", "warning")
            return

        def merged(outcome: str) -> None:
            if self._tabs.summary:
                self._tabs.find_suspects(self._tabs.summary)
                self.show()
                self._tabs.say(f"{outcome} r retrains, and u undoes it.")

        self._tabs.app.ask(MergeLabels(summary.settings, names[0], names[1]), merged)

    def undo(self) -> None:
        summary, edits = self.editable()
        if not (undone := edits.undo()):
            self._tabs.say("Nothing to undo from this session. `topotext labels undo` takes back earlier edits.")
            return
        if undone.renames:
            self._tabs.find_suspects(summary)
        self.show()
        if isinstance(listing := self._tabs.listing, CaseList):
            listing.go_to_text(undone.text)
        self._tabs.say(f"Undid {describe_change(undone)}")

    def _save(self, edits: LabelEdits, row: Row, labels: tuple[str, ...] | None) -> None:
        edits.set(row, labels)
        self.show()
        self._tabs.say(f"Saved {named(labels)} for {quoted(row.text)}")
