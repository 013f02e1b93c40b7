"""Self-training: label the unlabelled texts, and fit a second ridge regression to those labels alone."""

from typing import NamedTuple

import numpy as np

from topotext.engine.models.matching.regression import centred
from topotext.engine.models.matching.shares import bias_for_shares
from topotext.engine.models.ridge import Solution, inverse
from topotext.engine.scoring.policy import to_probabilities

FEWEST_TEXTS = 20
SHARPNESS = 2.0
_RIDGE = 0.6
"""As a share of a text's kernel with itself."""
_MOST_NEIGHBOURS = 10
_SMOOTHING = 0.4


class SecondRegression(NamedTuple):
    """Its scores are the kernel to the unlabelled texts, times the coefficients, plus the bias."""

    coefficients: np.ndarray
    bias: np.ndarray
    held_out: np.ndarray
    """Each unlabelled text's scores, with its own pseudo-label left out."""


class Unlabelled:
    def __init__(self, kernel: np.ndarray, multi_label: bool) -> None:
        self.kernel, self._multi_label, diagonal = kernel, multi_label, kernel.diagonal().copy()
        np.fill_diagonal(kernel, -np.inf)
        nearest = np.argpartition(kernel, -_MOST_NEIGHBOURS, 1)[:, -_MOST_NEIGHBOURS:]
        self._nearest = np.take_along_axis(nearest, np.argsort(-np.take_along_axis(kernel, nearest, 1), 1), 1)
        np.fill_diagonal(kernel, diagonal)
        self._ridge = _RIDGE * diagonal.mean() / (3 if multi_label else 1)
        self._inverse = inverse(kernel, self._ridge)

    def own_logits(self, coefficients: np.ndarray) -> np.ndarray:
        """What each text's own pseudo-label adds to its logits. The last of the coefficients are these texts'.

        It is no evidence, and would make the model a tenth more confident of these texts than of new ones.
        """
        return coefficients[-len(self.kernel) :] * (1 / self._inverse.diagonal() - self._ridge)[:, None]

    def self_train(self, logits: np.ndarray, shares: np.ndarray, weight: float, rounds: int) -> SecondRegression:
        """From the first regression's logits, with which the second's scores are mixed by `weight` between rounds."""
        current = logits = (logits if self._multi_label else centred(logits)).astype(np.float32)
        for _ in range(rounds):
            guesses = self._pseudo_labels(SHARPNESS * current, shares)
            found = guesses.mean(0)
            sizes = found / found.mean() + 0.05  # Ridge shrinks a rare label's scores the most.
            targets, balanced = (guesses - found) / sizes**0.75, (guesses / sizes).sum(1)
            solution = Solution(self._inverse, targets if self._multi_label else centred(targets))
            # The scores get the logits' spread, with every label counting alike.
            balanced = np.full_like(balanced, 1 / len(balanced)) if self._multi_label else balanced / balanced.sum()
            old, new = (each - balanced @ each for each in (logits, solution.held_out_scores))
            ratio = np.sqrt((balanced @ old**2).sum() / max((balanced @ new**2).sum(), 1e-12))
            level = balanced @ logits * self._multi_label
            current = (1 - weight) * logits + weight * (ratio * new + level)
        bias = level - ratio * balanced @ solution.held_out_scores
        return SecondRegression(ratio * solution.coefficients, bias, ratio * new + level)

    def neighbours_mean(self, values: np.ndarray) -> np.ndarray:
        """For each text, over its nearest texts, which number at most half of an average label's."""
        nearest = self._nearest[:, : max(len(values) // values.shape[1] // 2, 1)].T
        return sum((values[each] for each in nearest[1:]), values[nearest[0]]) / len(nearest)

    def _pseudo_labels(self, logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Soft labels in these shares (Asano, Rupprecht and Vedaldi, 2020), mixed with the nearest texts'."""
        if self._multi_label:
            return to_probabilities(logits + 1, multi_label=True) + np.float32(1e-9)
        guesses = to_probabilities(logits + bias_for_shares(logits, shares), multi_label=False)
        return guesses + np.float32(_SMOOTHING) * (self.neighbours_mean(guesses) - guesses)
