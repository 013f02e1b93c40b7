"""From a text file's bytes to its lines."""

import codecs
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from topotext.engine import limits
from topotext.engine.errors import InputError

BLOCK = 1 << 20
LINE_CHARACTERS = 32 * limits.TEXT_CHARACTERS
"""A line holds a text, perhaps escaped, and its other columns."""

# What Windows saves outside Unicode. The library's other hundred candidates only win by mistake.
CANDIDATES = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp932", "cp949", "cp950", "gb18030"]
CANDIDATES += ["cp1251", "cp1252", "cp1253", "cp1255", "cp1256"]


def named_encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name)
    except (LookupError, ValueError) as error:
        advice = "Usual ones are utf-8, utf-16, cp1252 and shift_jis."
        raise InputError("Unknown encoding", f"There is no text encoding called {name}.", advice) from error
    return codecs.lookup(name).name


def encoding_of(path: Path) -> str:
    """UTF-8 where the file is that. Otherwise charset-normalizer's guess, from the first lines that are not."""
    with path.open("rb") as file:
        while block := file.read(BLOCK) + file.readline(BLOCK):
            if block.count(0) > len(block) // 4 or block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                return _guess(path, block[: BLOCK // 16])
            try:
                codecs.utf_8_decode(block)
            except UnicodeDecodeError as error:
                if block[: error.start].isascii():
                    return _guess(path, b"\n".join([line for line in block.split(b"\n") if not line.isascii()][:200]))
            if not block.isascii():
                break
    return "utf-8"


def _guess(path: Path, sample: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(sample, cp_isolation=CANDIDATES)
    if not matches:
        advice = "Save it as CSV UTF-8, JSON Lines, xlsx or Parquet, or name its encoding with --encoding."
        raise InputError("Not a file of text", f"{path.name} is in no format or encoding that can be told.", advice)
    # A few accents fit several code pages equally, and the Western one is by far the likeliest.
    western = any("cp1252" in match.could_be_from_charset for match in matches)
    return "cp1252" if western and 0 not in sample else codecs.lookup(matches[0].encoding).name


def lines_of(path: Path, encoding: str) -> Iterator[str]:
    """The lines with their endings. A byte-order mark is dropped, also where two files were joined."""
    try:
        with path.open(encoding=encoding, newline="") as file:
            for line in iter(partial(file.readline, LINE_CHARACTERS), ""):
                if len(line) == LINE_CHARACTERS:
                    limits.check_text_length(line, f"The start of a line of {path.name}")
                yield line.lstrip("\ufeff")
    except UnicodeError as error:
        raise _undecodable(path, encoding, error) from error


def text_of(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding).lstrip("\ufeff")
    except UnicodeError as error:
        raise _undecodable(path, encoding, error) from error


def count_lines(path: Path) -> int:
    """How many lines there are, without decoding them. In UTF-16 it may be too many."""
    feeds = returns = 0
    ended = True
    with path.open("rb") as file:
        while block := file.read(BLOCK):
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
