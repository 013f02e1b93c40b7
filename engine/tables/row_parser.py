"""From a table's cells to rows: texts, labels, ids and splits."""

from collections.abc import Sequence
from typing import IO, Any, get_args

from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Finding, Origin, Row
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import cell_text, storable
from topotext.engine.tables.columns import SPLIT_NAMES, Columns
from topotext.engine.tables.label_cells import LabelReader
from topotext.engine.tables.spooled_texts import spooled
from topotext.engine.tables.table import Table
from topotext.engine.wording import quoted

_ORIGINS: tuple[Origin, ...] = get_args(Origin)


def origin_cell(row: Row) -> str | None:
    """For the column `ORIGIN_COLUMN`."""
    words = [row.origin] * (row.origin != "file") + ["example"] * row.shown + ["suspect"] * row.suspected
    return " ".join(words) if words and row.labels is not None else None


def _with_origin(row: Row, cell: Any) -> Row:
    words = cell_text(cell).split()
    origin = next((each for each in _ORIGINS if each in words), row.origin)
    return replace(row, origin=origin, shown="example" in words, suspected="suspect" in words)


def row_text(table: Table, line: int, cells: Sequence[Any], indices: tuple[int, ...]) -> str:
    """A row's text with its outer white space. Several columns are joined by line breaks."""
    if len(indices) == 1:
        text = cell_text(cells[indices[0]])
    else:
        text = "\n".join(part for index in indices if (part := cell_text(cells[index]).strip()))
    if len(text) > limits.TEXT_CHARACTERS:
        limits.check_text_length(text, f"Row {line:,} of {table.name}")
    return storable(text.replace("\r\n", "\n").replace("\r", "\n"))


class RowReader:
    """Makes the rows one by one, and then makes the checks that need the whole file."""

    def __init__(self, table: Table, columns: Columns, options: ReadOptions, spool: IO[bytes] | None = None) -> None:
        self.spool = spool
        self.table = table
        self.columns = columns
        self.options = options
        self.labels = LabelReader(table, columns.label, options, columns.parent)
        self.has_ids = columns.id is not None
        self.findings: list[Finding] = []
        self._rows: list[Row] = []
        self._unknown_split: tuple[int, str] | None = None

    def add(self, line: int, cells: Sequence[Any]) -> None:
        columns = self.columns
        text = row_text(self.table, line, cells, columns.text).strip()
        labels = self.labels.read(line, cells) if columns.label else None
        row_id = split = None
        if columns.id is not None:
            row_id = storable(cell_text(cells[columns.id]).strip()) or None
        if columns.split is not None:
            name = cell_text(cells[columns.split]).strip()
            split = SPLIT_NAMES.get(name.casefold())
            if name and not split:
                self._unknown_split = self._unknown_split or (line, name)
        key = self.table.first_key and self.table.first_key + line
        row = Row(text, labels, row_id, line, split, key=key)
        if columns.origin is not None and labels is not None:
            row = _with_origin(row, cells[columns.origin])
        self._rows.append(spooled(row, self.spool) if self.spool else row)

    def finish(self) -> list[Row]:
        self._check_splits()
        self._check_ids()
        self.labels.finish(self._rows)
        return self._rows

    def _check_splits(self) -> None:
        if not self._unknown_split:
            return
        line, name = self._unknown_split
        if any(row.split for row in self._rows):
            cause = f"Row {line:,} of {self.table.name} has {quoted(name)} in its split column."
            raise InputError("Unknown split", cause, "Write train, validation or test there, or rename the column.")
        message = f"The split column holds {quoted(name)}, not train, validation or test, so it is not used."
        self.findings.append(Finding("split_column", message, (line,)))

    def _check_ids(self) -> None:
        """An id that two texts share would carry an edit to the wrong row."""
        if self.columns.id is None or self.table.ids_may_repeat:
            return
        first: dict[str, Row] = {}
        for row in self._rows:
            if (
                row.id is not None
                and (earlier := first.setdefault(row.id, row)) is not row
                and earlier.text != row.text
            ):
                cause = f"Rows {earlier.line:,} and {row.line:,} have the id {quoted(row.id)} and different texts."
                if self.options.id_column:
                    raise InputError("Repeated id", cause, "Give --id-column a column that tells rows apart.")
                self.findings.append(Finding("id_column", f"{cause} Label edits go by text.", (earlier.line, row.line)))
                self._rows = [replace(row, id=None) for row in self._rows]
                self.has_ids = False
                return
