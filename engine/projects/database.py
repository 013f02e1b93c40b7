"""A project's file: a SQLite database of rows and label edits. A plain file's edits are kept in one with no rows.

It uses the rollback journal, not the write-ahead log, so that whatever has been saved is in the one file. Nothing but
SQLite may open it, since closing any descriptor of a file drops the locks that the process holds on it.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import Versioned, check_format
from topotext.engine.migrations.projects import upgrade_from_format_3
from topotext.engine.settings import ReadOptions

SUFFIX = ".topotext"
FORMAT = 4
CHECKSUM_MODULUS = 1 << 63
_SCHEMA = (
    "CREATE TABLE checksums (rows INTEGER NOT NULL, last_step INTEGER)",
    "INSERT INTO checksums VALUES (0, NULL)",
    "CREATE TABLE layout (layout TEXT NOT NULL)",
    # The label edits. `addition` is the add that brought the entry, if one did.
    "CREATE TABLE changes (step INTEGER PRIMARY KEY, token INTEGER NOT NULL, entry TEXT NOT NULL, addition INTEGER)",
    "CREATE TABLE additions (number INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL)",
    "CREATE TABLE files (number INTEGER PRIMARY KEY AUTOINCREMENT, addition INTEGER, source TEXT, time REAL)",
    # Each row as it stands, with the file that first brought it.
    "CREATE TABLE rows (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, text_hash INTEGER, cells TEXT NOT NULL,"
    " file INTEGER NOT NULL DEFAULT 0)",
    "CREATE INDEX rows_by_id ON rows (id) WHERE id IS NOT NULL",
    "CREATE INDEX rows_by_text ON rows (text_hash)",
    # Of a row that has come in several forms, each as it came.
    "CREATE TABLE versions (row INTEGER, file INTEGER, text_hash INTEGER, cells TEXT NOT NULL, outdated TEXT NOT NULL)",
    "CREATE INDEX versions_by_row ON versions (row)",
    "CREATE INDEX versions_by_text ON versions (text_hash)",
    "CREATE TABLE removed_rows (row INTEGER, file INTEGER, id_hash INTEGER, text_hash INTEGER, hashes TEXT NOT NULL)",
    "CREATE INDEX removed_by_id ON removed_rows (id_hash)",
    "CREATE INDEX removed_by_text ON removed_rows (text_hash)",
    "CREATE TABLE removed (hash INTEGER PRIMARY KEY)",  # What format 3 kept of removed rows.
)
_WAIT_SECONDS = 120
_BRIEF_WAIT_SECONDS = 0.1
_UNWRITTEN_PAGES = 2_000
_PAGE_ROWS = 1_000
_found_sound: set[tuple[Path, int]] = set()


class InUse(TopotextError):
    """Another connection holds the lock."""

    @classmethod
    def of(cls, path: Path) -> "InUse":
        return cls("In use", f"Another process is writing {path}.", "Try again later.")


class _ThisThread(threading.local):
    on_delay: Callable[[TopotextError], object] | None = None
    """Set in a thread that draws, and so must not wait for a lock. There, edits are read as they last were, and
    saved later from another thread, which calls this with an `InUse` while it waits, or with what made it fail."""


this_thread = _ThisThread()


class AddedFile(Struct, frozen=True):
    stamp: tuple[int, int] | None
    """Its size and modification time when it was added."""
    time: float
    """Label edits that the file got after this are not in the project."""


class Layout(Struct, kw_only=True):
    columns: list[str]
    """A row's cells are in this order, and stop short of the columns that came after it."""
    text_columns: tuple[str, ...]
    main_column: str
    """The text column by which rows are looked up. It never changes."""
    label_column: str
    id_column: str | None
    id_was_guessed: bool = False
    """Whether only its values say that the column holds ids."""
    first_key: int
    """Random. With a row's number added, it is `Row.key`."""
    reading: ReadOptions
    """How the first file was read, and so how to read the next."""
    files: dict[str, AddedFile] = {}
    contents: tuple[int, ...] = ()
    """A hash of the rows of each file that was added, by which it is known under another name or time."""


def damaged(path: Path, cause: object) -> TopotextError:
    advice = (
        f"If it is a copy, copy the original again while nothing writes it, with its {path.name}-journal if there is "
        "one. Otherwise restore it from a backup, or move it away"
    )
    if path.suffix == SUFFIX:
        return TopotextError("Damaged project", f"{path} cannot be read: {cause}.", f"{advice} and add its files anew.")
    return TopotextError("Damaged label edits", f"{path} cannot be read: {cause}.", f"{advice}, or use --no-edits.")


def no_project(path: Path) -> InputError:
    return InputError("No such project", f"There is no project at {path}.", "See `topotext project list`.")


@contextmanager
def database_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith("SQLITE_BUSY"):
            raise InUse.of(path) from error
        if isinstance(error, sqlite3.OperationalError) and name not in ("SQLITE_ERROR", ""):
            advice = "Check the free space and permissions there."
            raise TopotextError("Cannot read or write a file", f"{path}: {error}.", advice) from error
        raise damaged(path, error) from error


def connect(path: Path) -> sqlite3.Connection:
    """Transactions are begun by hand. What is deleted is overwritten, and a stranger's schema runs no functions."""
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    set_patience(database)
    database.execute("PRAGMA trusted_schema = OFF")
    database.execute("PRAGMA secure_delete = ON")
    return database


def set_patience(database: sqlite3.Connection, can_do_without: bool = False) -> None:
    """For this thread. One that draws outwaits only another's commit, and only for what it cannot do without."""
    seconds = _WAIT_SECONDS if not this_thread.on_delay else 0 if can_do_without else _BRIEF_WAIT_SECONDS
    database.execute(f"PRAGMA busy_timeout = {round(1000 * seconds)}")


def format_of(database: sqlite3.Connection, path: Path) -> int:
    """0 where it has no tables yet. Format 3 is read as it is."""
    [version] = database.execute("PRAGMA user_version").fetchone()
    check_format(Versioned(version), FORMAT, "Project" if path.suffix == SUFFIX else "Label edits", path)
    return version


@contextmanager
def transaction(database: sqlite3.Connection, path: Path) -> Iterator[int]:
    """For writing, with the tables made or upgraded. It gives the format that the file had."""
    # So many changed pages stay in memory until the commit. Meanwhile readers go on, and the file is whole.
    database.execute(f"PRAGMA cache_spill = {_UNWRITTEN_PAGES}")
    database.execute("BEGIN IMMEDIATE")
    with database:
        if (found := format_of(database, path)) == FORMAT:
            check_last_step(database, path)
        elif found:
            check_structure(database, path)
            upgrade_from_format_3(database)
            checksum = sum(row_checksum(*row) for row in database.execute("SELECT number, cells FROM rows"))
            database.execute("UPDATE checksums SET rows = ?", [checksum % CHECKSUM_MODULUS])
        else:
            for statement in _SCHEMA:
                database.execute(statement)
        if found != FORMAT:
            database.execute(f"PRAGMA user_version = {FORMAT}")
        yield found
        if database.in_transaction:
            database.execute("UPDATE checksums SET last_step = (SELECT max(step) FROM changes)")


def compact(path: Path) -> None:
    """Write the file anew. Deleting overwrites a row, but not the copies that moving it between pages has left."""
    with database_errors(path), closing(connect(path)) as database:
        database.execute("VACUUM")


# A file that was copied in the middle of a commit, and without its journal, has old pages among the new.


def row_checksum(number: int, cells: str) -> int:
    return xxh3_64_intdigest(cells.encode(), number)


def check_last_step(database: sqlite3.Connection, path: Path) -> None:
    if not database.execute("SELECT 1 FROM checksums WHERE last_step IS (SELECT max(step) FROM changes)").fetchone():
        raise damaged(path, "its label edits do not end with the last that was saved")


def check_structure(database: sqlite3.Connection, path: Path) -> None:
    """It also compares the rows with their indices, which is all that format 3 has to compare them with."""
    if database.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
        raise damaged(path, "its pages do not fit together")


def _rows_checksum(database: sqlite3.Connection, path: Path) -> int | None:
    if format_of(database, path) < FORMAT:
        return None
    if not (found := database.execute("SELECT rows FROM checksums").fetchone()):
        raise damaged(path, "its checksum is missing")
    return found[0]


def read_layout(database: sqlite3.Connection) -> Layout | None:
    stored = database.execute("SELECT layout FROM layout").fetchone()
    return stored and msgspec.json.decode(stored[0], type=Layout)


def write_layout(database: sqlite3.Connection, layout: Layout) -> None:
    database.execute("REPLACE INTO layout (rowid, layout) VALUES (1, ?)", [msgspec.json.encode(layout).decode()])


@contextmanager
def opened(path: Path) -> Iterator[tuple[sqlite3.Connection, Layout]]:
    """For reading."""
    if not path.is_file():
        raise no_project(path)
    with database_errors(path), closing(connect(path)) as database:
        if not (layout := format_of(database, path) and read_layout(database)):
            raise damaged(path, "it holds no project") if path.stat().st_size else no_project(path)
        yield database, layout


def read_rows(path: Path) -> tuple[Layout, int, Callable[[], Iterator[tuple[int, list[Any]]]]]:
    """The layout, how many rows there are now, and a scan of their numbers and cells, which ends with a check."""
    with opened(path) as (database, _):
        database.execute("BEGIN")
        layout, checksum = read_layout(database), _rows_checksum(database, path)
        [count], [last] = (database.execute(f"SELECT {of} FROM rows").fetchone() for of in ("count(*)", "max(number)"))
        if checksum is None and (stamp := (path, path.stat().st_mtime_ns)) not in _found_sound:
            check_structure(database, path)
            _found_sound.add(stamp)
    assert layout
    width, decode = len(layout.columns), msgspec.json.Decoder(list[Any]).decode

    def scan() -> Iterator[tuple[int, list[Any]]]:
        # A page at a time, since a writer waits for as long as a query is open.
        query = "SELECT number, cells FROM rows WHERE number > ? AND number <= ? ORDER BY number LIMIT ?"
        number = total = 0
        with opened(path) as (database, _):
            while page := database.execute(query, (number, last, _PAGE_ROWS)).fetchall():
                for number, stored in page:
                    cells = decode(stored)
                    total += row_checksum(number, stored)
                    yield number, cells if len(cells) == width else (cells + [None] * width)[:width]
            # Where the stored one has changed meanwhile, another process has changed the rows.
            if checksum not in (None, total % CHECKSUM_MODULUS) and checksum == _rows_checksum(database, path):
                raise damaged(path, "its rows do not match their checksum")

    return layout, count, scan
