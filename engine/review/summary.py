"""All that a review shows at once, read from a run in one go."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from topotext.engine.projects.edit_log import BULK
from topotext.engine.projects.edits import Edit, LabelEdits
from topotext.engine.records.datasets import Row
from topotext.engine.records.review import Case, ConfusedPair, PolicyPart, ReliabilityBin, ThresholdResult
from topotext.engine.records.runs import Manifest
from topotext.engine.records.scores import Scores
from topotext.engine.review.confusion import worst_first, worst_pairs
from topotext.engine.review.mistakes import HeldOut
from topotext.engine.review.run_predictions import RunPredictions, read_predictions
from topotext.engine.runs.folder import ANSWERS, Run
from topotext.engine.settings import Settings


@dataclass
class Summary:
    """A run saved without its texts has only its scores, and one with no held-out rows has only its texts."""

    run: Run
    manifest: Manifest
    settings: Settings
    scores: Scores | None
    edits: LabelEdits | None
    """None for a run that was trained from Python, and so has no dataset."""
    pairs: list[ConfusedPair] = field(default_factory=list)
    matrix_labels: list[str] = field(default_factory=list)
    predictions: RunPredictions | None = None
    scored: HeldOut | None = None
    """The predictions behind `scores`."""
    tuning: HeldOut | None = None
    """The predictions behind `thresholds`."""
    bins: list[ReliabilityBin] = field(default_factory=list)
    thresholds: list[ThresholdResult] = field(default_factory=list)
    policy: list[PolicyPart] = field(default_factory=list)
    """Only Review fills it in."""
    by_text: dict[str, Row] = field(default_factory=dict)
    by_id: dict[str | None, Row] = field(default_factory=dict)
    by_key: dict[int | None, Row] = field(default_factory=dict)

    def _row_of(self, edit: Edit) -> Row | None:
        if edit.key in self.by_key:
            return self.by_key[edit.key]
        row = self.by_id.get(edit.id)
        return row if row and row.text == edit.text else self.by_text.get(edit.text)

    def renamed(self, labels: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """The run's labels, as they are called now."""
        return self.edits.renamed(labels, since=self.manifest.created) if self.edits else labels

    def edited(self, edits: list[Edit]) -> list[Case]:
        """The edited rows as the run had them, newest edit first. A row that the run never met is in no split."""
        rows = (replace(self._row_of(edit) or Row(edit.text), id=edit.id, key=edit.key) for edit in reversed(edits))
        return [Case(row, (), 0.0, {}) for row in rows]

    def pending_edits(self) -> int:
        """How many edits and renames a retrain would bring in."""
        if self.edits is None:
            return 0
        created = self.manifest.created

        def is_pending(edit: Edit) -> bool:
            row = self._row_of(edit)
            if not row or (row.labels is None and edit.origin == BULK):  # A split may leave such a label out.
                return edit.time > created
            return edit.labels != self.renamed(row.labels)

        renames = sum(rename.time > created for rename in self.edits.renames())
        return renames + sum(map(is_pending, self.edits.current()))


def read_summary(run: Run) -> Summary:
    manifest, metrics = run.manifest(), run.metrics()
    if metrics is None:
        raise run.not_ready("Nothing to review")
    settings = run.settings()
    predictions = read_predictions(run) if run.has_rows and run.file(ANSWERS).exists() else None
    edits = LabelEdits(settings.data, predictions.split if predictions else ()) if settings.data else None
    summary = Summary(run, manifest, settings, metrics.scores, edits, predictions=predictions)
    if summary.scores:
        summary.pairs, summary.matrix_labels = worst_pairs(summary.scores), worst_first(summary.scores)
    if summary.predictions:
        summary.by_text = {row.text: row for row in summary.predictions.split}
        summary.by_id = {row.id: row for row in summary.predictions.split if row.id is not None}
        summary.by_key = {row.key: row for row in summary.predictions.split if row.key}
        summary.tuning = HeldOut.for_thresholds(summary.predictions)
        summary.thresholds = summary.tuning.thresholds()
        if summary.scores:
            summary.scored = HeldOut(summary.predictions, summary.scores.scored_by)
            summary.bins = summary.scored.bins()
    return summary
