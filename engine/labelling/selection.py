"""Which unlabelled texts to label next.

The least confident texts alone are a poor choice: they are outliers, and often alike. So each pick is the text that
best represents the uncertain texts near it that nothing labelled or picked represents yet. This is greedy facility
location, weighted by uncertainty, on the graph of nearest neighbours.
"""

from collections.abc import Iterator, Sequence

import numpy as np

_NEIGHBOURS = 50
_ROWS_A_BLOCK = 512
_OWN_GAIN = 0.1
"""What a text gains from its own label. Counting its full similarity to itself would put outliers first."""
_OWN_WEIGHT_POWER = 0.25
"""A label that the model already predicts teaches it little, however uncertain the neighbours are."""
_LEAST_WEIGHT = 0.01


class Selector:
    def __init__(self, vectors: np.ndarray) -> None:
        """`vectors` are the texts' [texts, size], of length 1."""
        self.vectors = vectors.astype(np.float32)
        count = min(_NEIGHBOURS, len(vectors))
        self._neighbours = np.empty((len(vectors), count), np.intp)
        self._similarities = np.empty((len(vectors), count), np.float32)
        for start in range(0, len(vectors), _ROWS_A_BLOCK):
            block = self.vectors[start : start + _ROWS_A_BLOCK] @ self.vectors.T
            np.fill_diagonal(block[:, start:], -1)
            nearest = np.argpartition(block, -count, axis=1)[:, -count:]
            self._neighbours[start : start + len(block)] = nearest
            self._similarities[start : start + len(block)] = np.take_along_axis(block, nearest, 1)

    def coverage(self, labelled: np.ndarray) -> np.ndarray:
        """Each text's highest similarity to any of the `labelled` vectors, and at least 0."""
        covered = np.zeros(len(self.vectors), np.float32)
        for start in range(0, len(labelled), _ROWS_A_BLOCK):
            block = labelled[start : start + _ROWS_A_BLOCK].astype(np.float32)
            np.maximum(covered, (block @ self.vectors.T).max(0), out=covered)
        return covered

    def best(self, covered: np.ndarray, weights: np.ndarray, among: Sequence[int] | np.ndarray) -> int:
        """The one of `among` that most raises Σ weightⱼ · coveredⱼ."""
        among = np.asarray(among)
        neighbours, own = self._neighbours[among], weights[among]
        raised = np.maximum(self._similarities[among] - covered[neighbours], 0)
        gains = np.einsum("ij,ij->i", raised, weights[neighbours]) + _OWN_GAIN * own
        return int(among[np.argmax(gains * own**_OWN_WEIGHT_POWER)])

    def picks(self, labelled: np.ndarray, weights: np.ndarray) -> Iterator[tuple[int, int]]:
        """Every text, the best first, with how many it represents. `labelled` has the vectors of those with a label."""
        covered, available = self.coverage(labelled), np.ones(len(self.vectors), bool)
        while available.any():
            available[index := self.best(covered, weights, np.flatnonzero(available))] = False
            yield index, self.take(index, covered)

    def take(self, index: int, covered: np.ndarray) -> int:
        """Raise `covered` as if this text were labelled, and count the texts that it now represents best."""
        similarities = self.vectors @ self.vectors[index]
        represented = int((similarities > covered).sum())
        np.maximum(covered, similarities, out=covered)
        return max(1, represented)


def uncertainty_weights(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    """From 1 for the smallest margin to nearly 0 for the largest. They go by rank, so calibration does not matter."""
    if probabilities.shape[1] < 2:
        return np.ones(len(probabilities), np.float32)
    if multi_label:
        margins = np.abs(probabilities - 0.5).min(1)
    else:
        second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
        margins = first - second
    ranks = np.searchsorted(np.sort(margins), margins)
    return np.maximum((1 - ranks / len(margins)) ** 3, _LEAST_WEIGHT).astype(np.float32)
