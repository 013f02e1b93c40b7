"""The numbers and dates that a text file holds, as numbers and dates."""

import re
from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any

from topotext.engine.tables.dates import DateReader
from topotext.engine.tables.segments import date_columns
from topotext.engine.tables.table import Table

_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?", re.ASCII)
_CODE = re.compile(r"0\d+|\d{16,}", re.ASCII)
"""A postcode or a long id, which a spreadsheet would change."""


def cell_types(
    table: Table, as_they_are: Container[str], date_formats: Mapping[str, str | None]
) -> list[Callable[[Any], Any]]:
    """For each column, what converts its cells. One that is no number or date stays as it is.

    `date_formats` has columns that are known to hold dates. No order of day and month is guessed.
    """
    head, dated = table.head(), {*date_columns(table), *date_formats}
    types: list[Callable[[Any], Any]] = []
    for at, name in enumerate(table.columns):
        first = [cell for cells in head if isinstance(cell := cells[at], str) and cell.strip()]
        numbers = sum(not isinstance(as_number(cell, table.semicolons), str) for cell in first)
        column = (cells[at] for _, cells in table.scan())
        if name in dated and name not in as_they_are:
            read = DateReader.fit(column, date_formats.get(name))
            types.append(_unchanged if read.is_ambiguous else partial(_as_date, read))
        elif name in as_they_are or 2 * numbers <= len(first):
            types.append(_unchanged)
        else:
            has_codes = any(isinstance(cell, str) and _CODE.fullmatch(cell.strip()) for cell in column)
            types.append(_unchanged if has_codes else partial(as_number, decimal_comma=table.semicolons))
    return types


def as_number(cell: Any, decimal_comma: bool = False) -> Any:
    if not isinstance(cell, str) or (decimal_comma and "." in cell and "," in cell):
        return cell
    text = cell.strip().replace(",", ".") if decimal_comma else cell.strip()
    if not _NUMBER.fullmatch(text) or len(text.partition(".")[0]) > 15:
        return cell
    return float(text) if "." in text else int(text)


def _as_date(read: DateReader, cell: Any) -> Any:
    return read(cell) or cell


def _unchanged(cell: Any) -> Any:
    return cell
