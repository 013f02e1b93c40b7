import csv
import io
import json
import os
import sys
import tracemalloc
import zipfile
from collections import deque
from datetime import date
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook

from topotext.engine.errors import InputError
from topotext.engine.inference import file_prediction as labelling
from topotext.engine.inference.file_prediction import label_file
from topotext.engine.records.predictions import Prediction
from topotext.engine.settings import ReadOptions
from topotext.engine.tables import decoding, writers
from topotext.engine.tables.datasets import load_dataset

ODD = ["=1+1", "", "@all", "-5", "'=kept", "\x1b[2J\x07 hi", "<r>x & y</r>", "_x000A_", 'a,"b"\n\tc', "007", "🙂 届く"]


def classify(chunks):
    return map(classify_chunk, chunks)


def classify_chunk(texts):
    """Labels a text with its length, and abstains on a blank."""
    return [
        Prediction(text=text, label=str(len(text)), probabilities={}, confidence=0.5)
        if text
        else Prediction(text=text, probabilities={}, confidence=0.0, abstained=True, reason="blank")
        for text in texts
    ]


def label(source, out=None, preferred=(), **options):
    return list(label_file(source, out, ReadOptions(**options), classify, preferred))


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture
def odd(file):
    return file("odd.jsonl", "".join(json.dumps({"n": n, "text": text}) + "\n" for n, text in enumerate(ODD)))


def test_rows_order_and_columns_are_kept(file, tmp_path, monkeypatch):
    monkeypatch.setattr(labelling, "CHUNK_ROWS", 2)
    rows = [["zip", "text", "reason"], ["007", "abc\n", "mine"], ["1", " ", ""], ["2", "ab", "x"]]
    predictions = label(file("in.csv", rows), tmp_path / "out.csv")
    assert [(each.text, each.label) for each in predictions] == [("abc\n", "3"), (" ", None), ("ab", "2")]
    assert read_csv(tmp_path / "out.csv") == [
        [*rows[0], "predicted_label", "confidence", "abstained", "reason_2"],
        [*rows[1], "3", "0.5", "false", ""],
        [*rows[2], "", "0", "true", "blank"],
        [*rows[3], "2", "0.5", "false", ""],
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx", "out.jsonl"])
def test_text_stays_text(odd, tmp_path, name):
    label(odd, tmp_path / name)
    assert [row.text for row in load_dataset(str(tmp_path / name)).rows] == ODD


def test_no_cell_is_a_formula(odd, tmp_path):
    label(odd, tmp_path / "out.csv")
    assert [row[1] for row in read_csv(tmp_path / "out.csv")[1:5]] == ["'=1+1", "", "'@all", "-5"]
    label(odd, tmp_path / "out.xlsx")
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")


def test_other_columns_keep_their_types(tmp_path):
    source = tmp_path / "in.parquet"
    columns = {"text": ["a"], "day": [date(2024, 3, 1)], "big": [2**60 + 1], "score": [float("nan")], "tags": [["x"]]}
    pyarrow.parquet.write_table(pyarrow.table(columns), source)
    label(str(source), tmp_path / "out.jsonl")
    written = json.loads((tmp_path / "out.jsonl").read_text())
    assert list(written.values()) == ["a", "2024-03-01", 2**60 + 1, None, ["x"], "1", 0.5, False, None]
    label(str(source), tmp_path / "out.xlsx")
    cells = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0).to_python()[1]
    assert cells == ["a", date(2024, 3, 1), str(2**60 + 1), "", '["x"]', "1", 0.5, False, ""]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.jsonl"])
def test_half_a_surrogate_pair_is_written(file, tmp_path, name):
    (prediction,) = label(file("in.jsonl", '{"text": "a \\ud83d"}\n'), tmp_path / name)
    assert prediction.text == load_dataset(str(tmp_path / name)).rows[0].text == "a �"


def test_xlsx_refuses_what_it_would_cut(file, tmp_path, monkeypatch):
    out = Path(file("out/out.xlsx", "an earlier result"))
    with pytest.raises(InputError, match="Row 3 has a text of 40,000"):
        label(file("long.txt", "short\n" + "a" * 40_000), out)
    monkeypatch.setattr(writers, "XLSX_ROWS", 3)
    with pytest.raises(InputError, match="holds 3 rows"):
        label(file("many.txt", "a\nb\nc\n"), out)
    assert (list(out.parent.iterdir()), out.read_text()) == ([out], "an earlier result")


def test_the_run_s_columns_are_used_where_the_file_has_them(file):
    both = file("a.csv", "Subject,Body\nhello,there\n")
    assert label(both, preferred=("subject", "body"))[0].text == "hello\nthere"
    assert label(both, preferred=("subject", "body"), text_column=("Body",))[0].text == "there"
    assert label(file("b.csv", "id,text\n1,hi\n"), preferred=("subject", "body"))[0].text == "hi"


def test_bad_input_is_refused_by_the_call_itself(file, tmp_path):
    source = file("in.csv", "text\nhello\n")
    os.link(source, tmp_path / "linked.csv")
    for data, out, columns, message in [
        ("missing.csv", None, (), "No such data"),
        (source, None, ("body",), "No column"),
        (source, Path(source), (), "over the input"),
        (source, tmp_path / "linked.csv", (), "over the input"),
        (source, tmp_path / "out.doc", (), "Unknown format"),
        (source, tmp_path / "nowhere" / "out.csv", (), "no folder"),
    ]:
        with pytest.raises(InputError, match=message):
            label_file(data, out, ReadOptions(text_column=columns), classify)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbftext\r\n\nbad \xff\nlast")))
    assert [each.text for each in label("-")] == ["text", "", "bad �", "last"]


def test_a_line_is_answered_before_the_pipe_closes(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        pipe.write(b"first\nsec")
        predictions = label_file("-", None, ReadOptions(), classify)
        assert next(predictions).text == "first"
        pipe.write(b"ond\n")
        assert next(predictions).text == "second"


@pytest.mark.parametrize(("name", "line"), [("in.csv", "{n},{text}\n"), ("in.jsonl", '{{"text": "{text} {n}"}}\n')])
def test_memory_is_flat(file, tmp_path, monkeypatch, name, line):
    monkeypatch.setattr(labelling, "CHUNK_ROWS", 100)
    monkeypatch.setattr(decoding, "BLOCK", 1 << 14)

    def peak(rows):
        lines = (line.format(n=n, text="some words " * 90) for n in range(rows))
        source = file(name, "id,text\n" * name.endswith("csv") + "".join(lines))
        tracemalloc.start()
        deque(label_file(source, tmp_path / "out.jsonl", ReadOptions(), classify), maxlen=0)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(3_000) < 1.2 * peak(600)
