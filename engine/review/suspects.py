"""The labels that look wrong."""

from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from topotext.engine.errors import TopotextError
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Row, SplitName
from topotext.engine.records.events import Report
from topotext.engine.records.models import Task
from topotext.engine.records.review import Suspect, Suspects
from topotext.engine.review.leave_one_out import leave_one_out_probabilities
from topotext.engine.review.run_predictions import RunPredictions, case_fields
from topotext.engine.scoring.metrics import targets_of
from topotext.engine.scoring.policy import Policy
from topotext.engine.tables.copies import text_key

_FEWEST_TEXTS = 3
"""A label with fewer has too few left when one is left out, and all its texts would look wrong."""
_LEAST_DOUBT = 0.1
_PRIOR = np.array([[0, -3.5], [0.5, 1]])
"""The means and the standard deviations of the log temperature and of the log-odds of a slip."""


def find_suspects(
    predictions: RunPredictions,
    edits: LabelEdits | None,
    limit: int,
    with_test: bool = False,
    report: Report | None = None,
) -> Suspects:
    """The rows whose label a leave-one-out classifier disputes, whether it came in the file or as an edit.

    A row that was given a label after it had been listed is not listed again. Test rows are left out unless asked for:
    fixing only those that a model disputes would flatter its score. So are the random sample's. A model's labels take
    no part.
    """
    splits: tuple[SplitName, ...] = ("train", "validation", "unlabelled")
    splits += ("test",) if with_test else ()
    # A copy would predict its twin's label, so copies count as one text.
    copies: dict[tuple[int, tuple[str, ...]], list[int]] = {}
    for index in predictions.on(*splits).tolist():
        row = predictions.rows[index]
        if row.origin == "teacher" and not (edits and edits.edit_of(row)):
            continue
        if (labels := edits.labels_of(row, predictions.created) if edits else row.labels) is not None:
            copies.setdefault((text_key(row.text), labels), []).append(index)
    checked = sum(map(len, copies.values()))
    open_to_check = checked + _without_vectors(predictions, edits, splits)
    indices = np.array([group[0] for group in copies.values()], int)
    rows = [replace(predictions.rows[group[0]], labels=labels) for (_, labels), group in copies.items()]
    own = edits.renamed(predictions.task.labels, predictions.created) if edits else predictions.task.labels
    names = tuple(sorted({*(own or ()), *(label for row in rows for label in row.labels or ())}))
    if len(rows) < _FEWEST_TEXTS:
        return Suspects([], 0, open_to_check)

    multi_label = predictions.task.multi_label
    targets = targets_of(rows, Task(names, multi_label=True))
    texts, vectors = [row.text for row in rows], predictions.answers.vectors[indices]
    probabilities = leave_one_out_probabilities(texts, vectors, targets, multi_label, report)
    is_taught = any(row.origin == "teacher" and row.labels is not None for row in predictions.split)
    if predictions.out_of_fold and names == predictions.task.labels and not is_taught:
        held_out = predictions.answers.held_out[indices, None]  # A tuned run has held out only some of its rows.
        mean = (probabilities + predictions.answers.probabilities[indices]) / 2
        probabilities = np.where(held_out, mean, probabilities)
    dispute = _dispute_multi_label if multi_label else _dispute_single_label
    doubt, proposed = dispute(probabilities, targets > 0, rare=targets.sum(0) < _FEWEST_TEXTS)
    disputed = (proposed != (targets > 0)).any(1)
    policy = Policy(multi_label=multi_label)

    cases: list[Suspect] = []
    groups = list(copies.values())
    for at in sorted(np.flatnonzero(disputed), key=lambda at: -doubt[at]):
        for row in _one_for_each_edit([predictions.rows[index] for index in groups[at]]):
            may_list = len(cases) < limit and (with_test or row.origin != "random")
            if may_list and not (edits and (edit := edits.edit_of(row)) and edit.confirmed):
                row = replace(row, labels=rows[at].labels)
                guess = tuple(names[number] for number in np.flatnonzero(proposed[at]))
                suspect = Suspect(doubt=float(doubt[at]), **case_fields(row, probabilities[at], names, policy))
                cases.append(replace(suspect, guess=guess))
    if edits:
        with suppress(TopotextError, OSError):  # Labels that cannot be changed cannot be confirmed either.
            edits.note_suspects(case.row for case in cases)
    return Suspects(cases, checked, open_to_check)


def _without_vectors(predictions: RunPredictions, edits: LabelEdits | None, splits: tuple[SplitName, ...]) -> int:
    """The labelled rows that a large run did not keep, and those that it never had."""
    labelled, kept = (
        [row for row in rows if row.labels is not None and row.origin != "teacher"]
        for rows in (predictions.split, predictions.rows)
    )
    missing = sum(row.split in splits for row in labelled) - sum(row.split in splits for row in kept)
    had = {each for row in (*labelled, *predictions.rows) for each in (row.key, text_key(row.text))} - {None}
    others = [edit for edit in (edits.current() if edits else ()) if edit.labels is not None]
    return missing + sum(had.isdisjoint((edit.key, text_key(edit.text))) for edit in others)


def _dispute_single_label(
    probabilities: np.ndarray, given: np.ndarray, rare: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's chance of a wrong label, and the label proposed.

    A label is either drawn from the text's probabilities or, at some rate, is a slip to any other. Where labels
    overlap, the model often prefers another with no slip at all. So the rate and a temperature are fitted first.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    def chances(fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own, rate = (Policy(temperature=np.exp(fitted[0])).calibrate(probabilities) * given).sum(1), expit(fitted[1])
        return (1 - rate) * own, rate * (1 - own) / max(given.shape[1] - 1, 1)

    def loss(fitted: np.ndarray) -> float:
        return np.square((fitted - _PRIOR[0]) / _PRIOR[1]).sum() / 2 - np.log(np.add(*chances(fitted))).sum()

    meant, slipped = chances(minimize(loss, _PRIOR[0]).x)
    doubt = slipped / (meant + slipped)
    disputed = (doubt > _LEAST_DOUBT) & ~given[:, rare].any(1)
    return doubt, np.where(disputed[:, None], Policy().chosen(probabilities), given)


def _dispute_multi_label(
    probabilities: np.ndarray, given: np.ndarray, rare: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A row scores as its worst label, given or missing. With so many labels to dispute, the threshold is high."""
    doubts = np.where(given, 1 - probabilities, probabilities) * ~rare
    return doubts.max(1), given ^ (doubts > 0.9)


def _one_for_each_edit(copies: list[Row]) -> list[Row]:
    """One edit reaches every copy of a text, unless they have ids or keys of their own."""
    return list({(row.id, row.key): row for row in reversed(copies)}.values())[::-1]
