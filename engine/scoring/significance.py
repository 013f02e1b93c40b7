"""Whether two samples differ by more than chance."""

import itertools
import math
from statistics import NormalDist

import numpy as np

from topotext.engine.records.review import Verdict

SIGNIFICANCE = 0.05
"""The most often that a model as good as the old one is called worse, and likewise better."""
MARGIN = 0.05
"""The loss of accuracy that a new run must be shown not to have."""
_POWER = 0.8
_PRIOR_ROWS = 20
_NORMAL = NormalDist()


def fisher_tails(count: int, total: int, other_count: int, other_total: int) -> tuple[float, float]:
    """If two samples have one rate, the chances of a count in the first as low as this, and of one as high."""
    both = count + other_count
    least, most = max(0, both - other_total), min(both, total)
    # The hypergeometric distribution, from the ratio of each term to the one before. It needs no SciPy.
    k = np.arange(least, most, dtype=np.float64)
    log_ratios = np.log((both - k) * (total - k)) - np.log((k + 1) * (other_total - both + k + 1))
    logs = np.concatenate([[0.0], np.cumsum(log_ratios)])
    chances = np.exp(logs - logs.max())
    chances /= chances.sum()
    return float(chances[: count - least + 1].sum()), float(chances[count - least :].sum())


def binomial_tail(count: int, total: int, rate: float) -> float:
    """The chance of at most `count` in `total` trials."""
    steps = np.arange(min(count, total))
    log_ratios = np.log((total - steps) / (steps + 1) * rate / (1 - rate))
    return min(1.0, float(np.exp(np.concatenate([[0.0], np.cumsum(log_ratios)]) + total * math.log1p(-rate)).sum()))


def mcnemar(fixed: int, broken: int) -> tuple[Verdict, float]:
    """McNemar's exact test, one-sided: the chance that tosses of a coin would split the changed rows so unevenly."""
    p_value = binomial_tail(min(fixed, broken), fixed + broken, 0.5)
    return "too few rows to tell" if p_value > SIGNIFICANCE else "better" if fixed > broken else "worse", p_value


def rules_out_loss(fixed: float, broken: float, rows: int) -> bool:
    """Whether the paired rows show that accuracy fell by less than `MARGIN`.

    It is Tango's score test of non-inferiority, with a correction for continuity.
    """
    if not rows:
        return False
    # The likeliest share of broken rows, given a loss of exactly the margin, is a root of this quadratic.
    linear, constant = fixed + broken + (2 * rows - fixed + broken) * MARGIN, broken * MARGIN * (1 + MARGIN)
    share = (linear + math.sqrt(max(linear**2 - 8 * rows * constant, 0))) / (4 * rows)
    deviation = math.sqrt(rows * (2 * share - MARGIN * (1 + MARGIN)))
    return fixed - broken + rows * MARGIN - 0.5 >= _NORMAL.inv_cdf(1 - SIGNIFICANCE) * deviation


def rows_to_rule_out_loss(fixed: int, broken: int, rows: int, differing: float) -> int:
    """How many more rows would do so, with a chance of `_POWER`, if the two models are in truth equally good.

    `differing` is the share of texts that they answer differently. While there are few rows, it stands in for the
    share that only one of them gets right.
    """
    discordant = (fixed + broken + _PRIOR_ROWS * differing) / (rows + _PRIOR_ROWS)

    def enough(more: int) -> bool:
        each, bad_luck = discordant * more / 2, _NORMAL.inv_cdf(_POWER) * math.sqrt(discordant * more) / 2
        return rules_out_loss(fixed + max(each - bad_luck, 0), broken + each + bad_luck, rows + more)

    return next(filter(enough, itertools.count(10, 10)))
