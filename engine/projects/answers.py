"""A model's answers. They are kept apart from people's labels, so that neither replaces or disputes the other."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from topotext.engine.projects.edit_history import DISPUTED
from topotext.engine.projects.edit_log import TEACHER, Answer, Answered, Change
from topotext.engine.projects.edit_requests import labels_in_use
from topotext.engine.projects.edits import LabelEdits, Labels
from topotext.engine.projects.row_matching import match_edits
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.tables.cells import label_key, storable
from topotext.engine.tables.copies import plain_form, text_key
from topotext.engine.tables.table import Table
from topotext.engine.wording import listing

__all__ = ["Answer", "read_answers", "save_answers", "with_answers"]

_EXAMPLE_SEED = 0x6578
"""Not that of any split, so that examples are spread over the folds."""


def answer_for(row: Row, labels: Labels, by: str) -> Answer:
    return Answer(storable(row.text), labels, row.id, time.time(), TEACHER, by=by, key=row.key)


def example_key(text: str) -> int:
    """Short, since each answer stores several."""
    return text_key(text, _EXAMPLE_SEED) >> 32


def save_answers(edits: LabelEdits, by: str, answered: Iterable[tuple[Row, Labels]]) -> None:
    """As one step."""
    with edits.changing():
        add_to_step(edits, edits.save(teacher=by), [answer_for(row, labels, by) for row, labels in answered])


def stored_answers(edits: LabelEdits, undone: bool = False) -> list[Answer]:
    """Oldest first, with later renames applied. With `undone`, those that do not count in place of those that do."""
    with edits.history() as history:
        answers = (
            replace(answer, labels=history.renamed(answer.labels, step)) if history.renames else answer
            for step, entry in history.answered
            if (entry.key in history.changes) != undone
            for answer in entry.edits
        )
        return sorted(answers, key=lambda answer: answer.time)


def by_row(answers: Iterable[Answer], rows: Sequence[Row]) -> dict[int, Answer]:
    """Each row's newest. An answer is for every copy of its text, and in a project for its row whatever the text."""
    newest = {where: each for each in answers for where in (plain_form(each.text), each.key) if where}
    found = ([newest[at] for at in (plain_form(row.text), row.key) if at in newest] for row in (rows if newest else ()))
    return {index: max(each, key=lambda answer: answer.time) for index, each in enumerate(found) if each}


def read_answers(edited: Dataset, edits: LabelEdits, by: str | None = None) -> dict[int, Answer]:
    """The newest answer that is a label, for each row of a dataset that has its edits applied, labelled or not.

    A row has none while people dispute it, or once somebody has taken its label away.
    """
    if not (answers := [each for each in stored_answers(edits) if each.labels is not None and by in (None, each.by)]):
        return {}
    spelt = {label_key(label): label for label in labels_in_use(edited, edits)}
    usable = (
        replace(each, labels=tuple(sorted(spelt[key] for key in keys)))
        for each in answers
        if (keys := {*map(label_key, each.labels or ())}) <= spelt.keys() and (edited.multi_label or len(keys) == 1)
    )

    def stands(row: Row, answer: Answer) -> bool:
        edit = edits.edit_of(row) if row.labels is None else None
        return not edit or (edit.origin != DISPUTED and edit.time < answer.time)

    return {at: answer for at, answer in by_row(usable, edited.rows).items() if stands(edited.rows[at], answer)}


def with_examples(rows: Sequence[Row], answers: Mapping[int, Answer]) -> list[Row]:
    """In which those are marked that came with the questions."""
    shown = {key for answer in answers.values() for key in answer.examples}
    return [replace(row, shown=True) if shown and example_key(row.text) in shown else row for row in rows]


def with_answers(edited: Dataset, edits: LabelEdits) -> Dataset:
    """With a model's answer as the label of each row that has no other."""
    rows = with_examples(edited.rows, answers := read_answers(edited, edits))
    for index, answer in answers.items():
        if rows[index].labels is None:
            rows[index] = replace(rows[index], labels=answer.labels, origin="teacher")
    return replace(edited, rows=rows)


def new_answers(
    edits: LabelEdits,
    other: LabelEdits,
    rows: Sequence[Row],
    table: Table,
    translate: Callable[[Labels], Labels] = lambda labels: labels,
    row_at: Callable[[int], Row | None] | None = None,
) -> list[Answer]:
    """Another dataset's that are not here yet, and fit one of the `rows`. `row_at` gives that row as it is here."""
    known = {(each.by, each.time, plain_form(each.text)) for each in stored_answers(edits)}
    theirs, new = stored_answers(other), []
    for answer, indices in zip(theirs, match_edits(theirs, rows, table), strict=True):
        row = next(filter(None, map(row_at or rows.__getitem__, indices)), None)
        if row and (answer.by, answer.time, plain_form(text := storable(row.text))) not in known:
            new.append(replace(answer, text=text, id=row.id, key=row.key, labels=translate(answer.labels)))
    return new


def teachers(answers: Iterable[Answer]) -> str:
    return listing(sorted({answer.by for answer in answers}))


def add_to_step(edits: LabelEdits, step: Change, answers: Sequence[Answer]) -> None:
    if answers:
        edits.append(Answered(step.key, tuple(answers)))
