"""Saved in any ordinary way, a file gives the same rows as the clean one, or a message that names the cause."""

import csv
import gzip
import io
import json
import sys
import zipfile
import zlib

import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from topotext.engine.errors import InputError
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset

ROWS = [
    ("The crème brûlée cost 9 €, twice", "bill"),
    ('He said "soon"; it never came', "wait"),
    ("Où est ma table", "wait"),
    ("Wrong total on the bill", "bill"),
]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
OBJECTS = [{"text": text, "label": label} for text, label in ROWS]


def delimited(delimiter=",", header=("text", "label"), rows=ROWS, **format):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, **format).writerows([header, *rows] if header else rows)
    return out.getvalue()


def pairs(path, **options):
    return [(row.text, row.labels and row.labels[0]) for row in load_dataset(path, ReadOptions(**options)).rows]


SAVED = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(";"),
    "pipes.csv": delimited("|"),
    "tabs.tsv": delimited("\t"),
    "tabs_called.csv": delimited("\t"),
    "raw_quotes.tsv": "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in ROWS),
    "all_quoted.csv": delimited(quoting=csv.QUOTE_ALL),
    "old_mac.csv": delimited(lineterminator="\r"),
    "declared.csv": "sep=;\r\n" + delimited(";"),
    "titled.csv": "Comments\n\nExported on 3 May, by the desk\n\n" + delimited() + "\n,\n\n",
    "padded.csv": "text, label\n" + "".join(f'"{t.replace(chr(34), 2 * chr(34))}", {label}\n' for t, label in ROWS),
    "fenced.csv": "```csv\n" + delimited() + "```\n",
    "joined.csv": delimited(rows=ROWS[:2]) + "\ufeff" + delimited(rows=ROWS[2:]),
    "indexed.csv": delimited(header=("", "Text ", "LABEL"), rows=[(n, *row) for n, row in enumerate(ROWS)]),
    "trailing.csv": delimited(rows=[(*row, "") for row in ROWS]),
    "no_header.csv": delimited(header=None),
    "label_first.txt": "".join(f"{label}\t{text}\n" for text, label in ROWS),
    "odd_names.csv": delimited(header=("Anliegen", "Abteilung")),
    "marked.csv": delimited().encode("utf-8-sig"),
    "western.csv": delimited(";").encode("cp1252"),
    "packed.csv.gz": gzip.compress(delimited(";").encode("cp1252")),
    "packed.jsonl.gz": gzip.compress("\n".join(map(json.dumps, OBJECTS)).encode()),
    "packed.json.gz": gzip.compress(json.dumps(OBJECTS, indent=1).encode()),
    "packed_called.csv": gzip.compress(delimited().encode()),
    "numbered_header.csv": delimited(header=("0", "1")),
    "unicode.txt": delimited("\t").encode("utf-16"),
    "unmarked.csv": delimited().encode("utf-16-le"),
    "lines.jsonl": "".join(json.dumps(item) + "\r\n\r\n" for item in OBJECTS),
    "lines_called.json": "\n".join(map(json.dumps, OBJECTS)),
    "list.json": json.dumps(OBJECTS, indent=2),
    "list_called.jsonl": json.dumps(OBJECTS),
    "wrapped.json": json.dumps({"count": 4, "results": OBJECTS}),
    "columns.json": json.dumps({"text": TEXTS, "label": LABELS}),
    "frame.json": json.dumps({"text": dict(enumerate(TEXTS)), "label": dict(enumerate(LABELS))}),
    "frame_split.json": json.dumps({"columns": ["text", "label"], "index": [0, 1, 2, 3], "data": ROWS}),
    "keyed.json": json.dumps({f"t{n}": item for n, item in enumerate(OBJECTS)}),
    "pairs.json": json.dumps(ROWS),
    "fasttext.txt": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "fasttext_after.train": "".join(f"{text} __label__{label}\n" for text, label in ROWS),
}


@pytest.mark.parametrize("name", SAVED)
def test_any_way_of_saving_gives_the_same_rows(file, name):
    assert pairs(file(name, SAVED[name])) == ROWS


def test_a_spreadsheet_export_with_a_title_and_empty_rows(file):
    content = 'Réclamations;;\r\n;;\r\nID;Message;Category\r\n7;"Naïve; and\nlate";Post\r\n8;Lost;post \r\n;;\r\n'
    dataset = load_dataset(file("export.csv", content + "9;It’s 3,20 € over;Money\r\n10;Twice;MONEY\r\n", "cp1252"))
    assert [(row.line, row.id, row.text, *row.labels) for row in dataset.rows] == [
        (4, "7", "Naïve; and\nlate", "Post"),
        (5, "8", "Lost", "Post"),
        (7, "9", "It’s 3,20 € over", "Money"),
        (8, "10", "Twice", "Money"),
    ]
    assert (dataset.text_column, dataset.label_column) == (("Message",), "Category")
    assert {finding.kind for finding in dataset.findings} == {"encoding", "similar_labels"}


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1251", "посылка так и не пришла, помогите её найти"), ("cp932", "注文した商品がまだ届いていません")],
)
def test_an_encoding_is_found_from_a_late_line(file, encoding, text):
    rows = [("text", "label"), *[("plain words " * 100, "a")] * 1000, (text, "b")]
    assert pairs(file("late.csv", rows, encoding))[-1] == (text, "b")


def test_the_encoding_can_be_named(file):
    path = file("polish.csv", "text,label\nzapłaciłem już,a\n", "cp1250")
    assert pairs(path, encoding="windows-1250") == [("zapłaciłem już", "a")]
    with pytest.raises(InputError, match=r"not utf-8 throughout.*zap"):
        pairs(path, encoding="utf8")
    with pytest.raises(InputError, match="no text encoding called hex"):
        pairs(path, encoding="hex")


def test_a_workbook(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("About").write(0, 0, "Made in May")
        sheet = book.add_worksheet("Rows")
        sheet.write(0, 1, "Ratings")
        for row, cells in enumerate([("Review", "Label"), ("cold", 1), ("rude", "1"), (), (404, 2.5), ("hot",)], 2):
            sheet.write_row(row, 1, cells)
        sheet.write_column(8, 1, ["fine", "good"])
        sheet.merge_range(8, 2, 9, 2, "5")
    dataset = load_dataset(str(path))
    assert [(row.line, row.text, row.labels) for row in dataset.rows] == [
        (4, "cold", ("1",)),
        (5, "rude", ("1",)),
        (7, "404", ("2.5",)),
        (8, "hot", None),
        (9, "fine", ("5",)),
        (10, "good", ("5",)),
    ]
    assert "“Rows” is read, not “About”" in dataset.findings[0].message


def test_parquet(tmp_path):
    path = tmp_path / "rows.parquet"
    table = pyarrow.table({"text": ["a b", None, "c"], "label": [1.0, 2.0, float("nan")], "tags": [["x"], [], None]})
    pyarrow.parquet.write_table(table, path)
    assert pairs(str(path)) == [("a b", "1"), ("", "2"), ("c", None)]
    assert [row.labels for row in load_dataset(str(path), ReadOptions(label_column="tags")).rows] == [("x",), (), None]


def test_a_folder_for_each_label(file, tmp_path):
    for name in ("wait/1.txt", "bill/2.txt", "bill/old/3", "unlabelled/4.txt", "bill/.hidden", "bill/a.png", "README"):
        file(f"mail/{name}", f"le café est fermé, dit {name}\n", "cp1252" if "2" in name else "utf-8")
    dataset = load_dataset(str(tmp_path / "mail"))
    assert [(row.text, row.labels) for row in dataset.rows] == [
        ("le café est fermé, dit bill/2.txt", ("bill",)),
        ("le café est fermé, dit bill/old/3", ("bill",)),
        ("le café est fermé, dit unlabelled/4.txt", None),
        ("le café est fermé, dit wait/1.txt", ("wait",)),
    ]
    assert "2 files" in dataset.findings[0].message
    assert "bill/2.txt is not UTF-8" in dataset.findings[1].message


def test_label_folders_under_splits(file, tmp_path):
    for name in ("train/good/1.txt", "test/bad/2.txt"):
        file(f"films/{name}", name)
    rows = load_dataset(str(tmp_path / "films")).rows
    assert [(row.labels, row.split) for row in rows] == [(("bad",), "test"), (("good",), "train")]


@pytest.mark.parametrize("name", ["texts.txt", "texts.csv"])
def test_plain_lines_keep_their_commas_and_quotes(file, name):
    lines = ["well, it broke", '"Soon" they said, twice', "fine, thanks", "line\u2028separator, kept"]
    assert pairs(file(name, "\n".join(lines) + "\n")) == [(line, None) for line in lines]


def test_one_column_under_a_header_keeps_its_commas(file):
    assert pairs(file("one.csv", 'text\na,b\n\n"c ""d"""\n\n')) == [("a,b", None), ("", None), ('c "d"', None)]


def test_json_by_label_and_by_split(file):
    assert pairs(file("a.json", '{"hi": ["hello", "hey"], "bye": ["ciao"]}')) == [
        ("hello", "hi"),
        ("hey", "hi"),
        ("ciao", "bye"),
    ]
    rows = load_dataset(file("b.json", json.dumps({"train": OBJECTS[:3], "dev": OBJECTS[3:]}))).rows
    assert [row.split for row in rows] == ["train", "train", "train", "validation"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", "", "Empty file"),
        ("blank.txt", "\n \n", "Empty file"),
        ("header.csv", "text,label\n", "Empty file"),
        ("empty.jsonl", "\n", "Empty file"),
        ("empty.json", "[]", "Empty file"),
        ("open.csv", 'text,label\nfine,a\n"never closed,b\nswallowed,c\n', "Row 3 .* quotation mark"),
        ("wide.csv", "text,label\nfine,a\nalso fine,b\nwell, it broke,b\n", "Row 4 .* 3 cells for 2 columns"),
        ("torn.jsonl", '{"text": "a"}\n{"text": "b"}\n{"text": "c', "Line 3 "),
        ("first.jsonl", '{"text": a}\n{"text": "b"}\n', "Line 1 "),
        ("deep.json", "[" * 100_000, "too deep"),
        ("mixed.csv", ("text,label\n" + "café,a\n" * 300).encode() + "thé,b\n".encode("cp1252"), "Wrong encoding"),
        ("cut.xlsx", b"PK\x03\x04 and no more", "Not a spreadsheet"),
        ("cut.parquet", b"PAR1 and no more", "Broken Parquet"),
        ("cut.csv.gz", gzip.compress(delimited().encode(), mtime=0)[:-20], "Broken gzip"),
        ("book.xlsx.gz", gzip.compress(b"PK\x03\x04", mtime=0), "compressed with gzip"),
        ("train.spacy", zlib.compress(b"docs"), "DocBin"),
        ("config.yml", "language: en\n", "no intents"),
        ("nlu.yml", "nlu:\n- intent: [a\n", "Broken YAML.*line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[:12] else "",
)
def test_a_broken_file_is_refused_with_its_cause(file, name, content, message):
    with pytest.raises(InputError, match=message):
        load_dataset(file(name, content))


PROPERTY = settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))


@PROPERTY
@given(
    st.binary(max_size=60) | st.text('ab,;"\n\r\0{}[]:1 ', max_size=40).map(str.encode),
    st.sampled_from(["csv", "tsv", "txt", "json", "jsonl", "xlsx"]),
)
def test_any_bytes_give_rows_or_a_message(file, content, suffix):
    try:
        assert load_dataset(file(f"any.{suffix}", content)).rows
    except InputError as error:
        assert error.advice


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_excel_for_mac(file, ending):
    rows = [*[(f"plain words {number}", "wait") for number in range(50)], ("Grüße aus München – it’s late", "bill")]
    assert pairs(file("mac.csv", delimited(rows=rows, lineterminator=ending), "mac_roman")) == rows


@pytest.mark.parametrize("text", ["see +AGEAYgBj- now", "a ~{<:Ky2;S{#,~} b", "\x1b$B red", "<meta charset=koi8-r> é"])
def test_a_text_cannot_choose_the_encoding(file, text):
    assert pairs(file("a.csv", [("text", "label"), (text, "a")])) == [(text, "a")]


SENTENCES = ["When does the shop open", "Lovely staff as ever", "Thank you for the fix", "My chain came off twice"]


@pytest.mark.parametrize("first", ["question", "hours", "7"])
def test_a_first_row_that_is_written_like_the_rest_is_data(file, first):
    rows = list(
        zip(SENTENCES, [first, *(["1", "1", "2"] if first == "7" else ["praise", "praise", "fault"])], strict=True)
    )
    assert pairs(file("a.csv", rows)) == rows


@pytest.mark.parametrize("name", ["Team", "category"])
def test_a_survey_question_is_a_header_with_a_finding(file, name):
    path = file("a.csv", [("What can we do better?", name), *zip(SENTENCES, "aabb", strict=True)])
    dataset = load_dataset(path)
    assert (len(dataset.rows), dataset.findings[0].kind) == (4, "header")
    assert not load_dataset(path, ReadOptions(label_column=name)).findings


@pytest.mark.parametrize("stray", [(999, 16_383), (1_048_575, 16_383), (5, 16_383), (1_048_575, 0), (9, 9)])
def test_a_stray_cell_changes_nothing(tmp_path, stray):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in ((1, ("text", "label")), (2, ("cold",)), (4, ("late",)), (6, ("rude", "staff"))):
            sheet.write_row(row, 2, cells)
        sheet.merge_range(2, 3, 4, 3, "food")
        sheet.write(*stray, " ")
        book.add_worksheet().write(*stray, " ")
    dataset = load_dataset(str(tmp_path / "book.xlsx"))
    assert [(row.line, row.text, *row.labels) for row in dataset.rows] == [
        (3, "cold", "food"),
        (5, "late", "food"),
        (7, "rude", "staff"),
    ]
    assert (dataset.columns, dataset.findings) == (("text", "label"), ())


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux holds a process to its limit on memory.")
def test_a_stray_cell_in_another_kind_of_workbook_cannot_take_the_memory(tmp_path):
    def ods(gap):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
        rows = [cell("text") + cell("label"), cell("a late parcel") + cell("post")]
        sheet = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        sheet += f'<table:table-row table:number-rows-repeated="{gap}"><table:table-cell/></table:table-row>'
        sheet += f'<table:table-row><table:table-cell table:number-columns-repeated="{gap}"/>{cell(" ")}'
        with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            archive.writestr("content.xml", f'<table:table table:name="a">{sheet}</table:table-row></table:table>')
        return str(path)

    assert [row.labels for row in load_dataset(ods(3)).rows] == [("post",)]
    with pytest.raises(InputError, match="Sheet too large"):
        load_dataset(ods(4_000))
