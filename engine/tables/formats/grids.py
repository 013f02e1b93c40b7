"""Rows of cells as a spreadsheet holds them: perhaps a title, then a header, and empty rows anywhere."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Finding
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import cell_text, storable
from topotext.engine.tables.columns import is_column_name, is_label_name, plain_name
from topotext.engine.tables.contents import is_prose
from topotext.engine.tables.findings import about_rows
from topotext.engine.tables.formats.survey_headers import column_names, stacked_header
from topotext.engine.tables.table import Record, Table, unique_names
from topotext.engine.wording import at_rows, quoted

TITLE_ROWS = 30
"""A header is looked for among this many rows."""
SAMPLE_ROWS = 200


def grid_table(name: str, grid: Callable[[], Iterator[Record]], rows_at_most: int, options: ReadOptions) -> Table:
    head = grid_head(grid())
    if not head:
        raise empty_file(name)
    header_line, header = named_header(head, options) or _first_full_row(head)
    stacked = stacked_header(head, (header_line, header))
    header_rows = [cells for _, cells in stacked] or [header]
    width = max(map(len, header_rows))
    padded = tuple([*cells, *[""] * (width - len(cells))] for cells in header_rows)
    columns = unique_names(map(storable, column_names(padded)))
    findings: tuple[Finding, ...] = ()
    if stacked:
        lines = [line for line, _ in stacked]
        skipped = "one further header row was" if len(lines) == 2 else "two further header rows were"
        message = f"Row {lines[0]} names the columns, and {skipped} skipped ({at_rows(lines[1:])})."
        header_line, findings = lines[-1], (Finding("header", message, tuple(lines[1:])),)
    elif named_header(head, options) or not _reads_as_data((header_line, header), head):
        if _has_sentence((header_line, header), head) and not _has_name_asked_for(header, options):
            message = (
                f"Row {header_line} is read as the header, though it could be data. If it is, add a header above it."
            )
            findings = (Finding("header", message),)
    else:
        columns = ("text",) if width == 1 else unique_names([""] * width)
        findings = (Finding("header", f"Row {header_line} does not look like a header, so it is read as data."),)
        header_line, padded = header_line - 1, ()

    def scan() -> Iterator[Record]:
        empty: list[Record] = []
        for line, cells in grid():
            if line <= header_line:
                continue
            if len(cells) != width:
                if filled(cells[width:]):
                    raise _too_wide(name, line, cells, width)
                if not cells:
                    # With one column an empty line is an empty text, unless the file ends there.
                    empty += [(line, [""])] * (width == 1)
                    continue
                if len(cells) == 1 and cells[0] == "```":  # It ends a table that was copied from Markdown.
                    continue
                cells = [*cells[:width], *[""] * (width - len(cells))]
            if empty:
                yield from empty
                empty.clear()
            if width == 1 or any(map(_has_value, cells)):
                yield line, cells

    table = Table(name=name, columns=columns, scan=scan, rows_at_most=rows_at_most, findings=findings)
    table.header = padded
    table.count_rows = lambda: sum(1 for _ in scan())
    return table


def without_repeated_headers(table: Table) -> Table:
    """Where two exports were joined, the second one's header is no example of a label."""
    if not table.header or len(table.columns) == 1:
        return table
    repeats: set[int] = set()

    def scan() -> Iterator[Record]:
        for line, cells in table.scan():
            if cells in table.header:
                repeats.add(line)
            else:
                yield line, cells

    def findings() -> tuple[Finding, ...]:
        return about_rows("header", "The header is repeated in {}, which is skipped.", sorted(repeats))

    return replace(table, scan=scan, scan_findings=findings)


def grid_head(grid: Iterator[Record]) -> list[Record]:
    return list(islice(((line, cells) for line, cells in grid if filled(cells)), SAMPLE_ROWS))


def named_header(head: list[Record], options: ReadOptions) -> Record | None:
    """The first row that holds known column names, and has nothing but a title above it."""
    first_full = _first_full_row(head)
    for index, row in enumerate(head[:TITLE_ROWS]):
        known = sum(is_column_name(cell, options) for cell in row[1])
        # One known name may be a title (`Comments`) or a label (`question`), but two are a header.
        is_header = known > 1 or (known and row == first_full and _is_header(row, head, options))
        if known == 1 and 0 < index < 3 and all(len(cells) == 1 for _, cells in head):
            is_header = not _recurs(row, head)
        if is_header and _is_title(head[:index], row, options):
            return row
    return None


def _is_title(rows: list[Record], header: Record, options: ReadOptions) -> bool:
    """A title's rows fill fewer cells than the header, or give a date or a number, or an empty row sets them apart."""
    is_set_apart = bool(rows) and len(rows) <= 5 and rows[-1][0] + 1 < header[0]
    return is_set_apart or all(
        filled(cells) < filled(header[1]) or (index == line - 1 < 5 and _gives_a_value(cells, options))
        for index, (line, cells) in enumerate(rows)
    )


def _gives_a_value(cells: Sequence[Any], options: ReadOptions) -> bool:
    """As `Exported,3 May` and `Queue:,Support` do."""
    name, value, *others = [*(cell_text(cell).strip() for cell in cells), ""]
    is_pair = not any(others) and not is_column_name(name, options) and len(name.split()) <= 3
    return is_pair and (name.endswith(":") or (value[:1].isdigit() and not name[:1].isdigit()))


def filled(cells: Sequence[Any]) -> int:
    return sum(map(_has_value, cells))


def empty_file(name: str) -> InputError:
    return InputError("Empty file", f"{name} has no rows.", "Check that it was saved, and that it is the right file.")


def _has_value(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _first_full_row(head: list[Record]) -> Record:
    """A title fills fewer cells than the rows below it. A header may leave one unnamed, such as an index."""
    widths = sorted(filled(cells) for _, cells in head)
    full = widths[len(widths) * 3 // 4]
    return next(row for row in head if filled(row[1]) >= (full if full <= 2 else full - 1))


def _recurs(row: Record, head: list[Record]) -> bool:
    """Whether one of a row's cells is repeated in its column, as labels do and names do not."""
    first, cells = row
    below = [later for line, later in head if line > first and later != cells]
    return any(_has_value(a) and a == b for later in below for a, b in zip(cells, later, strict=False))


def _reads_as_data(row: Record, head: list[Record]) -> bool:
    cells = row[1]
    texts = [cell_text(cell).strip() for cell in cells]
    if len(cells) == 1:
        return len(texts[0].split()) > 1 or not texts[0].isascii()
    if [text for text in texts if text] == list(map(str, range(filled(cells)))):  # pandas numbers unnamed columns.
        return False
    return _recurs(row, head) or _resembles_data(row, head) or all(len(text.split()) > 5 for text in texts if text)


def _is_header(row: Record, head: list[Record], options: ReadOptions) -> bool:
    """For a row with one known name, which may be a label that happens to be `question` or `feedback`."""
    if _has_name_asked_for(row[1], options) or "text" in (plain_name(cell_text(cell)) for cell in row[1]):
        return True
    return not _recurs(row, head) and (any(map(is_label_name, row[1])) or not _resembles_data(row, head))


def _has_name_asked_for(cells: Sequence[Any], options: ReadOptions) -> bool:
    return any(is_column_name(cell, options, usual=False) for cell in cells)


def _columns_below(row: Record, head: list[Record]) -> Iterator[tuple[str, list[str]]]:
    """Each of a row's cells, with the cells that are filled below it."""
    first, cells = row
    for index, cell in enumerate(cells):
        below = [cell_text(later[index]).strip() for line, later in head if line > first and index < len(later)]
        if values := list(filter(None, below)):
            yield cell_text(cell).strip(), values


def _has_sentence(row: Record, head: list[Record]) -> bool:
    """Three words, as in `Text of message`, are still a likely name."""
    return any(
        len(text.split()) != 3 and is_prose([text]) and is_prose(values)
        for text, values in _columns_below(row, head)
        if text
    )


def _resembles_data(row: Record, head: list[Record]) -> bool:
    """Whether the row has a sentence above sentences, and each other cell is written like some cell below it."""
    return _has_sentence(row, head) and all(
        is_prose([text]) if is_prose(values) else _shape(text) in map(_shape, values)
        for text, values in _columns_below(row, head)
        if text
    )


def _shape(text: str) -> tuple[bool, ...]:
    return text[0].isupper(), text.isupper(), bool(re.search(r"\d", text))


def _too_wide(name: str, line: int, cells: Sequence[Any], width: int) -> InputError:
    extra = next(cell_text(cell) for cell in cells[width:] if _has_value(cell))
    cause = f"Row {line:,} of {name} has {len(cells)} cells for {width} columns, so {quoted(extra)} belongs to none."
    return InputError("Row too wide", cause, 'Put "double quotes" around a text that holds the separator.')
