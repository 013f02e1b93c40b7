"""Self-training: label the unlabelled texts, and fit a second ridge regression to those labels alone."""

import numpy as np

from topotext.engine.models.matching.regression import Regression
from topotext.engine.models.matching.ridge import INTERCEPT, Solution, inverse
from topotext.engine.models.matching.stacking import RIDGE, SELF_TRAINING, Stacker, combine
from topotext.engine.records.events import Report
from topotext.engine.scoring.policy import to_probabilities

FEWEST_TEXTS = 20
_FOLDS = 5
_RIDGE_SHARE = 0.6
_SHARPNESS = 2.0
_BALANCING_STEPS = 15
_MOST_NEIGHBOURS = 15


def self_train(regression: Regression, features: np.ndarray, report: Report) -> tuple[np.ndarray, np.ndarray, float]:
    """The weights and bias of both regressions together, and the second's share. `features` are overwritten."""
    stacker, root, (weights, bias) = regression.stacker, np.sqrt(regression.column_weights), regression.linear()
    logits, names = features @ weights + bias, features @ regression.name_weights
    features *= root
    to_labelled = features @ (regression.features * root).T + np.float32(INTERCEPT)
    second = SelfTraining(features @ features.T + np.float32(INTERCEPT))
    own, share = combine(regression.trust, regression.held_out()), prior_share(stacker)
    inputs = stacker.inputs(own, own * 0, out_of_fold(regression, second, to_labelled, names, report))
    prior = np.array([1 - share, 0, share, 0, 0]), np.array([0.25, 1e-3, 0.25, 1e-3, 1e-3])
    trust = stacker.fit(inputs, regression.targets[~regression.is_name], prior)
    first_share, second_share = trust[[RIDGE, SELF_TRAINING]].tolist()
    coefficients = second_share * second.coefficients(logits, stacker)
    return (
        first_share * weights + root[:, None] * (features.T @ coefficients),
        first_share * bias + INTERCEPT * coefficients.sum(0),
        second_share / max(first_share + second_share, 1e-6),
    )


def out_of_fold(
    regression: Regression, second: "SelfTraining", to_labelled: np.ndarray, names: np.ndarray, report: Report
) -> np.ndarray:
    """The second regression's scores for the labelled texts. Each fold self-trains afresh without its own labels."""
    stacker, texts = regression.stacker, np.flatnonzero(~regression.is_name)
    by_label = texts[np.argsort(regression.targets[texts].argmax(1), kind="stable")]
    scores = np.zeros_like(regression.targets[texts])
    for number in range(min(_FOLDS, len(texts))):
        report("self-train", number, _FOLDS, "folds")
        fold = by_label[number::_FOLDS]
        ridge = to_labelled @ regression.ridge.solution.coefficients_without(fold)
        logits = combine(regression.trust, stacker.inputs(ridge, names))
        scores[fold] = to_labelled[:, fold].T @ second.coefficients(logits, stacker)
    report("self-train", _FOLDS, _FOLDS, "folds")
    return scores


class SelfTraining:
    def __init__(self, kernel: np.ndarray) -> None:
        """`kernel` is among the unlabelled texts, and is overwritten."""
        diagonal = kernel.diagonal().copy()
        np.fill_diagonal(kernel, -np.inf)
        nearest = np.argpartition(kernel, -_MOST_NEIGHBOURS, 1)[:, -_MOST_NEIGHBOURS:]
        self._nearest = np.take_along_axis(nearest, np.argsort(-np.take_along_axis(kernel, nearest, 1), 1), 1)
        np.fill_diagonal(kernel, diagonal + _RIDGE_SHARE * diagonal.mean())
        self._inverse = inverse(kernel)

    def coefficients(self, logits: np.ndarray, stacker: Stacker, most_rounds: int = 6) -> np.ndarray:
        """[texts, labels], scaled to give scores that spread as `logits` do. Fewer labels take more rounds."""
        logits = logits - logits.mean(1, keepdims=True)
        # With names alone nothing has calibrated the logits, so they are given the spread that labels usually leave.
        sharpness = _SHARPNESS * max(1, stacker.scarcity / max(float(logits.std()), 1e-6))
        current, share = logits, prior_share(stacker)
        for _ in range(min(round(2 + 4 * stacker.scarcity), most_rounds)):
            labels = to_probabilities(sharpness * current, multi_label=False)
            labels = _balanced(self._smoothed(labels, 0.3 + 0.2 * stacker.scarcity), stacker)
            solution = Solution(self._inverse, labels - np.float32(1 / labels.shape[1]))
            scale = float(logits.std()) / max(float(solution.held_out_scores.std()), 1e-6)
            current = (1 - share) * logits + share * scale * solution.held_out_scores
        return scale * solution.coefficients

    def _smoothed(self, probabilities: np.ndarray, share: float) -> np.ndarray:
        """Mixed with the mean of each text's nearest texts, which number at most half of an average label's."""
        texts, labels = probabilities.shape
        nearest = self._nearest[:, : max(texts // labels // 2, 1)].T
        return (1 - share) * probabilities + share / len(nearest) * sum(probabilities[each] for each in nearest)


def prior_share(stacker: Stacker) -> float:
    """Of the logits that the second regression gives, between rounds and before any evidence."""
    return 0.6 + 0.1 * stacker.scarcity


def _balanced(probabilities: np.ndarray, stacker: Stacker) -> np.ndarray:
    """Move the labels' shares part of the way to those of the labelled texts, further where labels are scarce.

    With few labels, a skewed share is mostly the model's bias; with many, it is mostly true.
    """
    wanted, strength = (stacker.counts + 5) / (stacker.counts + 5).sum(), 0.4 + 0.5 * stacker.scarcity
    probabilities = probabilities + np.float32(1e-20)
    factors = np.ones(len(wanted), np.float32)
    for _ in range(_BALANCING_STEPS):
        shares = factors * ((1 / (probabilities @ factors)) @ probabilities) / len(probabilities)
        factors = ((factors * wanted / (shares + 1e-6)) ** strength).astype(np.float32)
    return probabilities * factors / (probabilities @ factors)[:, None]
