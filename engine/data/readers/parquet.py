"""Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow
from pyarrow.parquet import ParquetFile

from topotext.engine.data.tables import Record, Table, unique_names
from topotext.engine.errors import InputError

BATCH_ROWS = 4_096


def read_parquet(path: Path) -> Table:
    def scan() -> Iterator[Record]:
        start = 1
        with _opened(path) as file:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                yield from enumerate(zip(*(column.to_pylist() for column in batch.columns), strict=True), start)
                start += batch.num_rows

    with _opened(path) as file:
        columns = unique_names(file.schema_arrow.names)
        return Table(name=path.name, columns=columns, scan=scan, rows_at_most=file.metadata.num_rows)


@contextmanager
def _opened(path: Path) -> Iterator[ParquetFile]:
    try:
        # A buffer, and no reading ahead, keep a large row group out of memory.
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError("Broken Parquet", f"{path.name} cannot be read: {error}", "Export it again.") from error
