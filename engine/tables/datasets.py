"""From the DATA argument to a dataset."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import ASSETS
from topotext.engine.projects.database import opened
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.records.events import Report
from topotext.engine.settings import ReadOptions, Settings, column_setting
from topotext.engine.tables import catalogue
from topotext.engine.tables.cells import storable
from topotext.engine.tables.columns import find_columns, find_text_columns, options_that_fit
from topotext.engine.tables.formats.grids import empty_file, filled
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.project_table import is_project, project_paths
from topotext.engine.tables.row_parser import RowReader, row_text
from topotext.engine.tables.table import Record, Table

SAMPLE = "sample"
FIND_ALL = ReadOptions()
REPORT_EVERY = 50_000


class Source(NamedTuple):
    """Data as it was read, before its edits."""

    table: Table
    dataset: Dataset


def load_dataset(
    data: str, options: ReadOptions = FIND_ALL, report: Report | None = None, spool: IO[bytes] | None = None
) -> Dataset:
    """Read a file, a folder of labels, a catalogue name or `sample`. `report` may raise to cancel.

    Given a `text_spool`, long texts are kept there instead of in memory.
    """
    path = locate(data, report)
    return dataset_of(open_table(path, options), path, source_of(data), options, report, spool)


def read_source(data: str, given: ReadOptions, report: Report | None = None, usual: ReadOptions = FIND_ALL) -> Source:
    """What is not `given` is read as `usual` says, where this file has those columns."""
    table = open_table(path := locate(data, report), given)
    return Source(table, dataset_of(table, path, source_of(data), _alike(table, given, usual), report))


def load_alike(data: str, given: ReadOptions, usual: ReadOptions, report: Report | None = None) -> Dataset:
    return read_source(data, given, report, usual).dataset


def options_alike(data: str, given: ReadOptions, usual: ReadOptions) -> ReadOptions:
    """Those with which `load_alike` would read it."""
    return _alike(open_table(locate(data), given), given, usual)


def _alike(table: Table, given: ReadOptions, usual: ReadOptions) -> ReadOptions:
    return options_that_fit(replace(usual, encoding=None), table).overridden_by(given)


def usual_reading(settings: Settings, data: str) -> ReadOptions:
    """How a run reads further data."""
    return reading_beside(settings.data, settings.read_options(), data)


def reading_beside(source: str, usual: ReadOptions, data: str) -> ReadOptions:
    """`usual` is how `source` is read. A project holds its labels parsed, so a file's are read as its files' were."""
    if is_project(source) and not is_project(source_of(data)):
        with suppress(TopotextError), opened(Path(source)) as (_, layout):
            # These describe the project's own table, and not the files that it came from.
            files = replace(layout.reading, text_column=(), label_column=None, id_column=None, multi_label=False)
            return files.overridden_by(usual)
    return usual


def list_columns(data: str, options: ReadOptions = FIND_ALL) -> tuple[str, ...]:
    return open_table(locate(data), options).columns


def load_texts(
    data: str, options: ReadOptions, preferred: tuple[str, ...], report: Report | None, beside: int = 0
) -> list[Row]:
    """The texts of a second file as unlabelled rows. It may have other columns and another encoding than the first.

    Its text is in the first file's text columns, `preferred`, where it has them. With none, `options` may name its own.
    The limit on rows counts them together with the `beside` rows of the first.
    """
    try:
        table = open_table(locate(data, report), options)
        indices = find_text_columns(table, FIND_ALL if preferred else options, preferred)
        records = _scan(table, report, beside)
        return [Row(row_text(table, line, cells, indices).strip(), line=line) for line, cells in records]
    except InputError as error:
        raise InputError(f"{error.title} (--unlabelled)", error.cause, error.advice) from error


def source_of(data: str) -> str:
    """A name for DATA that holds from any working directory. The data is not read."""
    path = _existing(data) or project_paths().get(data)
    return str(path.resolve()) if path else data


def locate(data: str, report: Report | None = None) -> Path:
    """The file or folder that DATA names, downloaded if need be. An existing path wins over a name."""
    if path := _existing(data) or project_paths().get(data):
        return path
    if data == SAMPLE:
        return ASSETS / "sample.csv"
    if data in catalogue.names():
        return catalogue.fetch(data, report)
    cause = f"{data!r} is no file, folder or project, and no name in the catalogue."
    advice = "Check the path. `topotext data list` shows the catalogue, and `sample` is always there."
    raise InputError("No such data", cause, advice)


def dataset_of(
    table: Table,
    path: Path,
    source: str,
    options: ReadOptions,
    report: Report | None = None,
    spool: IO[bytes] | None = None,
) -> Dataset:
    if not any(len(cells) > 1 or filled(cells) for _, cells in table.scan()):
        raise empty_file(table.name)
    columns = find_columns(table, options)
    reader = RowReader(table, columns, options, spool)
    for line, cells in _scan(table, report):
        reader.add(line, cells)
    rows = reader.finish()
    return Dataset(
        name=storable(path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem),
        source=source,
        rows=rows,
        multi_label=reader.labels.multi_label or table.multi_label,
        columns=table.columns,
        text_column=tuple(table.columns[index] for index in columns.text),
        label_column=column_setting([table.columns[index] for index in columns.label]),
        id_column=table.columns[columns.id] if columns.id is not None and reader.has_ids else None,
        findings=(
            *table.findings,
            *table.scan_findings(),
            *columns.findings,
            *reader.labels.findings,
            *reader.findings,
        ),
    )


def _existing(data: str) -> Path | None:
    # os.path, unlike pathlib, does not raise on a name too long to be a path or on an unknown `~user`.
    paths = (path for path in (data, os.path.expanduser(data)) if os.path.exists(path))  # noqa: PTH110, PTH111
    return next(map(Path, paths), None)


def _scan(table: Table, report: Report | None, beside: int = 0) -> Iterator[Record]:
    where = f"With the first file, {table.name}" if beside else table.name
    room = limits.TRAINING_ROWS - beside
    if beside:
        table.check_row_count(beside)
    done = 0
    for done, record in enumerate(table.scan(), 1):
        if done > room:  # The quick count misses the blank rows of a single column.
            limits.check_row_count(beside + done, where)
        if report and done % REPORT_EVERY == 0:
            report("read", done, table.rows_at_most, "rows")
        yield record
    if report and done >= REPORT_EVERY:
        report("read", done, done, "rows")
