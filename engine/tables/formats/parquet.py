"""Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow
from pyarrow.parquet import FileMetaData, ParquetFile

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.tables.decoding import LINE_CHARACTERS
from topotext.engine.tables.formats.arrow_values import python_values
from topotext.engine.tables.table import Record, Table, unique_names
from topotext.engine.wording import quoted

BATCH_ROWS = 32
"""Few, since a long text that is stored once may be repeated in every row."""


def read_parquet(path: Path) -> Table:
    def scan() -> Iterator[Record]:
        start = 1
        with _opened(path) as file:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                yield from enumerate(zip(*map(python_values, batch.columns), strict=True), start)
                start += batch.num_rows

    with _opened(path) as file:
        _check_values(file.metadata, path)
        columns = unique_names(file.schema_arrow.names)
        return Table(name=path.name, columns=columns, scan=scan, rows_at_most=file.metadata.num_rows)


def _check_values(metadata: FileMetaData, path: Path) -> None:
    """Refuse, from the footer alone, a column whose mean value is far past the limit on a text."""
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            if column.total_uncompressed_size > LINE_CHARACTERS * max(1, column.num_values):
                raise limits.text_too_long(f"A value of {quoted(column.path_in_schema)} in {path.name}")


@contextmanager
def _opened(path: Path) -> Iterator[ParquetFile]:
    try:
        # A buffer, and no reading ahead, keep a large row group out of memory. As nanoseconds, Spark's timestamps
        # would wrap around after the year 2262.
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us") as file:
            yield file
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError("Broken Parquet", f"{path.name} cannot be read: {error}", "Export it again.") from error
