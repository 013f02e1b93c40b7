"""What a cell means, whichever format it came from."""

import json
import re
import unicodedata
from datetime import datetime, time
from typing import Any

from topotext.engine.data.copies import plain_form

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]\d*[.,]?\d+(?:[eE][+-]?\d+)?")
_ITEM = r"""\s*(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|-?\d+(?:\.\d+)?)\s*"""
_LIST = re.compile(rf"\[(?:{_ITEM}(?:,{_ITEM})*|\s*)\]")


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


def cell_list(cell: Any) -> list[Any] | None:
    """The items of a list, also of one that JSON or Python wrote into a text cell. None for any other cell."""
    if isinstance(cell, list):
        return cell
    if isinstance(cell, str) and _LIST.fullmatch(cell := cell.strip()):
        from ast import literal_eval

        try:
            return json.loads(cell) if cell.startswith('["') and "\", '" not in cell else literal_eval(cell)
        except (ValueError, SyntaxError):
            return None
    return None


def label_key(label: str) -> str:
    """What two spellings of one label share."""
    return plain_form(unicodedata.normalize("NFKC", label))


def guard_formula(text: str) -> str:
    """Put an apostrophe before a cell of a CSV file that a spreadsheet would otherwise run."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguard_formula(text: str) -> str:
    return text[1:] if guard_formula(text[1:]) == text else text
