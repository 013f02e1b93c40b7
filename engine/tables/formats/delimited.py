"""CSV and TSV. The dialect is decided once for a file, and the `csv` module then says what its rows and cells are."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Finding
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import unguard_formula
from topotext.engine.tables.columns import is_column_name
from topotext.engine.tables.decoding import LINE_CHARACTERS, count_lines, lines_of, open_text
from topotext.engine.tables.formats.grids import SAMPLE_ROWS, filled, grid_table, named_header
from topotext.engine.tables.table import Record, Table

DELIMITERS = ",;\t|"
NO_DELIMITER = "\ufffe"
"""A noncharacter, so that a file of one column is never split."""
_SAMPLE_CHARACTERS = 2 * limits.TEXT_CHARACTERS


class Dialect(Struct, frozen=True):
    delimiter: str
    quoted: bool = True
    padded: bool = False
    """Whether a space follows each delimiter."""
    named: bool = False
    """Whether it gives a header with a known column name."""
    skipped: int = 0
    """1 after Excel's `sep=` line, which it does not show as a row."""
    width: int = 0
    """How many cells most rows have."""


def find_dialect(path: Path, encoding: str, options: ReadOptions) -> Dialect:
    """The delimiter that gives a header with known names, else the one that gives rows of one width."""
    lines, is_cut = _first_lines(path, encoding)
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?[\r\n]*', lines[0], re.IGNORECASE)):
        return Dialect(declared[1], named=True, skipped=1)
    fits = {}
    for dialect in (*map(Dialect, DELIMITERS), Dialect("\t", quoted=False)):
        if not (head := _head(lines, is_cut, dialect)):
            continue
        widths = [len(cells) for _, cells in head]
        width, agreeing = Counter(widths).most_common(1)[0]
        header = named_header(head, options)
        names = (header or head[0])[1]
        # Below the first row, known names may be the words of one cell, unless the rows that follow are as wide.
        below = widths[head.index(header) + 1 :] if header else []
        named = len(names) > 1 and (header == head[0] or 2 * below.count(len(names)) > len(below) > 0)
        even = agreeing >= 0.9 * len(head) or (len(head) > 6 and set(widths[3:]) == {width})
        if not named and (width == 1 or not even or _is_one_column(head, dialect.delimiter, options)):
            continue
        if dialect.quoted or widths[0] > 1 or named:
            padded = len(names) > 1 and all(name[:1] == " " for name in names[1:])
            fit = (named and header == head[0], named, agreeing / len(head), dialect.delimiter == "\t", width)
            fits[Dialect(dialect.delimiter, padded=padded, named=named, width=width)] = fit
    return max(fits, key=fits.__getitem__, default=Dialect(NO_DELIMITER))


def read_delimited(path: Path, encoding: str, dialect: Dialect, options: ReadOptions) -> Table:
    findings: tuple[Finding, ...] = ()
    # Programs write TSV, and people write lists of texts, with quotation marks that mean nothing.
    if dialect.delimiter == "\t":
        dialect, findings = _with_tsv_quoting(path, encoding, dialect)
    elif dialect.delimiter == NO_DELIMITER:
        dialect = replace(dialect, quoted=is_well_quoted(_lines(path, encoding), dialect))
    if dialect.padded:
        dialect = replace(dialect, padded=_has_quotes_after_spaces(path, encoding, dialect))

    def grid() -> Iterator[Record]:
        row = 0
        try:
            for row, cells in enumerate(parsed_rows(_lines(path, encoding), dialect, strict=True), 1):
                yield row, [unguard_formula(cell) if cell[:1] == "'" else cell for cell in cells]
        except csv.Error as error:
            raise _broken_row(path, row + 1, error) from error

    table = grid_table(path.name, grid, count_lines(path), options)
    table.count_rows = lambda: _count_rows(path, encoding, dialect)
    table.findings += findings
    return table


def _with_tsv_quoting(path: Path, encoding: str, dialect: Dialect) -> tuple[Dialect, tuple[Finding, ...]]:
    """Quoted if it parses so, unless a quoted cell would swallow whole rows and no other cell needs its quotes."""
    taken: list[str] = []

    def recorded() -> Iterator[str]:
        for line in islice(_lines(path, encoding), dialect.skipped, None):
            taken.append(line)
            yield line

    swallowing, needs_quotes = 0, False
    try:
        for row, cells in enumerate(parsed_rows(recorded(), replace(dialect, skipped=0), strict=True), 1):
            if len(taken) > 1 and _are_rows(taken, len(cells), dialect.width or len(cells)):
                swallowing = swallowing or row
            elif len(taken) > 1 or "\t" in "".join(cells):
                needs_quotes = True
            if not needs_quotes and '""' in (written := "".join(taken)):
                needs_quotes = any('"' in cell and _quoted(cell) in written for cell in cells)
            taken.clear()
    except csv.Error:
        return replace(dialect, quoted=False), ()
    if not swallowing:
        return dialect, ()
    message = f"A quotation mark in row {swallowing:,} opens a cell whose lines look like rows. " + (
        "It is read as one cell, since other cells are quoted too."
        if needs_quotes
        else "So no cell of the file is read as quoted. If that is wrong, save it as CSV."
    )
    return replace(dialect, quoted=needs_quotes), (Finding("stray_quotes", message, (swallowing,)),)


def _are_rows(lines: list[str], cells: int, width: int) -> bool:
    """Whether the lines that were parsed as one row of `cells` each have every column. A few may lack their last."""
    widths = [line.count("\t") + 1 for line in lines if line.strip()]
    ends_fit = widths[0] == widths[-1] == width or cells != width
    return len(widths) > 1 and ends_fit and 2 * widths.count(width) > len(widths) and max(widths) == width


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _has_quotes_after_spaces(path: Path, encoding: str, dialect: Dialect) -> bool:
    """As in `7, "a, b"`. In any other file, a space at the start of a cell is part of it."""
    both = (parsed_rows(_lines(path, encoding), replace(dialect, padded=each), False) for each in (True, False))
    with suppress(csv.Error):
        return any(
            [cell.lstrip(" ") for cell in one] != [cell.lstrip(" ") for cell in other]
            for one, other in zip_longest(*both, fillvalue=())
        )
    return True


def _count_rows(path: Path, encoding: str, dialect: Dialect) -> int:
    """The rows that are not empty, less the header, up to the limit. `scan` explains a broken file."""
    with open_text(path, encoding, "replace", newline="") as file, suppress(csv.Error):
        rows = filter(any, parsed_rows(file, dialect, strict=False))
        return sum(1 for _ in islice(rows, limits.TRAINING_ROWS + 2)) - 1
    return 0


def _lines(path: Path, encoding: str) -> Iterator[str]:
    return lines_of(path, encoding, are_records=False)


def _first_lines(path: Path, encoding: str) -> tuple[list[str], bool]:
    """Enough for the first rows however many lines each has, and whether the file goes on."""
    lines: list[str] = []
    characters = quotes = rows = 0
    for line in _lines(path, encoding):
        if characters > _SAMPLE_CHARACTERS or rows > 2 * SAMPLE_ROWS:
            return lines, True
        lines.append(line)
        characters += len(line)
        quotes += line.count('"')
        rows += quotes % 2 == 0
    return lines, False


def parsed_rows(lines: Iterator[str], dialect: Dialect, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(LINE_CHARACTERS)
    return csv.reader(
        islice(lines, dialect.skipped, None),
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.padded,
        strict=strict,
    )


def _head(lines: list[str], is_cut: bool, dialect: Dialect) -> list[Record]:
    """The first rows that are not empty, less one that the end of the sample may have cut."""
    rows = enumerate(parsed_rows(iter(lines), dialect, strict=False), 1)
    try:
        head: list[Record] = list(islice((row for row in rows if filled(row[1])), SAMPLE_ROWS))
    except csv.Error:
        return []
    return head[: max(1, len(head) - is_cut)]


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
