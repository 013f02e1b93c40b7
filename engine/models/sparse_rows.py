"""A sparse matrix with only what answering needs, since SciPy is slow to import and too large for a light install."""

from typing import Any, NamedTuple, Self

import numpy as np

_SKETCH_SIZE = 512
_CELLS_A_BLOCK = 1 << 17


class SparseRows(NamedTuple):
    """In the compressed sparse row format."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    width: int

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Self:
        """From entries in the order of their rows."""
        return cls(values.astype(np.float32), columns, np.searchsorted(rows, np.arange(shape[0] + 1)), shape[1])

    def __matmul__(self, dense: np.ndarray) -> np.ndarray:
        """Rows with the same number of entries are multiplied together, in blocks that fit the CPU's cache."""
        lengths, width = np.diff(self.starts), dense.shape[1]
        order = np.argsort(lengths, kind="stable")
        entries = ranges(self.starts[order], lengths[order])
        values, columns = self.values[entries], self.columns[entries]
        product = np.empty((len(lengths), 1, width), np.result_type(self.values, dense))
        row = entry = 0
        for length, count in zip(*(each.tolist() for each in np.unique(lengths, return_counts=True)), strict=True):
            step = 1 + _CELLS_A_BLOCK // max(length * width, 1)
            for done in range(0, count, step):
                rows = min(step, count - done)
                own = slice(entry, entry + rows * length)
                block = dense.take(columns[own].reshape(rows, length), 0).astype(product.dtype, copy=False)
                np.matmul(values[own].reshape(rows, 1, length), block, product[row : row + rows])
                row, entry = row + rows, own.stop
        return product[:, 0].take(np.argsort(order), 0)

    @property
    def rows(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def sketch(self) -> np.ndarray:
        """Dense rows of length 1 with nearly the same cosines: each column is added to one of a few, with a sign."""
        # Where columns go by frequency, the most frequent never collide. The hash is Knuth's multiplicative one.
        signed = np.where((self.columns * 2654435761 >> 16) & 1, -self.values, self.values)
        vectors = np.zeros((len(self.starts) - 1, _SKETCH_SIZE), np.float32)
        np.add.at(vectors, (self.rows, self.columns % _SKETCH_SIZE), signed)
        return unit_rows(vectors)

    def to_scipy(self) -> Any:
        from scipy import sparse

        return sparse.csr_matrix((self.values, self.columns, self.starts), (len(self.starts) - 1, self.width))


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """A row of zeros stays so."""
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[:, None], 1e-12)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """range(start, start + length) for each, joined."""
    shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return shifts + np.arange(len(shifts))
