"""From several kinds of score to logits, by a logistic regression on held-out scores (stacking).

Its few coefficients are the trust that each kind of score gets. Each has a Gaussian prior, which decides alone where
there is nothing to hold out.
"""

from dataclasses import dataclass

import numpy as np

from topotext.engine.scoring.policy import to_probabilities

RIDGE, NAMES, SELF_TRAINING, BALANCE, BIAS = range(5)
"""The ridge's scores; cosines to the labels' names; the scores learned from unlabelled texts; how rare each label
is; and a constant, which matters only with several labels."""
_NEWTON_STEPS = 4
_FEW_ROWS = 5
_MIN_RIDGE_SHARE = 0.25
_LARGE_COUNT = 200


@dataclass(frozen=True)
class Stacker:
    counts: np.ndarray
    """Labelled texts for each label, of `rows` in all."""
    rows: int
    multi_label: bool
    balance: bool

    @property
    def scarcity(self) -> float:
        """From 1, where labels have only their names, towards 0 as they gain examples."""
        return 1 / (1 + float(np.median(self.counts)) / _FEW_ROWS)

    @property
    def log_inverse_frequency(self) -> np.ndarray:
        """Zero for labels of equal size; with several labels, for one that half the texts have."""
        logs = np.log(self.counts + 1)
        return np.log(self.rows - self.counts + 1) - logs if self.multi_label else logs.mean() - logs

    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Each coefficient's mean and standard deviation, from development seeds."""
        if self.multi_label:
            return np.array([10, 2 * self.scarcity, 0, 0, -4.5]), np.array([5, 2, 1e-3, 0.5, 2])
        scale = 3.5 + 3.8 * np.log(len(self.counts))
        ridge, names = 1 - 0.8 * self.scarcity**4, 0.6 * self.scarcity**2
        mean = np.array([scale * ridge, scale * names, 0, 0.5 * self.balance, 0])
        return mean, np.array([0.35 * scale, 0.15 * scale, 1e-3, 0.5, 1e-3])

    def inputs(self, ridge: np.ndarray, names: np.ndarray, self_training: np.ndarray | float = 0) -> np.ndarray:
        """[kinds, texts, labels]."""
        return np.array(np.broadcast_arrays(ridge, names, self_training, self.log_inverse_frequency, 1), np.float32)

    def centred(self, targets: np.ndarray) -> np.ndarray:
        return targets if self.multi_label else targets - np.float32(1 / targets.shape[1])

    def row_weights(self, targets: np.ndarray) -> np.ndarray:
        """With `balance`, so that a rare label is still predicted: inverse to its count if that is small, and to the
        count's root if it is large."""
        if not self.balance or self.multi_label or not len(targets):
            return np.ones((len(targets), 1), np.float32)
        counts = self.counts[:, None] + 3
        weights = targets @ (np.sqrt(counts + _LARGE_COUNT) / counts)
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
        # Leaving out one of very few rows misleads, so the labels' own regression always keeps some trust.
        floor = [_MIN_RIDGE_SHARE * mean[RIDGE], 0, 0]
        coefficients[[RIDGE, NAMES, SELF_TRAINING]] = coefficients[[RIDGE, NAMES, SELF_TRAINING]].clip(floor)
        return coefficients


def combine(coefficients: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return np.tensordot(coefficients.astype(np.float32), inputs, 1)
