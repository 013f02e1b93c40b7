"""Kernel ridge regression, with each kernel's weight learned by gradient descent on the leave-one-out loss.

One inverse gives every row's held-out scores, and their gradient.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from topotext.engine.models.ridge import Solution, inverse, solve

INTERCEPT = 0.1
"""Added to every kernel value, which gives each label a bias."""
RIDGE = 0.2
NAME_RIDGE = 0.1
_STEP = 0.7
_PRIOR_SPREAD = 1.2
"""Of each log weight about its first value. It keeps a few labels from moving the weights far."""


class KernelWeights:
    """A weight for each kernel, a ridge for the labelled texts, and a ridge for the labels' names."""

    def __init__(self, kernels: np.ndarray, first: Sequence[float], targets: np.ndarray, is_name: np.ndarray) -> None:
        self._kernels, self._targets, self._is_name = kernels, targets, is_name
        self._logs = self._prior = np.log([*first, RIDGE, NAME_RIDGE])
        self._momentum, self._squares, self._steps = np.zeros_like(self._logs), np.zeros_like(self._logs), 0
        self.solution = self._solve()

    @property
    def weights(self) -> np.ndarray:
        return np.exp(self._logs[:-2]).astype(np.float32)

    def ridge(self, is_name: np.ndarray) -> np.ndarray:
        return np.exp(np.where(is_name, self._logs[-1], self._logs[-2])).astype(np.float32)

    def gradient(self, grad_scores: np.ndarray) -> np.ndarray:
        """A loss's gradient for the log weights and log ridges, from its gradient for the held-out scores."""
        inverse, coefficients = self.solution.inverse, self.solution.coefficients
        scaled = grad_scores.astype(inverse.dtype) / inverse.diagonal()[:, None]
        grad_diagonal = (scaled * coefficients).sum(1) / inverse.diagonal()
        grad_kernel = (inverse @ scaled) @ coefficients.T - (inverse * grad_diagonal) @ inverse
        grad_weights = self._kernels.reshape(len(self._kernels), -1) @ grad_kernel.ravel()
        grad_ridges = [grad_kernel.diagonal()[rows].sum() for rows in (~self._is_name, self._is_name)]
        return np.exp(self._logs) * [*grad_weights, *grad_ridges]

    def step(self, grad_scores: np.ndarray, remaining: float) -> None:
        """One step of Adam. The rate falls with the `remaining` share of the training."""
        gradient = self.gradient(grad_scores) + (self._logs - self._prior) / _PRIOR_SPREAD**2
        self._steps += 1
        self._momentum += 0.4 * (gradient - self._momentum)
        self._squares += 0.1 * (gradient**2 - self._squares)
        mean, spread = self._momentum / (1 - 0.6**self._steps), np.sqrt(self._squares / (1 - 0.9**self._steps))
        self._logs = self._logs - _STEP * remaining * mean / (spread + 1)
        self.solution = self._solve()

    def kernel(self) -> np.ndarray:
        return np.tensordot(self.weights, self._kernels, 1) + np.float32(INTERCEPT)

    def _solve(self) -> Solution:
        return Solution(inverse(self.kernel(), self.ridge(self._is_name)), self._targets)


class GrowingInverse:
    """(K + ridge)⁻¹, kept up to date by Schur complements as rows come and go."""

    def __init__(self) -> None:
        self.matrix = np.zeros((0, 0))

    def add(self, kernel: np.ndarray, ridge: np.ndarray) -> None:
        """`kernel` is [all the rows, the new rows], and the new ones come last."""
        old, new = np.split(kernel.astype(np.float64), [len(self.matrix)])
        solved = self.matrix @ old
        corner = np.linalg.inv(new + np.diag(ridge) - old.T @ solved)
        border = solved @ corner
        self._set(np.block([[self.matrix + border @ solved.T, -border], [-border.T, corner]]))

    def keep(self, kept: np.ndarray) -> None:
        border, corner = self.matrix[np.ix_(kept, ~kept)], self.matrix[np.ix_(~kept, ~kept)]
        self._set(self.matrix[np.ix_(kept, kept)] - border @ np.linalg.solve(corner, border.T))

    def _set(self, matrix: np.ndarray) -> None:
        self.matrix = (matrix + matrix.T) / 2  # Any asymmetry from rounding would grow with every update.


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
