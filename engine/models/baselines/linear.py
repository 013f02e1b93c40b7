"""A linear head: fitted by scikit-learn, kept as two arrays."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from topotext.engine.records.models import Task, TrainingData
from topotext.engine.scoring.metrics import curve_accuracy
from topotext.engine.scoring.policy import to_probabilities

if TYPE_CHECKING:
    from topotext.engine.training.loop import Trainer

_CERTAIN = 12.0  # The log-odds of a label that every training text has, or minus those of one that none has.


def probabilities_of(logits: np.ndarray, task: Task) -> np.ndarray:
    """The softmax, or with several labels the sigmoid, in float64."""
    return to_probabilities(logits.astype(np.float64), task.multi_label)


@dataclass(frozen=True)
class LinearHead:
    weights: np.ndarray
    """[features, labels]"""
    bias: np.ndarray

    def probabilities(self, features: Any, task: Task) -> np.ndarray:
        return probabilities_of(features @ self.weights + self.bias, task)

    @property
    def parameters(self) -> int:
        return self.weights.size + self.bias.size


@dataclass(frozen=True)
class Learner:
    estimator: Callable[[float], Any]
    """A scikit-learn linear classifier for a cost."""
    costs: Sequence[float]
    """Those to try, the default first: it wins ties. A final fit takes the one that validation chose before."""
    balance: bool
    scale: float = 1.0
    """From the estimator's scores to log-odds, roughly. Calibration does the rest."""

    def fit(
        self, features: Any, validation_features: Any, data: TrainingData, task: Task, trainer: "Trainer"
    ) -> tuple[LinearHead, float]:
        """The head that is most accurate on validation, and its cost."""
        costs = self.costs if len(data.validation) else [trainer.planned.get("cost", self.costs[0])]
        best = None
        for done, cost in enumerate(costs):
            trainer.report("fit", done, len(costs), "settings")
            head, accuracy = self._head(features, data.train.targets, cost, task), 0.0
            if len(costs) > 1:
                accuracy = curve_accuracy(head.probabilities(validation_features, task), data.validation.targets)
            if best is None or accuracy > best[0]:
                best = (accuracy, head, cost)
        trainer.report("fit", len(costs), len(costs), "settings")
        assert best is not None
        trainer.chosen["cost"] = best[2]
        return best[1:]

    def _head(self, features: Any, targets: np.ndarray, cost: float, task: Task) -> LinearHead:
        weights = np.zeros((features.shape[1], len(task.labels)), np.float32)
        bias = np.full(len(task.labels), -_CERTAIN, np.float32)
        if task.multi_label:
            for label, applies in enumerate(targets.T.astype(int)):
                if applies.all():
                    bias[label] = _CERTAIN
                elif applies.any():
                    [weights[:, label]], [bias[label]] = self._coefficients(features, applies, cost)
            return LinearHead(weights, bias)
        present = np.unique(targets)
        bias[present] = 0
        if len(present) > 1:
            rows, intercepts = self._coefficients(features, targets, cost)
            scored = present[-len(rows) :]  # With two labels, scikit-learn scores only the second.
            weights[:, scored], bias[scored] = rows.T, intercepts
        return LinearHead(weights, bias)

    def _coefficients(self, features: Any, targets: np.ndarray, cost: float) -> tuple[np.ndarray, np.ndarray]:
        weights = np.bincount(targets)[targets] ** (-0.5 if self.balance else 0.0)
        with warnings.catch_warnings(action="ignore"):  # The cap on iterations is meant, and so are rare labels.
            fitted = self.estimator(cost).fit(features, targets, sample_weight=weights / weights.mean())
        return self.scale * fitted.coef_, self.scale * fitted.intercept_
