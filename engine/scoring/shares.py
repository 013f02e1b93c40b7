"""Labels' shares by prediction-powered inference (Angelopoulos, Duchi and Zrnic, 2023, "PPI++").

A share is the tally of a random sample, plus a weight times the gap between the model's mean probability for the
other rows and for the sample. That is unbiased however poor the model is, and the better it is, the less it varies.
"""

from typing import NamedTuple

import numpy as np

from topotext.engine.scoring.metrics import wilson_interval
from topotext.engine.scoring.significance import fisher_tails

_PRIOR_ROWS = 2
"""A design effect counts as known beforehand from this many rows with the label."""


class Sample(NamedTuple):
    truth: np.ndarray
    """Zeros and ones [rows, labels]."""
    probabilities: np.ndarray
    """From a model that had not trained on the row's label."""


class Unsampled(NamedTuple):
    """The model's probabilities for the rows outside the sample, summed for each label."""

    rows: int
    sums: np.ndarray
    squares: np.ndarray

    @property
    def variances(self) -> np.ndarray:
        return np.maximum(self.squares / max(self.rows, 1) - (self.sums / max(self.rows, 1)) ** 2, 0)


class Estimates(NamedTuple):
    shares: np.ndarray
    effective_rows: np.ndarray
    """For each label, the size of the tally that would be as precise."""

    def intervals(self) -> list[tuple[float, float]]:
        """Wilson's at the effective size. The usual normal interval is too short for a rare label."""
        pairs = zip(self.shares.tolist(), self.effective_rows.tolist(), strict=True)
        return [wilson_interval(share * rows, rows) for share, rows in pairs]


class Estimator:
    """Tuned on the whole sample, to estimate the whole or a segment."""

    def __init__(self, sample: Sample, others: Unsampled) -> None:
        self.weight = _model_weight(sample, others)
        """One for all labels, so that with one label a text the shares add up to 1."""
        own, tally = self._variances(sample, others)
        # Until rows show otherwise, the model finds a label no better than the others, nor than it claims to.
        usual, mean = (own.sum() + _PRIOR_ROWS) / (tally.sum() + _PRIOR_ROWS), others.sums / max(others.rows, 1)
        claimed = 1 - others.variances / np.maximum(mean * (1 - mean), 1e-9)
        self._design_effects = _design_effects(own, tally, np.maximum(usual, claimed))

    def __call__(self, sample: Sample, others: Unsampled) -> Estimates:
        """The sample must have a row."""
        shares, effects = sample.truth.mean(0), np.ones(sample.truth.shape[1])
        if others.rows:
            shares = shares + self.weight * (others.sums / others.rows - sample.probabilities.mean(0))
            effects = _design_effects(*self._variances(sample, others), self._design_effects)
        return Estimates(shares.clip(0, 1), len(sample.truth) / effects)

    def _variances(self, sample: Sample, others: Unsampled) -> tuple[np.ndarray, np.ndarray]:
        """The estimate's and the tally's, each times the square of the sample's size."""
        rows, own = len(sample.truth), (sample.truth - self.weight * sample.probabilities).var(0)
        own += self.weight**2 * others.variances * rows / max(others.rows, 1)
        return rows * own, rows * sample.truth.var(0)


def _model_weight(sample: Sample, others: Unsampled) -> float:
    """The λ that gives the least variance, summed over the labels."""
    truth, probabilities = sample
    rows = len(truth) + others.rows
    squares = others.squares + (probabilities**2).sum(0) - (others.sums + probabilities.sum(0)) ** 2 / rows
    if not others.rows or squares.sum() < 1e-9:
        return 0.0
    covariance = ((truth - truth.mean(0)) * probabilities).mean(0).sum()
    return float(np.clip(covariance / (rows / others.rows * squares.sum() / (rows - 1)), 0, 1))


def _design_effects(own: np.ndarray, tally: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    """The ratios of the variances. A few rows cannot show how well the model finds a label, so they follow `prior`."""
    return (own + _PRIOR_ROWS * prior) / (tally + _PRIOR_ROWS)


def p_values(one: Estimates, other: Estimates) -> np.ndarray:
    """Of each label's having one share in both: Fisher's exact test, two-sided, of the tallies that are as precise."""

    def tallies(estimates: Estimates) -> list[tuple[int, int]]:
        rows = estimates.effective_rows.round().clip(1)
        return list(zip((estimates.shares * rows).round().astype(int).tolist(), rows.astype(int).tolist(), strict=True))

    pairs = zip(tallies(one), tallies(other), strict=True)
    return np.array([min(1.0, 2 * min(fisher_tails(*own, *others))) for own, others in pairs])


def holm(values: np.ndarray) -> np.ndarray:
    """P-values that allow for how many there are, whatever their dependence."""
    order, adjusted = np.argsort(values, kind="stable"), np.empty(len(values))
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1)).clip(max=1)
    return adjusted
