"""Reading a dataset's label edits, as any process has saved them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from topotext.engine.projects import applying, backlog
from topotext.engine.projects.database import InUse, this_thread
from topotext.engine.projects.edit_history import EditHistory, standing_labels
from topotext.engine.projects.edit_index import Matcher, deciding
from topotext.engine.projects.edit_log import Edit, EditLog, Entry, Rename
from topotext.engine.projects.renames import apply_renames
from topotext.engine.records.datasets import Dataset, Labels, Row


class EditReader:
    """Those of the dataset whose `Dataset.source` is given.

    An edit of a project's row applies to that row. Any other applies only to its own text: with an id, to the row that
    has both, and where no row has both any more, it follows its text. `rows` are those that `edit_of` and `labels_of`
    will be asked about: without them, an edit of one copy of a text shows on every copy.
    """

    def __init__(self, source: str, rows: Sequence[Row] = ()) -> None:
        self.source = source
        self._log, self._history = EditLog(source), EditHistory(rows)
        self.path = self._log.path
        # A thread may hold the first while it waits for the database, and never the second.
        self._log_lock, self._history_lock = threading.RLock(), threading.RLock()
        self._is_read = False
        self._unsaved: list[Entry] = []
        self._failures = 0

    @contextmanager
    def history(self) -> Iterator[EditHistory]:
        """Up to date, and the same throughout the block."""
        self._follow_log()
        with self._history_lock:
            yield self._history

    @property
    def is_empty(self) -> bool:
        with self.history() as history:
            return not history.changes

    @property
    def version(self) -> int:
        """A number that changes whenever the edits do. It is cheap enough to poll."""
        with self.history() as history:
            return history.version

    def current(self) -> list[Edit]:
        """The newest edit of each row, oldest first, with later renames applied."""
        with self.history() as history:
            return list(history.current())

    def standing(self) -> list[Edit]:
        """As `current`, but a row that several people have labelled has the edit of each."""
        with self.history() as history:
            by_row = ([*map(history.renamed_edit, deciding(entries, []))] for entries in history.by_row())
            return [edit for edits in by_row for edit in standing_labels(edits).values() or edits[-1:]]

    def every_edit(self) -> list[Edit]:
        """Replaced ones too, oldest first, with later renames applied."""
        with self.history() as history:
            return [*map(history.renamed_edit, sorted(entry for entries in history.by_row() for entry in entries))]

    def renames(self) -> list[Rename]:
        with self.history() as history:
            return [rename for _, rename in history.renames]

    def names(self) -> dict[str, str]:
        """The labels that need no example, each with its description or ""."""
        with self.history() as history:
            return history.names()

    def renamed(self, labels: Labels, since: float = 0.0) -> Labels:
        """Labels as they are called now. For a run's, which has the earlier renames, `since` is when it was made."""
        return apply_renames(labels, [rename for rename in self.renames() if rename.time > since])

    def file_labels(self, dataset: Dataset) -> dict[Labels, Labels]:
        """What the labels in the dataset's own rows are called now."""
        with self.history() as history:
            return applying.file_labels(history, dataset)

    def histories(self, rows: Sequence[Row]) -> dict[int, list[Edit]]:
        """The edits that reach each row, oldest first, by its index."""
        with self.history() as history:
            found = enumerate(map(Matcher(history.index, rows).find, rows if history.index else ()))
            return {
                at: [*map(history.renamed_edit, sorted(own + shared))] for at, (own, shared) in found if own or shared
            }

    def edit_of(self, row: Row) -> Edit | None:
        with self.history() as history:
            entries = deciding(*history.matcher.find(row))
            return history.decide(entries) if entries else None

    def labels_of(self, row: Row, since: float = 0.0) -> Labels:
        """The row's labels as edited, or else its own as `renamed` gives them."""
        edit = self.edit_of(row)
        return edit.labels if edit else self.renamed(row.labels, since)

    def match(self, dataset: Dataset) -> tuple[dict[int, Labels], int, list[Edit]]:
        """The new labels by row index, how many edits and renames gave them, and the edits that fit no row."""
        with self.history() as history:
            return applying.match_rows(history, dataset)

    def apply(self, dataset: Dataset) -> tuple[Dataset, int, list[Edit]]:
        """The dataset with its edits, how many were applied, and those that fit no row."""
        relabelled, applied, unmatched = self.match(dataset)
        rows = list(dataset.rows)
        for index, labels in relabelled.items():
            rows[index] = replace(rows[index], labels=labels)
        return replace(dataset, rows=rows), applied, unmatched

    def close(self) -> None:
        """Let go of the file until the next call."""
        with self._using_log():
            self._log.close()

    @contextmanager
    def _using_log(self) -> Iterator[None]:
        if not self._log_lock.acquire(blocking=not this_thread.on_delay):
            raise InUse.of(self.path)
        try:
            yield
        finally:
            self._log_lock.release()

    def _follow_log(self) -> None:
        unsaved = backlog.unsaved(self.source)  # First, since an entry leaves the backlog once it is in the log.
        try:
            with self._using_log():
                failures = backlog.failures[self.source]
                entries, restart = self._log.poll(from_start=failures != self._failures)
                self._is_read, self._failures = True, failures
                self._take(entries, unsaved, restart)
        except InUse:
            if not (this_thread.on_delay and self._is_read):
                raise
            self._take([], unsaved, restart=False)

    def _take(self, entries: list[Entry], unsaved: list[Entry], restart: bool) -> None:
        with self._history_lock:
            if restart:
                self._history.start_again(entries, unsaved)
            elif entries or unsaved != self._unsaved:
                self._history.extend(entries, unsaved)
            self._unsaved = unsaved
