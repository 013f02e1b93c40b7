"""Writing rows as CSV, TSV, xlsx or JSON Lines. A file appears whole or not at all, and text stays text."""

import csv
import json
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from topotext.engine.errors import InputError
from topotext.engine.files import replacing
from topotext.engine.tables.cells import cell_text, guard_formula, split_labels, storable
from topotext.engine.wording import listing

Write = Callable[[Sequence[Any]], object]

SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")
XLSX_ROWS = 1_048_576
XLSX_COLUMNS = 16_384
XLSX_CHARACTERS = 32_767


def check_destination(out: Path, source: Path | None) -> None:
    if source and (out.resolve().is_relative_to(source.resolve()) or (out.exists() and out.samefile(source))):
        cause = f"{out} is {'inside ' if source.is_dir() else ''}the input, which is never changed."
        raise InputError("Cannot write over the input", cause, "Give another path.")
    if out.is_dir():
        raise InputError("Cannot write there", f"{out} is a folder.", "Give the name of a file.")
    if out.suffix.lower() not in SUFFIXES:
        cause = f"The name {out.name} does not say which format to write."
        raise InputError("Unknown format", cause, f"End it in one of {listing(SUFFIXES)}.")
    if not out.parent.is_dir():
        raise InputError("Cannot write there", f"There is no folder {out.parent}.", "Make it, or give another path.")


def labels_cell(labels: Sequence[Any] | None, multi_label: bool, separator: str | None) -> Any:
    """Labels in the form in which they are read again. Only a list can be empty, or hold the separator in a label."""
    if labels is None:
        return None
    if not multi_label:
        return labels[0]
    if separator and labels and split_labels(joined := separator.join(labels), separator) == list(labels):
        return joined
    return list(labels)


@contextmanager
def writing(
    out: Path,
    columns: Sequence[str],
    for_spreadsheet: bool = False,
    semicolons: bool = False,
    header: Sequence[Sequence[Any]] = (),
) -> Iterator[Write]:
    """Yield a function that writes a row. `for_spreadsheet` adds a BOM, without which Excel misreads UTF-8.

    `header` is the rows that headed the first columns in the input, which a table keeps as they were.
    """
    suffix = out.suffix.lower()
    added = columns[len(header[0]) :] if header else columns
    rows = [[*cells, *([""] * len(added) if index else added)] for index, cells in enumerate(header or [()])]
    with replacing(out, is_output=True) as draft:
        if suffix == ".xlsx":
            opened = _xlsx(draft, rows)
        elif suffix == ".jsonl":
            opened = _json_lines(draft, columns)
        else:
            opened = _delimited(draft, rows, "\t" if suffix == ".tsv" else ";" if semicolons else ",", for_spreadsheet)
        with opened as write:
            yield write


@contextmanager
def _delimited(path: Path, header: list[list[Any]], delimiter: str, with_bom: bool) -> Iterator[Write]:
    with path.open("w", encoding="utf-8-sig" if with_bom else "utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)

        def write(cells: Sequence[Any]) -> None:
            writer.writerow([guard_formula(storable(cell_text(cell))) for cell in cells])

        for cells in header:
            write(cells)
        yield write


@contextmanager
def _json_lines(path: Path, columns: Sequence[str]) -> Iterator[Write]:
    encoder = json.JSONEncoder(ensure_ascii=False, default=cell_text)
    # Half a surrogate pair cannot be UTF-8, but its backslash form is also its JSON escape.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield lambda cells: file.write(encoder.encode(dict(zip(columns, map(_finite, cells), strict=True))) + "\n")


def _finite(cell: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    if isinstance(cell, dict):
        return {key: _finite(value) for key, value in cell.items()}
    return [_finite(item) for item in cell] if isinstance(cell, list) else cell


class Book:
    """A workbook whose sheets are each written from the top down."""

    def __init__(self, workbook: Any) -> None:
        self.workbook = workbook
        self._dates = {
            date: workbook.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }

    def write(self, sheet: Any, row: int, column: int, cell: Any, format: Any = None) -> None:
        if row >= XLSX_ROWS:
            raise _too_big_for_xlsx(f"A sheet holds {XLSX_ROWS:,} rows, and there are more.")
        if isinstance(cell, bool):
            sheet.write_boolean(row, column, cell, format)
        elif isinstance(cell, int | float) and abs(cell) < 1e15:  # A spreadsheet rounds a longer number.
            sheet.write_number(row, column, cell, format)
        elif type(cell) in self._dates and cell.year > 1900 and not getattr(cell, "tzinfo", None):
            sheet.write_datetime(row, column, cell, format or self._dates[type(cell)])
        elif text := storable(cell_text(cell)):
            _write_text(sheet, row, column, text, format)


@contextmanager
def new_book(path: Path) -> Iterator[Book]:
    from xlsxwriter import Workbook

    with TemporaryDirectory(prefix="topotext-") as scratch:
        # XlsxWriter leaves its zip file open where the disk is full, so it does not write at the destination.
        workbook = Workbook(
            whole := Path(scratch, "whole.xlsx"), {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        try:
            yield Book(workbook)
        finally:
            workbook.close()
        shutil.copyfile(whole, path)


@contextmanager
def _xlsx(path: Path, header: list[list[Any]]) -> Iterator[Write]:
    if len(header[0]) > XLSX_COLUMNS:
        raise _too_big_for_xlsx(f"There are {len(header[0]):,} columns, and a sheet holds {XLSX_COLUMNS:,}.")
    with new_book(path) as book:
        sheet, rows = book.workbook.add_worksheet(), count()
        sheet.freeze_panes(len(header), 0)

        def write(cells: Sequence[Any]) -> None:
            row = next(rows)
            for column, cell in enumerate(cells):
                book.write(sheet, row, column, cell)

        for cells in header:
            write(cells)
        yield write


def _write_text(sheet: Any, row: int, column: int, text: str, format: Any) -> None:
    length = len(text.encode("utf-16-le")) // 2
    if length > XLSX_CHARACTERS:
        cause = f"Row {row + 1:,} has a text of {length:,} characters, and a cell holds {XLSX_CHARACTERS:,}."
        raise _too_big_for_xlsx(cause)
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would read this as its own rich-text markup, and write it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *filter(None, [format]))
    else:
        sheet.write_string(row, column, text, format)


def _too_big_for_xlsx(cause: str) -> InputError:
    return InputError("Too big for xlsx", cause, "Write .csv or .jsonl instead.")
