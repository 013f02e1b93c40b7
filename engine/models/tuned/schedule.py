"""How long to tune, and on which rows in which order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_TEXTS_A_ROOT = 90
_SHORT_TEXT = 32
_FEWEST_EPOCHS = 3


def plan(rows: int, mean_tokens: float, most_epochs: int) -> tuple[int, int]:
    """The epochs, and the rows in each. The texts seen grow as the root of the rows; long texts get fewer epochs."""
    seen = _TEXTS_A_ROOT * math.sqrt(rows)
    epochs = min(most_epochs, max(2, round(seen / rows)))
    if mean_tokens > _SHORT_TEXT and epochs > _FEWEST_EPOCHS:
        epochs = max(_FEWEST_EPOCHS, round(epochs * math.sqrt(_SHORT_TEXT / mean_tokens)))
    return epochs, min(rows, round(0.75 * seen))


@dataclass(frozen=True)
class Draw:
    """Each epoch takes `count` of these rows at random."""

    rows: np.ndarray
    count: int


def continuing(new: np.ndarray, rows: np.ndarray, old_for_each: int) -> list[Draw]:
    """To tune further on the `new` among the rows, beside some of the old, so that those are not forgotten."""
    old = np.setdiff1d(rows, new)
    return [Draw(new, len(new)), Draw(old, min(len(old), old_for_each * len(new)))]


def batches(draws: Sequence[Draw], lengths: np.ndarray, size: int, seed: int) -> list[np.ndarray]:
    """An epoch's, each of like lengths. The lengths are blurred, so that a row meets other rows each time."""
    generator = np.random.default_rng(seed)
    rows = np.concatenate([generator.permutation(each.rows)[: each.count] for each in draws])
    ordered = rows[np.argsort(lengths[rows] * generator.lognormal(0, 0.3, len(rows)))]
    parts = np.array_split(ordered, math.ceil(len(rows) / size))
    return [parts[at] for at in generator.permutation(len(parts))]
