"""From several kinds of score to logits, by a logistic regression on held-out scores (stacking).

Its few coefficients weigh the kinds of score. Each has a Gaussian prior, which decides alone where
there is nothing to hold out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from topotext.engine.scoring.policy import to_probabilities

RIDGE, NAMES, SELF_TRAINING, BALANCE, BIAS = range(5)
"""The ridge's scores; cosines to the labels' names; the scores learned from unlabelled texts; how rare each label
is; and a constant, which matters only with several labels."""
_NEWTON_STEPS = 4
_FEW_ROWS = 5
_MIN_RIDGE_SHARE = 0.25
_LARGE_COUNT = 200
_FALSE_ALARMS = 0.04
_MOST_FALSE_ALARMS = 0.2
_NEGLIGIBLE = 0.015
_FULL_WEIGHT_ACCURACY = 0.35
"""The share of the way from chance to no mistake at which names count in full."""
_FIRM, _UNUSUAL = 7, 2.5
"""A logit, and a number of standard deviations."""


class Head(NamedTuple):
    """For each label, the factors of its ridge score and of its similarity to the name, and a bias."""

    ridge: np.ndarray
    names: np.ndarray
    bias: np.ndarray
    multi_label: bool

    def __call__(self, ridge: np.ndarray, names: np.ndarray, has_bias: bool = True) -> np.ndarray:
        """Logits. With one label a text, each text's sum to zero."""
        if self.multi_label:
            return ridge * self.ridge + names * self.names + self.bias * has_bias
        return _centred(ridge * self.ridge + _centred(names) * self.names + self.bias * has_bias)


@dataclass(frozen=True)
class Stacker:
    counts: np.ndarray
    """Labelled texts for each label, of `rows` in all."""
    rows: int
    multi_label: bool
    balance: bool
    sampling: np.ndarray | float = 1
    """For each label, how many of its texts one held-out row stands for."""

    @cached_property
    def sizes(self) -> np.ndarray:
        """The counts, in which a label with only a name takes the usual size: `head` sees to such labels."""
        return np.where(
            self.counts > 0, self.counts, np.median(self.counts[self.counts > 0]) if self.counts.any() else 0
        )

    @cached_property
    def scarcity(self) -> float:
        """From 1, where labels have only their names, towards 0 as they gain examples."""
        return 1 / (1 + float(np.median(self.sizes)) / _FEW_ROWS)

    @property
    def log_inverse_frequency(self) -> np.ndarray:
        """Zero for labels of equal size; with several labels, for one that half the texts have."""
        logs = np.log(self.sizes + 1)
        return np.log(self.rows - self.sizes + 1) - logs if self.multi_label else logs.mean() - logs

    @cached_property
    def log_prior(self) -> np.ndarray:
        """The labels' shares that the stacked logits assume, as logs that sum to zero."""
        return _centred(np.log((self.sizes + 1) * self._label_weights)).astype(np.float32)

    @property
    def _label_weights(self) -> np.ndarray:
        """With `balance`, so that a rare label is still predicted: inverse to its count if that is small, and to the
        count's root if it is large."""
        return np.sqrt(self.sizes + 3 + _LARGE_COUNT) / (self.sizes + 3) if self.balance else np.ones(len(self.counts))

    @property
    def _scale(self) -> float:
        return 3.5 + 3.8 * np.log(len(self.counts))

    def head(self, coefficients: np.ndarray, held_out: np.ndarray, targets: np.ndarray) -> Head:
        """From the stacking's coefficients, and the labelled texts' held-out `inputs`."""
        ridge, names = held_out[RIDGE], held_out[NAMES]
        ones, name_only = np.ones(len(self.counts), np.float32), self.counts == 0
        bias = (coefficients[BALANCE] * self.log_inverse_frequency + coefficients[BIAS]).astype(np.float32)
        head = Head(float(coefficients[RIDGE]) * ones, float(coefficients[NAMES]) * ones, bias, self.multi_label)
        if name_only.all() or not name_only.any() or not len(ridge):
            return head
        if self.multi_label:
            return self._with_independent_names(head, ridge, names)
        return self._with_competing_names(head, ridge, names, targets)

    def _with_independent_names(self, head: Head, ridge: np.ndarray, names: np.ndarray) -> Head:
        """For labels with only a name, where a text may have several labels."""
        name_only = self.counts == 0
        head.names[name_only] = self._scale
        logits = head(ridge, names)
        # The labelled texts lack such a label, so their usual logit is a firm no, and their highest about even.
        usual, spread = logits.mean(0), np.maximum(logits.std(0), 0.03 * self._scale)
        factors = np.where(name_only, _FIRM / (_UNUSUAL * spread), 1).astype(np.float32)
        bias = np.where(name_only, factors * (head.bias - usual) - _FIRM, head.bias).astype(np.float32)
        return Head(head.ridge * factors, head.names * factors, bias, True)

    def _with_competing_names(self, head: Head, ridge: np.ndarray, names: np.ndarray, targets: np.ndarray) -> Head:
        """For labels with only a name, where a text has one label.

        No held-out text says how to weigh such a label, and the regression has seen only texts that lack it. So
        the names count for more, and its bias is set to let it take as many labelled texts as it would among names
        alone, and a few more. It then finds about as many of its own.
        """
        name_only = self.counts == 0
        # Cosines that hardly tell the labels with examples apart say little of the others either.
        truths, chance = targets[:, ~name_only].argmax(1), 1 / (~name_only).sum()
        found = np.mean(names[:, ~name_only].argmax(1) == truths)
        weight = (
            float(np.clip((found - chance) / (1 - chance) / _FULL_WEIGHT_ACCURACY, 0.1, 1))
            if chance < 1 and names[:, ~name_only].any()
            else 1.0
        )
        # The labels with examples lean on their names too, but only as far as that costs them nothing.
        leaning = [np.where(name_only, 1, share).astype(np.float32) for share in (0.7, 0.35, 0.15, 0)]
        heads = [
            head._replace(
                ridge=head.ridge * np.where(name_only, 1, 1 - 0.4 * each).astype(np.float32),
                names=np.maximum(head.names, np.float32(1.8 * self._scale) * each),
            )
            for each in leaning
        ]
        right = [np.mean(each(ridge, names)[:, ~name_only].argmax(1) == truths) for each in heads]
        head = next(each for each, share in zip(heads, right, strict=True) if share >= max(right) - _NEGLIGIBLE)
        logits, taken = head(ridge, names), name_only[names.argmax(1)].mean()
        allowed = min(weight**2 * taken + _FALSE_ALARMS * name_only.sum() / (name_only.sum() + 1), _MOST_FALSE_ALARMS)
        margins = logits[:, ~name_only].max(1) - logits[:, name_only].max(1)
        head.bias[name_only] += min(np.quantile(margins, allowed), np.median(margins) * (0.35 + 0.65 * weight**2))
        return head

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Each coefficient's mean and standard deviation, from development seeds."""
        if self.multi_label:
            mean = np.array([10, 2 * self.scarcity, 0, 0, -4.5] if self.rows else [8, 10, 0, 0, -3.5])
            return mean, np.array([5, 2, 1e-3, 0.5, 2])
        scale, ridge, names = self._scale, 1 - 0.8 * self.scarcity**4, 0.6 * self.scarcity**2
        mean = np.array([scale * ridge, scale * names, 0, 0.5 * self.balance, 0])
        return mean, np.array([0.35 * scale, 0.15 * scale, 1e-3, 0.5, 1e-3])

    def inputs(self, ridge: np.ndarray, names: np.ndarray, self_training: np.ndarray | float = 0) -> np.ndarray:
        """[kinds, texts, labels]."""
        return np.array(np.broadcast_arrays(ridge, names, self_training, self.log_inverse_frequency, 1), np.float32)

    def centred(self, targets: np.ndarray) -> np.ndarray:
        return targets if self.multi_label else targets - np.float32(1 / targets.shape[1])

    def row_weights(self, targets: np.ndarray) -> np.ndarray:
        if self.multi_label or not len(targets):
            return np.ones((len(targets), 1), np.float32)
        weights = targets @ (self._label_weights * self.sampling)[:, None]
        return (weights / weights.mean()).astype(np.float32)

    def errors(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The gradient of the summed cross-entropy for the logits."""
        return (self.probabilities(logits) - targets) * self.row_weights(targets)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """For held-out texts, none of which has a label that is only a name: such labels are left out."""
        return to_probabilities(np.where(self.counts > 0, logits, np.float32(-50)), self.multi_label)

    def fit(
        self,
        inputs: np.ndarray,
        targets: np.ndarray,
        prior: tuple[np.ndarray, np.ndarray],
        start: np.ndarray | None = None,
    ) -> np.ndarray:
        """The likeliest coefficients, by Newton's method, with no step longer than the prior's spread."""
        mean, spread = prior
        coefficients, weights = (mean if start is None else start).copy(), self.row_weights(targets)
        flat = inputs.reshape(len(inputs), -1)
        for _ in range(_NEWTON_STEPS * (1 + (start is None))) if len(targets) else ():
            probabilities = self.probabilities(combine(coefficients, inputs))
            gradient = flat @ ((probabilities - targets) * weights).ravel() + (coefficients - mean) / spread**2
            variance = probabilities * (1 - probabilities) if self.multi_label else probabilities
            hessian = (flat * (variance * weights).ravel()) @ flat.T + np.diag(spread**-2)
            if not self.multi_label:
                expected = (inputs * probabilities).sum(2)
                hessian -= (expected * weights.T) @ expected.T
            step = np.linalg.solve(hessian, gradient)
            coefficients -= step / max(1, np.abs(step / spread).max())
        # Leaving out one of very few rows misleads, so the labels' own regression always keeps some weight.
        floor = [_MIN_RIDGE_SHARE * mean[RIDGE], 0, 0]
        coefficients[[RIDGE, NAMES, SELF_TRAINING]] = coefficients[[RIDGE, NAMES, SELF_TRAINING]].clip(floor)
        return coefficients


def _centred(scores: np.ndarray) -> np.ndarray:
    return scores - scores.mean(-1, keepdims=True)


def combine(coefficients: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return np.tensordot(coefficients.astype(np.float32), inputs, 1)
