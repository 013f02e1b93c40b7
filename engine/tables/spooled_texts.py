"""Long texts kept in a temporary file, for an audit that looks at one at a time and need not hold a whole mailbox."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import SEEK_END
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from msgspec.structs import astuple

from topotext.engine.records.datasets import Row

_BYTES_IN_MEMORY = 1 << 23
_SHORT = 150
"""A text of no more characters takes about as little memory as its position in the file would."""
_OWN_TEXT: Any = vars(Row)["text"]


class _SpooledRow(Row, frozen=True, gc=False, kw_only=True):
    file: IO[bytes]
    start: int
    size: int

    @property  # type: ignore[misc]
    def text(self) -> str:
        self.file.seek(self.start)
        return _OWN_TEXT.__get__(self) or self.file.read(self.size).decode()


@contextmanager
def text_spool() -> Iterator[IO[bytes]]:
    """Its rows can be read, by one thread, until it is closed. They cannot be stored."""
    with SpooledTemporaryFile(_BYTES_IN_MEMORY, prefix="topotext-") as file:
        yield file


def spooled(row: Row, file: IO[bytes]) -> Row:
    if len(row.text) <= _SHORT:
        return row
    start = file.seek(0, SEEK_END)
    return _SpooledRow("", *astuple(row)[1:], file=file, start=start, size=file.write(row.text.encode()))
