"""CSV and TSV."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.reading.cells import unguard_formula
from topotext.engine.reading.columns import is_column_name
from topotext.engine.reading.decoding import LINE_CHARACTERS, count_lines, lines_of, open_text
from topotext.engine.reading.findings import ROWS_NAMED
from topotext.engine.reading.formats.grids import SAMPLE_ROWS, grid_head, grid_table, named_header
from topotext.engine.reading.tables import Record, Table
from topotext.engine.records.datasets import Finding
from topotext.engine.settings import ReadOptions
from topotext.engine.wording import at_rows

DELIMITERS = ",;\t|"
NO_DELIMITER = "\ufffe"
"""A noncharacter, so that a file of one column is never split."""
_DIGITS = re.compile(r"\d+")


class Dialect(Struct, frozen=True):
    delimiter: str
    quoted: bool = True
    padded: bool = False
    """Whether a space follows each delimiter."""
    named: bool = False
    """Whether it gives a header with a known column name."""
    skipped: int = 0
    """1 after Excel's `sep=` line, which it does not show as a row."""


def find_dialect(path: Path, encoding: str, options: ReadOptions) -> Dialect:
    """The delimiter that gives a header with known names, else the one that gives rows of one width."""
    lines = _first_lines(path, encoding)
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?[\r\n]*', lines[0], re.IGNORECASE)):
        return Dialect(declared[1], named=True, skipped=1)
    fits = {}
    for delimiter in DELIMITERS:
        head = _loose_head(lines, Dialect(delimiter))
        if not head:
            continue
        width, agreeing = Counter(len(cells) for _, cells in head).most_common(1)[0]
        header = named_header(head, options)
        names = (header or head[0])[1]
        named = header is not None and len(names) > 1
        even = agreeing >= 0.9 * len(head) or (len(head) > 6 and all(len(cells) == width for _, cells in head[3:]))
        if named or (width > 1 and even and not _is_one_column(head, delimiter, options)):
            padded = len(names) > 1 and all(name[:1] == " " for name in names[1:])
            fits[Dialect(delimiter, padded=padded, named=named)] = (
                named,
                agreeing / len(head),
                delimiter == "\t",
                width,
            )
    return max(fits, key=fits.__getitem__, default=Dialect(NO_DELIMITER))


def read_delimited(path: Path, encoding: str, dialect: Dialect, options: ReadOptions) -> Table:
    # Programs write TSV, and people write lists of texts, with quotation marks that mean nothing.
    if dialect.delimiter in ("\t", NO_DELIMITER) and not is_well_quoted(lines_of(path, encoding), dialect):
        dialect = replace(dialect, quoted=False)

    head = _loose_head(_first_lines(path, encoding), dialect)
    usual = {key for _, cells in head for key in _cell_keys(cells, dialect)}
    stray: dict[int, None] = {}

    def grid() -> Iterator[Record]:
        row = 0
        previous: list[str] = []
        try:
            for cells, lines in _rows_with_lines(lines_of(path, encoding), dialect):
                separate = _joined_rows(cells, lines, dialect, usual, previous) if len(lines) > 1 else None
                if separate:
                    stray[row + 1] = None
                for previous in separate or [cells]:
                    row += 1
                    yield row, [unguard_formula(cell) if cell[:1] == "'" else cell for cell in previous]
        except csv.Error as error:
            raise _broken_row(path, row + 1, error) from error

    table = grid_table(path.name, grid, count_lines(path), options)
    table.count_rows = lambda: _count_rows(path, encoding, dialect)
    table.scan_findings = lambda: _stray_quotes(list(stray))
    return table


def _rows_with_lines(lines: Iterator[str], dialect: Dialect) -> Iterator[tuple[list[str], list[str]]]:
    """Each row's cells, and the lines that they were parsed from."""
    taken: list[str] = []

    def recorded() -> Iterator[str]:
        for line in islice(lines, dialect.skipped, None):
            taken.append(line)
            yield line

    for cells in parsed_rows(recorded(), replace(dialect, skipped=0), strict=True):
        yield cells, taken
        taken.clear()


def _joined_rows(
    cells: list[str], lines: list[str], dialect: Dialect, usual: set[tuple[int, str]], previous: list[str]
) -> list[list[str]] | None:
    """The rows that two stray quotation marks joined into one, or None where a text really has several lines.

    They are rows if each line has every column, and most have a cell like those that its column holds elsewhere.
    """
    rows = [line.rstrip("\r\n").split(dialect.delimiter) for line in lines if line.strip()]
    if len(rows) < 2 or any(len(row) != len(cells) for row in rows):
        return None
    nearby = _cell_keys(cells, dialect) | _cell_keys(previous, dialect)
    joined = {index for index, cell in enumerate(cells) if "\n" in cell or "\r" in cell}
    keys = ([key for key in _cell_keys(row, dialect) if key[0] not in joined] for row in rows)
    # The joined row's other cells come from its first or last line, so one line always matches.
    matching = sum(any(key in usual or key in nearby for key in each) for each in keys)
    return rows if 2 * matching > len(rows) else None


def _cell_keys(cells: Sequence[str], dialect: Dialect) -> set[tuple[int, str]]:
    """The short cells with their columns. A text rarely holds a tab, so in TSV any two numbers count as alike."""
    short = [(index, cell) for index, cell in enumerate(cells) if len(cell) < 100 and cell.strip()]
    return {(index, _DIGITS.sub("0", cell) if dialect.delimiter == "\t" else cell) for index, cell in short}


def _stray_quotes(lines: list[int]) -> tuple[Finding, ...]:
    message = (
        f"A quotation mark in {at_rows(lines)} would join several rows into one, so it is read as part of the text."
    )
    return (Finding("stray_quotes", message, tuple(lines[:ROWS_NAMED])),) if lines else ()


def _count_rows(path: Path, encoding: str, dialect: Dialect) -> int:
    """The rows that are not empty, less the header, up to the limit. `scan` explains a broken file."""
    with open_text(path, encoding, "replace", newline="") as file:
        try:
            return (
                sum(1 for _ in islice(filter(any, parsed_rows(file, dialect, strict=False)), limits.TRAINING_ROWS + 2))
                - 1
            )
        except csv.Error:
            return 0


def _first_lines(path: Path, encoding: str) -> list[str]:
    return list(islice(lines_of(path, encoding), 2 * SAMPLE_ROWS))


def parsed_rows(lines: Iterator[str], dialect: Dialect, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(LINE_CHARACTERS)
    return csv.reader(
        islice(lines, dialect.skipped, None),
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.padded,
        strict=strict,
    )


def _loose_head(lines: list[str], dialect: Dialect) -> list[Record]:
    try:
        return grid_head(enumerate(parsed_rows(iter(lines), dialect, strict=False), 1))
    except csv.Error:
        return []


def _is_one_column(head: list[Record], delimiter: str, options: ReadOptions) -> bool:
    """Whether the delimiters are only the punctuation of sentences."""
    first = head[0][1]
    if len(first) == 1 and is_column_name(first[0], options):
        return True
    return delimiter != "\t" and all(cell[:1] == " " for _, cells in head for cell in cells[1:])


def is_well_quoted(lines: Iterator[str], dialect: Dialect) -> bool:
    try:
        deque(parsed_rows(lines, dialect, strict=True), maxlen=0)
    except csv.Error:
        return False
    return True


def _broken_row(path: Path, row: int, error: csv.Error) -> InputError:
    cause = f"Row {row:,} of {path.name} opens a quotation mark that is not closed at the end of its cell."
    if "field limit" in str(error):
        cause = f"{cause[:-1]}, or has a text past the limit of {limits.TEXT_CHARACTERS:,} characters."
    return InputError("Broken quotation marks", cause, 'Inside a quoted cell, write each " twice.')
