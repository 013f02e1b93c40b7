"""A table with its label edits written into it, in a form that reads back as the same labels."""

from collections.abc import Iterator, Sequence
from typing import Any

from topotext.engine.reading.cells import cell_text, label_key
from topotext.engine.reading.tables import Table, unique_names
from topotext.engine.reading.writers import labels_cell
from topotext.engine.records.datasets import Dataset

Cells = tuple[tuple[str, ...], Iterator[Sequence[Any]]]
"""The column names, and each row's cells."""


def edited_cells(table: Table, edited: Dataset, separator: str | None) -> Cells:
    """`edited` is the dataset that was read from `table`, with its edits applied."""
    if isinstance(edited.label_column, tuple):
        return _one_hot(table, edited, edited.label_column)
    columns = table.columns if edited.label_column else unique_names([*table.columns, "label"])
    index = columns.index(edited.label_column) if edited.label_column else len(table.columns)

    def rows() -> Iterator[Sequence[Any]]:
        for (_, cells), row in zip(table.scan(), edited.rows, strict=True):
            label = labels_cell(row.labels, edited.multi_label, separator)
            # A cell that already names the label keeps its spelling and its type.
            agrees = index < len(cells) and label_key(cell_text(cells[index])) == label_key(cell_text(label))
            yield cells if agrees and not edited.multi_label else [*cells[:index], label, *cells[index + 1 :]]

    return columns, rows()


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
