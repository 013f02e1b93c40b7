"""From a text file's bytes, compressed or not, to its lines."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Finding

BLOCK = 1 << 20
LINE_CHARACTERS = 32 * limits.TEXT_CHARACTERS
"""A line holds a text, perhaps escaped, and its other columns."""
GZIP = b"\x1f\x8b"
SAMPLE_LINES = 200

# What today's programs save. On a few lines, chardet's DOS and mainframe code pages only win by mistake.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman", "iso-8859-2", "koi8-r"]
ENCODINGS += ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"]
ENCODINGS += ["cp932", "cp949", "big5", "euc-jp", "gb18030"]


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """A gzip file is decompressed as it is read."""
    with path.open("rb") as file:
        unpacked: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
        try:
            yield unpacked
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            cause = f"{path.name} cannot be decompressed: {error}."
            raise InputError("Broken gzip file", cause, "Download or compress it again.") from error


@contextmanager
def open_text(path: Path, encoding: str, errors: str = "strict", newline: str | None = None) -> Iterator[IO[str]]:
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding, errors, newline) as text:
            yield text
    except UnicodeError as error:
        raise _undecodable(path, encoding, error) from error


def named_encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name)
    except (LookupError, ValueError) as error:
        advice = "Usual ones are utf-8, utf-16, cp1252, mac_roman and shift_jis."
        raise InputError("Unknown encoding", f"There is no text encoding called {name}.", advice) from error
    return codecs.lookup(name).name


def encoding_of(path: Path) -> str:
    """chardet's answer for the first lines that are not plain ASCII, since those that are would outweigh them."""
    with open_bytes(path) as file:
        blocks = iter(lambda: file.read(BLOCK) + file.readline(BLOCK), b"")
        first: bytes = next((block for block in blocks if _beyond_ascii(block)), b"")
    return detected_encoding(first)


def detected_encoding(content: bytes) -> str:
    import chardet

    lines = (line for line in content.splitlines(keepends=True) if _beyond_ascii(line))
    sample = b"".join(islice(lines, SAMPLE_LINES))
    return codecs.lookup(chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8").name


def guessed_encoding(name: str, encoding: str) -> tuple[Finding, ...]:
    """A finding, unless the encoding is one of Unicode's, about which there is no doubt."""
    message = f"{name} is not UTF-8, and was read as {encoding}. If letters look wrong, set --encoding."
    return () if encoding.startswith("utf") else (Finding("encoding", message),)


def _beyond_ascii(content: bytes) -> bool:
    return not content.isascii() or 0 in content


def lines_of(path: Path, encoding: str, are_records: bool = True) -> Iterator[str]:
    """The lines with their endings. A byte-order mark is dropped, also where two files were joined.

    Unless the lines `are_records`, one may be part of a cell, and only a copy of the first starts another file.
    """
    first = None
    with open_text(path, encoding, newline="") as file:
        for line in iter(partial(file.readline, LINE_CHARACTERS), ""):
            if len(line) == LINE_CHARACTERS:
                limits.check_text_length(line, f"The start of a line of {path.name}")
            bare = line.lstrip("\ufeff")
            first = first or bare
            yield bare if are_records or bare == first else line


def text_of(path: Path, encoding: str) -> str:
    with open_text(path, encoding) as file:
        return file.read().lstrip("\ufeff")


def unpacked_size(path: Path) -> int:
    """The file's bytes after any decompression, counted only as far as the limit on a file that is read whole."""
    with open_bytes(path) as file:
        if not isinstance(file, gzip.GzipFile):
            return path.stat().st_size
        return file.seek(limits.DOCUMENT_BYTES + 1)


def count_lines(path: Path) -> int:
    """How many lines there are, counted only until they pass the limit on rows. In UTF-16 it may be too many."""
    feeds = returns = 0
    ended = True
    with open_bytes(path) as file:
        while max(feeds, returns) <= limits.TRAINING_ROWS and (block := file.read(BLOCK)):
            feeds += block.count(b"\n")
            returns += block.count(b"\r")
            ended = block.endswith((b"\n", b"\r"))
    return max(feeds, returns) + (not ended)


def _undecodable(path: Path, encoding: str, error: UnicodeError) -> InputError:
    where = ""
    if isinstance(error, UnicodeDecodeError):
        near = error.object[max(0, error.start - 20) : error.end + 20].decode(encoding, "replace")
        where = f", near {near!r}"
    advice = "Name its encoding with --encoding, or save it again as UTF-8."
    return InputError("Wrong encoding", f"{path.name} is not {encoding} throughout{where}.", advice)
