"""How well a network's two views of the same texts agree, which is what a contrastive loss trains."""

import numpy as np

from topotext.engine.records.events import Agreement

MOST_TEXTS = 128
"""Compared with each other, as in one of the paper's batches."""


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[rows of first, rows of second]"""
    first, second = (each / np.linalg.norm(each, axis=1, keepdims=True).clip(1e-12) for each in (first, second))
    return (first @ second.T).clip(-1, 1)


def agreement(of_complex: np.ndarray, of_transformer: np.ndarray) -> Agreement | None:
    """From both views [texts, size] of texts, of which an even sample is compared. A tie is not a first place."""
    rows = np.linspace(0, len(of_complex) - 1, min(len(of_complex), MOST_TEXTS)).astype(int)
    between = cosines(of_complex[rows], of_transformer[rows])
    if len(rows) < 2 or not np.isfinite(between).all():
        return None
    own, others = between.diagonal(), between[~np.eye(len(rows), dtype=bool)].reshape(len(rows), -1)
    return Agreement(float(own.mean()), float(others.mean()), float((own > others.max(1)).mean()), len(rows))
