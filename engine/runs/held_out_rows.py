"""What a run predicted for the rows that it trained on, before it had seen their labels."""

from collections.abc import Sequence

import numpy as np

from topotext.engine.records.datasets import Row
from topotext.engine.runs.folder import Run
from topotext.engine.runs.weights import read_answers
from topotext.engine.tables.copies import text_key


def held_out_its_sample(run: Run) -> bool:
    """Whether `out_of_fold` has every row of the random sample that the run trained on."""
    splits = run.settings().training_splits
    trained = [row for row in run.rows() if row.origin == "random" and row.split in splits]
    return len(out_of_fold(run, trained)) == len(trained)


def out_of_fold(run: Run, rows: Sequence[Row]) -> dict[int, np.ndarray]:
    """By position in `rows`, the calibrated probabilities of those that the run held out and then trained on."""
    if (answers := read_answers(run)) is None:
        return {}
    own, trained = run.rows(), run.settings().training_splits
    kept = [
        (own[at], probabilities)
        for at, probabilities, held_out in zip(answers.rows, answers.probabilities, answers.held_out, strict=True)
        if held_out and own[at].split in trained
    ]
    by_key = {row.key: probabilities for row, probabilities in kept if row.key}
    by_text = {text_key(row.text): probabilities for row, probabilities in kept}
    found = (by_key[row.key] if row.key in by_key else by_text.get(text_key(row.text)) for row in rows)
    return {position: probabilities for position, probabilities in enumerate(found) if probabilities is not None}
