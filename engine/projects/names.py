"""The names of labels, and what describes them."""

from collections.abc import Iterable
from pathlib import Path

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.tables.cells import label_key, storable
from topotext.engine.tables.decoding import encoding_of, text_of
from topotext.engine.wording import quoted


def clean_name(typed: str) -> str:
    if not (name := storable(typed.strip())):
        raise InputError("Blank label", "A label needs a name.", "Type one.")
    return name


def check_names(described: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each name with its description, which may be empty. Two names that differ only in case or spacing are refused."""
    names: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for typed, description in described:
        name = clean_name(typed)
        if (earlier := spellings.get(label_key(name))) is not None:
            cause = f"{quoted(name)} is named twice" + ("." if name == earlier else f", once as {quoted(earlier)}.")
            raise InputError("Duplicate label", cause, "Name each label once.")
        spellings[label_key(name)] = name
        names[name] = storable(description.strip())
    limits.check_label_count(len(names), "The list of names")
    return names


def parse_names(lines: Iterable[str]) -> dict[str, str]:
    """From `NAME` or `NAME: description`. Only a colon before a space or the end divides, so `LOC:city` is a name."""
    return check_names(f"{' '.join(line.split())} ".partition(": ")[::2] for line in lines)


def read_names(path: Path) -> list[str]:
    """The lines of a file with one `NAME` or `NAME: description` on each. Blank lines are skipped."""
    advice = "Give a text file with one NAME, or NAME: description, on each line."
    if not path.is_file():
        raise InputError("No such file", f"There is no file {path}.", advice)
    if not (lines := [line.strip() for line in text_of(path, encoding_of(path)).splitlines() if line.strip()]):
        raise InputError("No label names", f"{path} is empty.", advice)
    return lines
