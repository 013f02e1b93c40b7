"""Each way of reading takes data that is at a limit, and refuses data past one before it holds the rows."""

import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter

from topotext.engine import limits, presets
from topotext.engine.errors import InputError
from topotext.engine.inference.file_prediction import label_file
from topotext.engine.settings import ReadOptions
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables import datasets
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.tables.formats import objects, parquet, sheets
from topotext.engine.tables.row_parser import RowReader

FORMATS = ["csv", "json", "jsonl", "xlsx", "parquet", "fasttext", "folder"]


def never(*_):
    pytest.fail("It read on.")


def rows_of(count):
    return [(f"text number {n}", "ab"[n % 2]) for n in range(count)]


@pytest.fixture
def saved(file, tmp_path):
    def saved(kind, rows):
        path, items = tmp_path / f"data.{kind}", [{"text": text, "label": label} for text, label in rows]
        if kind == "xlsx":
            with xlsxwriter.Workbook(path) as workbook:
                sheet = workbook.add_worksheet()
                for number, row in enumerate([("text", "label"), *rows]):
                    sheet.write_row(number, 0, row)
        elif kind == "parquet":
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(items), path)
        elif kind == "folder":
            for number, (text, label) in enumerate(rows):
                file(f"{path.name}/{label}/{number}.txt", text)
        else:
            contents = {
                "csv": [("text", "label"), *rows],
                "json": json.dumps(items),
                "jsonl": "\n\n".join(map(json.dumps, items)),
                "fasttext": "".join(f"__label__{label} {text}\n" for text, label in rows),
                "txt": "".join(f"{text}\n" for text, _ in rows),
            }
            file(path.name, contents[kind])
        return str(path)

    return saved


@pytest.mark.parametrize("kind", [*FORMATS, "txt"])
def test_rows(saved, monkeypatch, kind):
    monkeypatch.setattr(limits, "TRAINING_ROWS", 3)
    assert len(load_dataset(saved(kind, rows_of(3))).rows) == 3
    monkeypatch.setattr(RowReader, "add", never)
    with pytest.raises(InputError, match="more than the limit of 3 rows"):
        load_dataset(saved(kind, rows_of(4)))


@pytest.mark.parametrize("kind", [*FORMATS, "txt"])
def test_characters(saved, monkeypatch, kind):
    monkeypatch.setattr(limits, "TEXT_CHARACTERS", 13)
    assert len(load_dataset(saved(kind, rows_of(10))).rows) == 10
    with pytest.raises(InputError, match="Text too long"):
        load_dataset(saved(kind, rows_of(11)))


@pytest.mark.parametrize("kind", FORMATS)
def test_labels(saved, monkeypatch, kind):
    monkeypatch.setattr(limits, "LABELS", 2)
    rows = [*rows_of(2), ("another spelling", "A")]
    assert len(load_dataset(saved(kind, rows)).rows) == 3
    monkeypatch.setattr(RowReader, "finish", never)
    with pytest.raises(InputError, match="more than the limit of 2 labels"):
        load_dataset(saved(kind, [*rows, ("a third label", "c")]))


def test_a_csv_counts_rows_and_not_lines(file, monkeypatch):
    monkeypatch.setattr(limits, "TRAINING_ROWS", 3)
    assert len(load_dataset(file("a.csv", "text,label\n" + '"two\nlines",x\n' * 3)).rows) == 3
    with pytest.raises(InputError, match="Too many rows"):
        load_dataset(file("b.csv", "text\none\n\n\ntwo\n"))


@pytest.mark.parametrize("kind", ["json", "jsonl"])
def test_json_is_refused_undecoded_except_for_prediction(saved, monkeypatch, kind):
    monkeypatch.setattr(limits, "TRAINING_ROWS", 3)
    path = saved(kind, rows_of(5))
    label_file(path, None, ReadOptions(), never)
    monkeypatch.setattr(objects, "_decode", never)
    with pytest.raises(InputError, match="Too many rows"):
        load_dataset(path)


@pytest.mark.parametrize("block", [1, 2, 3, 7, 1000])
def test_json_is_measured_alike_wherever_a_block_ends(file, monkeypatch, block):
    monkeypatch.setattr(limits, "TRAINING_ROWS", 3)
    monkeypatch.setattr(objects, "BLOCK", block)
    items = [{"text": text} for text in ('a",,,,,"[', "b\\", ',,,,,\\"}')]
    assert len(load_dataset(file("a.json", json.dumps({"rows": items}))).rows) == 3
    monkeypatch.setattr(objects, "_decode", never)
    with pytest.raises(InputError, match="Too many rows"):
        load_dataset(file("b.json", json.dumps({"rows": items * 2})))


def test_a_huge_string_in_json_is_refused_undecoded(file, monkeypatch):
    for name, value in (("BLOCK", 10), ("LINE_CHARACTERS", 50), ("_decode", never)):
        monkeypatch.setattr(objects, name, value)
    with pytest.raises(InputError, match="Text too long"):
        load_dataset(file("a.json", json.dumps([{"text": "a" * 100}], indent=1)))


def test_unlabelled_rows_count_with_the_labelled(saved, file, monkeypatch):
    monkeypatch.setattr(limits, "TRAINING_ROWS", 8)
    pool = file("pool.txt", "one more\nand another\n")
    settings = presets.resolve({"model": "tfidf", "data": saved("csv", rows_of(6)), "unlabelled": pool})
    assert len(prepare_split(settings)[1].rows) == 8
    file("pool.txt", "a" * (limits.TEXT_CHARACTERS + 1))
    with pytest.raises(InputError, match=r"Text too long \(--unlabelled\)"):
        prepare_split(settings)
    file("pool.txt", "one more\nand another\nand a third\n")
    monkeypatch.setattr(datasets, "row_text", never)
    with pytest.raises(InputError, match=r"Too many rows \(--unlabelled\)"):
        prepare_split(settings)


@pytest.mark.parametrize("kind", ["json", "xlsx", "json.gz"])
def test_a_file_that_is_read_whole_is_measured_unpacked(saved, file, monkeypatch, kind):
    rows = [("a" * 5_000, "a")] * 2
    path = (
        file("a.json.gz", gzip.compress(json.dumps([("text", "label"), *rows]).encode()))
        if kind == "json.gz"
        else saved(kind, rows)
    )
    assert len(load_dataset(path).rows) == 2
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 9_000)
    monkeypatch.setattr(objects, "_decode", never)
    monkeypatch.setattr(sheets, "CalamineWorkbook", None)
    with pytest.raises(InputError, match="File too large"):
        load_dataset(path)


def test_a_sheet_is_measured_before_it_is_parsed(saved, monkeypatch):
    monkeypatch.setattr(limits, "SHEET_CELLS", 8)
    assert len(load_dataset(saved("xlsx", rows_of(3))).rows) == 3
    monkeypatch.setattr(sheets, "CalamineWorkbook", None)
    with pytest.raises(InputError, match="limit of 8 cells"):
        load_dataset(saved("xlsx", rows_of(4)))


@pytest.mark.parametrize(("module", "limit"), [(limits, "TRAINING_ROWS"), (parquet, "LINE_CHARACTERS")])
def test_parquet_is_refused_from_its_footer(saved, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 3)
    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "iter_batches", never)
    with pytest.raises(InputError, match="more than the limit"):
        load_dataset(saved("parquet", rows_of(4)))


def test_columns(file, monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 2)
    for path in (file("a.csv", "text,label,id\na,b,c\n"), file("a.jsonl", '{"text": "a", "b": 1}\n{"c": 1}\n')):
        with pytest.raises(InputError, match="Too many columns"):
            load_dataset(path)
