"""The labels that look wrong."""

import numpy as np
from msgspec.structs import replace

from topotext.engine.data.copies import text_key
from topotext.engine.data.datasets import Report
from topotext.engine.data.edits import LabelEdits
from topotext.engine.models.protocol import Task
from topotext.engine.records.review import Suspect, Suspects
from topotext.engine.records.rows import Row, Side
from topotext.engine.review.evidence import Evidence, opinion
from topotext.engine.review.second_opinion import second_opinion
from topotext.engine.training.metrics import targets_of
from topotext.engine.training.policy import Policy

_CLEARLY = 2
_FEWEST_TEXTS = 3
"""A label with fewer has too few others to speak for it, and all its texts would look wrong."""


def find_suspects(
    evidence: Evidence, edits: LabelEdits | None, limit: int, with_test: bool = False, report: Report | None = None
) -> Suspects:
    """The rows whose label a second opinion disputes. One that has been edited is settled, and only informs it.

    Test rows are left out unless asked for: mending only those that a model disputes would flatter its score.
    """
    sides: tuple[Side, ...] = ("train", "validation", "test") if with_test else ("train", "validation")
    open_to_check = sum(row.side in sides for row in evidence.split)
    # Copies would vouch for each other, so they are judged as one text.
    copies: dict[tuple[int, tuple[str, ...]], list[int]] = {}
    for place in (answered := evidence.on(*sides).tolist()):
        row = evidence.rows[place]
        if (labels := edits.labels_of(row) if edits else row.labels) is not None:
            copies.setdefault((text_key(row.text), labels), []).append(place)
    places = np.array([group[0] for group in copies.values()], int)
    rows = [replace(evidence.rows[group[0]], labels=labels) for (_, labels), group in copies.items()]
    names = tuple(sorted({*evidence.task.labels, *(label for row in rows for label in row.labels or ())}))
    if len(rows) < _FEWEST_TEXTS:
        return Suspects([], 0, open_to_check)

    multi_label = evidence.task.multi_label
    targets = targets_of(rows, Task(names, multi_label=True))
    texts, vectors = [row.text for row in rows], evidence.answers.vectors[places]
    probabilities = second_opinion(texts, vectors, targets, multi_label, report)
    if evidence.out_of_fold and names == evidence.task.labels:
        probabilities = (probabilities + evidence.answers.probabilities[places]) / 2
    rare = targets.sum(0) < _FEWEST_TEXTS
    if multi_label:
        probabilities[:, rare] = targets[:, rare]
    doubt, disputed = _doubts(probabilities, targets, multi_label)
    if not multi_label:
        disputed &= ~targets[:, rare].any(1)
    policy = Policy(multi_label=multi_label)

    cases: list[Suspect] = []
    groups = list(copies.values())
    for at in sorted(np.flatnonzero(disputed), key=lambda at: -doubt[at]):
        for row in _one_for_each_edit([evidence.rows[place] for place in groups[at]]):
            if len(cases) < limit and not (edits and edits.edit_of(row)):
                cases.append(Suspect(doubt=float(doubt[at]), **opinion(row, probabilities[at], names, policy)))
    return Suspects(cases, len(answered), open_to_check)


def _doubts(probabilities: np.ndarray, targets: np.ndarray, multi_label: bool) -> tuple[np.ndarray, np.ndarray]:
    """The chance that each row's labels are wrong, and whether some other answer is clearly likelier."""
    if multi_label:
        given = np.where(targets > 0, probabilities, 1 - probabilities)
        return 1 - given.prod(1), (1 - given > _CLEARLY * given).any(1)
    given = (probabilities * targets).sum(1)
    return 1 - given, probabilities.max(1) > _CLEARLY * given


def _one_for_each_edit(copies: list[Row]) -> list[Row]:
    """One edit reaches every copy of a text, unless they have ids of their own."""
    return list({row.id: row for row in reversed(copies)}.values())[::-1]
