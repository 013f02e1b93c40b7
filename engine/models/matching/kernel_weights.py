"""Each kernel's weight, and the ridges, by gradient descent on the leave-one-out loss, which has a closed form."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from topotext.engine.models.matching.regression import INTERCEPT, Regression, Rows

_STEP = 0.7
_PRIOR_SPREAD = 1.2
"""Of each log weight about its first value. It keeps a few labels from moving the weights far."""


def learn_weights(
    kernels: np.ndarray, first: Iterable[float], regression: Regression, steps: int
) -> Iterator[tuple[np.ndarray, Regression]]:
    """After each step of Adam, the weights and the regression with them."""
    logs = prior = np.log([*first, *regression.rows.ridges])
    momentum, squares = np.zeros_like(logs), np.zeros_like(logs)
    for step in range(1, steps + 1):
        slope = np.exp(logs) * gradient(kernels, regression) + (logs - prior) / _PRIOR_SPREAD**2
        momentum += 0.4 * (slope - momentum)
        squares += 0.1 * (slope**2 - squares)
        mean, spread = momentum / (1 - 0.6**step), np.sqrt(squares / (1 - 0.9**step))
        logs = logs - _STEP * (1 - (step - 1) / steps) * mean / (spread + 1)
        yield np.exp(logs[:-2]), Regression(weighted(regression.rows, kernels, np.exp(logs)))


def weighted(rows: Rows, kernels: np.ndarray, values: np.ndarray) -> Rows:
    """`values` has the kernels' weights, and then the two ridges."""
    kernel = np.tensordot(values[:-2].astype(kernels.dtype), kernels, 1) + np.float32(INTERCEPT)
    return replace(rows, kernel=kernel, ridges=(values[-2], values[-1]))


def gradient(kernels: np.ndarray, regression: Regression) -> np.ndarray:
    """That of the summed cross-entropy, for each kernel's weight and the two ridges."""
    inverse, coefficients, is_name = (
        regression.solution.inverse,
        regression.solution.coefficients,
        regression.rows.is_name,
    )
    errors = np.zeros_like(coefficients)
    errors[~is_name] = regression.weights[:, None] * (regression.probabilities() - regression.targets)
    errors *= regression.ridge_factor / inverse.diagonal()[:, None]
    on_diagonal = (errors * coefficients).sum(1) / inverse.diagonal()
    for_kernel = (inverse @ errors) @ coefficients.T - (inverse * on_diagonal) @ inverse
    for_ridges = [for_kernel.diagonal()[rows].sum() for rows in (~is_name, is_name)]
    return np.array([*(kernels.reshape(len(kernels), -1) @ for_kernel.ravel()), *for_ridges])
