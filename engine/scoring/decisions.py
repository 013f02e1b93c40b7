"""Answers to a caller's own questions, from a prediction: whether a label applies, and which of several does."""

from collections.abc import Iterable, Sequence

import numpy as np

from topotext.engine.records.predictions import Prediction
from topotext.engine.scoring.policy import log_odds
from topotext.engine.scoring.rules import Rule, RuleMatcher


class Decisions:
    """A question has no place for a rule's phrase, so a label that a rule gives has the probability 1."""

    def __init__(self, prediction: Prediction, rules: Iterable[Rule]) -> None:
        self._prediction, self._multi_label = prediction, prediction.labels is not None
        self._ruled: set[str] = set()
        if prediction.rule is not None:
            matched = RuleMatcher(rules)(prediction.text) if self._multi_label else ()
            self._ruled = {rule.label for rule in matched} or set(prediction.guess)

    def probability(self, label: str) -> float:
        if label in self._ruled:
            return 1.0
        return 0.0 if self._ruled and not self._multi_label else self._prediction.probabilities[label]

    def choice(self, labels: Sequence[str]) -> list[float]:
        """Each one's probability, given that exactly one of them applies.

        Where a text may have several labels they are independent, so that is each one's share of their odds.
        """
        weights = np.array([label in self._ruled for label in labels], float)
        if not weights.any():
            weights = np.array([self._prediction.probabilities[label] for label in labels])
            weights = np.exp(log_odds(weights)) if self._multi_label else np.maximum(weights, np.finfo(float).tiny)
        return (weights / weights.sum()).tolist()

    def confidence(self, probability: float) -> float:
        """The probabilities are calibrated only for texts like those that the run learned from."""
        return 0.0 if self._prediction.reason in ("blank", "unfamiliar") else probability
