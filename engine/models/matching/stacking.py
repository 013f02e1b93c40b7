"""From several kinds of held-out score to logits, by a logistic regression with a Gaussian prior (stacking)."""

from collections.abc import Sequence

import numpy as np

from topotext.engine.scoring.policy import to_probabilities

_MOST_STEPS = 25


def stack(
    scores: Sequence[np.ndarray | float], targets: np.ndarray, weights: np.ndarray, prior: np.ndarray, multi_label: bool
) -> np.ndarray:
    """The likeliest factor for each kind of score [texts, labels]. `prior` has their means, then their standard
    deviations, and `weights` one for each text. A label that none of these texts has is left out."""
    from scipy.optimize import minimize

    present, (mean, spread) = targets.any(0), prior
    inputs, targets = np.array(np.broadcast_arrays(*scores), np.float32)[..., present], targets[:, present]

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.tensordot((mean + spread * steps).astype(np.float32), inputs, 1)
        probabilities = to_probabilities(logits, multi_label)
        normaliser = np.logaddexp(0, logits).sum(1) if multi_label else logits.max(1) - np.log(probabilities.max(1))
        gradient = np.tensordot(inputs, weights[:, None] * (probabilities - targets), 2)
        return weights @ (normaliser - (targets * logits).sum(1)) + steps @ steps / 2, spread * gradient + steps

    if not present.any():
        return mean
    return mean + spread * minimize(loss, 0 * mean, jac=True, method="L-BFGS-B", options={"maxiter": _MOST_STEPS}).x
