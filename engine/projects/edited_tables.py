"""A table with its label edits written into it, in a form that reads back as the same labels."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.tables.cells import cell_text, label_key
from topotext.engine.tables.columns import ORIGIN_COLUMN, column_index
from topotext.engine.tables.label_cells import PARENT_MARK, is_one_hot
from topotext.engine.tables.row_parser import origin_cell
from topotext.engine.tables.table import Record, Table, unique_names
from topotext.engine.tables.writers import labels_cell

Cells = tuple[tuple[str, ...], Iterator[Sequence[Any]]]
"""The column names, and each row's cells."""


def edited_cells(table: Table, edited: Dataset, separator: str | None, parent_column: str | None = None) -> Cells:
    """`edited` is the dataset that was read from `table`, with its edits applied."""
    if parent_column:
        table, edited = _with_parents(table, edited, parent_column)
    if isinstance(edited.label_column, tuple):
        indices = [table.columns.index(name) for name in edited.label_column]
        if is_one_hot(table, indices):
            return _one_hot(table, edited, edited.label_column)
        return table.columns, _spread(table, edited, indices, separator)
    columns = table.columns if edited.label_column else unique_names([*table.columns, "label"])
    index = columns.index(edited.label_column) if edited.label_column else len(table.columns)

    def rows() -> Iterator[Sequence[Any]]:
        for (_, cells), row in zip(table.scan(), edited.rows, strict=True):
            label = labels_cell(row.labels, edited.multi_label, separator)
            # A cell that already names the label keeps its spelling and its type.
            agrees = index < len(cells) and label_key(cell_text(cells[index])) == label_key(cell_text(label))
            yield cells if agrees and not edited.multi_label else [*cells[:index], label, *cells[index + 1 :]]

    return columns, rows()


def with_origin_column(table: Cells, rows: Sequence[Row]) -> Cells:
    """Says how each label came, unless all came in a file, so that they score as before when they are read back."""
    columns, marks = table[0], [*map(origin_cell, rows)]
    if ORIGIN_COLUMN not in columns:
        if not any(marks):
            return table
        columns = (*columns, ORIGIN_COLUMN)
    index = columns.index(ORIGIN_COLUMN)
    return columns, ([*cells[:index], mark, *cells[index + 1 :]] for cells, mark in zip(table[1], marks, strict=True))


def _with_parents(table: Table, edited: Dataset, column: str) -> tuple[Table, Dataset]:
    """Each row's parent goes back into its column. Labels with different parents keep theirs, and leave it empty."""
    index = column_index(table, column, "--parent-column")
    parents: list[str | None] = []
    rows = []
    for row in edited.rows:
        pairs = [label.partition(PARENT_MARK)[::2] for label in row.labels or ()]
        shared = len(dict(pairs)) == 1 and all(child and PARENT_MARK not in child for _, child in pairs)
        parents.append(pairs[0][0] if shared else "" if pairs else None)
        rows.append(replace(row, labels=tuple(child for _, child in pairs)) if shared else row)

    def scan() -> Iterator[Record]:
        for (line, cells), parent in zip(table.scan(), parents, strict=True):
            agrees = parent is None or label_key(cell_text(cells[index])) == label_key(parent)
            yield line, cells if agrees else [*cells[:index], parent, *cells[index + 1 :]]

    return replace(table, scan=scan), replace(edited, rows=rows)


def _spread(table: Table, edited: Dataset, indices: list[int], separator: str | None) -> Iterator[Sequence[Any]]:
    """For columns that each hold a label. One that stays keeps its cell, and those with no room share the last."""
    for (_, cells), row in zip(table.scan(), edited.rows, strict=True):
        written, left = list(cells), {label_key(label): label for label in row.labels or ()}
        for index in indices:
            if left.pop(label_key(cell_text(cells[index])), None) is None:
                written[index] = None
        new = list(left.values())
        for index in indices:
            if new and written[index] is None:
                written[index] = new.pop(0)
        if new or row.labels == ():
            last = [cell_text(written[indices[-1]])] if new else []
            written[indices[-1]] = labels_cell([*last, *new], True, separator)
        yield written


def _one_hot(table: Table, edited: Dataset, names: tuple[str, ...]) -> Cells:
    """A label that the edits added gets a column of its own."""
    added = sorted({label for row in edited.rows for label in row.labels or ()}.difference(names))
    labels = {table.columns.index(name): name for name in names} | dict(enumerate(added, len(table.columns)))

    def rows() -> Iterator[Sequence[Any]]:
        for (_, cells), row in zip(table.scan(), edited.rows, strict=True):
            written = [*cells, *added]
            for index, label in labels.items():
                written[index] = None if row.labels is None else int(label in row.labels)
            yield written

    return unique_names([*table.columns, *added]), rows()
