"""Self-training: label the unlabelled texts, and fit a second ridge regression to those labels alone."""

from typing import NamedTuple

import numpy as np

from topotext.engine.models.matching.regression import Regression
from topotext.engine.models.matching.ridge import INTERCEPT
from topotext.engine.models.matching.shares import estimate_shares
from topotext.engine.models.matching.stacking import RIDGE, SELF_TRAINING, Stacker
from topotext.engine.models.ridge import Solution, inverse
from topotext.engine.records.events import Report
from topotext.engine.scoring.policy import to_probabilities

FEWEST_TEXTS = 20
_FOLDS = 5
_SHARPNESS = 2.0
_BALANCING_STEPS = 12
_MOST_NEIGHBOURS = 15
_FEW_GUESSES = 3
_LABELS_A_TEXT = 1.3
"""Assumed where texts may have several and none is labelled."""
_CONFIDENCE = 1.15


class Adaptation(NamedTuple):
    """From the unlabelled texts: how to correct the first regression's logits, and the second regression."""

    scale: float
    bias: np.ndarray
    coefficients: np.ndarray
    """[unlabelled texts, labels]."""
    offset: np.ndarray
    reliability: np.ndarray
    """Of the second regression, for each label: 0 where no text was guessed to have it."""
    shares: np.ndarray
    """Of the unlabelled texts, for each label."""
    log_prior: np.ndarray

    def logits(self, first: np.ndarray, second: np.ndarray, mix: tuple[float, float]) -> np.ndarray:
        """With no prior. `second` is the texts' kernel to the unlabelled ones, times `coefficients`."""
        factor, other, constant = self.linear(mix)
        return factor * first + other * second + constant

    def linear(self, mix: tuple[float, float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each label, the factors of the two regressions' outputs, and a constant."""
        second = np.float32(mix[1]) * self.reliability
        first = np.float32(sum(mix)) - second
        return first * self.scale, second, second * self.offset - first * self.bias


class SelfTraining:
    def __init__(self, kernel: np.ndarray, multi_label: bool) -> None:
        """`kernel` is among the unlabelled texts."""
        diagonal = kernel.diagonal().copy()
        np.fill_diagonal(kernel, -np.inf)
        nearest = np.argpartition(kernel, -_MOST_NEIGHBOURS, 1)[:, -_MOST_NEIGHBOURS:]
        self._nearest = np.take_along_axis(nearest, np.argsort(-np.take_along_axis(kernel, nearest, 1), 1), 1)
        np.fill_diagonal(kernel, diagonal)
        self._inverse = inverse(kernel, (0.2 if multi_label else 0.6) * diagonal.mean())

    def adapt(self, logits: np.ndarray, stacker: Stacker, most_rounds: int = 6) -> Adaptation:
        """From the first regression's logits for the unlabelled texts. Fewer labels take more rounds."""
        rounds = min(round(2 + 4 * stacker.scarcity), most_rounds)
        return (self._adapt_several if stacker.multi_label else self._adapt_one)(logits, stacker, rounds)

    def _adapt_one(self, logits: np.ndarray, stacker: Stacker, rounds: int) -> Adaptation:
        texts, labels = logits.shape
        # With names alone nothing has calibrated the logits, so they are given the spread that labels usually leave.
        scale = max(1, 1.2 * stacker.scarcity * float(np.log(labels + 1) ** 0.5 / max(logits.std(), 1e-6)))
        logits = scale * (logits - stacker.log_prior)
        nearest = np.full(texts, np.clip(texts // labels // 2, 1, 10))
        shares, bias = estimate_shares((logits + self._neighbours_mean(logits, nearest)) / 2, stacker.counts)
        current = logits = logits - bias
        for _ in range(rounds):
            guesses = to_probabilities(_SHARPNESS * current + np.log(shares), multi_label=False)
            nearest = (shares * texts // 2).astype(int).clip(1, _MOST_NEIGHBOURS)[guesses.argmax(1)]
            guesses += (0.05 + 0.2 * stacker.scarcity) * (self._neighbours_mean(guesses, nearest) - guesses)
            guesses = _with_shares(guesses, shares, 0.4 + 0.6 * stacker.scarcity)
            # Ridge shrinks a rare label's scores the most, and the scale must suit every label and not the largest.
            found = guesses.mean(0)
            sizes = found * labels + 0.05
            targets, weights = (guesses - found) / np.sqrt(sizes), (guesses / sizes).sum(1)
            solution = Solution(self._inverse, targets - targets.mean(1, keepdims=True))
            offset = weights @ solution.held_out_scores / weights.sum()
            scores, reliability = solution.held_out_scores - offset, _reliability(guesses)
            ratio = np.sqrt((weights @ logits**2).sum() / max((weights @ scores**2).sum(), 1e-9))
            current = logits + prior_share(stacker) * reliability * (ratio * scores - logits)
        bias = bias + scale * stacker.log_prior
        return Adaptation(
            scale, bias, ratio * solution.coefficients, -ratio * offset, reliability, shares, np.log(shares)
        )

    def _adapt_several(self, logits: np.ndarray, stacker: Stacker, rounds: int) -> Adaptation:
        labels, scale = logits.shape[1], 1.0
        bias = zeros = np.zeros(labels, np.float32)
        if not stacker.rows:  # Most texts lack any one label, so its usual score says no.
            bias = np.quantile(logits, 0.3, axis=0).astype(np.float32)
            scale = 2.5 / max(float((logits - bias).std()), 1e-6)
            bias = scale * (bias + np.float32(np.quantile(logits - bias, 1 - _LABELS_A_TEXT / labels)))
        current = logits = scale * logits - bias
        for _ in range(min(rounds, 3)):
            guesses = to_probabilities(1.5 * current + 0.75, multi_label=True) + np.float32(1e-9)
            solution = Solution(self._inverse, guesses)
            own = np.maximum((solution.held_out_scores * guesses).sum(0), 1e-9)
            factors = np.sqrt((guesses.sum(0) + 2) / (own + 2 * own.sum() / guesses.sum()))
            factors *= logits.std() / max((solution.held_out_scores * factors).std(), 1e-9)
            scores, reliability = solution.held_out_scores * factors, _reliability(guesses)
            offset = zeros + logits.mean() - scores.mean()
            current = logits + prior_share(stacker) * reliability * (scores + offset - logits)
        shares = to_probabilities(current, multi_label=True).mean(0)
        return Adaptation(scale, bias, solution.coefficients * factors, offset, reliability, shares, zeros)

    def _neighbours_mean(self, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """For each text, over its `counts` nearest texts."""
        total = sum(values[self._nearest[:, rank]] * (rank < counts)[:, None] for rank in range(counts.max()))
        return total / counts[:, None].astype(np.float32)


def prior_share(stacker: Stacker) -> float:
    """Of the logits that the second regression gives, between rounds and before any evidence."""
    return 0.5 if stacker.multi_label else 0.6 + 0.1 * stacker.scarcity


def self_train(
    regression: Regression, features: np.ndarray, report: Report, coefficients: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """The weights and bias of both regressions together, the second's share of them, and the labels' shares.

    The unlabelled texts' `features` are overwritten. With `coefficients`, for thousands of labelled rows, a second
    regression has little to add, and only the labels' shares are used.
    """
    stacker, root = regression.stacker, np.sqrt(regression.column_weights)
    weights, bias = regression.linear(coefficients)
    logits, names = features @ weights + bias, regression.name_scores(features)
    features *= root
    second = SelfTraining(features @ features.T + np.float32(INTERCEPT), stacker.multi_label)
    mix = (1.0, 0.0)
    if coefficients is None:
        to_labelled = features @ (regression.features * root).T + np.float32(INTERCEPT)
        mix = _stacking_weights(regression, *out_of_fold(regression, second, to_labelled, names, report))
    adaptation = second.adapt(logits, stacker)
    first, other, constant = adaptation.linear(mix)
    learned = other * adaptation.coefficients
    weights = first * weights + root[:, None] * (features.T @ learned)
    bias = first * bias + INTERCEPT * learned.sum(0) + constant + adaptation.log_prior
    return weights, bias, mix[1] / max(sum(mix), 1e-6), adaptation.shares


def out_of_fold(
    regression: Regression, second: SelfTraining, to_labelled: np.ndarray, names: np.ndarray, report: Report
) -> tuple[np.ndarray, np.ndarray]:
    """Each regression's logits for the labelled texts. Each fold self-trains afresh without its own labels."""
    texts, head = np.flatnonzero(~regression.is_name), regression.head()
    by_label = texts[np.argsort(regression.targets[texts].argmax(1), kind="stable")]
    own = head(*regression.held_out()[:2])
    logits = np.zeros((2, *own.shape), np.float32)
    for number in range(min(_FOLDS, len(texts))):
        report("self-train", number, _FOLDS, "folds")
        fold = by_label[number::_FOLDS]
        ridge = to_labelled @ regression.ridge.solution.coefficients_without(fold)
        adaptation = second.adapt(head(ridge, names), regression.stacker)
        scores = to_labelled[:, fold].T @ adaptation.coefficients
        logits[:, fold] = [adaptation.logits(own[fold], scores, mix) for mix in ((1, 0), (0, 1))]
    report("self-train", _FOLDS, _FOLDS, "folds")
    return logits[0], logits[1]


def _stacking_weights(regression: Regression, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """How far each regression's logits count, by stacking their out-of-fold values."""
    stacker, share = regression.stacker, prior_share(regression.stacker)
    prior = np.array([1 - share, 0, share, 0, 0]), np.array([0.25, 1e-3, 0.25, 1e-3, 1e-3])
    fitted = stacker.fit(stacker.inputs(first, first * 0, second), regression.targets[~regression.is_name], prior)
    return float(_CONFIDENCE * fitted[RIDGE]), float(_CONFIDENCE * fitted[SELF_TRAINING])


def _reliability(guesses: np.ndarray) -> np.ndarray:
    return guesses.sum(0) / (guesses.sum(0) + _FEW_GUESSES)


def _with_shares(probabilities: np.ndarray, wanted: np.ndarray, strength: float) -> np.ndarray:
    """Reweighed so that the labels' shares move towards those wanted; at a strength of 1, all the way."""
    probabilities = probabilities + np.float32(1e-20)
    factors = np.ones(len(wanted), np.float32)
    for _ in range(_BALANCING_STEPS):
        shares = factors * ((1 / (probabilities @ factors)) @ probabilities) / len(probabilities)
        factors = ((factors * wanted / (shares + 1e-6)) ** strength).astype(np.float32)
    return probabilities * factors / (probabilities @ factors)[:, None]
