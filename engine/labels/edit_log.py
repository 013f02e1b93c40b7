"""How a dataset's label edits are stored: a header, and a log that is only ever appended to.

Format 1 was the header alone, with the edits inside it. They stay there, and count as the oldest changes.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from topotext.engine.errors import TopotextError
from topotext.engine.files import Versioned, check_format, data_home, write_atomically
from topotext.engine.reading.cells import storable

FORMAT = 2


class Edit(Struct, frozen=True, omit_defaults=True, gc=False):
    """One row's new labels. None takes its label away."""

    text: str
    labels: tuple[str, ...] | None
    id: str | None = None
    time: float = 0.0
    origin: str = ""
    """How the row came to be labelled, such as `random` for one that was drawn at random."""
    guess: tuple[str, ...] | None = None
    """What the model predicted for the row before it was labelled."""


class Rename(Struct, frozen=True):
    old: str
    new: str
    time: float


class Change(Struct, frozen=True, omit_defaults=True, tag="change"):
    """One step to undo. Its renames come before its edits and names."""

    key: str
    author: str = ""
    edits: tuple[Edit, ...] = ()
    renames: tuple[Rename, ...] = ()
    names: dict[str, str | None] = {}
    """Labels that need no example, each with its description. None withdraws a name."""

    @property
    def text(self) -> str:
        """That of its first edit, if it has one."""
        return self.edits[0].text if self.edits else ""

    @property
    def labels(self) -> tuple[str, ...] | None:
        """Those of its first edit, if it has one."""
        return self.edits[0].labels if self.edits else None


class Undo(Struct, frozen=True, tag="undo"):
    key: str


class _Header(Versioned):
    source: str
    edits: list[Edit] = []


class _Source(Struct):
    source: str


_ENTRIES = msgspec.json.Decoder(Change | Undo)


def edited_sources() -> Iterator[str]:
    """The `Dataset.source` of every dataset that has been edited."""
    for path in sorted((data_home() / "edits").glob("*.json")):
        with suppress(OSError, ValueError):
            yield msgspec.json.decode(path.read_bytes(), type=_Source).source


class EditLog:
    """A change costs one appended line, however many came before. A line that a kill cut short never happened."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.header = data_home() / "edits" / f"{xxh3_64_hexdigest(source.encode(errors='replace'))}.json"
        self.path = self.header.with_suffix(".jsonl")
        self._header: _Header | None = None
        self._header_stamp: tuple[int, int, int] | None = None
        self._offset = 0

    def poll(self) -> tuple[list[Change | Undo], bool]:
        """The entries since the last call, and whether they start again from the beginning."""
        stamp = _stamp(self.header)
        size = (_stamp(self.path) or (0, 0, 0))[2]
        restart = stamp != self._header_stamp or size < self._offset
        header, offset = (self._read_header(), 0) if restart else (self._header, self._offset)
        entries: list[Change | Undo] = []
        if restart and header:
            entries += [Change(str(number), edits=(edit,)) for number, edit in enumerate(header.edits)]
        if size > offset:
            with self.path.open("rb") as file, _reading(self.path):
                file.seek(offset)
                tail = file.read()
                whole_lines = tail[: tail.rfind(b"\n") + 1]
                entries += _ENTRIES.decode_lines(whole_lines)
                offset += len(whole_lines)
        self._header, self._header_stamp, self._offset = header, stamp, offset
        return entries, restart

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock

        self.header.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.header.with_suffix(".lock"), poll_interval=0.002):
            yield

    def append(self, entry: Change | Undo) -> None:
        """On disk when it returns. The caller holds the lock, and has polled since taking it."""
        if self._header is None or self._header.format < FORMAT:
            # An older topotext then refuses the edits by name, where it would otherwise miss the log.
            older = self._header.edits if self._header else []
            write_atomically(self.header, msgspec.json.encode(_Header(FORMAT, storable(self.source), older)))
        with self.path.open("ab") as file:
            if file.tell() > self._offset:
                file.truncate(self._offset)
            file.write(msgspec.json.encode(entry) + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def _read_header(self) -> _Header | None:
        with suppress(FileNotFoundError), _reading(self.header):
            content = self.header.read_bytes()
            version = msgspec.json.decode(content, type=Versioned)
            check_format(version, FORMAT, "Label edits", self.header, "Upgrade topotext, or use --no-edits.")
            return msgspec.json.decode(content, type=_Header)
        return None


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
