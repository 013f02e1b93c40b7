"""The one place where a policy is applied: rules first, then the thresholds, then parent labels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from topotext.engine.records.predictions import Prediction, Reason
from topotext.engine.scoring.parents import Parents, parent_of
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.rules import RuleMatcher

_LOWEST_PARENT_CONFIDENCE = 0.5


class Route(NamedTuple):
    labels: tuple[str, ...]
    """The best guess, also when abstaining."""
    confidence: float
    reason: Reason | None
    parent: str | None
    rule: str | None


def parent_threshold(policy: Policy) -> float:
    lowest = policy.min_parent_confidence
    return max(policy.min_confidence, _LOWEST_PARENT_CONFIDENCE) if lowest is None else lowest


class Router:
    def __init__(self, policy: Policy, labels: Sequence[str]) -> None:
        self.policy, self.labels = policy, labels
        self.parents = Parents(() if policy.multi_label else labels)
        self._matching = RuleMatcher(policy.rules)

    def __call__(self, texts: Sequence[str], probabilities: np.ndarray, familiarity: np.ndarray) -> list[Route]:
        """From calibrated probabilities [texts, labels]."""
        policy = self.policy
        confidence = policy.confidence(probabilities)
        reasons = policy.reasons(confidence, familiarity, probabilities.argmax(1))
        guesses = self.guesses(probabilities)
        parents = self._parents(probabilities, guesses, reasons) if self.parents else [None] * len(texts)
        routes = [Route(*each, None) for each in zip(guesses, confidence.tolist(), reasons, parents, strict=True)]
        return list(map(self._with_rules, texts, routes)) if policy.rules else routes

    def predictions(
        self, texts: Sequence[str], probabilities: np.ndarray, familiarity: np.ndarray, truncated: Iterable[bool]
    ) -> list[Prediction]:
        routes, multi_label = self(texts, probabilities, familiarity), self.policy.multi_label
        return [
            Prediction(
                text=text,
                label=None if multi_label else route.labels[0],
                labels=route.labels if multi_label else None,
                probabilities=dict(zip(self.labels, row, strict=True)),
                confidence=route.confidence,
                abstained=route.reason is not None,
                reason=route.reason,
                truncated=bool(is_cut),
                parent=route.parent,
                rule=route.rule,
            )
            for text, route, row, is_cut in zip(texts, routes, probabilities.tolist(), truncated, strict=True)
        ]

    def guesses(self, probabilities: np.ndarray) -> list[tuple[str, ...]]:
        """The model's own."""
        if not self.policy.multi_label:
            return [(self.labels[number],) for number in probabilities.argmax(1).tolist()]
        labels: list[tuple[str, ...]] = [()] * len(probabilities)
        for row, number in np.argwhere(self.policy.chosen(probabilities)).tolist():
            labels[row] += (self.labels[number],)
        return labels

    def _parents(
        self, probabilities: np.ndarray, guesses: list[tuple[str, ...]], reasons: list[Reason | None]
    ) -> list[str | None]:
        lowest = parent_threshold(self.policy)
        names, sums = self.parents.likeliest(probabilities)
        confident = [
            name if name in self.parents and own >= lowest else None for name, own in zip(names, sums, strict=True)
        ]
        return [
            parent_of(guess[0]) if reason is None else parent if reason == "uncertain" else None
            for guess, reason, parent in zip(guesses, reasons, confident, strict=True)
        ]

    def _with_rules(self, text: str, route: Route) -> Route:
        """With several labels, each rule adds its own to the model's, or stands alone where the model abstains."""
        if not (rules := self._matching(text)):
            return route
        label, phrase = rules[0]
        if not self.policy.multi_label:
            return Route((label,), 1.0, None, parent_of(label), phrase)
        kept, confidence = ((), 1.0) if route.reason else (route.labels, route.confidence)
        return Route(tuple(sorted({*kept, *(rule.label for rule in rules)})), confidence, None, None, phrase)
