"""A run's held-out predictions: the texts behind each score, its reliability, and what abstaining costs and buys."""

from collections import defaultdict

import numpy as np
from msgspec.structs import replace

from topotext.engine.records.review import Case, ReliabilityBin, ThresholdResult, ThresholdSetting
from topotext.engine.records.scores import ScoredBy
from topotext.engine.review.run_predictions import RunPredictions, case_fields
from topotext.engine.runs.stored_policy import SCORED_SPLITS
from topotext.engine.scoring.basis import scoring_rows
from topotext.engine.scoring.metrics import confusion_cells, reliability
from topotext.engine.scoring.parents import top_level
from topotext.engine.scoring.policy import UNKNOWN
from topotext.engine.scoring.rules import Rule, RuleMatcher

_CONFIDENCES = (0.0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_UNFAMILIAR_SHARES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)


class HeldOut:
    """The predictions that one split is scored on, from a model that had not trained on their labels."""

    def __init__(self, predictions: RunPredictions, scored_by: ScoredBy) -> None:
        indices = predictions.held_out(SCORED_SPLITS[scored_by])
        indices = indices[scoring_rows([predictions.rows[index] for index in indices])]
        self.scored_by = scored_by
        self.rows = [predictions.rows[index] for index in indices]
        self._routes = predictions.routes(indices)
        self._by_rule = np.array([route.rule is not None for route in self._routes], bool)
        self.guesses = [set(route.labels) for route in self._routes]
        self.right = np.array(
            [set(row.labels or ()) == guess for row, guess in zip(self.rows, self.guesses, strict=True)], bool
        )
        self._labels, self._policy = predictions.task.labels, predictions.policy
        self._probabilities = predictions.answers.probabilities[indices]
        self._confidence = np.array([route.confidence for route in self._routes])
        self._familiarity = predictions.answers.familiarity[indices]
        self._by_cell: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, (row, guess) in enumerate(zip(self.rows, self.guesses, strict=True)):
            for cell in confusion_cells(set(row.labels or ()), guess):
                self._by_cell[cell].append(index)

    @classmethod
    def for_thresholds(cls, predictions: RunPredictions) -> "HeldOut":
        """Whoever reads the trade-off goes on to choose a threshold, so it never comes from test rows."""
        return cls(predictions, "out of fold" if predictions.out_of_fold else "validation split")

    def in_cell(self, truth: str, guess: str, limit: int) -> list[Case]:
        return self._cases(np.array(self._by_cell.get((truth, guess), []), int), limit)

    def of_label(self, label: str, limit: int) -> list[Case]:
        """The texts that have the label or were given it. A parent label stands for all of its own."""
        cells = (cell for cell in self._by_cell if label in (*cell, *map(top_level, cell)))
        indices = {index for cell in cells for index in self._by_cell[cell]}
        return self._cases(np.array(sorted(indices), int), limit)

    def with_phrase(self, phrase: str, limit: int) -> list[Case]:
        matches = RuleMatcher([Rule("", phrase)])
        return self._cases(np.flatnonzero([bool(matches(row.text)) for row in self.rows]), limit)

    def abstained_on(self, threshold: ThresholdResult, limit: int) -> list[Case]:
        return self._cases(np.flatnonzero(~self._answered(threshold.setting, threshold.value)), limit)

    def bins(self) -> list[ReliabilityBin]:
        own = ~self._by_rule
        return [ReliabilityBin(*each) for each in reliability(self._confidence[own], self.right[own])]

    def thresholds(self) -> list[ThresholdResult]:
        if not self.rows:
            return []
        known = self._familiarity[self._familiarity > UNKNOWN]
        similarities = np.quantile(known, _UNFAMILIAR_SHARES).astype(float).round(2).tolist() if len(known) else []
        return [*self._sweep("min_confidence", _CONFIDENCES), *self._sweep("min_familiarity", (-1.0, *similarities))]

    def _sweep(self, setting: ThresholdSetting, values: tuple[float, ...]) -> list[ThresholdResult]:
        own = getattr(self._policy, setting)
        thresholds = []
        for value in sorted({own, *(value for value in values if value != round(own, 2))}):
            answered = self._answered(setting, value)
            threshold = ThresholdResult(
                setting=setting,
                value=value,
                current=value == own,
                coverage=float(answered.mean()),
                accuracy=float(self.right[answered].mean()) if answered.any() else None,
                caught=int((~answered & ~self.right).sum()),
                lost=int((~answered & self.right).sum()),
            )
            thresholds.append(threshold)
        return thresholds

    def _answered(self, setting: str, value: float) -> np.ndarray:
        if setting == "min_familiarity":
            return self._by_rule | (self._familiarity.astype(float) >= value)
        own = self._policy.label_thresholds if value == self._policy.min_confidence else ()
        return self._by_rule | (self._confidence >= (np.array(own)[self._probabilities.argmax(1)] if own else value))

    def _cases(self, indices: np.ndarray, limit: int) -> list[Case]:
        """Mistakes first, the most confident at the top; then right answers, the least confident at the top."""
        right, confidence = self.right[indices], self._confidence[indices]
        order = indices[np.lexsort((np.where(right, confidence, -confidence), right))][:limit]
        cases = [
            Case(**case_fields(self.rows[at], self._probabilities[at], self._labels, self._policy)) for at in order
        ]
        routes = (self._routes[at] for at in order)
        return [replace(case, guess=r.labels, confidence=r.confidence) for case, r in zip(cases, routes, strict=True)]
