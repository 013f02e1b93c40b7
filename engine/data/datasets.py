"""From DATA, as people name it, to a dataset."""

import csv
import json
from collections.abc import Callable
from pathlib import Path

from topotext.engine.config import ReadOptions
from topotext.engine.errors import InputError
from topotext.engine.files import ASSETS
from topotext.engine.records.rows import Dataset, Row

Report = Callable[[str, int, int, str], None]


def _records(data: str) -> tuple[str, list[dict]]:
    path = Path(data).expanduser()
    source = str(path.resolve())
    if not path.exists() and data == "sample":
        path, source = ASSETS / "sample.csv", data
    if not path.is_file():
        raise InputError("No such data", f"There is no file {data}.", "Check the path.")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return source, [json.loads(line) for line in file] if path.suffix == ".jsonl" else list(csv.DictReader(file))


def list_columns(data: str, options: ReadOptions = ReadOptions()) -> tuple[str, ...]:
    return tuple(_records(data)[1][0])


def load_dataset(data: str, options: ReadOptions = ReadOptions(), report: Report | None = None) -> Dataset:
    source, records = _records(data)
    if not records:
        raise InputError("Empty file", f"{data} has no rows.")
    multi_label = "labels" in records[0]
    rows = []
    for line, record in enumerate(records, 2):
        label = record.get("labels" if multi_label else "label")
        labels = None if label in (None, "") else tuple(sorted(label)) if multi_label else (str(label),)
        rows.append(Row(record["text"].strip(), labels, None, line, record.get("split") or None))
    return Dataset(
        name=Path(data).stem,
        source=source,
        rows=rows,
        multi_label=multi_label,
        columns=tuple(records[0]),
        text_column=("text",),
        label_column="labels" if multi_label else "label",
    )


def load_texts(data: str, options: ReadOptions, preferred: tuple[str, ...], report: Report | None) -> list[Row]:
    return [Row(row.text, line=row.line) for row in load_dataset(data, options, report).rows]
