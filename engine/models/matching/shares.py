"""Estimating the labels' shares of the unlabelled texts, from a classifier that assumes none.

Plain expectation-maximisation on the probabilities (Saerens, Latinne and Decaestecker, 2002) takes any bias of a
classifier with few examples for a skew of the texts. So the logits are modelled as a Gaussian mixture instead, in which
a text of label c lies around separation · eᶜ + bias. A bias moves every text alike, where a skew changes the mixture's
shape, and that tells them apart. The separation is fitted too, so the logits need no calibration.
"""

from typing import NamedTuple

import numpy as np

from topotext.engine.scoring.policy import to_probabilities

_STEPS = 20
_EVEN_SHARE = 0.04
"""Of the texts, spread over all the labels, so that none is ever estimated to be absent."""
_ROWS_A_BIAS_PRIOR = 10
_NAME_STIFFNESS = 0.3
_CONVINCING_GAIN = 0.06
"""In log-likelihood a text. At this gain, the estimate lies halfway between the assumed shares and the fitted ones."""


class Estimate(NamedTuple):
    shares: np.ndarray
    bias: np.ndarray
    """To take from the logits."""


def estimate_shares(logits: np.ndarray, counts: np.ndarray) -> Estimate:
    """From logits that sum to zero for each text, and the number of labelled texts behind each label's.

    Equal shares, or those of the labelled texts, stand unless free shares explain the logits clearly better.
    """
    spread = max(float(logits.std()), 1e-6)
    points, stiffness = logits / np.float32(spread), 1 + counts / _ROWS_A_BIAS_PRIOR
    even, labelled = np.full(len(counts), 1 / len(counts)), (counts + 1) / (counts + 1).sum()
    if counts.any() and not counts.all():
        # The labelled texts say nothing of such a mix, and the bias of a label with only a name is a rough guess.
        labelled, stiffness = even, np.where(counts > 0, stiffness, _NAME_STIFFNESS)
    candidates = [even] if np.allclose(even, labelled) else [even, labelled]
    likelihood, assumed = max((_mixture(points, stiffness, each) for each in candidates), key=lambda fit: fit[0])
    free_likelihood, free = _mixture(points, stiffness, None)
    evidence = (max(free_likelihood - likelihood, 0) / (_CONVINCING_GAIN * (len(counts) - 1) ** 0.3)) ** 2
    shares, bias = ((old + evidence * new) / (1 + evidence) for old, new in zip(assumed, free, strict=True))
    return Estimate(shares.astype(np.float32), (spread * bias).astype(np.float32))


def _mixture(points: np.ndarray, stiffness: np.ndarray, fixed: np.ndarray | None) -> tuple[float, Estimate]:
    """Expectation-maximisation, with `fixed` shares or free ones. `stiffness` is the weight of a prior of no bias."""
    texts, labels = points.shape
    mean, square = points.mean(0), float(np.square(points).sum()) / texts
    posterior, bias, length = to_probabilities(2 * points, False), np.zeros(labels), 1 - 1 / labels
    for _ in range(_STEPS):
        found, along = posterior.mean(0), float(np.vdot(posterior, points)) / texts
        shares = (found + _EVEN_SHARE / labels) / (1 + _EVEN_SHARE) if fixed is None else fixed
        separation = (along - found @ bias) / length
        bias = (mean - separation * (found - 1 / labels)) / (1 + stiffness)
        bias -= bias.mean()
        distance = square - 2 * mean @ bias + bias @ bias + separation**2 * length
        variance = max((distance - 2 * separation * (along - found @ bias)) / (labels - 1), 1e-3)
        joint = np.float32(separation / variance) * (points - bias.astype(np.float32)) + np.log(
            shares, dtype=np.float32
        )
        posterior = to_probabilities(joint, False)
    marginal = float((joint.max(1) - np.log(posterior.max(1))).mean())
    penalty = (distance + stiffness @ bias**2) / (2 * variance) + (labels - 1) / 2 * np.log(variance)
    return marginal - float(penalty), Estimate(shares, bias)
