"""Label edits: kept apart from the data, which is never changed, and laid over it when it is read."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from topotext.engine.data.cells import label_key, storable
from topotext.engine.data.copies import plain_form
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import Versioned, check_format, data_home, write_atomically
from topotext.engine.records.rows import Dataset, Row

FORMAT = 1


class Edit(Struct, frozen=True):
    """One row's new labels. None takes its label away."""

    text: str
    labels: tuple[str, ...] | None
    id: str | None = None
    time: float = 0.0


class _Stored(Versioned):
    source: str
    edits: list[Edit]


class LabelEdits:
    """The edits of the dataset whose `Dataset.source` is given, oldest first.

    Each change replaces the file whole, under a lock, so a kill or a second process loses nothing.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.path = data_home() / "edits" / f"{xxh3_64_hexdigest(source.encode(errors='replace'))}.json"
        self._stamp: tuple[int, int, int] | None = None
        self._index([])

    def set(self, row: Row, labels: tuple[str, ...] | None) -> Edit:
        if labels is not None:
            labels = tuple(sorted({storable(label.strip()) for label in labels}))
            if "" in labels:
                raise InputError("Blank label", "A label needs a name.", "Give one, or take the row's label away.")
        edit = Edit(storable(row.text), labels, row.id, time.time())
        with self._changing() as history:
            history.append(edit)
        return edit

    def undo(self) -> Edit | None:
        """Take back the newest edit, and return it."""
        with self._changing() as history:
            return history.pop() if history else None

    def current(self) -> list[Edit]:
        """The newest edit of each row."""
        self._refresh()
        return [self._history[place] for place in sorted([*self._by_id.values(), *self._by_text.values()])]

    def edit_of(self, row: Row) -> Edit | None:
        self._refresh()
        place = self._place_of(row)
        return None if place < 0 else self._history[place]

    def labels_of(self, row: Row) -> tuple[str, ...] | None:
        """The row's labels as edited, or else its own."""
        return (self.edit_of(row) or row).labels

    def match(self, dataset: Dataset) -> tuple[dict[int, tuple[str, ...] | None], int, list[Edit]]:
        """The new labels by row index, how many edits gave them, and the edits that fit no row."""
        current = self.current()
        if not current:
            return {}, 0, []
        # The file may spell a label another way by now, and that must not make two labels of it.
        in_use = {label for labels in {row.labels for row in dataset.rows} for label in labels or ()}
        spelling = {label_key(label): label for label in in_use}
        relabelled: dict[int, tuple[str, ...] | None] = {}
        applied: set[Edit] = set()
        outdated: set[Edit] = set()
        for index, row in enumerate(dataset.rows):
            if (place := self._place_of(row)) >= 0:
                edit = self._history[place]
                if dataset.multi_label or edit.labels is None or len(edit.labels) == 1:
                    names = {spelling.setdefault(label_key(label), label) for label in edit.labels or ()}
                    relabelled[index] = None if edit.labels is None else tuple(sorted(names))
                    applied.add(edit)
                    outdated.update(self._history[older] for older in self._places_of(row) if older != place)
        unmatched = [edit for edit in current if edit not in applied and edit not in outdated]
        return relabelled, len(applied), unmatched

    def apply(self, dataset: Dataset) -> tuple[Dataset, int, list[Edit]]:
        """The dataset with its edits, how many were applied, and those that fit no row."""
        relabelled, applied, unmatched = self.match(dataset)
        rows = list(dataset.rows)
        for index, labels in relabelled.items():
            rows[index] = replace(rows[index], labels=labels)
        return replace(dataset, rows=rows), applied, unmatched

    def _places_of(self, row: Row) -> list[int]:
        """Where the history has edits of a row. The text decides wherever the row or the edit has no id."""
        text = plain_form(row.text)
        by_id = self._by_id.get(row.id) if row.id is not None else self._with_id_by_text.get(text)
        return [place for place in (by_id, self._by_text.get(text)) if place is not None]

    def _place_of(self, row: Row) -> int:
        return max(self._places_of(row), default=-1)

    def _index(self, history: list[Edit]) -> None:
        self._history = history
        self._by_id = {edit.id: place for place, edit in enumerate(history) if edit.id is not None}
        self._by_text = {plain_form(edit.text): place for place, edit in enumerate(history) if edit.id is None}
        self._with_id_by_text = {plain_form(history[place].text): place for place in sorted(self._by_id.values())}

    def _refresh(self) -> None:
        try:
            status = self.path.stat()
            stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
        except FileNotFoundError:
            stamp = None
        if stamp != self._stamp:
            self._index(self._read())
            self._stamp = stamp

    def _read(self) -> list[Edit]:
        try:
            content = self.path.read_bytes()
            stored = msgspec.json.decode(content, type=Versioned)
            check_format(stored, FORMAT, "Label edits", self.path, "Upgrade topotext, or use --no-edits.")
            return msgspec.json.decode(content, type=_Stored).edits
        except FileNotFoundError:
            return []
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            advice = "Mend the file or move it away, or use --no-edits."
            raise TopotextError("Damaged label edits", f"{self.path} cannot be read: {error}.", advice) from error

    @contextmanager
    def _changing(self) -> Iterator[list[Edit]]:
        from filelock import FileLock

        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            history = self._read()
            yield history
            write_atomically(self.path, msgspec.json.encode(_Stored(FORMAT, storable(self.source), history)))
