"""How each row came by its label, from the edits that reach it. Which rows are the random sample is for `sample`."""

from collections.abc import Container, Sequence
from functools import cache

from msgspec.structs import replace

from topotext.engine.migrations.label_edits import times_of_bulk_edits
from topotext.engine.projects.edit_history import labels_key
from topotext.engine.projects.edit_log import BULK, FILE, TEACHER, Edit
from topotext.engine.projects.edits import LabelEdits, Labels
from topotext.engine.records.datasets import FAIR, Dataset, Origin, Row

_ORIGINS: dict[str, Origin] = {FILE: "file", BULK: "bulk", TEACHER: "teacher"}


def with_labels(dataset: Dataset, edits: LabelEdits) -> Dataset:
    """With its edits applied, and each label's origin."""
    edited = edits.apply(dataset)[0]
    bulk = times_of_bulk_edits(edits.every_edit())
    in_file = cache(lambda: edits.file_labels(dataset))
    for index, history in edits.histories(dataset.rows).items():
        if (row := edited.rows[index]).labels is not None:
            own = dataset.rows[index]
            origin = _origin(row.labels, history, own, in_file()[own.labels], bulk)
            if (listed := next((at for at, edit in enumerate(history) if edit.confirmed), None)) is not None:
                before = history[listed - 1].labels if listed else in_file()[own.labels]
                row = replace(row, suspected=row.suspected or labels_key(before) != labels_key(row.labels))
            edited.rows[index] = replace(row, origin=origin)
    return edited


def _origin(labels: Labels, history: Sequence[Edit], own: Row, in_file: Labels, bulk: Container[float]) -> Origin:
    """A correction does not change how the row came to be labelled, and nor does a bulk edit that agrees with it.

    `own` is the row as its file has it, and `in_file` its labels by their present names.
    """
    origins = [
        _ORIGINS.get(edit.origin, "bulk" if not edit.origin and edit.time in bulk else "chosen") for edit in history
    ]
    read = [(edit, origin) for edit, origin in zip(history, origins, strict=True) if origin in FAIR]
    file_is_fair = own.labels is not None and own.origin in FAIR
    fair = [in_file] * file_is_fair + [edit.labels for edit, _ in read[-1:]]
    if origins[-1] in FAIR or labels_key(labels) in map(labels_key, fair):
        return own.origin if file_is_fair else read[0][1]
    return origins[-1]
