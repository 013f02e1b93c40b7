"""The one shape that every format is read into."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct

from topotext.engine.records.rows import Finding

Record = tuple[int, Sequence[Any]]
"""Where a person finds a row, from 1, and its cell in each column."""

HEAD_ROWS = 1_000


class Table(Struct, kw_only=True):
    name: str
    """What a message calls it."""
    columns: tuple[str, ...]
    scan: Callable[[], Iterator[Record]]
    """Go through the rows from the start, holding as few as the format allows."""
    rows_at_most: int
    count_rows: Callable[[], int] | None = None
    """A closer count that holds no rows, where `rows_at_most` also counts a header or line breaks."""
    findings: tuple[Finding, ...] = ()
    from_spreadsheet: bool = False
    semicolons: bool = False
    """Whether it came from a spreadsheet that separates by them, and would open commas as one column."""

    def head(self) -> list[Sequence[Any]]:
        return [cells for _, cells in islice(self.scan(), HEAD_ROWS)]


def unique_names(names: Iterable[str]) -> tuple[str, ...]:
    """Name each column once: a blank name by its place, and a repeated one with a number."""
    unique: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for place, given in enumerate(names, 1):
        name = base = given or f"column {place}"
        while name in unique:
            repeats[base] += 1
            name = f"{base}_{repeats[base] + 1}"
        unique[name] = None
    return tuple(unique)
