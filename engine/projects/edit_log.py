"""How label edits are stored: a log of steps, in the project's file or, for other data, in one of the same kind."""

import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from topotext.engine.errors import TopotextError
from topotext.engine.files import Versioned, check_format, data_home, write_atomically
from topotext.engine.migrations.label_edits import EarlierEdits
from topotext.engine.projects.database import (
    FORMAT,
    check_last_step,
    connect,
    database_errors,
    format_of,
    no_project,
    set_patience,
    transaction,
)
from topotext.engine.records.label_queue import GroupChange
from topotext.engine.tables.cells import storable
from topotext.engine.tables.project_table import is_project

FILE = "file"
"""Who gave the labels that came in the data's own label column, and the origin of a label that was read from one."""
UNREAD = BULK, TEACHER = "bulk", "teacher"
"""The origins of labels that nobody gave to their row by reading it."""
SINGLE, SAMPLED = "single", "sample"
"""Those of a row that a person picked, and of one that was drawn at random."""
DRAW = "draw "
"""Starts the name of the `Value` of each draw for the random sample."""


class Edit(Struct, frozen=True, omit_defaults=True, gc=False):
    """One row's new labels. None takes its label away."""

    text: str
    labels: tuple[str, ...] | None
    id: str | None = None
    time: float = 0.0
    origin: str = ""
    """How the row came to be labelled, as above, or why the queue offered it. Formats 1 to 3 may leave it empty."""
    guess: tuple[str, ...] | None = None
    """What the model predicted for the row before it was labelled."""
    by: str = ""
    """Who gave the label. It is empty where that is not known."""
    key: int | None = None
    """That of a project's row. The edit then applies to that row, whatever its text."""
    imported: bool = False
    """An imported label stands beside the others' labels of the row. Any other replaces them."""
    confirmed: bool = False
    """It was given after the row had been listed as a suspect."""
    replaces: bool = False
    """Imported from a copy of the project, where it was given in view of the labels here, and so replaces them."""


class Answer(Edit, frozen=True, omit_defaults=True, gc=False):
    """What the model `by` said of a text. Its labels are None where that was not a label."""

    protocol: str = ""
    """How it was asked. Empty for an answer that was imported."""
    question: int = 0
    """A hash of the labels and descriptions that there were."""
    confidence: float | None = None
    examples: tuple[int, ...] = ()
    """The `example_key` of each labelled text that came with the question."""


class Rename(Struct, frozen=True, omit_defaults=True):
    old: str
    new: str
    time: float
    made: float | None = None
    """When it was made in a copy of the project, where `time` is when it was imported."""


class Value(Struct, frozen=True, tag="value"):
    """A named JSON value, such as a part of the routing policy. The newest of a name counts."""

    name: str
    value: Any
    time: float


def draw_value(drawn: list[tuple[int, int | None]], when: float) -> Value:
    """From the rank and the key of each row that was drawn for the random sample."""
    return Value(f"{DRAW}{drawn[0][0]:x} {len(drawn)}", [list(pair) for pair in drawn], when)


class Change(Struct, frozen=True, omit_defaults=True, tag="change"):
    """One step to undo. Its renames come before its edits and names."""

    key: str
    author: str = ""
    """The process that made it, and may undo it."""
    edits: tuple[Edit, ...] = ()
    renames: tuple[Rename, ...] = ()
    names: dict[str, str | None] = {}
    """Labels that need no example, each with its description. None withdraws a name."""
    values: tuple[Value, ...] = ()
    """Those that came with the step from elsewhere."""
    teacher: str = ""
    """The model whose answers belong to this step."""

    @property
    def is_empty(self) -> bool:
        return not (self.edits or self.renames or self.names or self.values or self.teacher)

    @property
    def text(self) -> str:
        """That of its first edit, if it has one."""
        return self.edits[0].text if self.edits else ""

    @property
    def labels(self) -> tuple[str, ...] | None:
        """Those of its first edit, if it has one."""
        return self.edits[0].labels if self.edits else None


class Answered(Struct, frozen=True, tag="answered"):
    """Answers that count while the step with this key stands, and are kept either way. With none, it has ended."""

    key: str
    edits: tuple[Answer, ...] = ()


class Undo(Struct, frozen=True, tag="undo"):
    key: str


class Flagged(Struct, frozen=True, tag="flagged"):
    """Rows that were listed as suspects, each by its key or else the hash of its text."""

    rows: tuple[int, ...]


class Exported(Struct, frozen=True, tag="exported"):
    """What tells an export, in which the renames so far have been made, from the file that it was made of."""

    time: float
    before: frozenset[str]
    after: frozenset[str]
    """The `label_key` of each label in the file, and of each in the export."""
    samples: dict[int, tuple[tuple[str, ...], tuple[str, ...]]]
    """Some renamed rows by the hash of their text, with their labels in the two."""


class Grouping(Struct, frozen=True, tag="grouping"):
    """How the Label screen's groups have been split, merged and dropped. The newest counts."""

    changes: tuple[GroupChange, ...]


Entry = Change | Answered | Undo | Flagged | Exported | Grouping | Value


class _Header(Versioned):
    """Beside the database of a plain file's edits."""

    source: str


_ENTRIES = msgspec.json.Decoder(Entry)


def edited_sources() -> Iterator[str]:
    """The `Dataset.source` of every dataset that has been edited, projects aside."""
    for path in sorted((data_home() / "edits").glob("*.json")):
        with suppress(OSError, ValueError):
            yield msgspec.json.decode(path.read_bytes(), type=_Header).source


class EditLog:
    """A step costs one transaction, however many came before. One thread at a time may use it."""

    def __init__(self, source: str) -> None:
        self.source = source
        name = f"{xxh3_64_hexdigest(source.encode(errors='replace'))}.json"
        self._header = None if is_project(source) else data_home() / "edits" / name
        self.path = self._header.with_suffix(".db") if self._header else Path(source)
        self._earlier = self._header and EarlierEdits(self._header)
        self._connection: tuple[sqlite3.Connection, int] | None = None
        self._last: tuple[int, int] | None = None
        """The step and the random token of the newest entry read. If that is gone, the log has been rewritten."""
        self._earlier_stamps: object = None
        self._is_read = False

    def poll(self, from_start: bool = False) -> tuple[list[Entry], bool]:
        """The entries since the last call, and whether they start again from the beginning."""
        with database_errors(self.path):
            found = self._poll(self._open(can_do_without=self._is_read), from_start)
        self._is_read = True
        return found

    def _poll(self, database: sqlite3.Connection | None, from_start: bool) -> tuple[list[Entry], bool]:
        if database and self._last and not from_start:
            query = "SELECT step, token, CASE WHEN step > ?1 THEN entry END FROM changes WHERE step >= ?1 ORDER BY 1"
            found = database.execute(query, self._last[:1]).fetchall()
            if found and found[0][:2] == self._last:
                entries, self._last = [_ENTRIES.decode(each[2]) for each in found[1:]], found[-1][:2]
                return entries, False
        if database and (version := format_of(database, self.path)):
            if version == FORMAT and not database.in_transaction:
                check_last_step(database, self.path)
            found = database.execute("SELECT step, token, entry FROM changes ORDER BY step").fetchall()
            entries, restart = [_ENTRIES.decode(each[2]) for each in found], bool(found or self._last or from_start)
            self._last = found[-1][:2] if found else None
            return entries, restart
        stamps = list(map(_stamp, self._earlier.files)) if self._earlier else []
        if stamps == self._earlier_stamps and not (self._last or from_start):
            return [], False
        entries = self._earlier_entries()
        self._last, self._earlier_stamps = None, stamps
        return entries, True

    @property
    def is_writing(self) -> bool:
        return bool(self._connection and self._connection[0].in_transaction)

    @contextmanager
    def writing(self, new_project: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on disk when the outermost block ends. Other writers wait for it."""
        if not (self._header or new_project or self.path.is_file()):
            raise no_project(self.path)
        with database_errors(self.path):
            database = self._open(create=True, can_do_without=True)
            assert database
            if database.in_transaction:
                yield database
                return
            with transaction(database, self.path) as earlier_format:
                if not earlier_format:
                    for entry in self._earlier_entries():
                        self.append(entry)
                if self._earlier and earlier_format != FORMAT:
                    if self._check_header():
                        self._earlier.renumber(FORMAT)
                    else:
                        self._write_header()
                yield database

    def append(self, entry: Entry) -> None:
        with self.writing() as database:
            encoded = msgspec.json.encode(entry).decode()
            database.execute("INSERT INTO changes (token, entry) VALUES (random(), ?)", [encoded])

    def rewrite(self, replacement: Callable[[Entry, int | None], Entry | None]) -> None:
        """Undone steps are included, and those that end up empty go."""
        with self.writing() as database:
            for step, stored, addition in database.execute("SELECT step, entry, addition FROM changes").fetchall():
                new = replacement(old := _ENTRIES.decode(stored), addition)
                if new is None or (isinstance(new, Change) and new.is_empty):
                    database.execute("DELETE FROM changes WHERE step = ?", [step])
                elif new != old:
                    encoded = msgspec.json.encode(new).decode()
                    database.execute("UPDATE changes SET entry = ? WHERE step = ?", [encoded, step])
            database.execute("UPDATE changes SET token = random()")

    def delete_earlier_formats(self) -> None:
        """What their files held has been committed to the database."""
        if self._earlier:
            self._write_header()
            self._earlier.delete()

    def close(self) -> None:
        if self._connection:
            self._connection[0].close()
            self._connection = None

    def _open(self, create: bool = False, can_do_without: bool = False) -> sqlite3.Connection | None:
        """The connection is kept for as long as the path names the same file."""
        stamp = _stamp(self.path)
        if self._connection and (not stamp or stamp[0] != self._connection[1]):
            self.close()
        if not self._connection and (stamp or create):
            self._check_header()  # A newer format may not be in this database.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            database = connect(self.path)
            weakref.finalize(self, database.close)
            self._connection = database, self.path.stat().st_ino
        if self._connection:
            set_patience(self._connection[0], can_do_without)
        return self._connection and self._connection[0]

    def _earlier_entries(self) -> list[Entry]:
        self._check_header()
        return self._earlier.entries(Entry, _reading) if self._earlier else []

    def _check_header(self) -> bool:
        """Refuse one that is damaged or of a newer format, and say whether there is one."""
        if self._header:
            with suppress(FileNotFoundError), _reading(self._header):
                version = msgspec.json.decode(self._header.read_bytes(), type=Versioned)
                check_format(version, FORMAT, "Label edits", self._header, "Upgrade topotext, or use --no-edits.")
                return True
        return False

    def _write_header(self) -> None:
        assert self._header
        write_atomically(self._header, msgspec.json.encode(_Header(FORMAT, storable(self.source))))


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        advice = "Fix the file or move it away, or use --no-edits."
        raise TopotextError("Damaged label edits", f"{path} cannot be read: {error}.", advice) from error


def with_edits(entry: Entry, replacements: Callable[[Edit], Iterable[Edit]]) -> Entry:
    """With any number of edits in the place of each."""
    if isinstance(entry, Change | Answered):
        return replace(entry, edits=tuple(each for edit in entry.edits for each in replacements(edit)))
    return entry
