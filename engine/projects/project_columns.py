"""How a file's columns become a project's."""

import re
import secrets
from collections.abc import Sequence

from msgspec.structs import replace

from topotext.engine.projects.database import Layout
from topotext.engine.projects.row_matching import id_key
from topotext.engine.settings import ReadOptions, column_names
from topotext.engine.tables.cells import storable
from topotext.engine.tables.columns import has_columns, plain_name
from topotext.engine.tables.contents import first_values
from topotext.engine.tables.datasets import Source
from topotext.engine.tables.table import unique_names

_CODE = re.compile(r"[\w#:/.=+{}-]{1,200}")
_DATE_OR_DECIMAL = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(T.*)?|\d\d?-[A-Za-z]{3}-\d+|\d+:\d\d.*|[-+]?\d*\.\d+")
_FEW_ROWS = 5


def _longest_text_column(source: Source) -> str:
    values = dict(zip(source.table.columns, first_values(source.table), strict=True))
    return max(source.dataset.text_column, key=lambda name: sum(map(len, values[name])))


def guess_id_column(source: Source) -> str | None:
    """The first column that holds ids, of those that are not read as anything else."""
    table, dataset = source
    values, taken = first_values(table), {*dataset.text_column, *column_names(dataset.label_column)}
    rows = max(map(len, values))
    found = (name for name, its in zip(table.columns, values, strict=True) if name not in taken and _are_ids(its, rows))
    return next(found, None)


def _are_ids(values: Sequence[str], rows: int) -> bool:
    """Another code in nearly every row. Dates, amounts and addresses are none, and small numbers must be in order."""
    ids = list(dict.fromkeys(id_key(value) or "" for value in values))
    if 20 * len(ids) < 19 * rows or not all(
        _CODE.fullmatch(each) and not _DATE_OR_DECIMAL.fullmatch(each) for each in ids
    ):
        return False
    if not all(map(str.isdecimal, ids)):
        is_numbered = 2 * sum(any(map(str.isdigit, each)) for each in ids) > len(ids)
        return is_numbered and (len(ids) >= _FEW_ROWS or min(map(len, ids)) >= 4)
    numbers = [*map(int, ids)]
    if len(numbers) > 1 and max(numbers) - min(numbers) < len(numbers):
        return True
    is_in_order = len(numbers) >= _FEW_ROWS and sorted(numbers) in (numbers, numbers[::-1])
    return is_in_order or (min(map(len, ids)) >= 4 and len({*map(len, ids)}) == 1)


def first_layout(source: Source | None, reading: ReadOptions, first_key: int | None) -> Layout:
    if source:
        dataset, main = source.dataset, _longest_text_column(source)
        labels = column_names(dataset.label_column)
        columns = [storable(name) for name in source.table.columns if name not in labels[1:]]
        texts, id_column = dataset.text_column, dataset.id_column
        reading = replace(reading, label_column=dataset.label_column, encoding=None)
    else:
        columns, labels, main, texts, id_column = ["id", "text"], (), "text", ("text",), "id"
    if len(labels) != 1:
        columns = list(unique_names([*(name for name in columns if name not in labels), "label"]))
    return Layout(
        columns=columns,
        text_columns=texts,
        main_column=main,
        label_column=labels[0] if len(labels) == 1 else columns[-1],
        id_column=id_column,
        first_key=first_key or (1 + secrets.randbits(20)) << 32,
        reading=reading,
    )


def map_columns(source: Source, layout: Layout) -> dict[int, str]:
    """The project's name for each of the file's columns but those of labels. A new column is added to the project."""
    table, dataset = source
    roles = {} if has_columns(table, [layout.main_column]) else {_longest_text_column(source): layout.main_column}
    own_id = dataset.id_column
    if not own_id and not (layout.id_column and has_columns(table, [layout.id_column])):
        own_id = guess_id_column(source)
        if layout.id_column and own_id and plain_name(own_id) in map(plain_name, layout.columns):
            own_id = None  # It is another of the project's columns.
    if own_id and layout.id_column:
        roles[own_id] = layout.id_column
    free = {plain_name(name): name for name in layout.columns if name not in (layout.label_column, *roles.values())}
    names = {}
    for index, name in enumerate(table.columns):
        if name not in column_names(dataset.label_column):
            is_ours = name in layout.columns and name not in (layout.label_column, *roles.values())
            names[index] = roles.get(name) or (name if is_ours else free.get(plain_name(name), ""))
            if not names[index] or list(names.values()).count(names[index]) > 1:
                names[index] = unique_names([*layout.columns, storable(name)])[-1]
                layout.columns.append(names[index])
            if name == own_id and not layout.id_column:
                layout.id_column, layout.id_was_guessed = names[index], not dataset.id_column
    return names
