"""Ridge regression, for every model that has one.

`gram` is XᵀX with Xᵀy on the right (the primal), or a kernel with y on the right (the dual). In the dual, with
G = (K + penalty)⁻¹ and coefficients A = G Y, the scores that row i would get from all the other rows are Yᵢ − Aᵢ / Gᵢᵢ.
SciPy is imported late, since models that answer without it import this module.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_ITERATIONS, _TOLERANCE = 60, 3e-3


def solve(gram: np.ndarray | Callable[[np.ndarray], np.ndarray], right: np.ndarray, penalty: float) -> np.ndarray:
    """(gram + penalty)⁻¹ right. A `gram` too large to hold is given as its product, for conjugate gradients."""
    if not callable(gram):
        return np.linalg.solve(_penalised(gram, penalty), right)
    from scipy.sparse.linalg import LinearOperator, cg

    def product(flat: np.ndarray) -> np.ndarray:
        return gram(flat.reshape(right.shape)).ravel() + penalty * flat

    system = LinearOperator((right.size, right.size), product, dtype=right.dtype)
    return cg(system, right.ravel(), rtol=_TOLERANCE, maxiter=_ITERATIONS)[0].reshape(right.shape)


def inverse(gram: np.ndarray, penalty: np.ndarray | float) -> np.ndarray:
    """(gram + penalty)⁻¹, for many right sides or for held-out scores. Each row may have its own penalty."""
    from scipy import linalg

    # It is symmetric, and LAPACK can overwrite its transpose without another copy.
    factor, _ = linalg.cho_factor(_penalised(gram, penalty).T, lower=True, overwrite_a=True, check_finite=False)
    lower, _ = linalg.get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)
    return np.tril(lower) + np.tril(lower, -1).T


def prefix_scores(
    gram: np.ndarray, penalty: np.ndarray, targets: np.ndarray, kernel: np.ndarray, sizes: Iterable[int]
) -> Iterator[np.ndarray]:
    """The scores of some other texts from the first so many rows, for each size. One Cholesky factor serves them all,
    since its corner is the factor of those rows. `kernel` is from those texts to the rows."""
    from scipy import linalg

    factor = linalg.cholesky(_penalised(gram, penalty), lower=True, check_finite=False)
    left, right = (linalg.solve_triangular(factor, each, lower=True) for each in (kernel.T, targets))
    return (left[:size].T @ right[:size] for size in sizes)


def nystrom_coefficients(among: np.ndarray, batches: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
    """Ridge regression on any number of rows, in the span of a few of them (the Nyström method).

    `among` is the kernel among those few. Each batch gives some rows' kernel to them, targets and ridges.
    """
    left, right = among.astype(np.float64), np.zeros(())
    for kernel, targets, ridge in batches:
        scale = ridge[:, None].astype(np.float64) ** -0.5
        weighted = kernel * scale
        left += weighted.T @ weighted
        right = right + weighted.T @ (targets * scale)
    return solve(left, right, penalty=1e-4).astype(np.float32)


def _penalised(gram: np.ndarray, penalty: np.ndarray | float) -> np.ndarray:
    matrix = gram.copy()
    matrix[np.diag_indices_from(matrix)] += penalty
    return matrix


@dataclass(frozen=True)
class Solution:
    inverse: np.ndarray
    targets: np.ndarray

    @cached_property
    def coefficients(self) -> np.ndarray:
        return self.inverse @ self.targets

    @cached_property
    def held_out_scores(self) -> np.ndarray:
        return self.targets - self.coefficients / self.inverse.diagonal()[:, None]

    def coefficients_without(self, rows: np.ndarray) -> np.ndarray:
        """As if these rows had never been labelled."""
        block = self.inverse[np.ix_(rows, rows)]
        return self.coefficients - self.inverse[:, rows] @ np.linalg.solve(block, self.coefficients[rows])
