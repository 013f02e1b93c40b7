"""A teacher model's labels, corrected by people's: expectation-maximisation on leave-one-out scores.

It sees only a kernel, so the Label screen and the training of every model share it. People mostly check the texts on
which a student doubts the teacher, so their plain agreement says little. Every estimate here is conditional on the
student's scores, which that choice does not bias.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from topotext.engine.models.matching.regression import RIDGE, centred, ridge_scale
from topotext.engine.models.matching.stacking import stack
from topotext.engine.models.ridge import Solution, inverse
from topotext.engine.scoring.policy import to_probabilities
from topotext.engine.scoring.teacher import USUAL_WEIGHT, choices, count_confusions, evidence, posterior

_ROUNDS = 2
"""More would blame the teacher for the student's own mistakes."""
_TEACHER_RIDGE = 5 * RIDGE
_LEAST_RELIABILITY = 0.3
_CONVINCING = 2
"""In log-likelihood."""
_PRIOR = [(0.7, 0.15), (0.2, 0.1), (USUAL_WEIGHT, 0.2)]


class Corrected(NamedTuple):
    targets: np.ndarray
    """Zeros and ones [rows, labels]. People's labels are as they were."""
    probabilities: np.ndarray
    """Each row's, from the other rows and the teacher's answer for it."""
    doubts: np.ndarray
    """The mean of the chances that the row's answer is wrong and that its target is. So an answer that is surely wrong,
    and surely corrected, counts half."""
    weight: float
    """That of the teacher's answers in the probabilities."""


@dataclass(frozen=True)
class TaughtRows:
    """Texts with a person's label, a teacher's answer or both, and then the labels' names, which count as people's."""

    kernel: np.ndarray
    given: np.ndarray
    """People's labels, as zeros and ones [rows, labels]."""
    is_given: np.ndarray
    answers: np.ndarray
    is_answered: np.ndarray
    names: int = 0
    multi_label: bool = False

    def is_useless(self) -> bool:
        """Whether people's labels show that the teacher is little better than chance.

        Its reliability is the share of the texts on which it knows the label, if it guesses on the others. On the texts
        that nobody labelled, a model of people's labels stands in, as far as their held-out scores bear it out.
        """
        if not len(self._people):
            return False
        factor, bias = self._stack([self._alone], [(self._scale, 0.35 * self._scale)])
        guessed = choices(to_probabilities(factor * self._alone + bias, self.multi_label), self.multi_label)
        given, said = choices(self.given, self.multi_label), choices(self.answers, self.multi_label)
        usual = said[:, self.is_answered].mean(1, keepdims=True)
        agreed, expected, chance = ((each * said).sum(2)[:, self.is_answered] for each in (given, guessed, usual))
        by_model, by_chance = ((each * given).sum(2)[:, self._people] for each in (guessed, usual))
        rates, likelihoods = np.arange(10) / 10, np.full(10, -np.inf)
        for trust in np.linspace(0, 1, 5):
            right = np.where(self.is_given[self.is_answered], agreed, trust * expected + (1 - trust) * chance)
            of_labels = np.log(trust * by_model + (1 - trust) * by_chance + 1e-3).sum()
            of_answers = [np.log(rate * right + (1 - rate) * chance).sum() for rate in rates]
            likelihoods = np.maximum(likelihoods, of_labels + np.array(of_answers))
        is_low = rates < _LEAST_RELIABILITY
        return bool(likelihoods[is_low].max() > likelihoods[~is_low].max() + _CONVINCING)

    def corrected(self, odds: float = 2) -> Corrected:
        """Another label replaces an answer at these `odds`, since near a tie the answer teaches a student more.

        With no label from a person, the answers stand.
        """
        shared = inverse(self.kernel, np.where(self.is_given, RIDGE, _TEACHER_RIDGE).astype(np.float32))
        targets = truth = np.where(self.is_given[:, None], self.given, self.answers)
        answered, said = self.is_answered, np.zeros_like(self.given)
        prior = [
            (mean * scale, spread * scale)
            for (mean, spread), scale in zip(_PRIOR, (self._scale, self._scale, 1), strict=True)
        ]
        for _ in range(_ROUNDS):
            together = Solution(shared, self._ridge_targets(targets)).held_out_scores
            counts = count_confusions(truth[answered], self.answers[answered], self.multi_label)
            said[answered] = evidence(counts, self.answers[answered], self.multi_label, truth[answered])
            of_all, of_people, weight, bias = self._stack([together, self._alone, said], prior)
            found = posterior(of_all * together + of_people * self._alone + bias, said, weight, self.multi_label)
            truth = np.where(self.is_given[:, None], self.given, found)
            if len(self._people):
                targets = np.where(self.is_given[:, None], self.given, self._replaced(found, odds))
        chances = choices(found, self.multi_label)
        right = [(chances * choices(each, self.multi_label)).sum(2).prod(0) for each in (self.answers, targets)]
        return Corrected(targets, found, 1 - np.mean(right, 0), weight)

    def _replaced(self, probabilities: np.ndarray, odds: float) -> np.ndarray:
        favoured = choices(probabilities, self.multi_label)
        best = (favoured * (1 + (odds - 1) * choices(self.answers, self.multi_label))).argmax(2)
        return (best.T if self.multi_label else np.arange(self.given.shape[1]) == best.T).astype(np.float32)

    @cached_property
    def _people(self) -> np.ndarray:
        return np.flatnonzero(self.is_given[: len(self.is_given) - self.names])

    @cached_property
    def _scale(self) -> float:
        return ridge_scale(self.given.shape[1], self.multi_label)

    @cached_property
    def _alone(self) -> np.ndarray:
        """The scores from people's labels alone, which owe nothing to the teacher."""
        if not (rows := self.is_given).any():
            return np.zeros_like(self.given)
        solution = Solution(inverse(self.kernel[np.ix_(rows, rows)], RIDGE), self._ridge_targets(self.given[rows]))
        scores = self.kernel[:, rows] @ solution.coefficients
        scores[rows] = solution.held_out_scores
        return scores

    def _ridge_targets(self, targets: np.ndarray) -> np.ndarray:
        return targets if self.multi_label else centred(targets)

    def _stack(self, scores: list[np.ndarray], prior: list[tuple[float, float]]) -> list[float]:
        """The factors that best predict people's labels, and a bias."""
        at, priors = self._people, np.array([*prior, (-4.5, 2) if self.multi_label else (0, 0)]).T
        *factors, bias = stack(
            [*(each[at] for each in scores), 1], self.given[at], np.ones(len(at)), priors, self.multi_label
        )
        return [*(max(float(each), 0.0) for each in factors), float(bias)]
