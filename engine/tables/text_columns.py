"""A record with named fields, such as a subject and a body, as the one text that a file's row would give."""

from collections.abc import Mapping, Sequence
from typing import Any

from topotext.engine.errors import InputError
from topotext.engine.tables.columns import ID_NAMES, plain_name
from topotext.engine.tables.row_parser import row_text
from topotext.engine.tables.table import Table
from topotext.engine.wording import listing, quoted

_RECORDS = Table(name="the records", columns=(), scan=lambda: iter(()), rows_at_most=0)


def keys_for(columns: Sequence[str], keys: Sequence[Any]) -> list[Any]:
    """Each column's key, or None. As in a file's header, case and punctuation do not count."""
    if all(column in keys for column in columns):
        return list(columns)
    plain = {plain_name(str(key)): key for key in reversed(keys)}
    return [column if column in keys else plain.get(plain_name(column)) for column in columns]


def cells_of(record: Mapping[Any, Any], columns: Sequence[str], number: int) -> list[Any]:
    """A field that is left out is blank. A record with none of them may have the whole `text` instead."""
    keys = keys_for(columns, list(record))
    if any(key is not None for key in keys):
        return [record.get(key) for key in keys]
    if "text" in record:
        return [record["text"]]
    wanted = listing([quoted(column) for column in columns or ["text"]])
    raise InputError("No text in a record", f"Record {number:,} has none of the text columns.", f"Give {wanted}.")


def id_of(record: Mapping[Any, Any], column: str | None) -> Any:
    """Its `id`, or else the value of `column` or, where that is not known, of a field with a usual name for an id."""
    if "id" in record:
        return record["id"]
    keys = keys_for([column, "id"] if column else ["id", *sorted(ID_NAMES)], list(record))
    return next((record[key] for key in keys if key is not None), None)


def joined(cells: Sequence[Any], number: int) -> str:
    return row_text(_RECORDS, number, cells, tuple(range(len(cells))))
