"""What held-out answers say of a precision, given that the same answers choose its threshold."""

import math

import numpy as np

from topotext.engine.scoring.significance import binomial_tail

RISK = 0.1
"""The most often that a target is wrongly called shown, and likewise that its interval misses."""
_PRIOR_ROWS = 100
"""Of the confidence sequence's mixture. Any number is valid, and this one is narrowest at some hundreds of answers."""
_GROWTHS = 1.1 ** np.arange(1, 73)


def p_value(count: float, precision: float, target: float) -> float:
    """The exact binomial test that the true precision is above the target. Weighted counts are rounded against it."""
    return binomial_tail(math.ceil(count * (1 - precision) - 1e-6), int(count + 1e-6), 1 - target)


def last_shown(counts: np.ndarray, precisions: np.ndarray, expected: np.ndarray, target: float) -> int | None:
    """Of thresholds from the highest down, the last at which every kind of answer is shown to have the precision.

    Each array is [kinds, thresholds]. It is fixed-sequence testing, which stops at the first failure and so needs no
    correction. The sequence starts where the test would do best if the model's `expected` precisions were true, since
    the first thresholds have too few answers to pass.
    """

    def largest_p(shares: np.ndarray, at: int) -> float:
        return max(p_value(count, share, target) for count, share in zip(counts[:, at], shares[:, at], strict=True))

    thresholds, last = counts.shape[1], None
    for at in range(min(range(thresholds), key=lambda at: (largest_p(expected, at), -at), default=0), thresholds):
        if largest_p(precisions, at) > RISK:
            break
        last = at
    return last


def precision_interval(count: float, precision: float, target: float) -> tuple[float, float]:
    """Robbins's confidence sequence, which holds at every number of answers at once, and so at the chosen one."""
    right, wrong = count * precision, count * (1 - precision)
    prior = _PRIOR_ROWS * target, _PRIOR_ROWS * (1 - target)
    mixture = _log_beta(right + prior[0], wrong + prior[1]) - _log_beta(*prior)
    candidates = np.linspace(0, 1, 10_001)
    inner = candidates.clip(1e-12, 1 - 1e-12)
    plausible = candidates[right * np.log(inner) + wrong * np.log1p(-inner) >= mixture + math.log(RISK)]
    return float(plausible.min(initial=precision)), float(plausible.max(initial=precision))


def growth_to_show(count: float, precision: float, target: float) -> float:
    """How many times as many answers of this precision would show the target. Infinite past a thousand times."""
    if precision <= target:
        return math.inf
    return next((float(each) for each in _GROWTHS if p_value(each * count, precision, target) <= RISK), math.inf)


def _log_beta(first: float, second: float) -> float:
    return math.lgamma(first) + math.lgamma(second) - math.lgamma(first + second)
