"""Held-out accuracy as labelled texts are added, and what it suggests of more."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topotext.engine.records.events import Epoch
from topotext.engine.training.stage import Validation

_DIMINISHING = 0.65
"""What a doubling gains, as a share of what the last two gained on average."""
_FEWEST_ROWS = 10
"""Below this, one text's answer sets the slope."""


class CurvePoint(NamedTuple):
    rows: int
    step: str
    """What was added once the model had all the rows, or ""."""
    validation: Validation


def doubling_gain(curves: Sequence[Sequence[Epoch]]) -> float | None:
    """The accuracy that twice the labels would probably add, from the folds' curves.

    The slope against the logarithm of the rows, over the last three quarters of them, gives the share of the mistakes
    that a doubling fixes. That share is applied to the mistakes that are left after the later steps.
    """
    points = [(each.rows or 0, each.accuracy) for curve in curves for each in curve if not each.step]
    most = max((rows for rows, _ in points), default=0)
    late = np.array([(np.log2(rows), accuracy) for rows, accuracy in points if 5 * rows >= most > 0])
    if most < _FEWEST_ROWS or len(late) < 3 or not np.ptp(late[:, 0]):
        return None
    slope, intercept = np.polyfit(late[:, 0], late[:, 1], 1)
    before, after = 1 - intercept - slope * np.log2(most), 1 - np.mean([curve[-1].accuracy or 0 for curve in curves])
    return float(np.clip(_DIMINISHING * slope * min(after / max(before, 1e-3), 1), 0, after / 2))
