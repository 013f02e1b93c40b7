"""The regression on the labelled texts: kernel ridge regression, stacked with the texts' cosines to the names."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from topotext.engine.models.matching.stacking import stack
from topotext.engine.models.ridge import Solution, inverse
from topotext.engine.scoring.policy import to_probabilities

INTERCEPT = 0.1
"""Added to every kernel value, which gives each label a bias."""
RIDGE, NAME_RIDGE = 0.2, 0.1
_FALSE_ALARMS = 0.02, 0.12
"""The least and the greatest share of the labelled texts that labels with only a name may take."""


@dataclass(frozen=True)
class Rows:
    """The labelled texts and the labels' names."""

    kernel: np.ndarray
    targets: np.ndarray
    """Zeros and ones [rows, labels]."""
    is_name: np.ndarray
    name_scores: np.ndarray
    multi_label: bool = False
    ridges: tuple[float, float] = RIDGE, NAME_RIDGE
    all_counts: np.ndarray | None = None
    """Each label's texts, where the rows are a sample of them."""

    @property
    def counts(self) -> np.ndarray:
        return self.targets[~self.is_name].sum(0) if self.all_counts is None else self.all_counts

    def ridge(self, is_name: np.ndarray) -> np.ndarray:
        return np.array(self.ridges, np.float32)[is_name.astype(int)]


class Head(NamedTuple):
    """logits = kernel · coefficients + name scores · names + bias."""

    coefficients: np.ndarray
    names: np.ndarray
    bias: np.ndarray

    def __call__(self, kernel: np.ndarray, name_scores: np.ndarray) -> np.ndarray:
        return kernel @ self.coefficients.astype(np.float32) + (name_scores * self.names + self.bias).astype(np.float32)

    def scaled(self, factor: np.ndarray | float, shift: np.ndarray | float = 0) -> Self:
        return type(self)(self.coefficients * factor, self.names * factor, self.bias * factor + shift)


class Regression:
    def __init__(self, rows: Rows) -> None:
        self.rows, counts, texts = rows, rows.counts, ~rows.is_name
        self.sizes = np.where(counts > 0, counts, np.median(counts[counts > 0]) if counts.any() else 0) + 1
        """A label with only a name counts as one of the usual size."""
        self.targets = rows.targets[texts]
        self.weights = np.ones(len(self.targets))
        """How many texts each labelled one stands for, relative to the others."""
        if rows.all_counts is not None and not rows.multi_label:
            self.weights = self.targets @ (counts / counts.sum() / np.maximum(self.targets.mean(0), 1e-9))
        self.log_prior = np.log(self.sizes) - np.log(self.sizes).mean()
        self.solution = Solution(inverse(rows.kernel, rows.ridge(rows.is_name)), self.ridge_targets(rows.targets))

        scale = ridge_scale(len(counts), rows.multi_label)
        if rows.multi_label:
            prior = np.array([[scale, 1, 0, -4.5 if counts.any() else -3.8], [5, 2, 0.5, 2]])
        else:
            prior = np.array([[scale, 0.6 * scale, 0, 0], [0.35 * scale, 0.3 * scale, 0.5, 0]])
        scores = self.solution.held_out_scores[texts], rows.name_scores[texts]
        ridge, names, sizes, constant = stack(
            [*scores, self.log_prior, 1], self.targets, self.weights, prior, rows.multi_label
        )
        # Leaving out one of very few rows misleads, so the ridge always keeps some weight.
        self.ridge_factor = max(ridge, prior[0, 0] / 4)
        self._names = np.where(counts > 0, max(names, 0), scale * (1.8 if counts.any() else 1))
        self.names_weight = max(names, 0) / self.ridge_factor
        self._bias = sizes * self.log_prior + constant
        self.held_out = self.ridge_factor * scores[0] + self._names * scores[1] + self._bias
        """Each labelled text's logits, with its own label left out of the ridge."""
        if counts.any() and not counts.all() and not rows.multi_label:
            self._admit_names(counts == 0, scores[1])

    def ridge_targets(self, targets: np.ndarray) -> np.ndarray:
        """Ridge shrinks a rare label's scores the most, so its targets are larger."""
        if self.rows.multi_label:
            return targets
        relative = (self.sizes + 1) / (self.sizes + 1).mean()
        return centred((targets - relative / len(relative)) / np.sqrt(relative)).astype(np.float32)

    def head(self, coefficients: np.ndarray | None = None) -> Head:
        """With the ridge's own coefficients, or with others."""
        coefficients = self.solution.coefficients if coefficients is None else coefficients
        return Head(self.ridge_factor * coefficients, self._names, self._bias)

    def probabilities(self) -> np.ndarray:
        """The held-out ones, among the labels that have examples."""
        return to_probabilities(np.where(self.targets.any(0), self.held_out, -50), self.rows.multi_label)

    def recall(self) -> float:
        """The mean over the labels of the held-out recall, with one label a text."""
        is_right, counts = self.probabilities().argmax(1) == self.targets.argmax(1), self.targets.sum(0)
        return float(np.mean((is_right @ self.targets)[counts > 0] / counts[counts > 0]))

    def _admit_names(self, name_only: np.ndarray, name_scores: np.ndarray) -> None:
        """No held-out text has such a label. Its bias lets it take about as many labelled texts as it would among
        names alone, and it then finds about as many of its own."""
        taken = name_only[name_scores.argmax(1)].mean()
        margins = self.held_out[:, ~name_only].max(1) - self.held_out[:, name_only].max(1)
        bias = name_only * np.quantile(margins, min(taken + _FALSE_ALARMS[0], _FALSE_ALARMS[1]))
        self._bias, self.held_out = self._bias + bias, self.held_out + bias


def ridge_scale(labels: int, multi_label: bool) -> float:
    """The usual factor from a ridge's scores to logits."""
    return 10 if multi_label else 3.5 + 3.8 * np.log(labels)


def centred(scores: np.ndarray) -> np.ndarray:
    return scores - scores.mean(-1, keepdims=True)
