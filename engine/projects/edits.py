"""Label edits: kept apart from the data, which is never changed, and applied to it when it is read."""

import secrets
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.projects import backlog
from topotext.engine.projects.database import InUse, this_thread
from topotext.engine.projects.edit_history import current_user
from topotext.engine.projects.edit_index import address
from topotext.engine.projects.edit_log import (
    BULK,
    DRAW,
    SINGLE,
    Change,
    Edit,
    Entry,
    Flagged,
    Rename,
    Undo,
    Value,
    edited_sources,
)
from topotext.engine.projects.edit_reader import EditReader
from topotext.engine.projects.names import check_names, clean_name
from topotext.engine.records.datasets import Dataset, Labels, Row
from topotext.engine.tables.cells import label_key, storable
from topotext.engine.tables.copies import plain_form, written_key
from topotext.engine.tables.project_table import is_project
from topotext.engine.wording import counted, listing, quoted

__all__ = ["Change", "Edit", "LabelEdits", "Labels", "describe_change", "find_moved_edits"]

ADDING = "project add"
"""The author of the edits that came with a project's files. They are undone only together with their add."""

_THIS_PROCESS = secrets.token_hex(6)


class LabelEdits(EditReader):
    """Changing the edits. Each call is one step to undo, and `author` says whose steps `undo` takes back.

    A step is on disk when its call returns, except that a drawing thread leaves it to the backlog rather than wait.
    """

    def __init__(self, source: str, rows: Sequence[Row] = (), author: str = _THIS_PROCESS) -> None:
        super().__init__(source, rows)
        self.author = author

    def set(self, row: Row, labels: Labels, origin: str = SINGLE, guess: Labels = None) -> Edit:
        return self.set_many([(row, labels)], origin, guess=guess).edits[0]

    def set_many(self, labelled: Iterable[tuple[Row, Labels]], origin: str = SINGLE, guess: Labels = None) -> Change:
        now, clean, by = time.time(), cache(_clean), current_user()
        edits = [Edit(storable(row.text), clean(its), row.id, now, origin, guess, by, row.key) for row, its in labelled]
        if not edits:
            raise InputError("No rows", "There are no rows to label.", "Choose at least one.")
        with self.history() as history:
            if history.flagged and origin != BULK:
                edits = [replace(edit, confirmed=_flag(edit) in history.flagged) for edit in edits]
        return self.save(edits)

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
        self,
        edits: Iterable[Edit] = (),
        renames: Iterable[Rename] = (),
        names: Mapping[str, str | None] | None = None,
        values: Iterable[Value] = (),
        teacher: str = "",
    ) -> Change:
        key = secrets.token_hex(6)
        change = Change(key, self.author, tuple(edits), tuple(renames), dict(names or {}), tuple(values), teacher)
        if not change.is_empty:
            self.append(change)
        return change

    def undo(self, any_author: bool = False) -> Change | None:
        """Take back this author's newest change, and return it."""
        with self.history() as history:
            changes = (change for _, change in reversed(history.changes.values()) if change.author != ADDING)
            newest = next((change for change in changes if any_author or change.author == self.author), None)
        if newest:
            self.append(Undo(newest.key))
        return newest

    def note_suspects(self, rows: Iterable[Row]) -> None:
        """A label that one of these rows is given from now on counts as confirmed. This is no step to undo."""
        with self.history() as history:
            new = {*map(_flag, rows)} - history.flagged
        if new:
            self.append(Flagged(tuple(new)))

    def append(self, entry: Entry) -> None:
        try:
            with self.changing():
                self._log.append(entry)
        except InUse:
            if not this_thread.on_delay:
                raise
            backlog.save_later(self.source, entry, this_thread.on_delay)

    @contextmanager
    def changing(self, new_project: bool = False) -> Iterator[sqlite3.Connection]:
        """What is read and saved in the block is one transaction. It comes after whatever is in the backlog."""
        with self._using_log():
            if not self._log.is_writing and backlog.unsaved(self.source):
                if this_thread.on_delay:
                    raise InUse.of(self.path)
                backlog.wait_until_saved(self.source)
            with self._log.writing(new_project) as database:
                self._follow_log()  # Nothing is added to a log that cannot be read.
                yield database

    def rewrite(self, replacement: Callable[[Entry, int | None], Entry | None]) -> None:
        """Put another entry, or none, in the place of each. It is also given the number of the add that brought it."""
        with self.changing():
            self._log.rewrite(replacement)


def describe_change(change: Change) -> str:
    """What a change did, to follow a verb such as "Undid"."""
    parts = [f"the renaming of {quoted(rename.old)} to {quoted(rename.new)}" for rename in change.renames]
    if change.teacher:
        parts.append(f"the answers of {change.teacher}")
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
    if policy := policy_values(change.values):
        parts.append(f"{counted(len(policy), 'change')} to the routing policy")
    if len(policy) < len(change.values):
        parts.append("the draws for the random sample")
    return listing(parts, 4)


def policy_values(values: Iterable[Value]) -> list[Value]:
    return [each for each in values if not each.name.startswith(DRAW)]


def find_moved_edits(dataset: Dataset) -> str | None:
    """The path of a file that is no longer there, and most of whose edits fit this dataset, which has none itself."""
    if is_project(dataset.source) or not LabelEdits(dataset.source).is_empty:
        return None
    texts: set[str] = set()
    for source in edited_sources():
        with suppress(OSError, TopotextError):  # Another dataset's damaged edits are no reason to stop.
            if Path(source).is_absolute() and not Path(source).exists():
                texts = texts or {plain_form(row.text) for row in dataset.rows}
                with LabelEdits(source).history() as history:
                    answers = (each for _, entry in history.answered for each in entry.edits if each.text)
                    edits = [*history.current(), *answers]
                if 2 * sum(plain_form(edit.text) in texts for edit in edits) > len(edits):
                    return source
    return None


def _clean(labels: Labels) -> Labels:
    return None if labels is None else tuple(sorted({clean_name(label) for label in labels}))


def _flag(row: Row | Edit) -> int:
    return row.key or written_key(row.text)
