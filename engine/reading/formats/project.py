"""A project's file: a SQLite database of rows and label edits. A plain file's edits are kept in one with no rows.

It uses the rollback journal, not the write-ahead log, so that whatever has been saved is in the one file. Nothing but
SQLite may open it, since closing any descriptor of a file drops the locks that the process holds on it.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import Versioned, check_format, data_home
from topotext.engine.reading.tables import Record, Table
from topotext.engine.settings import ReadOptions

SUFFIX = ".topotext"
FORMAT = 3
_SCHEMA = (
    "CREATE TABLE changes (step INTEGER PRIMARY KEY, token INTEGER NOT NULL, entry TEXT NOT NULL)",
    "CREATE TABLE layout (layout TEXT NOT NULL)",
    "CREATE TABLE rows (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, text_hash INTEGER, cells TEXT NOT NULL)",
    "CREATE INDEX rows_by_id ON rows (id) WHERE id IS NOT NULL",
    "CREATE INDEX rows_by_text ON rows (text_hash)",
    "CREATE TABLE removed (hash INTEGER PRIMARY KEY)",
    f"PRAGMA user_version = {FORMAT}",
)
_WAIT_SECONDS = 120
_PAGE_ROWS = 1_000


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
    """The text column by which rows are recognised. It never changes."""
    label_column: str
    id_column: str | None
    first_key: int
    """Random. With a row's number added, it is `Row.key`."""
    reading: ReadOptions
    """How the first file was read, and so how to read the next."""
    files: dict[str, AddedFile] = {}


def is_project(source: str | Path) -> bool:
    return str(source).endswith(SUFFIX)


def projects_home() -> Path:
    return data_home() / "projects"


def project_paths() -> dict[str, Path]:
    """By name. A project whose making failed has left an empty file, and is none."""
    return {path.stem: path.resolve() for path in sorted(projects_home().glob(f"*{SUFFIX}")) if path.stat().st_size}


def short_source(source: str) -> str:
    """A project's name in place of its path, where the name would be understood."""
    name = Path(source).stem
    return name if project_paths().get(name) == Path(source) and not Path(name).exists() else source


@contextmanager
def database_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith("SQLITE_BUSY"):
            raise TopotextError("In use", f"Another process is writing {path}.", "Try again later.") from error
        if isinstance(error, sqlite3.OperationalError) and name != "SQLITE_ERROR":
            advice = "Check the free space and permissions there."
            raise TopotextError("Cannot read or write a file", f"{path}: {error}.", advice) from error
        title = "Damaged project" if is_project(path) else "Damaged label edits"
        raise TopotextError(title, f"{path} cannot be read: {error}.", "Restore it from a copy.") from error


def connect(path: Path) -> sqlite3.Connection:
    """Transactions are begun by hand. What is deleted is overwritten, and a stranger's schema runs no functions."""
    database = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA trusted_schema = OFF")
    database.execute("PRAGMA secure_delete = ON")
    return database


def has_tables(database: sqlite3.Connection, path: Path) -> bool:
    [version] = database.execute("PRAGMA user_version").fetchone()
    check_format(Versioned(version), FORMAT, "Project" if is_project(path) else "Label edits", path)
    return bool(version)


def create_tables(database: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        database.execute(statement)


def read_layout(database: sqlite3.Connection) -> Layout | None:
    stored = database.execute("SELECT layout FROM layout").fetchone()
    return stored and msgspec.json.decode(stored[0], type=Layout)


def write_layout(database: sqlite3.Connection, layout: Layout) -> None:
    database.execute("REPLACE INTO layout (rowid, layout) VALUES (1, ?)", [msgspec.json.encode(layout).decode()])


def no_project(path: Path) -> InputError:
    return InputError("No such project", f"There is no project at {path}.", "See `topotext project list`.")


@contextmanager
def opened(path: Path) -> Iterator[tuple[sqlite3.Connection, Layout]]:
    """For reading."""
    if not path.is_file():
        raise no_project(path)
    with database_errors(path), closing(connect(path)) as database:
        if not (layout := has_tables(database, path) and read_layout(database)):
            raise no_project(path)
        yield database, layout


def read_project(path: Path) -> Table:
    """The rows that it has now. A row's line is its number, which no other row ever gets."""
    with opened(path) as (database, _):
        database.execute("BEGIN")
        layout = read_layout(database)
        [count], [last] = (database.execute(f"SELECT {of} FROM rows").fetchone() for of in ("count(*)", "max(number)"))
    assert layout
    width, decode = len(layout.columns), msgspec.json.Decoder(list[Any]).decode

    def scan() -> Iterator[Record]:
        # A page at a time, since a writer waits for as long as a query is open.
        query, number = "SELECT number, cells FROM rows WHERE number > ? AND number <= ? ORDER BY number LIMIT ?", 0
        with opened(path) as (database, _):
            while page := database.execute(query, (number, last, _PAGE_ROWS)).fetchall():
                for number, stored in page:
                    cells = decode(stored)
                    yield number, cells if len(cells) == width else (cells + [None] * width)[:width]

    return Table(
        name=path.stem,
        columns=tuple(layout.columns),
        scan=scan,
        rows_at_most=count,
        text_columns=layout.text_columns,
        label_columns=(layout.label_column,),
        multi_label=layout.reading.multi_label,
        id_column=layout.id_column,
        first_key=layout.first_key,
    )
