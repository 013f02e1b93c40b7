"""What an API returns: records under one key among several, with fields inside fields."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec.structs import replace

from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import storable, without_connection
from topotext.engine.tables.columns import asked_columns, is_column_name, is_label_name, is_text_name, plain_name
from topotext.engine.tables.contents import is_prose
from topotext.engine.tables.table import HEAD_ROWS, Record, Table

DEPTH = 6
MOST_FIELDS = 2_000
"""An object with more, over all rows, is a map whose keys are data, and stays one cell."""
_RECORDS_SAMPLED = 50
_PAGING = {
    "count",
    "total",
    "page",
    "next",
    "offset",
    "limit",
    "cursor",
    "start",
    "more",
    "links",
    "paging",
    "pagination",
}


def with_nested_fields(table: Table, options: ReadOptions) -> Table:
    """The table with a further column for each field of its objects, named as in `fields.summary`."""
    if table.header:
        return table
    head = islice(table.scan(), HEAD_ROWS)
    holding = {index for _, cells in head for index, cell in enumerate(cells) if isinstance(cell, dict)}
    # An object under a label's name is that label, or a score for each, unless one of its fields is asked for.
    opened = {name.partition(".")[0] for name in asked_columns(options) if "." in name}
    holding = {at for at in holding if table.columns[at] in opened or not is_label_name(table.columns[at])}
    found: dict[int, dict[str, None]] = {index: {} for index in sorted(holding)}

    def fields(cells: Any, index: int) -> dict[str, Any]:
        return dict(_leaves(cells[index], table.columns[index])) if isinstance(cells[index], dict) else {}

    for _, cells in table.scan() if found else ():
        for index in list(found):
            found[index].update(dict.fromkeys(fields(cells, index)))
            if len(found[index]) > MOST_FIELDS:
                del found[index]
    names = list(dict.fromkeys(name for own in found.values() for name in own if name not in table.columns))

    def scan() -> Iterator[Record]:
        for line, cells in table.scan():
            own = {name: cell for index in found for name, cell in fields(cells, index).items()}
            yield line, [*cells, *map(own.get, names)]

    return replace(table, columns=(*table.columns, *names), scan=scan, nested=len(names)) if names else table


def record_lists(document: dict[str, Any], options: ReadOptions) -> dict[str, list[Any]]:
    """The lists of objects that hold texts, by their dotted keys, the likeliest to be the records first."""
    lists = {
        name: value
        for name, value in _leaves(document, "")
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    merits = {name: _merit(records, options) for name, records in lists.items()}
    return {name: lists[name] for name in sorted(lists, key=merits.__getitem__, reverse=True) if any(merits[name])}


def page_records(item: Any, options: ReadOptions) -> list[Any]:
    """The records of one page of results, where a file holds several pages. Anything else is one record."""
    is_page = (
        isinstance(item, dict)
        and not any(is_column_name(key, options) for key in item)
        and any(_PAGING.intersection(plain_name(key).split()) for key in item)
        and not any(isinstance(value, str) and is_prose([value]) for value in item.values() if value)
    )
    return next(iter(record_lists(item, options).values()), []) if is_page else [item]


def _merit(records: list[Any], options: ReadOptions) -> tuple[int, ...]:
    """In order: a column that was asked for, prose under a text's name, a label beside it, and how much text."""
    sample = [leaf for record in records[:_RECORDS_SAMPLED] for leaf in _leaves(record, "")]
    prose = [(key, cell) for key, cell in sample if isinstance(cell, str) and cell and is_prose([cell])]
    names, of_prose = ({key.rpartition(".")[2] for key, _ in leaves} for leaves in (sample, prose))
    return (
        any(is_column_name(key, options, usual=False) for key in dict(sample)),
        any(map(is_text_name, of_prose)),
        bool(prose) and any(map(is_label_name, names)),
        len(prose) * len(records) // min(len(records), _RECORDS_SAMPLED),
        any(map(is_text_name, names)),
    )


def _leaves(value: Any, name: str, depth: int = DEPTH) -> Iterator[tuple[str, Any]]:
    """Each value that is no object, with its dotted name."""
    value = without_connection(value)
    if not isinstance(value, dict) or not depth:
        yield name, value
    elif value.get("type") == "doc" and "content" in value:
        yield name, _rich_text(value).strip()
    else:
        for key, inner in value.items():
            yield from _leaves(inner, f"{name}.{storable(key)}" if name else storable(key), depth - 1)


def _rich_text(node: Any) -> str:
    """The words of a document tree, as Jira and other editors store a description."""
    if not isinstance(node, dict):
        return ""
    if isinstance(node.get("content"), list):
        return "".join(map(_rich_text, node["content"])).rstrip("\n") + "\n"
    return "\n" if node.get("type") == "hardBreak" else str(node.get("text", ""))
