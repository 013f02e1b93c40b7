"""The tuned member's weight beside the frozen one, from rows that neither was trained on."""

from itertools import product
from typing import NamedTuple

import numpy as np

from topotext.engine.scoring.metrics import log_losses
from topotext.engine.scoring.policy import log_odds, to_probabilities

_SHARES = np.linspace(0, 1, 21)
_LOG_SCALES = np.linspace(-1.5, 1, 11)
_USUAL_LOG_SCALE, _LOG_SCALE_SPREAD = -0.25, 0.4
_ENOUGH_ROWS_A_LABEL = 16


class Mix(NamedTuple):
    """The geometric mean of the two members' probabilities."""

    share: float
    """The tuned member's weight."""
    scale: float
    """It multiplies the tuned member's logits, which are overconfident on rows that it was not tuned on."""

    def probabilities(
        self, frozen: np.ndarray, logits: np.ndarray, prior: np.ndarray, multi_label: bool
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The whole's and each member's, from the frozen one's probabilities and the tuned one's logits and prior."""
        own = self.scale * logits.astype(float) + prior
        theirs = log_odds(frozen.astype(float)) if multi_label else np.log(frozen.astype(float).clip(1e-30))
        whole = to_probabilities(self.share * own + (1 - self.share) * theirs, multi_label)
        return whole, {"frozen": frozen, "tuned": to_probabilities(own, multi_label)}


def choose_mix(
    frozen: np.ndarray, logits: np.ndarray, prior: np.ndarray, targets: np.ndarray, rows_a_label: float
) -> tuple[Mix, list[Mix]]:
    """The posterior mean, which a handful of rows cannot send to an extreme, and for each row that given the others.

    Before any row is seen, all shares are as likely; but with few rows a label, tuning is expected to add little.
    """
    grid = np.array(list(product(_SHARES, _LOG_SCALES)))
    doubt = 4 * max(0.0, 1 - rows_a_label / _ENOUGH_ROWS_A_LABEL)
    log_prior = -doubt * grid[:, 0] - ((grid[:, 1] - _USUAL_LOG_SCALE) / _LOG_SCALE_SPREAD) ** 2 / 2
    losses = np.empty((len(targets), len(grid)))
    for index, (share, log_scale) in enumerate(grid):
        mixed = Mix(share, np.exp(log_scale)).probabilities(frozen, logits, prior, targets.ndim == 2)[0]
        losses[:, index] = log_losses(mixed, targets)
    log_posterior = log_prior - losses.sum(0)
    means = to_probabilities(np.vstack([log_posterior, log_posterior + losses]), multi_label=False) @ grid
    whole, *without_each = (Mix(float(share), float(np.exp(log_scale))) for share, log_scale in means)
    return whole, without_each
