"""Label edits: kept apart from the data, which is never changed, and applied to it when it is read."""

import getpass
import os
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableSet, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.labels.edit_index import Index, Indexed, Matcher, address, deciding
from topotext.engine.labels.edit_log import (
    Change,
    Edit,
    EditLog,
    Exported,
    Flagged,
    Grouping,
    Rename,
    Undo,
    Value,
    edited_sources,
)
from topotext.engine.labels.names import check_names, clean_name
from topotext.engine.labels.renames import Labels, apply_renames, describe_export, rename_file_labels
from topotext.engine.reading.cells import label_key, storable
from topotext.engine.reading.copies import plain_form, text_key
from topotext.engine.reading.formats.project import is_project
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.records.label_queue import GroupChange
from topotext.engine.wording import counted, listing, quoted

__all__ = ["Change", "Edit", "LabelEdits", "Labels", "describe_change", "find_moved_edits"]

DISPUTED = "disputed"
"""The origin of the edit that stands for a row's labels while people disagree on them. It gives no label."""

ADDING = "project add"
"""The author of the edits that came with a project's files. Its rows cannot be undone, so nor can those."""

_THIS_PROCESS = secrets.token_hex(6)


def current_user() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return storable(os.environ.get("TOPOTEXT_USER") or getpass.getuser())
    return "me"


def standing_labels(history: Sequence[Edit]) -> dict[str, Edit]:
    """By person: the row's newest edit that was not imported, and each person's newest import since."""
    standing: dict[str, Edit] = {}
    for edit in history:
        if not edit.imported:
            standing.clear()
        if edit.labels is not None:
            standing[edit.by or current_user()] = edit
    return standing


def labels_key(labels: Labels) -> frozenset[str] | None:
    """Equal for two spellings of the same labels."""
    return None if labels is None else frozenset(map(label_key, labels))


class LabelEdits:
    """The edits of the dataset whose `Dataset.source` is given. Every method sees what other processes have saved.

    An edit of a project's row applies to that row. Any other applies only to its own text: with an id, to the row that
    has both, and where no row has both any more, it follows its text. `rows` are those that `edit_of` and `labels_of`
    will be asked about: without them, an edit of one copy of a text shows on every copy. `author` says whose changes
    `undo` takes back.
    """

    _changes: dict[str, tuple[int, Change]]
    _current: list[Edit] | None
    _groups: tuple[GroupChange, ...]

    def __init__(self, source: str, rows: Sequence[Row] = (), author: str = _THIS_PROCESS) -> None:
        self.source, self.author = source, author
        self._log = EditLog(source)
        self.path = self._log.path
        self._index: Index = {}
        self._matcher = Matcher(self._index, rows)
        self._lock = threading.RLock()
        self._version, self._step = 1, 0
        self._clear()

    # Changing. Each call is one step to undo, and is on disk when it returns.

    def set(self, row: Row, labels: Labels, origin: str = "", guess: Labels = None) -> Edit:
        return self.set_many([(row, labels)], origin, guess=guess).edits[0]

    def set_many(
        self,
        labelled: Iterable[tuple[Row, Labels]],
        origin: str = "",
        names: Mapping[str, str] | None = None,
        guess: Labels = None,
    ) -> Change:
        """`names` are added, as by `add_names`, in the same step."""
        now, clean, by = time.time(), cache(_clean), current_user()
        edits = [Edit(storable(row.text), clean(its), row.id, now, origin, guess, by, row.key) for row, its in labelled]
        if not edits:
            raise InputError("No rows", "There are no rows to label.", "Choose at least one.")
        with self.changing():
            if self._flagged and origin != "bulk":
                edits = [replace(edit, confirmed=_flag(edit) in self._flagged) for edit in edits]
            return self.save(edits, names=check_names((names or {}).items()))

    def rename(self, old: str, new: str) -> Change:
        """In the file, also as it grows, and in the edits and names so far. Where `new` exists, the two are merged."""
        return self.save(renames=(Rename(clean_name(old), clean_name(new), time.time()),))

    def add_names(self, described: Mapping[str, str]) -> Change:
        """Labels that need no example, each with a description or "". A known name gets the new description."""
        return self.save(names=check_names(described.items()))

    def remove_name(self, *names: str) -> Change:
        """Rows that have the label keep it."""
        known = {label_key(name): name for name in self.names()}
        if unknown := [quoted(name) for name in names if label_key(name) not in known]:
            raise InputError(
                "No such name", f"The stored names do not include {listing(unknown)}.", "Check the spelling."
            )
        return self.save(names={known[label_key(name)]: None for name in names})

    def save(
        self, edits: Iterable[Edit] = (), renames: Iterable[Rename] = (), names: Mapping[str, str | None] | None = None
    ) -> Change:
        change = Change(secrets.token_hex(6), self.author, tuple(edits), tuple(renames), dict(names or {}))
        if not change.is_empty:
            with self.changing():
                self._log.append(change)
        return change

    def undo(self, any_author: bool = False) -> Change | None:
        """Take back this author's newest change, and return it."""
        with self.changing():
            for _, change in reversed(self._changes.values()):
                if change.author != ADDING and (any_author or change.author == self.author):
                    self._log.append(Undo(change.key))
                    return change
        return None

    @contextmanager
    def changing(self, new_project: bool = False) -> Iterator[sqlite3.Connection]:
        """What is read and saved in the block is one transaction."""
        with self._lock, self._log.writing(new_project) as database, self._up_to_date():
            yield database

    # Changes that are no step to undo

    def rewrite(self, replacements: Callable[[Edit], Sequence[Edit]]) -> None:
        """Replace each stored edit by any number. A change to the groups goes if an edit of its text would."""
        with self.changing():
            kept = [each for each in self._groups if all(replacements(Edit(text, None)) for text in each.texts)]
            self._log.rewrite(replacements)
            self.set_group_changes(kept)

    def erase(self, is_removed: Callable[[Edit], bool]) -> None:
        """Leave nothing of these edits on disk."""
        if any(map(is_removed, self._log.every_text())):
            self.rewrite(lambda edit: [] if is_removed(edit) else [edit])
            self._log.delete_released_files()

    def set_group_changes(self, changes: Iterable[GroupChange]) -> None:
        with self._lock:
            self._log.append(Grouping(tuple(changes)))

    def note_suspects(self, rows: Iterable[Row]) -> None:
        """A label that one of these rows is given from now on counts as confirmed."""
        with self._up_to_date():
            if new := {*map(_flag, rows)} - self._flagged:
                self._log.append(Flagged(tuple(new)))

    def note_export(self, dataset: Dataset) -> None:
        """The dataset is being written with its renames, and the result may come back in its place."""
        if export := describe_export(dataset.rows, self.file_labels(dataset), self.renames()):
            self.add_exports([export])

    def add_exports(self, exports: Iterable[Exported]) -> None:
        with self._up_to_date():
            for export in exports:
                if export not in self._exports:
                    self._log.append(export)

    # Reading

    @property
    def is_empty(self) -> bool:
        with self._up_to_date():
            return not self._changes

    @property
    def has_imports(self) -> bool:
        with self._up_to_date():
            return any(edit.imported for _, change in self._changes.values() for edit in change.edits)

    @property
    def version(self) -> int:
        """A number that changes whenever the edits do. It is cheap enough to poll."""
        with self._up_to_date():
            return self._version

    def current(self) -> list[Edit]:
        """The newest edit of each row, oldest first, with later renames applied."""
        with self._up_to_date():
            if self._current is None:
                self._current = [self._decide(deciding(entries, [])) for entries in self._histories()]
            return list(self._current)

    def standing(self) -> list[Edit]:
        """As `current`, but a row that several people have labelled has the edit of each."""
        with self._up_to_date():
            histories = ([*map(self._renamed_edit, deciding(entries, []))] for entries in self._histories())
            return [edit for history in histories for edit in standing_labels(history).values() or history[-1:]]

    def every_edit(self) -> list[Edit]:
        """Replaced ones too, oldest first, with later renames applied."""
        with self._up_to_date():
            return [*map(self._renamed_edit, sorted(entry for entries in self._histories() for entry in entries))]

    def group_changes(self) -> list[GroupChange]:
        with self._up_to_date():
            return list(self._groups)

    def values(self) -> list[Value]:
        with self._up_to_date():
            return list(self._values.values())

    def add_values(self, values: Iterable[Value]) -> None:
        with self._up_to_date():
            for value in values:
                if value.name not in self._values or self._values[value.name].time < value.time:
                    self._log.append(value)

    def exports(self) -> list[Exported]:
        with self._up_to_date():
            return list(self._exports)

    def renames(self) -> list[Rename]:
        with self._up_to_date():
            return [rename for _, rename in self._renames]

    def names(self) -> dict[str, str]:
        """The labels that need no example, each with its description or ""."""
        with self._up_to_date():
            names: dict[str, tuple[str, str]] = {}
            for step, change in self._changes.values():
                for given, description in change.names.items():
                    [name] = self._renamed((given,), step) or ()
                    earlier = names.pop(label_key(name), None)
                    # When two described labels are merged, the one that keeps its name keeps its description.
                    if earlier and label_key(name) != label_key(given) and (earlier[1] or description is None):
                        names[label_key(name)] = earlier
                    elif description is not None:
                        names[label_key(name)] = (name, description)
            return dict(sorted(names.values()))

    def renamed(self, labels: Labels, since: float = 0.0) -> Labels:
        """Labels as they are called now. For a run's, which has the earlier renames, `since` is when it was made."""
        with self._up_to_date():
            return apply_renames(labels, [rename for _, rename in self._renames if rename.time > since])

    def file_labels(self, dataset: Dataset, used: MutableSet[Rename] | None = None) -> dict[Labels, Labels]:
        """What the labels in the dataset's own rows are called now."""
        exports = [] if is_project(dataset.source) else self.exports()
        return rename_file_labels(dataset.rows, self.renames(), exports, used)

    def histories(self, rows: Sequence[Row]) -> dict[int, list[Edit]]:
        """The edits that reach each row, oldest first, by its index."""
        with self._up_to_date():
            found = enumerate(map(Matcher(self._index, rows).find, rows if self._index else ()))
            return {
                at: [*map(self._renamed_edit, sorted(own + shared))] for at, (own, shared) in found if own or shared
            }

    def edit_of(self, row: Row) -> Edit | None:
        with self._up_to_date():
            entries = deciding(*self._matcher.find(row))
            return self._decide(entries) if entries else None

    def labels_of(self, row: Row, since: float = 0.0) -> Labels:
        """The row's labels as edited, or else its own as `renamed` gives them."""
        edit = self.edit_of(row)
        return edit.labels if edit else self.renamed(row.labels, since)

    def match(self, dataset: Dataset) -> tuple[dict[int, Labels], int, list[Edit]]:
        """The new labels by row index, how many edits and renames gave them, and the edits that fit no row."""
        with self._up_to_date():
            if not self._index and not self._renames:
                return {}, 0, []
            renames_used: set[Rename] = set()
            renamed = self.file_labels(dataset, renames_used)
            # The file may spell a label another way by now, and that must not make two labels of it.
            spelling = {label_key(label): label for labels in renamed.values() for label in labels or ()}

            @cache
            def spell(labels: Labels) -> Labels:
                return labels and tuple(sorted({spelling.setdefault(label_key(label), label) for label in labels}))

            matcher = Matcher(self._index, dataset.rows)
            relabelled: dict[int, Labels] = {}
            applied: set[Indexed] = set()
            matched: set[Indexed] = set()
            merged: set[int] = set()
            for index, row in enumerate(dataset.rows):
                own, shared = matcher.find(row) if self._index else ([], [])
                entries = deciding(own, shared) if own or shared else []
                labels = self._decide(entries).labels if entries else None
                if entries and (dataset.multi_label or labels is None or len(labels) == 1):
                    relabelled[index] = spell(labels)
                    applied.add(entries[-1])
                    matched.update(own)
                    if shared and id(shared) not in merged:  # Many copies of a text share one list.
                        merged.add(id(shared))
                        matched.update(shared)
                elif renamed[row.labels] != row.labels:
                    relabelled[index] = renamed[row.labels]
            unmatched = [self._decide(deciding(each, [])) for each in self._histories() if each[-1] not in matched]
            return relabelled, len(applied) + len(renames_used), unmatched

    def apply(self, dataset: Dataset) -> tuple[Dataset, int, list[Edit]]:
        """The dataset with its edits, how many were applied, and those that fit no row."""
        relabelled, applied, unmatched = self.match(dataset)
        rows = list(dataset.rows)
        for index, labels in relabelled.items():
            rows[index] = replace(rows[index], labels=labels)
        return replace(dataset, rows=rows), applied, unmatched

    def _histories(self) -> list[list[Indexed]]:
        return sorted((each for by_id in self._index.values() for each in by_id.values()), key=lambda each: each[-1])

    def _decide(self, entries: list[Indexed]) -> Edit:
        """The first of the standing edits where they agree."""
        if len(entries) == 1:
            return self._renamed_edit(entries[0])
        first, *others = standing_labels([*map(self._renamed_edit, entries)]).values()
        if all(labels_key(other.labels) == labels_key(first.labels) for other in others):
            return first
        return replace(entries[-1].edit, labels=None, origin=DISPUTED, by="", confirmed=False)

    def _renamed(self, labels: Labels, step: int) -> Labels:
        return apply_renames(labels, [rename for made, rename in self._renames if made > step])

    def _renamed_edit(self, entry: Indexed) -> Edit:
        if not self._renames or self._renames[-1][0] <= entry.step:
            return entry.edit
        edit = entry.edit
        return replace(edit, labels=self._renamed(edit.labels, entry.step), guess=self._renamed(edit.guess, entry.step))

    # Following the log

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        with self._lock:
            entries, restart = self._log.poll()
            before = [change for _, change in self._changes.values()] if restart else []
            if restart:
                self._clear()
            for entry in entries:
                if isinstance(entry, Flagged):
                    self._flagged.update(entry.rows)
                elif isinstance(entry, Exported):
                    self._exports.append(entry)
                elif isinstance(entry, Value):
                    self._values[entry.name] = entry
                elif isinstance(entry, Grouping):
                    self._groups = entry.changes
                else:
                    self._step += 1
                    self._version += not restart
                    self._current = None
                    self._matcher.forget()
                    if isinstance(entry, Change):
                        self._add(self._step, entry)
                    elif entry.key in self._changes:
                        self._remove(*self._changes.pop(entry.key))
            if restart and before != [change for _, change in self._changes.values()]:
                self._version += 1
            yield

    def _clear(self) -> None:
        self._changes = {}
        self._index.clear()
        self._matcher.forget()
        self._renames: list[tuple[int, Rename]] = []
        self._flagged: set[int] = set()
        self._exports: list[Exported] = []
        self._values: dict[str, Value] = {}
        self._groups = ()
        self._current = None

    def _add(self, step: int, change: Change) -> None:
        self._changes[change.key] = step, change
        self._renames += [(step, rename) for rename in change.renames]
        for position, edit in enumerate(change.edits):
            where, row_id = address(edit)
            self._index.setdefault(where, {}).setdefault(row_id, []).append(Indexed(step, position, edit))

    def _remove(self, step: int, change: Change) -> None:
        self._renames = [(made, rename) for made, rename in self._renames if made != step]
        for where, row_id in {*map(address, change.edits)}:
            by_id = self._index[where]
            by_id[row_id] = [entry for entry in by_id[row_id] if entry.step != step]
            if not by_id[row_id]:
                del by_id[row_id]
            if not by_id:
                del self._index[where]


def describe_change(change: Change) -> str:
    """What a change did, to follow a verb such as "Undid"."""
    parts = [f"the renaming of {quoted(rename.old)} to {quoted(rename.new)}" for rename in change.renames]
    if change.edits:
        count = len({*map(address, change.edits)})
        rows = quoted(change.text) if count == 1 else counted(count, "row")
        if any(edit.labels != change.labels for edit in change.edits):
            parts.append(f"the labels of {rows}")
        elif change.labels is None:
            parts.append(f"the removal of the label from {rows}")
        else:
            parts.append(f"{', '.join(change.labels) or 'no label'} for {rows}")
    for name, description in change.names.items():
        parts.append(f"the {'removal of the ' if description is None else ''}name {quoted(name)}")
    return listing(parts, 4)


def find_moved_edits(dataset: Dataset) -> str | None:
    """The path of a file that is no longer there, and most of whose edits fit this dataset, which has none itself."""
    if is_project(dataset.source) or not LabelEdits(dataset.source).is_empty:
        return None
    texts: set[str] = set()
    for source in edited_sources():
        with suppress(OSError, TopotextError):  # Another dataset's damaged edits are no reason to stop.
            if Path(source).is_absolute() and not Path(source).exists():
                texts = texts or {plain_form(row.text) for row in dataset.rows}
                edits = LabelEdits(source).current()
                if 2 * sum(plain_form(edit.text) in texts for edit in edits) > len(edits):
                    return source
    return None


def _clean(labels: Labels) -> Labels:
    return None if labels is None else tuple(sorted({clean_name(label) for label in labels}))


def _flag(row: Row | Edit) -> int:
    return row.key or text_key(row.text)
