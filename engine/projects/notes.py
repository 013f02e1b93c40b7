"""What is kept with a dataset's edits and is no step to undo: the changes to its groups, and its exports."""

from collections.abc import Iterable

from topotext.engine.projects.edit_log import Exported, Grouping
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.renames import describe_export
from topotext.engine.records.datasets import Dataset
from topotext.engine.records.label_queue import GroupChange


def group_changes(edits: LabelEdits) -> list[GroupChange]:
    with edits.history() as history:
        return list(history.groups)


def set_group_changes(edits: LabelEdits, changes: Iterable[GroupChange]) -> None:
    edits.append(Grouping(tuple(changes)))


def exports(edits: LabelEdits) -> list[Exported]:
    with edits.history() as history:
        return list(history.exports)


def note_export(edits: LabelEdits, dataset: Dataset) -> None:
    """The dataset is being written with its renames, and the result may come back in its place."""
    if export := describe_export(dataset.rows, edits.file_labels(dataset), edits.renames()):
        edits.append(export)


def copy_exports(edits: LabelEdits, other: LabelEdits) -> None:
    known = exports(edits)
    for export in exports(other):
        if export not in known:
            edits.append(export)
