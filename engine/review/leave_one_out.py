"""Leave-one-out predictions: each labelled text's label, as the other texts predict it.

A model has fitted its training labels, wrong ones included, so it cannot check them. The default model's regression
can, on a kernel that any run's vectors and texts give.
"""

import math
from collections.abc import Sequence

import numpy as np

from topotext.engine.models.matching.regression import INTERCEPT, Regression, Rows
from topotext.engine.models.similarity import similarity
from topotext.engine.records.events import Report

_RIDGE = 1.5
_BLOCK = 2500
_FEWEST_TOGETHER = 10


def leave_one_out_probabilities(
    texts: Sequence[str], vectors: np.ndarray, targets: np.ndarray, multi_label: bool, report: Report | None = None
) -> np.ndarray:
    """Probabilities [texts, labels], from targets of zeros and ones. A text's own label is left out of the ridge."""
    probabilities, done = np.zeros(targets.shape), 0
    for block in _blocks(targets.argmax(1)):
        if report:
            report("check labels", done, len(texts), "texts")
        done += len(block)
        present, kernel = np.flatnonzero(targets[block].any(0)), similarity([texts[at] for at in block], vectors[block])
        own, is_name = targets[np.ix_(np.array(block), present)].astype(np.float32), np.zeros(len(block), bool)
        if present.size:
            rows = Rows(kernel / 2 + np.float32(INTERCEPT), own, is_name, 0 * own, multi_label, (_RIDGE, _RIDGE))
            probabilities[np.ix_(np.array(block), present)] = Regression(rows).probabilities()
    return probabilities


def _blocks(labels: np.ndarray) -> list[list[int]]:
    """An inverse is cubic, so a large set is split into blocks. A rare label's texts stay together."""
    blocks: list[list[int]] = [[] for _ in range(math.ceil(len(labels) / _BLOCK))]
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        parts = min(len(blocks), max(len(own) // _FEWEST_TOGETHER, 1))
        for first, block in enumerate(sorted(blocks, key=len)[:parts]):
            block += own[first::parts].tolist()
    return [block for block in blocks if block]
