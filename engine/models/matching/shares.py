"""The labels' shares of the unlabelled texts."""

import numpy as np

from topotext.engine.models.matching.regression import Regression
from topotext.engine.scoring.policy import to_probabilities

_STEPS = 20
_EVEN_SHARE = 0.03
"""Of the texts, spread over all the labels, so that none is ever estimated to be absent."""
_BY_CHANCE = 1.5
"""A chi-squared for each label, up to which the unlabelled texts' mix is taken to be that of the labelled ones."""
_FEW_EXAMPLES = 5
"""Of the rarest label. With so many, the two estimates of the shares count alike."""
_CONVINCING_GAIN = 0.06
"""In log-likelihood a text. At this gain, the estimate lies halfway between equal shares and the fitted ones."""
_GAIN_A_SHARE = 0.035
"""From names alone, no more is asked for each free share. A few examples can bend the logits more than names do."""
_MATCHING_STRENGTH = 0.95


def labelled_shares(first: Regression, unlabelled: np.ndarray, by_mixture: np.ndarray) -> np.ndarray:
    """From the regression's probabilities for the unlabelled texts, and the estimate of `mixture_shares`.

    Expectation-maximisation (Saerens, Latinne and Decaestecker, 2002) needs calibrated probabilities, and so several
    examples of every label. The mixture needs none, but misjudges labels that overlap. So it counts where a label has
    few examples, unless the labelled texts look like a sample of the others, with uneven counts and no shift.

    Both take each label's examples to be typical of it, which those that a queue chose are not. The mean probabilities
    need no such thing, and stand the more, the more the labels overlap, since that is what magnifies the error.
    """
    counts, prior = first.rows.counts, first.sizes / first.sizes.sum()
    if not counts.all():
        return by_mixture
    shares, by_chance = prior, min(_BY_CHANCE / max(_shift(first, unlabelled), 1e-9), 1)
    for _ in range(2 * _STEPS):
        ratios = (shares / prior).astype(np.float32)
        shares = _smoothed(ratios * ((1 / (unlabelled @ ratios)) @ unlabelled) / len(unlabelled))
    shares += by_chance * (prior - shares)
    is_sample = by_chance * (1 - 1 / max(counts.var() / counts.mean(), 1))
    shares += (1 - is_sample) / (1 + (counts.min() / _FEW_EXAMPLES) ** 2) * (by_mixture - shares)
    hits, misses = (recall := first.recall()) ** 2, (1 - recall) ** 2
    return (hits * shares + misses * _smoothed(unlabelled.mean(0))) / (hits + misses)


def mixture_shares(logits: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shares and the logits' bias. The logits need no calibration, which few examples could not give them.

    A text of label c is taken to lie around separation · eᶜ + bias, in a Gaussian mixture. A bias moves every text
    alike, where a skew changes the mixture's shape. Equal shares stand unless free ones fit clearly better.
    """
    spread = max(float(logits.std()), 1e-6)
    stiffness = np.where(counts > 0, 1 + counts / 10, 0.3 if counts.any() else 1)
    even, free = (_mixture(logits / np.float32(spread), stiffness, is_even) for is_even in (True, False))
    free_shares = len(counts) - 1
    convincing = min(_CONVINCING_GAIN * free_shares**0.3, np.inf if counts.any() else _GAIN_A_SHARE * free_shares)
    evidence = (max(free[0] - even[0], 0) / convincing) ** 2
    shares, bias = ((old + evidence * new) / (1 + evidence) for old, new in zip(even[1:], free[1:], strict=True))
    return shares, spread * bias


def bias_for_shares(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What brings the mean probabilities close to these shares (Sinkhorn's iteration)."""
    probabilities, factors = to_probabilities(logits.astype(float), False) + 1e-20, np.ones(len(shares))
    for _ in range(_STEPS):
        factors = (shares * len(logits) / ((1 / (probabilities @ factors)) @ probabilities)) ** _MATCHING_STRENGTH
    return np.log(factors).astype(np.float32)


def _shift(first: Regression, unlabelled: np.ndarray) -> float:
    """A chi-squared for each label, between the mean probabilities of the labelled and the unlabelled texts. A bias of
    the model moves both alike, so it is not taken for a shift (Lipton, Wang and Smola, 2018)."""
    held_out, targets, weights = first.probabilities(), first.targets, first.weights
    within = held_out - targets @ (targets.T @ held_out / targets.sum(0)[:, None])
    variance = weights**2 @ within**2 / len(targets) / max(len(targets) - targets.shape[1], 1)
    variance += unlabelled.var(0) / len(unlabelled) + 1e-6
    return float(np.mean((unlabelled.mean(0) - weights @ held_out / len(targets)) ** 2 / variance))


def _smoothed(shares: np.ndarray) -> np.ndarray:
    return (shares + _EVEN_SHARE / len(shares)) / (1 + _EVEN_SHARE)


def _mixture(points: np.ndarray, stiffness: np.ndarray, is_even: bool) -> tuple[float, np.ndarray, np.ndarray]:
    """Its log-likelihood, shares and bias, by expectation-maximisation. `stiffness` weighs a prior of no bias."""
    texts, labels = points.shape
    mean, square = points.mean(0), float(np.square(points).sum()) / texts
    posterior, bias, length = to_probabilities(2 * points, False), np.zeros(labels), 1 - 1 / labels
    for _ in range(_STEPS):
        found, along = posterior.mean(0), float(np.vdot(posterior, points)) / texts
        shares = np.full(labels, 1 / labels) if is_even else _smoothed(found)
        separation = (along - found @ bias) / length
        bias = (mean - separation * (found - 1 / labels)) / (1 + stiffness)
        bias -= bias.mean()
        distance = square - 2 * mean @ bias + bias @ bias + separation**2 * length
        variance = max((distance - 2 * separation * (along - found @ bias)) / (labels - 1), 1e-3)
        slope = np.float32(separation / variance)
        joint = slope * points + (np.log(shares) - slope * bias).astype(np.float32)
        posterior = to_probabilities(joint, False)
    marginal = float((joint.max(1) - np.log(posterior.max(1))).mean())
    penalty = (distance + stiffness @ bias**2) / (2 * variance) + (labels - 1) / 2 * np.log(variance)
    return marginal - float(penalty), shares, bias
