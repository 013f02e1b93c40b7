"""The first pass behind attention: what each piece of a text, a word or a sentence, says for each label.

A ridge regression is fitted to the texts' pooled pieces. It is linear, so it scores a single piece as it does a text.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from topotext.engine.models.ridge import solve

_RIDGE = 2.0


@dataclass(frozen=True)
class Bags:
    """Several texts' pieces, one text after another."""

    vectors: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, texts: list[np.ndarray]) -> Self:
        return cls(np.concatenate(texts), np.array([len(each) for each in texts]))

    @cached_property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Over each text's pieces."""
        return np.add.reduceat(values, self.starts)

    def pooled(self, attention: np.ndarray) -> np.ndarray:
        return self.sums(self.vectors * attention[:, None])

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Each less the mean of its text's."""
        return values - (self.sums(values).T / self.sizes.astype(np.float32)).T[self.owners]

    def softmax(self, values: np.ndarray) -> np.ndarray:
        """Within each text."""
        weights = np.exp(values - np.maximum.reduceat(values, self.starts)[self.owners])
        return (weights / self.sums(weights)[self.owners]).astype(np.float32)

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, self.starts[1:])


def fit_evidence(pooled: np.ndarray, targets: np.ndarray, bags: Bags) -> tuple[np.ndarray, np.ndarray]:
    """Weights [size + 1, labels], whose last row is a bias, and each piece's scores with its own text left out.

    The first texts have the `targets`. Any further ones are only scored.
    """
    pooled, targets = pooled[: len(targets)], targets - targets.mean(0)
    mean = pooled.mean(0)
    rows = pooled - mean
    solved = solve(rows.T @ rows, rows.T, _RIDGE * max(float(np.square(rows).sum(1).mean()), 1e-9)).T
    weights, pieces = solved.T @ targets, bags.vectors - mean
    scores, owners = pieces @ weights, bags.owners[bags.owners < len(rows)]
    # The Sherman-Morrison formula takes each text out of the weights that score its pieces.
    residuals = (targets - rows @ weights) / (1 - np.vecdot(solved, rows))[:, None]
    scores[: len(owners)] -= np.vecdot(pieces[: len(owners)], solved[owners])[:, None] * residuals[owners]
    return np.vstack([weights, -mean @ weights]).astype(np.float32), scores


def score(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return vectors @ weights[:-1] + weights[-1]
