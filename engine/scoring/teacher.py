"""What a teacher model's answer says of a text's label, through its confusions (Dawid and Skene, 1979).

Labels, answers and probabilities are [texts, labels]. With several labels a text, each is a question of its own.
"""

from collections.abc import Sequence

import numpy as np

from topotext.engine.records.scores import Reliability
from topotext.engine.scoring.policy import log_odds, to_probabilities

USUAL_WEIGHT = 0.7
"""Below 1, since a teacher and its student tend to be wrong about the same texts."""
_PRIOR_TEXTS = 3
"""A label's own confusions count beside this many texts, on which the teacher is as often right as on all."""
_UNKNOWN = Reliability(weight=USUAL_WEIGHT)
_USUALLY_RIGHT, _USUAL_TEXTS = 0.8, 5
_ABSENT = ""
_FEWEST_STORED = 0.25


def combine(
    probabilities: np.ndarray,
    answers: np.ndarray,
    teacher: Reliability | None,
    labels: Sequence[str],
    multi_label: bool,
) -> np.ndarray:
    """Calibrated probabilities, once the teacher has given these answers. None is a teacher that the run never met."""
    teacher = teacher or _UNKNOWN
    said = evidence(stored_counts(teacher, labels, multi_label), answers, multi_label)
    return posterior(teacher.own_weight * logits_of(probabilities, multi_label), said, teacher.weight, multi_label)


def posterior(logits: np.ndarray, said: np.ndarray, weight: float, multi_label: bool) -> np.ndarray:
    """From a student's logits, and the `evidence` of the answers."""
    return to_probabilities(logits + np.float32(weight) * said, multi_label)


def logits_of(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    return log_odds(probabilities) if multi_label else np.log(np.maximum(probabilities, 1e-30))


def choices(values: np.ndarray, multi_label: bool) -> np.ndarray:
    """[questions, texts, choices]: one question of which label it is, or one of no or yes for each label."""
    return np.stack([1 - values.T, values.T], 2) if multi_label else values[None]


def count_confusions(truth: np.ndarray, answers: np.ndarray, multi_label: bool) -> np.ndarray:
    """[questions, true choice, answer]. The `truth` may be probabilities."""
    return choices(truth, multi_label).transpose(0, 2, 1) @ choices(answers, multi_label)


def evidence(counts: np.ndarray, answers: np.ndarray, multi_label: bool, own: np.ndarray | None = None) -> np.ndarray:
    """What each answer adds to its text's logits: its log-likelihood under each label.

    Where the texts are among the `counts`, `own` is the truth that they were counted with, which is left out.
    """
    size, said = counts.shape[1], choices(answers, multi_label)
    totals = counts.sum(2)
    right = (np.einsum("qcc->c", counts) + _USUALLY_RIGHT * _USUAL_TEXTS, totals.sum(0) + _USUAL_TEXTS)
    # A label's absence is far easier to get right than its presence, so each has its own rate.
    rate = right[0] / right[1] if multi_label else np.full(size, right[0].sum() / right[1].sum())
    usual = np.where(np.eye(size), rate[:, None], (1 - rate[:, None]) / (size - 1))
    left_out = 0 if own is None else choices(own, multi_label)
    found = np.maximum(said @ counts.transpose(0, 2, 1) - left_out, 0) + _PRIOR_TEXTS * said @ usual.T
    logs = np.log(found / (totals[:, None] - left_out + _PRIOR_TEXTS)).astype(np.float32)
    return (logs[..., 1] - logs[..., 0]).T if multi_label else logs[0]


def named_counts(counts: np.ndarray, labels: Sequence[str], multi_label: bool) -> dict[str, dict[str, float]]:
    """As `Reliability.confusions`."""
    named: dict[str, dict[str, float]] = {}
    for question, truth, answer in np.argwhere(counts >= _FEWEST_STORED).tolist():
        names = (_ABSENT, labels[question]) if multi_label else labels
        if names[truth] or names[answer]:
            named.setdefault(names[truth], {})[names[answer]] = round(float(counts[question, truth, answer]), 1)
    return named


def stored_counts(teacher: Reliability, labels: Sequence[str], multi_label: bool) -> np.ndarray:
    questions = [(_ABSENT, label) for label in labels] if multi_label else [tuple(labels)]
    counts = np.zeros((len(questions), len(questions[0]), len(questions[0])), np.float32)
    for table, names in zip(counts, questions, strict=True):
        for row, truth in zip(table, names, strict=True):
            if given := teacher.confusions.get(truth):
                row[:] = [given.get(answer, 0) for answer in names]
        if multi_label:
            table[0, 0] = max(teacher.answers - table.sum(), 0)
    return counts
