"""Labelling a file of any size, a chunk at a time."""

import codecs
import io
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.chunks import bounded_chunks
from topotext.engine.errors import InputError
from topotext.engine.records.predictions import Prediction
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.columns import find_text_columns
from topotext.engine.tables.datasets import locate
from topotext.engine.tables.decoding import named_encoding
from topotext.engine.tables.formats.grids import empty_file
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.row_parser import row_text
from topotext.engine.tables.table import Record, Table, unique_names
from topotext.engine.tables.writers import check_destination, labels_cell, writing

ADDED_COLUMNS = ("predicted_label", "confidence", "abstained", "reason")
CHUNK_ROWS = 1_024
CHUNK_CHARACTERS = 2_000_000

Chunk = list[tuple[str, Sequence[Any]]]
"""Each row's text and cells."""


def label_file(
    source: str,
    out: Path | None,
    options: ReadOptions,
    classify: Callable[[Iterator[list[str]]], Iterator[list[Prediction]]],
    preferred_text_column: tuple[str, ...] = (),
    warn: Callable[[str], object] = lambda message: None,
    further_columns: Mapping[str, str] = MappingProxyType({}),
) -> Iterator[Prediction]:
    """A prediction for each row of `source`, in order. `out` appears once the last has been consumed.

    A missing file or column, or a bad `out`, is refused by this call itself, before `classify` is needed. That answers
    chunks of texts in order, and may read a few ahead. `warn` is told what reading noticed, such as a guessed encoding.
    `further_columns` are written last: each heading, with the field of a `Prediction` that goes under it.
    """
    if source == "-":
        if out:
            check_destination(out, None)
            _refuse_redirected_input(out)
        table = Table(name="standard input", columns=("text",), scan=lambda: iter(()), rows_at_most=0)
        chunks = _input_chunks(table, named_encoding(options.encoding or "utf-8"))
    else:
        path = locate(source)
        if out:
            check_destination(out, path)
        table = open_table(path, options, any_size=True)
        if next(table.scan(), None) is None:
            raise empty_file(table.name)
        chunks = _chunks(table, table.scan(), find_text_columns(table, options, preferred_text_column))

    waiting: deque[Chunk] = deque()

    def texts() -> Iterator[list[str]]:
        for chunk in chunks:
            waiting.append(chunk)
            yield [text.strip() for text, _ in chunk]

    def predictions() -> Iterator[Prediction]:
        for finding in table.findings:
            warn(finding.message)
        # JSON Lines can hold nested fields as they came. A table gets a column for each as well.
        kept = len(table.columns) - (table.nested if out and out.suffix.lower() == ".jsonl" else 0)
        columns = unique_names([*table.columns[:kept], *ADDED_COLUMNS, *further_columns])
        form = table.from_spreadsheet, table.semicolons, table.header
        with writing(out, columns, *form) if out else nullcontext() as write:
            for answers in classify(texts()):
                for (text, cells), answer in zip(waiting.popleft(), answers, strict=True):
                    if write:
                        further = (getattr(answer, field) for field in further_columns.values())
                        write([*cells[:kept], *_added_cells(answer, options.label_separator), *further])
                    yield replace(answer, text=text)
        for finding in table.scan_findings():
            warn(finding.message)

    return predictions()


def _added_cells(answer: Prediction, separator: str | None) -> list[Any]:
    label = answer.label if answer.labels is None else labels_cell(answer.labels, True, separator)
    return [label, round(answer.confidence, 6), answer.abstained, answer.reason]


def _chunks(table: Table, records: Iterator[Record], indices: tuple[int, ...]) -> Iterator[Chunk]:
    rows = ((row_text(table, line, cells, indices), cells) for line, cells in records)
    return bounded_chunks(rows, CHUNK_ROWS, CHUNK_CHARACTERS, lambda row: len(row[0]))


def _input_chunks(table: Table, encoding: str) -> Iterator[Chunk]:
    """The lines that have arrived so far, so that a slow pipe or a typist is answered at once."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    unfinished, number, ended = "", 1, False
    while not ended:
        block = sys.stdin.buffer.read1(1 << 16)  # type: ignore[union-attr]
        ended = not block
        *lines, unfinished = (unfinished + decoder.decode(block, final=ended)).split("\n")
        limits.check_text_length(unfinished, f"The start of line {number + len(lines):,}")
        if ended and unfinished:
            lines.append(unfinished)
        yield from _chunks(table, enumerate(([line.lstrip("\ufeff")] for line in lines), number), (0,))
        number += len(lines)


def _refuse_redirected_input(out: Path) -> None:
    with suppress(OSError):  # There is no such file yet, or standard input is no file.
        if os.path.samestat(os.fstat(sys.stdin.fileno()), out.stat()):
            raise InputError("Cannot write over the input", f"{out} is also standard input.", "Give another path.")
