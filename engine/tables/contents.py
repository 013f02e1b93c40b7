"""What a column's values look like: prose, codes such as dates and keys, categories, or yes and no."""

import re
from collections.abc import Sequence

from topotext.engine.tables.cells import cell_flag, cell_text, cell_value
from topotext.engine.tables.table import Table

_LINK = re.compile(r"\w+://|\S+@\S+$")


def first_values(table: Table) -> list[list[str]]:
    """The cells of each column that are not empty, among the first rows."""
    head = table.head()
    return [
        [text for cells in head if (text := cell_text(cells[index]).strip())] for index in range(len(table.columns))
    ]


def is_prose(values: Sequence[str]) -> bool:
    """Mostly different values of several words."""
    wordy = sum(
        (len(value.split(None, 3)) > 2 and not is_code(value)) or _is_wide(value)
        for value in values
        if sum(map(str.isalpha, value[:200])) * 2 > len(value[:200]) and not _starts_a_structure(value)
    )
    return 2 * wordy >= len(values) and 2 * len(set(values)) > len(values)


def is_code(value: str) -> bool:
    """Whether it is a number, a date, a duration, a key or an address, and so no text."""
    tokens = value[:200].split()
    numbered = sum(any(map(str.isdigit, token)) for token in tokens)
    return (2 * numbered >= len(tokens) or (len(tokens) == 1 and bool(_LINK.match(tokens[0])))) and not _is_wide(value)


def _is_wide(value: str) -> bool:
    """Scripts without spaces are known by their width in bytes."""
    return len(value[:200].encode(errors="replace")) > 2 * len(value[:200]) + 4


def _starts_a_structure(value: str) -> bool:
    """A subject may start with a bracket too, as `[urgent] My parcel` does."""
    return value[0] in "[{" and value[-1] in "]}"


def is_worded(values: Sequence[str]) -> bool:
    return 2 * sum(map(is_code, values)) <= len(values)


def is_structured(value: str) -> bool:
    return isinstance(cell_value(value), list | dict)


def are_flags(values: Sequence[str]) -> bool:
    return all(cell_flag(value) is not None for value in values)


def is_categorical(values: Sequence[str]) -> bool:
    dated = all(re.match(r"\d+[-/.]\d+[-/.]\d", value) for value in values)
    return 2 <= len(set(values)) <= 0.75 * len(values) and not dated
