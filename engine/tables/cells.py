"""What a cell means, whichever format it came from."""

import json
import re
import unicodedata
from ast import literal_eval
from contextlib import suppress
from datetime import datetime, time
from typing import Any

from topotext.engine.tables.copies import plain_form

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]\d*[.,]?\d+(?:[eE][+-]?\d+)?")
_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
# What numpy prints and Python's own syntax lacks: a dtype, the name of a type, and no comma between two items.
_NUMPY = re.compile(
    r",\s*dtype=(?:'[^']*'|\w+)|\b(?:np\.\w+|array|list|tensor)(?=\()"
    r"|\bnp\.(?P<bool>True|False)_"
    rf"""|(?P<item>{_STRING}|[\d.\])]|True|False)(?P<gap>\s+(?=['"\w\[-]))?"""
)
_ENCLOSED = r"\([^()]*\)|\[[^][]*\]|（[^（）]*）|“[^“”]*”"
_LITERAL_CHARACTERS = 200_000
_FLAGS = dict.fromkeys(("1", "true", "yes", "y", "x", "✓"), True)
_FLAGS |= dict.fromkeys(("0", "false", "no", "n"), False)


def storable(text: str) -> str:
    """The text with U+FFFD for each NUL and each half of a surrogate pair, which later stages cannot hold."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def cell_text(cell: Any) -> str:
    """A cell as a person reads it: the number 1 is `1`, however it was stored."""
    if isinstance(cell, str):
        return cell
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bool | list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, datetime) and cell.timetz() == time():
        return str(cell.date())
    return str(cell)


def cell_value(cell: Any) -> Any:
    """The list or object that JSON, Python or numpy printed into a text cell. Any other cell is returned as it is."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "{", "(", "array(", "tensor(")):
        return cell
    if len(text) > _LITERAL_CHARACTERS:
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = literal_eval(
            _NUMPY.sub(lambda match: (match["item"] or match["bool"] or "") + "," * bool(match["gap"]), text)
        )
        if isinstance(value, list | tuple | set) and ... not in value:
            return list(value)
        if isinstance(value, dict):
            return value
    return cell


def without_connection(value: Any) -> Any:
    """The list that GraphQL wraps in `nodes`, or in `edges`. Any other value is returned as it is."""
    if isinstance(value, dict) and isinstance(value.get("nodes"), list):
        return value["nodes"]
    if isinstance(value, dict) and isinstance(value.get("edges"), list):
        return [edge.get("node", edge) if isinstance(edge, dict) else edge for edge in value["edges"]]
    return value


def cell_flag(text: str) -> bool | None:
    """Whether a cell of a one-hot column says yes or no. None if it says neither."""
    with suppress(ValueError):
        text = cell_text(float(text.replace(",", ".")))
    return _FLAGS.get(text.casefold())


def split_labels(text: str, separator: str) -> list[str]:
    """A separator inside brackets is part of a label, as in `Repairs (brakes, gears)`."""
    cuts = [match.span(1) for match in re.finditer(f"({re.escape(separator)})|{_ENCLOSED}", text) if match[1]]
    starts, ends = [0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(text)]
    return [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def label_key(label: str) -> str:
    """A key that is equal for two spellings of one label."""
    return plain_form(unicodedata.normalize("NFKC", label))


def number_key(label: str) -> str:
    """A key that is equal for `1` and `1.0`, which are two labels but usually one number printed in two ways."""
    return re.sub(r"^([-+]?\d+)[.,]0*$", r"\1", label)


def guard_formula(text: str) -> str:
    """Put an apostrophe before a cell of a CSV file that a spreadsheet would otherwise run."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text.lstrip("'")) else text


def unguard_formula(text: str) -> str:
    return text[1:] if guard_formula(text[1:]) == text else text
