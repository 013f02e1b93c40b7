"""What the entries of a log of edits come to, in memory."""

import getpass
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from topotext.engine.migrations.label_edits import with_draws
from topotext.engine.projects.edit_index import Index, Indexed, Matcher, address, deciding
from topotext.engine.projects.edit_log import (
    SAMPLED,
    UNREAD,
    Answered,
    Change,
    Edit,
    Entry,
    Exported,
    Flagged,
    Grouping,
    Rename,
    Undo,
    Value,
    draw_value,
)
from topotext.engine.projects.renames import apply_renames
from topotext.engine.records.datasets import Labels, Row
from topotext.engine.records.label_queue import GroupChange
from topotext.engine.tables.cells import label_key, storable
from topotext.engine.tables.copies import text_key

DISPUTED = "disputed"
"""The origin of the edit that stands for a row's labels while people disagree on them. It gives no label."""


def current_user() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return storable(os.environ.get("TOPOTEXT_USER") or getpass.getuser())
    return "me"


def standing_labels(history: Sequence[Edit]) -> dict[str, Edit]:
    """By person: the row's newest edit that replaced the earlier ones, and each person's newest import since.

    A label that was given in bulk or by a model gives way to one that somebody gave by reading the row.
    """
    standing: dict[str, Edit] = {}
    for edit in history:
        if edit.replaces or not edit.imported:
            standing.clear()
        elif edit.origin not in UNREAD:
            standing = {name: each for name, each in standing.items() if each.origin not in UNREAD}
        if edit.labels is not None:
            standing[edit.by or current_user()] = edit
    return standing


def labels_key(labels: Labels) -> frozenset[str] | None:
    """Equal for two spellings of the same labels."""
    return None if labels is None else frozenset(map(label_key, labels))


def _draw_of(edit: Edit) -> Value:
    return draw_value([(text_key(edit.text), edit.key)], edit.time)


class EditHistory:
    """`rows` are those that `matcher` will be asked about."""

    changes: dict[str, tuple[int, Change]]
    """Those that stand, oldest first, by key and with their steps."""
    groups: tuple[GroupChange, ...]
    _current: list[Edit] | None

    def __init__(self, rows: Sequence[Row] = ()) -> None:
        self.index: Index = {}
        self.matcher = Matcher(self.index, rows)
        self.version, self._step = 1, 0
        self._clear()

    def start_again(self, entries: Iterable[Entry], unsaved: Iterable[Entry]) -> None:
        version, before = self.version, [change for _, change in self.changes.values()]
        self._clear()
        self.extend(entries, unsaved)
        self.version = version + (before != [change for _, change in self.changes.values()])

    def extend(self, entries: Iterable[Entry], unsaved: Iterable[Entry]) -> None:
        """`unsaved` entries come after all that are in the log, and will come again once they are in it."""
        for entry in entries:
            self._add(entry)
            if isinstance(entry, Change):
                self._saved.add(entry.key)
        for entry in unsaved:
            if not (isinstance(entry, Change) and entry.key in self._saved):
                self._add(entry)

    def by_row(self) -> list[list[Indexed]]:
        """Each row's edits, in the order of their newest."""
        return sorted((each for by_id in self.index.values() for each in by_id.values()), key=lambda each: each[-1])

    def current(self) -> list[Edit]:
        if self._current is None:
            self._current = [self.decide(deciding(entries, [])) for entries in self.by_row()]
        return self._current

    def decide(self, entries: list[Indexed]) -> Edit:
        """The first of the standing edits where they agree."""
        if len(entries) == 1:
            return self.renamed_edit(entries[0])
        first, *others = standing_labels([*map(self.renamed_edit, entries)]).values() or [entries[-1].edit]
        if all(labels_key(other.labels) == labels_key(first.labels) for other in others):
            return first
        return replace(entries[-1].edit, labels=None, origin=DISPUTED, by="", confirmed=False)

    def renamed_edit(self, entry: Indexed) -> Edit:
        if not self.renames or self.renames[-1][0] <= entry.step:
            return entry.edit
        edit = entry.edit
        return replace(edit, labels=self.renamed(edit.labels, entry.step), guess=self.renamed(edit.guess, entry.step))

    def renamed(self, labels: Labels, step: int) -> Labels:
        return apply_renames(labels, [rename for made, rename in self.renames if made > step])

    def names(self) -> dict[str, str]:
        names: dict[str, tuple[str, str]] = {}
        for step, change in self.changes.values():
            for given, description in change.names.items():
                [name] = self.renamed((given,), step) or ()
                earlier = names.pop(label_key(name), None)
                # When two described labels are merged, the one that keeps its name keeps its description.
                if earlier and label_key(name) != label_key(given) and (earlier[1] or description is None):
                    names[label_key(name)] = earlier
                elif description is not None:
                    names[label_key(name)] = (name, description)
        return dict(sorted(names.values()))

    def values(self) -> dict[str, Value]:
        values = dict(self._values)
        for value in (value for _, change in self.changes.values() for value in change.values):
            if value.name not in values or values[value.name].time < value.time:
                values[value.name] = value
        return values

    def _clear(self) -> None:
        self.changes, self.groups, self._current = {}, (), None
        self.index.clear()
        self.matcher.forget()
        self.undone: dict[str, Change] = {}
        self.renames: list[tuple[int, Rename]] = []
        self.answered: list[tuple[int, Answered]] = []
        self.flagged: set[int] = set()
        self.exports: list[Exported] = []
        self._values: dict[str, Value] = {}
        self._saved: set[str] = set()

    def _add(self, entry: Entry) -> None:
        if isinstance(entry, Flagged):
            self.flagged.update(entry.rows)
        elif isinstance(entry, Answered):
            self.answered.append((self._step, entry))
            self.version += not entry.edits
        elif isinstance(entry, Exported):
            self.exports += [entry] * (entry not in self.exports)
        elif isinstance(entry, Value):
            self._values[entry.name] = entry
        elif isinstance(entry, Grouping):
            self.groups = entry.changes
        elif entry.key not in self.undone:
            self._current = None
            self.matcher.forget()
            if earlier := self.changes.pop(entry.key, None):
                self._unindex(*earlier)
            if isinstance(entry, Change):
                self._index(with_draws(entry, SAMPLED, _draw_of))
            elif earlier:
                self.undone[entry.key] = earlier[1]
            self.version += isinstance(entry, Undo) or not earlier

    def _index(self, change: Change) -> None:
        step = self._step = self._step + 1
        self.changes[change.key] = step, change
        self.renames += [(step, rename) for rename in change.renames]
        for position, edit in enumerate(change.edits):
            where, row_id = address(edit)
            self.index.setdefault(where, {}).setdefault(row_id, []).append(Indexed(step, position, edit))

    def _unindex(self, step: int, change: Change) -> None:
        self.renames = [(made, rename) for made, rename in self.renames if made != step]
        for where, row_id in {*map(address, change.edits)}:
            by_id = self.index[where]
            by_id[row_id] = [entry for entry in by_id[row_id] if entry.step != step]
            if not by_id[row_id]:
                del by_id[row_id]
            if not by_id:
                del self.index[where]
