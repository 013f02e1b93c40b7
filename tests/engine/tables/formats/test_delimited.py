"""A table that the `csv` module wrote is read back cell for cell, and `predict --out` writes exactly its rows."""

import csv
import io
import random
from pathlib import Path

import pytest

from topotext.engine.errors import InputError
from topotext.engine.inference.file_prediction import label_file
from topotext.engine.records.predictions import Prediction
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import guard_formula
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.tables.open_table import open_table

HEADERS = [
    ["text"],
    ["Anliegen"],
    ["text", "label"],
    ["label", "text"],
    ["id", "text", "label"],
    ["Subject", "Body", "Queue"],
    ["Nummer", "Anliegen", "Abteilung", "Notiz"],
    ["Anliegen", "Abteilung"],
    ["text", " label"],
    ["", "message", "team"],
    ["Sent; local time", "What went wrong, and when?", "Team"],
]
PIECES = [*',;\t|"\n\n ', "'so'", "\r\n", "\r", '""', ", ", "Hi,\n", "=", "@", "\ufeff", "\\", "é", "届", "\x85"]
PIECES += ["my oven is cold", "twice", "7", "2025-03-01", "text", "label", "id"]
PIECES += ["__label__a ", '{"a": 1}', "sep=", "```"]


def random_table(generator):
    header = generator.choice(HEADERS)
    pieces = generator.sample(PIECES, generator.randint(2, len(PIECES)))

    def cell():
        kind = generator.random()
        if kind < 0.1:
            return generator.choice(["", "n/a", "question", "Response"])
        if kind < 0.4:
            return generator.choice(["bill", "repair", str(generator.randrange(99))])
        return "".join(generator.choices(pieces, k=generator.randint(1, 8)))

    rows = [[cell() for _ in header] for _ in range(generator.choice([1, 2, 3, 5, 12, 40]))]
    return header, [row for row in rows if any(map(str.strip, row))] or [["bill"] * len(header)]


def written(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def cells_of(path, **options):
    return [list(cells) for _, cells in open_table(Path(path), ReadOptions(**options)).scan()]


def classify(chunks):
    return ([Prediction(text=text, label="a", probabilities={}, confidence=1.0) for text in texts] for texts in chunks)


@pytest.mark.parametrize(("delimiter", "name"), [(",", "a.csv"), (";", "a.csv"), ("|", "a.csv"), ("\t", "a.tsv")])
def test_random_tables_read_back_cell_for_cell(file, tmp_path, delimiter, name):
    for seed in range(150):
        generator = random.Random(f"{delimiter}{seed}")
        header, rows = random_table(generator)
        quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        content = written([header, *rows], delimiter=delimiter, quoting=quoting)
        path = file(name, content, generator.choice(["utf-8", "utf-8-sig"]))
        assert cells_of(path) == rows, content

        options = ReadOptions(text_column=(header[-1].strip(),))
        out = tmp_path / "out.tsv"
        assert len(list(label_file(path, out, options, classify))) == len(rows), content
        with out.open(newline="", encoding="utf-8-sig") as opened:
            copied = [cells[: len(header)] for cells in csv.reader(opened, delimiter="\t")]
        assert copied == [[*map(guard_formula, cells)] for cells in [header, *rows]], content


@pytest.mark.parametrize("delimiter", ",;|")
def test_a_cell_whose_lines_look_like_rows_is_one_cell(file, delimiter):
    rows = [[f"text {n}", "xy"[n % 2]] for n in range(8)]
    rows[2][0] = f"Soon they said{delimiter}x\na screen of 12"
    assert cells_of(file("a.csv", written([["text", "label"], *rows], delimiter=delimiter))) == rows


@pytest.mark.parametrize("last", [3, 6])
def test_a_tsv_is_not_quoted_where_a_cell_would_swallow_rows(file, last):
    rows = [[f"text {n}", "xy"[n % 2]] for n in range(8)]
    rows[2][0], rows[last][0] = '"Soon they said', 'a screen of 12"'
    rows[7][0] = '"Quoted"'
    path = file("a.tsv", "".join("\t".join(row) + "\n" for row in [("text", "label"), *rows]))
    assert cells_of(path) == rows
    assert [(finding.kind, finding.rows) for finding in load_dataset(path).findings] == [("stray_quotes", (4,))]


def test_a_tsv_is_quoted_throughout_where_another_cell_needs_it(file):
    rows = [["pasted\tx\nfrom a sheet", "y"], ['a "new" oven', "x"]]
    path = file("a.tsv", written([["text", "label"], *rows], delimiter="\t"))
    assert cells_of(path) == rows
    assert "read as one cell" in load_dataset(path).findings[0].message


def test_only_the_apostrophe_that_guards_a_formula_is_dropped_and_it_is_written_back(file, tmp_path):
    path = file("a.csv", [["text"], ["'=A1"], ["''@ana"], ["'so'"], ["'-5"]])
    assert cells_of(path) == [["=A1"], ["'@ana"], ["'so'"], ["'-5"]]
    list(label_file(path, tmp_path / "out.csv", ReadOptions(), classify))
    assert [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().split()] == Path(path).read_text().split()


def test_a_csv_with_a_stray_quotation_mark_is_refused(file):
    with pytest.raises(InputError, match=r"Row 3 .* quotation mark"):
        load_dataset(file("a.csv", 'text,label\nfine,a\n"Soon" they said,b\n'))


def test_a_repeated_header_is_no_example_but_stays_among_the_predictions(file, tmp_path):
    path = file("a.csv", rows := [["text", "label"], ["cold", "a"], ["text", "label"], ["late", "b"]])
    dataset = load_dataset(path)
    assert ([row.text for row in dataset.rows], dataset.findings[0].rows) == (["cold", "late"], (3,))
    assert len(list(label_file(path, tmp_path / "out.csv", ReadOptions(), classify))) == len(rows) - 1


def test_rows_above_one_that_holds_known_names_are_kept(file):
    rows = [["The oven is cold", "repair"], ["question", "feedback"], ["Charged twice", "bill"]]
    assert cells_of(file("a.csv", [["Anliegen", "Abteilung"], *rows])) == rows
