"""Label edits: kept apart from the data, which is never changed, and applied to it when it is read."""

import secrets
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.labels.edit_log import Change, Edit, EditLog, Rename, Undo, edited_sources
from topotext.engine.labels.names import check_names, clean_name
from topotext.engine.reading.cells import label_key, storable
from topotext.engine.reading.copies import plain_form
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.wording import counted, listing, quoted

__all__ = ["Change", "Edit", "LabelEdits", "Labels", "describe_change", "find_moved_edits"]

Labels = tuple[str, ...] | None

_THIS_PROCESS = secrets.token_hex(6)


class _Entry(Struct, frozen=True, order=True, gc=False, cache_hash=True):
    step: int
    position: int
    edit: Edit


_Index = dict[str, dict[str | None, list[_Entry]]]
"""The edits by the plain form of their text and then by id, oldest first."""


class _Matcher:
    """Finds the edit that decides a row's labels, given the rows that there are now."""

    def __init__(self, index: _Index, rows: Sequence[Row]) -> None:
        self._index = index
        self._texts_by_id = {row.id: row.text for row in reversed(rows) if row.id is not None}
        self._shared: dict[tuple[str, bool], list[_Entry]] = {}

    def forget(self) -> None:
        self._shared.clear()

    def find(self, row: Row) -> tuple[_Entry | None, list[_Entry]]:
        """The edit of this very row, and those that apply to every copy of its text, oldest first."""
        text = plain_form(row.text)
        if not (by_id := self._index.get(text)):
            return None, []
        own = by_id[row.id][-1] if row.id is not None and row.id in by_id else None
        if own and not self._texts_by_id:
            return own, by_id.get(None, [])[-1:]
        if (key := (text, row.id is None)) not in self._shared:
            self._shared[key] = sorted(
                entries[-1]
                for row_id, entries in by_id.items()
                if row.id is None or row_id is None or plain_form(self._texts_by_id.get(row_id, "")) != text
            )
        return own, self._shared[key]


def _newest(own: _Entry | None, shared: list[_Entry]) -> _Entry | None:
    return max(filter(None, [own, *shared[-1:]]), default=None)


class LabelEdits:
    """The edits of the dataset whose `Dataset.source` is given. Every method sees what other processes have saved.

    An edit applies only to its own text. With an id, it applies to the row that has both; where no row has both any
    more, it follows its text. `rows` are those that `edit_of` and `labels_of` will be asked about: without them, an
    edit of one copy of a text shows on every copy. `author` says whose changes `undo` takes back.
    """

    _current: list[Edit] | None

    def __init__(self, source: str, rows: Sequence[Row] = (), author: str = _THIS_PROCESS) -> None:
        self.source, self.author = source, author
        self._log = EditLog(source)
        self.path = self._log.header
        self._by_text: _Index = {}
        self._matcher = _Matcher(self._by_text, rows)
        self._lock = threading.RLock()
        self._version = 0
        self._clear()

    # Changing. Each call is one step to undo, and is on disk when it returns.

    def set(self, row: Row, labels: Labels, origin: str = "", guess: Labels = None) -> Edit:
        edit = Edit(storable(row.text), _clean(labels), row.id, time.time(), origin, guess)
        self._save(edits=(edit,))
        return edit

    def set_many(
        self, labelled: Iterable[tuple[Row, Labels]], origin: str = "", names: Mapping[str, str] | None = None
    ) -> Change:
        """`names` are added, as by `add_names`, in the same step."""
        now, clean = time.time(), cache(_clean)
        edits = tuple(Edit(storable(row.text), clean(labels), row.id, now, origin) for row, labels in labelled)
        if not edits:
            raise InputError("No rows", "There are no rows to label.", "Choose at least one.")
        return self._save(edits=edits, names=check_names((names or {}).items()))

    def rename(self, old: str, new: str) -> Change:
        """In the file, also as it grows, and in the edits and names so far. Where `new` exists, the two are merged."""
        return self._save(renames=(Rename(clean_name(old), clean_name(new), time.time()),))

    def add_names(self, described: Mapping[str, str]) -> Change:
        """Labels that need no example, each with a description or "". A known name gets the new description."""
        return self._save(names=check_names(described.items()))

    def remove_name(self, *names: str) -> Change:
        """Rows that have the label keep it."""
        known = {label_key(name): name for name in self.names()}
        if unknown := [quoted(name) for name in names if label_key(name) not in known]:
            raise InputError(
                "No such name", f"The stored names do not include {listing(unknown)}.", "Check the spelling."
            )
        return self._save(names={known[label_key(name)]: None for name in names})

    def copy_from(self, other: "LabelEdits") -> Change | None:
        """Take over another dataset's edits, renames and names. Where both have edited a text, the newer edit stays."""
        with self._changing():
            own = {plain_form(edit.text): edit.time for edit in self.current()}
            edits = tuple(edit for edit in other.current() if edit.time > own.get(plain_form(edit.text), -1))
            renames = tuple(rename for rename in other.renames() if rename not in self.renames())
            known = {label_key(name) for name in self.names()}
            names: dict[str, str | None] = {k: v for k, v in other.names().items() if label_key(k) not in known}
            if not (edits or renames or names):
                return None
            self._log.append(change := Change(secrets.token_hex(6), self.author, edits, renames, names))
        return change

    def undo(self, any_author: bool = False) -> Change | None:
        """Take back this author's newest change, and return it."""
        with self._changing():
            for _, change in reversed(self._changes.values()):
                if any_author or change.author == self.author:
                    self._log.append(Undo(change.key))
                    return change
        return None

    # Reading

    @property
    def version(self) -> int:
        """A number that changes whenever the edits do. It is cheap enough to poll."""
        with self._up_to_date():
            return self._version

    def current(self) -> list[Edit]:
        """The newest edit of each row, oldest first, with later renames applied."""
        with self._up_to_date():
            if self._current is None:
                self._current = [self._renamed_edit(entry) for entry in self._newest_entries()]
            return list(self._current)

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
            return _apply_renames(labels, [rename for _, rename in self._renames if rename.time > since])

    def edit_of(self, row: Row) -> Edit | None:
        with self._up_to_date():
            entry = _newest(*self._matcher.find(row))
            return self._renamed_edit(entry) if entry else None

    def labels_of(self, row: Row, since: float = 0.0) -> Labels:
        """The row's labels as edited, or else its own as `renamed` gives them."""
        edit = self.edit_of(row)
        return edit.labels if edit else self.renamed(row.labels, since)

    def match(self, dataset: Dataset) -> tuple[dict[int, Labels], int, list[Edit]]:
        """The new labels by row index, how many edits and renames gave them, and the edits that fit no row."""
        with self._up_to_date():
            if not self._by_text and not self._renames:
                return {}, 0, []
            renames_used: set[Rename] = set()
            own = {row.labels for row in dataset.rows}
            renames = self.renames()
            renamed = {labels: _apply_renames(labels, renames, renames_used) for labels in own}
            # The file may spell a label another way by now, and that must not make two labels of it.
            spelling = {label_key(label): label for labels in renamed.values() for label in labels or ()}

            @cache
            def spell(labels: Labels) -> Labels:
                return labels and tuple(sorted({spelling.setdefault(label_key(label), label) for label in labels}))

            matcher = _Matcher(self._by_text, dataset.rows)
            relabelled: dict[int, Labels] = {}
            applied: set[_Entry] = set()
            matched: set[_Entry | None] = set()
            for index, row in enumerate(dataset.rows):
                exact, shared = matcher.find(row) if self._by_text else (None, [])
                entry = _newest(exact, shared) if exact or shared else None
                labels = self._renamed_edit(entry).labels if entry else None
                if entry and (dataset.multi_label or labels is None or len(labels) == 1):
                    relabelled[index] = spell(labels)
                    applied.add(entry)
                    matched.add(exact)
                    if shared and shared[0] not in matched:
                        matched.update(shared)
                elif renamed[row.labels] != row.labels:
                    relabelled[index] = renamed[row.labels]
            matched |= applied
            unmatched = [self._renamed_edit(entry) for entry in self._newest_entries() if entry not in matched]
            return relabelled, len(applied) + len(renames_used), unmatched

    def apply(self, dataset: Dataset) -> tuple[Dataset, int, list[Edit]]:
        """The dataset with its edits, how many were applied, and those that fit no row."""
        relabelled, applied, unmatched = self.match(dataset)
        rows = list(dataset.rows)
        for index, labels in relabelled.items():
            rows[index] = replace(rows[index], labels=labels)
        return replace(dataset, rows=rows), applied, unmatched

    def _newest_entries(self) -> list[_Entry]:
        return sorted(entries[-1] for by_id in self._by_text.values() for entries in by_id.values())

    def _renamed(self, labels: Labels, step: int) -> Labels:
        return _apply_renames(labels, [rename for made, rename in self._renames if made > step])

    def _renamed_edit(self, entry: _Entry) -> Edit:
        if not self._renames or self._renames[-1][0] <= entry.step:
            return entry.edit
        edit = entry.edit
        return replace(edit, labels=self._renamed(edit.labels, entry.step), guess=self._renamed(edit.guess, entry.step))

    # Following the log

    def _save(self, **parts: Any) -> Change:
        with self._changing():
            self._log.append(change := Change(secrets.token_hex(6), self.author, **parts))
        return change

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock, self._log.locked(), self._up_to_date():
            yield

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        with self._lock:
            entries, restart = self._log.poll()
            if restart:
                self._clear()
            for entry in entries:
                self._version += 1
                self._current = None
                self._matcher.forget()
                if isinstance(entry, Change):
                    self._add(self._version, entry)
                elif entry.key in self._changes:
                    self._remove(*self._changes.pop(entry.key))
            yield

    def _clear(self) -> None:
        self._version += 1
        self._changes: dict[str, tuple[int, Change]] = {}
        self._by_text.clear()
        self._matcher.forget()
        self._renames: list[tuple[int, Rename]] = []
        self._current = None

    def _add(self, step: int, change: Change) -> None:
        self._changes[change.key] = step, change
        self._renames += [(step, rename) for rename in change.renames]
        for position, edit in enumerate(change.edits):
            by_id = self._by_text.setdefault(plain_form(edit.text), {})
            by_id.setdefault(edit.id, []).append(_Entry(step, position, edit))

    def _remove(self, step: int, change: Change) -> None:
        self._renames = [(made, rename) for made, rename in self._renames if made != step]
        for text, row_id in {(plain_form(edit.text), edit.id) for edit in change.edits}:
            by_id = self._by_text[text]
            by_id[row_id] = [entry for entry in by_id[row_id] if entry.step != step]
            if not by_id[row_id]:
                del by_id[row_id]


def describe_change(change: Change) -> str:
    """What a change did, to follow a verb such as "Undid"."""
    parts = [f"the renaming of {quoted(rename.old)} to {quoted(rename.new)}" for rename in change.renames]
    if change.edits:
        rows = quoted(change.text) if len(change.edits) == 1 else counted(len(change.edits), "row")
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
    if LabelEdits(dataset.source).path.exists():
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


def _apply_renames(labels: Labels, renames: list[Rename], used: set[Rename] | None = None) -> Labels:
    if not labels or not renames:
        return labels
    for rename in renames:
        keys = label_key(rename.old), label_key(rename.new)
        before, labels = labels, tuple(rename.new if label_key(label) in keys else label for label in labels)
        if used is not None and labels != before:
            used.add(rename)
    return tuple(sorted(set(labels)))
