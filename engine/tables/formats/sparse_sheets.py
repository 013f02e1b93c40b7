"""Closing the gaps in an xlsx file before it is parsed.

calamine allocates the whole rectangle around a sheet's cells, so one stray cell far from the rest costs gigabytes or
aborts the process. Such a sheet is first copied without its empty rows and columns.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from io import BytesIO
from itertools import product
from pathlib import Path
from shutil import copyfileobj
from string import ascii_uppercase
from typing import IO, NamedTuple
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile

from topotext.engine import limits
from topotext.engine.tables.decoding import BLOCK

WASTED_CELLS = 100_000
"""A sheet is copied where that saves more cells than this, and most of its rectangle."""

_COLUMN_NAMES = ["".join(name).encode() for size in (1, 2, 3) for name in product(ascii_uppercase, repeat=size)]
_COLUMN_PLACES = {name: place for place, name in enumerate(_COLUMN_NAMES)}
# A cell that closes its own tag has only a style, and calamine skips it.
_CELL = re.compile(rb"""(<(?:\w+:)?c(?:\s[^<>]*?)?\sr=["'])([A-Z]{1,3})(\d{1,9})(?=["'][^<>]*(?<!/)>)""")


class Layout(NamedTuple):
    """Where each row and column of a copied sheet stood in the original, from 0."""

    rows: list[int]
    columns: list[int]


def compacted(path: Path, members: dict[str, str]) -> tuple[IO[bytes], dict[str, Layout]]:
    """The workbook to parse, and by name the layout of each sheet that was changed."""
    with ZipFile(path) as archive:
        sparse = {member: layout for member in members.values() if (layout := _sparse_layout(archive, member, path))}
        if not sparse:
            return path.open("rb"), {}
        copy = BytesIO()
        with ZipFile(copy, "w", ZIP_DEFLATED, compresslevel=1) as target:
            for member in archive.namelist():
                with archive.open(member) as source, target.open(member, "w") as out:
                    if member in sparse:
                        out.writelines(_moved(block, sparse[member]) for block in _blocks(source))
                    else:
                        copyfileobj(source, out)
    copy.seek(0)
    return copy, {name: sparse[member] for name, member in members.items() if member in sparse}


def sheet_members(archive: ZipFile) -> dict[str, str]:
    """Each sheet's file in the archive. An ods or xlsb file has none."""
    names = set(archive.namelist())
    if not names >= {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"}:
        return {}
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {each.get("Id"): "xl/" + each.get("Target", "").lstrip("/").removeprefix("xl/") for each in relations}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        sheet.get("name", ""): targets[value]
        for sheet in sheets
        for key, value in sheet.items()
        if key.endswith("}id") and targets.get(value) in names
    }


def _sparse_layout(archive: ZipFile, member: str, path: Path) -> Layout | None:
    rows: set[int] = set()
    columns: set[int] = set()
    with archive.open(member) as source:
        for block in _blocks(source):
            cells = _CELL.findall(block)
            rows.update(int(row) - 1 for row in {cell[2] for cell in cells})
            columns.update(_COLUMN_PLACES[column] for column in {cell[1] for cell in cells})
            limits.check_cell_count(len(rows) * len(columns), path.name)
    needed, rectangle = len(rows) * len(columns), (max(rows, default=0) + 1) * (max(columns, default=0) + 1)
    return Layout(sorted(rows), sorted(columns)) if rectangle > 2 * needed + WASTED_CELLS else None


def _moved(block: bytes, layout: Layout) -> bytes:
    def move(cell: re.Match[bytes]) -> bytes:
        column = _COLUMN_NAMES[bisect_left(layout.columns, _COLUMN_PLACES[cell[2]])]
        return b"%s%s%d" % (cell[1], column, bisect_left(layout.rows, int(cell[3]) - 1) + 1)

    return _CELL.sub(move, block)


def _blocks(source: IO[bytes]) -> Iterator[bytes]:
    """Cut after a tag, so that no cell's own tag is split."""
    rest = b""
    while block := source.read(BLOCK):
        whole, end, after = block.rpartition(b">")
        yield rest + whole + end
        rest = after
    yield rest
