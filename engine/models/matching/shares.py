"""The labels' shares of the unlabelled texts."""

import numpy as np

from topotext.engine.scoring.policy import to_probabilities

_STEPS = 20
_EVEN_SHARE = 0.03
"""Of the texts, spread over all the labels, so that none is ever estimated to be absent."""
_BY_CHANCE = 1.5
"""A chi-squared for each label, up to which the unlabelled texts' mix is taken to be that of the labelled ones."""
_CONVINCING_GAIN = 0.06
"""In log-likelihood a text. At this gain, the estimate lies halfway between equal shares and the fitted ones."""
_MATCHING_STRENGTH = 0.95


def shifted_shares(
    unlabelled: np.ndarray, held_out: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """From calibrated probabilities for both kinds of text, and the labelled texts' shares.

    Expectation-maximisation (Saerens, Latinne and Decaestecker, 2002) would take any bias of the model for a shift.
    So it counts only as far as the two kinds' mean probabilities differ beyond chance (Lipton, Wang and Smola, 2018).
    """
    shares = prior
    for _ in range(2 * _STEPS):
        ratios = (shares / prior).astype(np.float32)
        shares = _smoothed(ratios * ((1 / (unlabelled @ ratios)) @ unlabelled) / len(unlabelled))
    within = held_out - targets @ (targets.T @ held_out / targets.sum(0)[:, None])
    variance = weights**2 @ within**2 / len(targets) / max(len(targets) - len(prior), 1)
    variance += unlabelled.var(0) / len(unlabelled) + 1e-6
    chi_squared = np.mean((unlabelled.mean(0) - weights @ held_out / len(targets)) ** 2 / variance)
    return prior + max(1 - _BY_CHANCE / max(chi_squared, 1e-9), 0) * (shares - prior)


def mixture_shares(logits: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shares and the logits' bias, where some label has no example and so nothing calibrates it.

    A text of label c is taken to lie around separation · eᶜ + bias, in a Gaussian mixture. A bias moves every text
    alike, where a skew changes the mixture's shape. Equal shares stand unless free ones fit clearly better.
    """
    spread = max(float(logits.std()), 1e-6)
    stiffness = np.where(counts > 0, 1 + counts / 10, 0.3 if counts.any() else 1)
    even, free = (_mixture(logits / np.float32(spread), stiffness, is_even) for is_even in (True, False))
    evidence = (max(free[0] - even[0], 0) / (_CONVINCING_GAIN * (len(counts) - 1) ** 0.3)) ** 2
    shares, bias = ((old + evidence * new) / (1 + evidence) for old, new in zip(even[1:], free[1:], strict=True))
    return shares, spread * bias


def bias_for_shares(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What brings the mean probabilities close to these shares (Sinkhorn's iteration)."""
    probabilities, factors = to_probabilities(logits.astype(float), False) + 1e-20, np.ones(len(shares))
    for _ in range(_STEPS):
        factors = (shares * len(logits) / ((1 / (probabilities @ factors)) @ probabilities)) ** _MATCHING_STRENGTH
    return np.log(factors).astype(np.float32)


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
