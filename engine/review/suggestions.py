"""The unlabelled texts most worth labelling, as one list: those of a run, or those of a file."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from msgspec.structs import replace

from topotext.engine.inference.advice import encoder_advice
from topotext.engine.inference.predictor import Predictor
from topotext.engine.inference.protocol import UsesEncoder
from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.labelling.selection import Selector, uncertainty_weights
from topotext.engine.labelling.session import LabellingSession
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.records.label_queue import FileSuggestions
from topotext.engine.records.models import Task
from topotext.engine.records.review import Suggestion, Suggestions
from topotext.engine.review.run_predictions import RunPredictions, case_fields
from topotext.engine.runs.folder import Run
from topotext.engine.scoring.basis import USELESS_TEACHER
from topotext.engine.scoring.policy import Policy
from topotext.engine.settings import Settings
from topotext.engine.tables.copies import text_key

_MOST_CANDIDATES = 5_000


def suggest_texts(predictions: RunPredictions, edits: LabelEdits | None, limit: int) -> Suggestions:
    """A text that has been labelled since the run counts as labelled, so the order moves on without a retrain."""
    rows, answers = predictions.rows, predictions.answers
    labelled, edited = predictions.on(*predictions.trained_splits).tolist(), 0
    by_key: dict[int, int] = {}
    for index in predictions.on("unlabelled").tolist():
        edit = edits.edit_of(rows[index]) if edits else None
        if edit is None:
            by_key.setdefault(text_key(rows[index].text), index)
        elif edit.labels is not None:
            labelled.append(index)
            edited += 1
    unlabelled = sum(row.split == "unlabelled" for row in predictions.split) - edited
    # The keys are hashes, so their order is a shuffle that the order of the file does not change.
    indices = [by_key[key] for key in sorted(by_key)[:_MOST_CANDIDATES]]
    outputs = answers.probabilities[indices], answers.vectors[indices], answers.vectors[labelled]
    return Suggestions(
        _rank([rows[at] for at in indices], *outputs, predictions.task, predictions.policy, limit), unlabelled
    )


def suggest_in_file(
    settings: Settings, limit: int, run: Run | None = None, report: Report | None = None
) -> FileSuggestions:
    """Among the texts of the settings' data that have no label and no edit.

    With no run, the order is the Label screen's, from the labels and names that the data has so far, if any.
    """
    session = LabellingSession(settings, report=report)
    unlabelled, start, state = len(session.texts) - len(session.labels), session.start(), session.state()
    if not unlabelled:
        return FileSuggestions([], 0, state.multi_label)
    if run is None:
        update = LabellingQueue.open(start, report).update(replace(state, position=None), limit)
        queue = update.queue
        if not state.multi_label:  # A lone label has all the probability, which is no guess.
            queue = [each if len(each.likeliest) > 1 else replace(each, likeliest={}) for each in queue]
        cases = [
            Suggestion(
                row=session.row(each.index),
                guess=session.guess(each) or (),
                confidence=max(each.likeliest.values(), default=0.0),
                likeliest=each.likeliest,
                stands_for=each.stands_for,
            )
            for each in queue
        ]
        notices = [each.message for each in session.dataset.findings if each.kind == "label_column"] + update.notices
        return FileSuggestions(
            cases, unlabelled, state.multi_label, notices + [USELESS_TEACHER] * update.useless_teacher
        )

    predictor = Predictor.load(run)
    outputs = [output for _, output in predictor.outputs(start.texts[: start.encoded])]
    probabilities = predictor.policy.calibrate(np.concatenate([output.probabilities for output in outputs]))
    vectors = np.concatenate([output.vectors for output in outputs])
    indices = [index for index in range(start.encoded) if index not in session.labels]
    labelled = np.concatenate([vectors[list(state.labels)], predictor.index.vectors])
    rows = [session.row(index) for index in indices]
    cases = _rank(rows, probabilities[indices], vectors[indices], labelled, predictor.task, predictor.policy, limit)
    encoder = predictor.model.encoder if isinstance(predictor.model, UsesEncoder) else None
    advice = encoder_advice(encoder, [predictor.preparation.main_text(row.text) for row in rows])
    return FileSuggestions(cases, unlabelled, predictor.task.multi_label, advice)


def _rank(
    rows: Sequence[Row],
    probabilities: np.ndarray,
    vectors: np.ndarray,
    labelled: np.ndarray,
    task: Task,
    policy: Policy,
    limit: int,
) -> list[Suggestion]:
    """`labelled` holds the vectors of the texts that have a label already."""
    if not rows:
        return []
    picks = Selector(vectors).picks(labelled, uncertainty_weights(probabilities, task.multi_label))
    return [
        Suggestion(stands_for=count, **case_fields(rows[at], probabilities[at], task.labels, policy))
        for at, count in islice(picks, limit)
    ]
