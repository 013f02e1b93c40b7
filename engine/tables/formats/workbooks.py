"""Spreadsheets: xlsx, and the xls and ods that the same library reads."""

import zlib
from bisect import bisect_left, bisect_right
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Finding
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.formats.grids import empty_file, filled, grid_head, grid_table, named_header
from topotext.engine.tables.formats.sheets import Sheet, read_sheets, read_sheets_apart
from topotext.engine.tables.formats.sparse_sheets import Layout, compacted, sheet_members
from topotext.engine.tables.table import Record, Table
from topotext.engine.wording import listing, quoted


def read_workbook(path: Path, options: ReadOptions) -> Table:
    """The first visible sheet with a known column name, or else the longest."""
    try:
        sheets = _sheets(path)
    except (CalamineError, BadZipFile, ParseError, zlib.error, EOFError, RuntimeError) as error:
        advice = "Save it again as xlsx with no password, or as CSV. Unpack an archive first."
        raise InputError("Not a spreadsheet", f"{path.name} cannot be read as one: {error}.", advice) from error
    heads = {name: head for name, rows in sheets.items() if (head := grid_head(iter(rows)))}
    if not heads:
        raise empty_file(path.name)
    named = [name for name, head in heads.items() if named_header(head, options)]
    chosen = named[0] if named else max(heads, key=lambda name: len(sheets[name]))
    rows = sheets[chosen]
    table = grid_table(path.name, lambda: iter(rows), len(rows), options)
    table.from_spreadsheet = True
    if others := [quoted(name) for name in heads if name != chosen]:
        message = f"Only the sheet {quoted(chosen)} is read, not {listing(others)}. To use another, save it alone."
        table.findings += (Finding("sheets", message),)
    return table


def _sheets(path: Path) -> dict[str, list[Record]]:
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    size, members = path.stat().st_size, {}
    if is_zip:
        with ZipFile(path) as archive:
            size, members = sum(member.file_size for member in archive.infolist()), sheet_members(archive)
    limits.check_document_size(size, path.name)
    if not members:
        return {name: _rows(sheet, None) for name, sheet in read_sheets_apart(path, size).items()}
    source, layouts = compacted(path, members)
    with source:
        return {name: _rows(sheet, layouts.get(name)) for name, sheet in read_sheets(source).items()}


def _rows(sheet: Sheet, layout: Layout | None) -> list[Record]:
    """The rows with their numbers in the file, without the blank columns at either edge or the blank rows below."""
    rows, merged = sheet
    while rows and not filled(rows[-1]):
        rows.pop()
    if not rows:
        return []
    lines, columns = layout or (range(len(rows)), range(len(rows[0])))
    for (top, left), (bottom, _) in merged:
        # A cell merged down a column, as labels often are, applies to each of its rows that has anything else.
        first, index = bisect_left(lines, top), bisect_left(columns, left)
        if top in lines[first : first + 1] and left in columns[index : index + 1]:
            for row in filter(filled, rows[first + 1 : bisect_right(lines, bottom)]):
                row[index] = rows[first][index]
    used = [index for index in range(len(rows[0])) if any(row[index] != "" and filled([row[index]]) for row in rows)]
    return [
        (
            line + 1,
            [int(cell) if type(cell) is float and cell.is_integer() else cell for cell in row[used[0] : used[-1] + 1]],
        )
        for line, row in zip(lines, rows, strict=False)
    ]
