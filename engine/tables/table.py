"""The one shape that every format is read into."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct

from topotext.engine import limits
from topotext.engine.records.datasets import Finding

Record = tuple[int, Sequence[Any]]
"""The row's number in its file, from 1, and its cell in each column."""

HEAD_ROWS = 1_000
HEAD_CHARACTERS = 20_000_000


class Table(Struct, kw_only=True):
    name: str
    """What a message calls it."""
    columns: tuple[str, ...]
    scan: Callable[[], Iterator[Record]]
    """Go through the rows from the start, holding as few as the format allows."""
    rows_at_most: int
    count_rows: Callable[[], int] | None = None
    """A closer count that holds no rows, where `rows_at_most` also counts a header or line breaks."""
    label_columns: tuple[str, ...] = ()
    """The columns that hold labels, where the format itself says so."""
    states_labels: bool = False
    """Whether no other column can be the label, as a message's sender cannot."""
    header: tuple[Sequence[Any], ...] = ()
    """The rows that name the columns, as the file has them. A survey has two or three."""
    nested: int = 0
    """How many of the last columns are fields from inside the others, named with dots."""
    text_columns: tuple[str, ...] = ()
    id_column: str | None = None
    multi_label: bool = False
    """These three, like `label_columns`, where the format itself says so."""
    ids_may_repeat: bool = False
    """Of a project, which tells its rows apart without them, and of a file that is matched with one."""
    first_key: int | None = None
    """Of a project. With a row's number added, it is `Row.key`."""
    findings: tuple[Finding, ...] = ()
    scan_findings: Callable[[], tuple[Finding, ...]] = tuple
    """What only a scan notices, as far as the rows have been scanned."""
    from_spreadsheet: bool = False
    semicolons: bool = False
    """Whether it came from a spreadsheet that separates by them, and would open commas as one column."""

    def head(self) -> list[Sequence[Any]]:
        """The first rows, and fewer where they are very long."""
        rows, characters = [], 0
        for _, cells in islice(self.scan(), HEAD_ROWS):
            rows.append(cells)
            characters += sum(len(cell) for cell in cells if isinstance(cell, str))
            if characters > HEAD_CHARACTERS:
                break
        return rows

    def check_row_count(self, beside: int = 0) -> None:
        """Refuse a table that is past the limit, alone or together with `beside` rows of another file."""
        if beside + self.rows_at_most > limits.TRAINING_ROWS:
            rows = self.count_rows() if self.count_rows else self.rows_at_most
            limits.check_row_count(beside + rows, f"With the first file, {self.name}" if beside else self.name)


def unique_names(names: Iterable[str]) -> tuple[str, ...]:
    """Name each column once: a blank name by its place, and a repeated one with a number."""
    unique: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for index, given in enumerate(names, 1):
        name = base = given or f"column {index}"
        while name in unique:
            repeats[base] += 1
            name = f"{base}_{repeats[base] + 1}"
        unique[name] = None
    return tuple(unique)
