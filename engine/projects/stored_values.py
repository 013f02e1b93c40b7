"""Named JSON values that belong to a project or a file, such as its routing policy. They are kept with its edits."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from topotext.engine.projects.edit_log import EditLog, Rename, Value
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.renames import apply_renames


class StoredValue(NamedTuple):
    value: Any
    time: float
    renames: list[Rename]
    """Those that were made after it was written."""

    def renamed(self, label: str) -> str:
        """What a label that the value names is called now."""
        return (apply_renames((label,), self.renames) or (label,))[0]


def read_values(source: str) -> dict[str, StoredValue]:
    """By name, for the data with this `Dataset.source`. Reading creates no file."""
    edits = LabelEdits(source)
    renames = edits.renames()
    with edits.history() as history:
        values = history.values()
    return {
        each.name: StoredValue(each.value, each.time, [rename for rename in renames if rename.time > each.time])
        for each in values.values()
    }


def write_values(source: str, values: Mapping[str, Any]) -> None:
    """In one transaction, which is no step to undo. Other names keep their values."""
    log, now = EditLog(source), time.time()
    with log.writing():
        for name, value in values.items():
            log.append(Value(name, msgspec.to_builtins(value), now))


def newer_values(edits: LabelEdits, other: LabelEdits) -> list[Value]:
    """Those of the other's that are newer than any of their name here."""
    with edits.history() as history:
        ours = history.values()
    with other.history() as history:
        theirs = history.values()
    return [each for name, each in theirs.items() if name not in ours or ours[name].time < each.time]
