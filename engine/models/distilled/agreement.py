"""How often a student agrees with its teacher, on unlabelled texts that are kept from it."""

from dataclasses import replace

import numpy as np

from topotext.engine.inference.protocol import Model
from topotext.engine.records.models import Examples, TrainingData

_FEWEST, _MOST = 20, 300


def hold_out(data: TrainingData, seed: int) -> tuple[TrainingData, Examples]:
    """What to learn from; and a tenth of the unlabelled texts, if that is enough, with the teacher's probabilities."""
    count = min(_MOST, len(data.unlabelled) // 10)
    if data.teacher_probabilities is None or count < _FEWEST:
        return data, Examples([], np.zeros(0))
    order = np.random.default_rng(seed).permutation(len(data.unlabelled))
    held, kept = (
        Examples([data.unlabelled[at] for at in part], data.teacher_probabilities[part])
        for part in (order[:count], order[count:])
    )
    return replace(data, unlabelled=kept.texts, teacher_probabilities=kept.targets), held


def agreement(first: np.ndarray, second: np.ndarray, multi_label: bool) -> float:
    """The share of texts for which two models' probabilities give the same best guess, or the same set of labels."""
    same = ((first >= 0.5) == (second >= 0.5)).all(1) if multi_label else first.argmax(1) == second.argmax(1)
    return round(float(same.mean()), 3)


def agreement_details(student: Model, held: Examples, multi_label: bool) -> dict[str, str | int | float]:
    if not len(held):
        return {}
    share = agreement(student.predict(held.texts).probabilities, held.targets, multi_label)
    return {"agreement": share, "agreement_texts": len(held)}
