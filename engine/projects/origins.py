"""How each row came by its label, from the edits that reach it. Which rows are the random sample is for `sample`."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from topotext.engine.migrations.label_edits import times_of_bulk_edits
from topotext.engine.projects.edit_history import labels_key
from topotext.engine.projects.edit_log import BULK, FILE, TEACHER, Edit
from topotext.engine.projects.edits import LabelEdits, Labels
from topotext.engine.records.datasets import FAIR, Dataset, Origin

_ORIGINS: dict[str, Origin] = {FILE: "file", BULK: "bulk", TEACHER: "teacher"}


def with_labels(dataset: Dataset, edits: LabelEdits) -> Dataset:
    """With its edits applied, and each label's origin."""
    edited = edits.apply(dataset)[0]
    bulk = times_of_bulk_edits(edits.every_edit())
    for index, history in edits.histories(dataset.rows).items():
        if (row := edited.rows[index]).labels is not None:
            in_file = dataset.rows[index].labels is not None and dataset.rows[index].origin in FAIR
            edited.rows[index] = replace(row, origin=_origin(row.labels, history, in_file, bulk))
    return edited


def _origin(labels: Labels, history: Sequence[Edit], in_file: bool, bulk: Container[float]) -> Origin:
    """A correction does not change how the row came to be labelled, and nor does a bulk edit that agrees with it.

    The file's own label does not vouch for a bulk edit, since the file may be an export of that very edit.
    """
    origins = [
        _ORIGINS.get(edit.origin, "bulk" if not edit.origin and edit.time in bulk else "chosen") for edit in history
    ]
    read = [(edit, origin) for edit, origin in zip(history, origins, strict=True) if origin in FAIR]
    if origins[-1] in FAIR or (read and labels_key(read[-1][0].labels) == labels_key(labels)):
        return "file" if in_file else read[0][1]
    return origins[-1]
