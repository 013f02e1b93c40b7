"""Whether two samples differ by more than chance."""

import numpy as np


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
