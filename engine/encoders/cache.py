"""A frozen encoder's vectors on disk, so that a text is encoded once."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import xxhash

from topotext.engine.errors import InputError
from topotext.engine.files import cache_home

_KEYS_A_QUERY = 500
_CHECK_BYTES = 8
_DEFAULT_GIGABYTES = 4
_PAGE_PRAGMAS = ("page_count", "freelist_count", "page_size")
_UNREAD = ContextVar("unread", default=False)


@contextmanager
def unread() -> Iterator[None]:
    """Meanwhile this thread finds nothing in any cache, so that a model can be timed on texts that it has met."""
    token = _UNREAD.set(True)
    try:
        yield
    finally:
        _UNREAD.reset(token)


class VectorCache:
    """Flat arrays by text, for one encoder identity. A cache that cannot be used only costs time."""

    def __init__(self, identity: bytes, dtype: type = np.float32) -> None:
        self._dtype = dtype
        self.path = cache_home() / "vectors" / f"{xxhash.xxh3_128_hexdigest(identity)}.sqlite"

    def get(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        if _UNREAD.get() or not self.path.exists():
            return found
        with self._tolerating_damage(), self._connection() as database:
            for start in range(0, len(texts), _KEYS_A_QUERY):
                by_key = {_key(text): text for text in texts[start : start + _KEYS_A_QUERY]}
                query = f"SELECT key, value FROM vectors WHERE key IN ({','.join('?' * len(by_key))})"
                for key, value in database.execute(query, list(by_key)):
                    if xxhash.xxh3_64_digest(value[_CHECK_BYTES:]) == value[:_CHECK_BYTES]:
                        found[by_key[key]] = np.frombuffer(value, self._dtype, offset=_CHECK_BYTES)
        return found

    def put(self, vectors: Mapping[str, np.ndarray]) -> None:
        values = {_key(text): vector.tobytes() for text, vector in vectors.items()}
        checked = [(key, xxhash.xxh3_64_digest(value) + value) for key, value in values.items()]
        with self._tolerating_damage():
            if not self.path.exists():
                make_room(self.path.parent, _most_bytes())
            with self._connection() as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)")
                _drop_the_oldest_if_full(database)
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", checked)

    def _connection(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self.path, timeout=30))

    @contextmanager
    def _tolerating_damage(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError):  # Full, read-only or busy: the file itself is sound.
            pass
        except sqlite3.DatabaseError:
            with suppress(OSError):
                self.path.unlink()


def make_room(folder: Path, most_bytes: int) -> None:
    """Make a cache's folder, or delete its oldest files until the rest fit in `most_bytes`."""
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # Another process is doing the same.
        for path in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime):
            most_bytes -= path.stat().st_size
            if most_bytes < 0:
                with suppress(PermissionError):  # Windows keeps a file that is open.
                    path.unlink()


def _most_bytes() -> int:
    """For the file in use, and again for all the others together."""
    given = os.environ.get("TOPOTEXT_CACHE_GB") or _DEFAULT_GIGABYTES
    try:
        return int(float(given) * 1e9)
    except (ValueError, OverflowError):
        raise InputError("Invalid setting", f"TOPOTEXT_CACHE_GB is {given!r}.", "Give a number.") from None


def _drop_the_oldest_if_full(database: sqlite3.Connection) -> None:
    pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in _PAGE_PRAGMAS)
    if (pages - free) * size > _most_bytes():
        first, last = database.execute("SELECT min(rowid), max(rowid) FROM vectors").fetchone()
        database.execute("DELETE FROM vectors WHERE rowid <= ?", [first + (last - first) // 4])


def _key(text: str) -> bytes:
    return xxhash.xxh3_128_digest(text.encode())
