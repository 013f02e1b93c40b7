"""The predictions that a finished run stores for its own rows. Review works from these, and never loads the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Row, SplitName
from topotext.engine.records.models import Task
from topotext.engine.runs.folder import Run
from topotext.engine.runs.weights import Answers, read_answers, read_policy
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.router import Route, Router

_TOP_LABELS = 5


@dataclass(frozen=True)
class RunPredictions:
    task: Task
    policy: Policy
    out_of_fold: bool
    trained_splits: tuple[SplitName, ...]
    """The splits whose labels the saved model trained on."""
    split: list[Row]
    rows: list[Row]
    """The rows of the split that have an answer, in the order of `answers`."""
    answers: Answers
    created: float = 0.0
    """When the run was made. Its labels have the renames up to then."""

    def on(self, *splits: SplitName) -> np.ndarray:
        """Indices into `rows`."""
        return np.flatnonzero([row.split in splits for row in self.rows])

    def held_out(self, *splits: SplitName) -> np.ndarray:
        """Likewise, but only where the answer came from a model that had not trained on the row's label."""
        indices = self.on(*splits)
        return indices[self.answers.held_out[indices].astype(bool)]

    def guesses(self, indices: np.ndarray) -> list[set[str]]:
        return [set(route.labels) for route in self.routes(indices)]

    def routes(self, indices: np.ndarray) -> list[Route]:
        answers, texts = self.answers, [self.rows[index].text for index in indices]
        return Router(self.policy, self.task.labels)(
            texts, answers.probabilities[indices], answers.familiarity[indices]
        )


def read_predictions(run: Run) -> RunPredictions:
    manifest = run.manifest()
    if not run.has_rows:
        raise InputError("No texts to review", f"{manifest.name} was saved without its texts.", "Review the original.")
    answers = read_answers(run)
    if answers is None:
        raise run.not_ready("Nothing to review")
    split = run.rows()
    if len(answers.rows) and not 0 <= answers.rows.min() <= answers.rows.max() < len(split):
        raise run.damaged("The answers", "they are of other rows")
    rows = [split[position] for position in answers.rows.tolist()]
    task, trained_splits = manifest.task(), run.settings().training_splits
    return RunPredictions(
        task, read_policy(run), manifest.out_of_fold, trained_splits, split, rows, answers, manifest.created
    )


def case_fields(row: Row, probabilities: np.ndarray, labels: tuple[str, ...], policy: Policy) -> dict[str, Any]:
    """The fields of a `Case` that one text's probabilities decide."""
    ranked = enumerate(np.argsort(-probabilities, kind="stable").tolist())
    order = [number for rank, number in ranked if rank < _TOP_LABELS or labels[number] in (row.labels or ())]
    return {
        "row": row,
        "guess": tuple(labels[number] for number in np.flatnonzero(policy.chosen(probabilities[None]))),
        "confidence": float(policy.confidence(probabilities[None])[0]),
        "likeliest": {labels[number]: float(probabilities[number]) for number in order},
    }
