"""What help desks, surveys and APIs export is read right, or refused with the cause."""

import csv
import io
import json
import zipfile

import pytest

from topotext.engine.errors import InputError
from topotext.engine.inference.file_prediction import label_file
from topotext.engine.records.predictions import Prediction
from topotext.engine.settings import ReadOptions
from topotext.engine.splits.audit import audit
from topotext.engine.tables.datasets import load_alike, load_dataset

TEXTS = [
    "The oven never gets warm",
    "Please send last month's invoice",
    'My "new" fridge hums all night, every night',
    "You took the money twice",
    "The door of the washer is stuck",
    "Can I change to monthly payments",
]
LABELS = ["repair", "bill"] * 3
ROWS = list(zip(TEXTS, LABELS, strict=True))
EXPECTED = [(text, (label,)) for text, label in ROWS]


def read(path, **options):
    return load_dataset(path, ReadOptions(**options))


def pairs(dataset):
    return [(row.text, row.labels) for row in dataset.rows]


def said(dataset):
    return " ".join(finding.message for finding in audit(dataset))


def predicted(path, out, **options):
    def classify(chunks):
        return (
            [Prediction(text=text, label="a", probabilities={"a": 1.0}, confidence=1.0) for text in texts]
            for texts in chunks
        )

    return [each.text for each in label_file(path, out, ReadOptions(**options), classify)]


# Columns


@pytest.mark.parametrize(
    "value", ["{}:18", "{}h 5m", "{} days 3 hours", "about {} hours ago", "DESK-{}", "https://desk.example/{}", "{}"]
)
@pytest.mark.parametrize("name", ["Time to first response", "Request", "text"])
def test_a_column_with_a_texts_name_and_other_content_is_not_the_text(file, name, value):
    path = file("a.csv", [("Anliegen", name, "label"), *((t, value.format(n), y) for n, (t, y) in enumerate(ROWS))])
    try:
        assert read(path).text_column == ("Anliegen",) or (name, value[:5]) == ("text", "about")
    except InputError as error:
        assert "“Anliegen”" in error.advice


def test_a_named_column_that_few_rows_fill_is_not_taken_in_silence(file):
    rows = [(text, "I rang them back today" * (n == 0), label) for n, (text, label) in enumerate(ROWS)]
    with pytest.raises(InputError, match="it could be “Anliegen” or “Agent note”"):
        read(file("a.csv", [("Anliegen", "Agent note", "label"), *rows]))


def test_a_key_is_not_the_text_for_being_the_only_column_left(file):
    with pytest.raises(InputError, match="Which column holds the text"):
        read(file("a.csv", [("key", "label"), *((f"DESK-{n}", label) for n, label in enumerate(LABELS))]))


def test_short_texts_and_those_without_spaces_are_still_found(file):
    for texts in (["oven", "invoice", "fridge", "refund"], [f"注文{n}の商品がまだ届きません" for n in range(4)]):
        path = file("a.csv", [("key", "Anliegen", "label"), *((f"D-{n}", t, "ab"[n % 2]) for n, t in enumerate(texts))])
        assert read(path).text_column == ("Anliegen",)


@pytest.mark.parametrize(("name", "values"), [("multi_label", "01"), ("is_target", "01"), ("SLA target", "44")])
def test_a_column_that_only_ends_like_a_label_is_not_one(file, name, values):
    path = file("a.csv", [("text", name), *((text, values[n % 2]) for n, text in enumerate(TEXTS))])
    assert read(path).label_column is None


def test_a_column_called_multi_label_that_holds_names_is_the_label(file):
    assert pairs(read(file("a.csv", [("text", "multi_label"), *ROWS]))) == EXPECTED


def test_a_repeated_column_holds_a_label_each(file):
    rows = [(text, label, "urgent" * (n < 2)) for n, (text, label) in enumerate(ROWS)]
    path = file("a.csv", [("Summary", "Labels", "Labels"), *rows])
    for options in ({}, {"label_column": ("Labels", "Labels")}, {"label_column": ("Labels", "Labels_2")}):
        assert [row.labels for row in read(path, **options).rows[1:3]] == [("bill", "urgent"), ("repair",)]
    assert pairs(one := read(path, label_column="Labels")) == EXPECTED
    assert "another column called “Labels”" in said(one)


@pytest.mark.parametrize("separator", [",", ", "])
def test_a_separator_inside_a_ticked_option(file, separator):
    cells = ["Bill, Repair (oven, hob)", "Repair (oven, hob)", "Bill", "Sad :(, Bill", "Bill", "Yes, call me"]
    dataset = read(file("a.csv", [("text", "label"), *zip(TEXTS, cells, strict=True)]), label_separator=separator)
    assert [dataset.rows[index].labels for index in (0, 3)] == [("Bill", "Repair (oven, hob)"), ("Bill", "Sad :(")]
    assert "“Yes” and “call me” only ever occur together" in said(dataset)


def test_a_parent_column(file):
    rows = [
        ("a", "Desk", "bill"),
        ("b", "desk ", "bill"),
        ("c", "", "other"),
        ("d", "Shop", ""),
        ("e", "x", "Shop > oven"),
    ]
    path = file("a.csv", [("text", "Category", "Topic"), *rows])
    dataset = read(path, parent_column="category")
    assert [row.labels for row in dataset.rows] == [*[("Desk > bill",)] * 2, ("other",), None, ("Shop > oven",)]
    assert [each.rows for each in dataset.findings if each.kind == "parent_column"] == [(4,), (5,)]
    assert load_alike(path, ReadOptions(), ReadOptions(parent_column="Category")).rows == dataset.rows
    with pytest.raises(InputError, match="both the label and the parent"):
        read(path, parent_column="Topic", label_column="Topic")


def test_multi_label_can_be_asked_for_before_any_text_has_two(topotext, file):
    for path in (file("a.txt", "\n".join(TEXTS)), file("a.csv", [("text", "label"), *ROWS])):
        assert json.loads(topotext("data", "check", path, "--multi-label", "--json").out)["multi_label"]
        assert read(path, multi_label=True).rows == read(path).rows


# Headers

ANSWERS = [(f"2025-03-0{n + 1} 09:10", f"R_{n}a7", *row) for n, row in enumerate(ROWS)]
NAMES, QUESTIONS = (
    ("StartDate", "ResponseId", "Q1", "Q2"),
    ("Start Date", "Response ID", "What went wrong today?", "Team"),
)
IMPORT_IDS = tuple(json.dumps({"ImportId": name}) for name in NAMES)
HEADERS = {
    "names, questions and ids": [NAMES, QUESTIONS, IMPORT_IDS],
    "names and questions": [NAMES, QUESTIONS],
    "numbered names": [("V1", "V2", "Q1", "Q2"), ("Begun", "Who", *QUESTIONS[2:])],
    "questions and kinds": [("Date", "Respondent ID", "Q1", "Q2"), ("", "", "Open-Ended Response", "Response")],
    "kinds without spaces": [("Date", "Respondent ID", "Q1", "Q2"), ("", "", "开放式的回答", "Response")],
    "translated kinds": [("Fecha", "Encuestado", "Q1", "Q2"), ("", "", "Respuesta abierta", "Respuesta")],
}


@pytest.mark.parametrize("title", [[], [("Survey", "May")]], ids=["", "titled"])
@pytest.mark.parametrize("kind", HEADERS)
def test_a_header_of_several_rows_is_skipped_and_written_back(file, tmp_path, kind, title):
    header = HEADERS[kind]
    path = file("a.csv", [*title, *header, *ANSWERS])
    assert pairs(dataset := read(path, label_column="Q2")) == EXPECTED
    assert (dataset.columns, "skipped" in said(dataset)) == (header[0], True)
    assert predicted(path, tmp_path / "out.csv") == TEXTS
    written = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert [tuple(row[:4]) for row in written] == [*header, *ANSWERS]
    assert pairs(read(str(tmp_path / "out.csv"), label_column="Q2")) == EXPECTED


@pytest.mark.parametrize("between", [[("Survey of May",)], [()], [("Survey of May", "", "", ""), ()]])
@pytest.mark.parametrize("kind", HEADERS)
def test_a_title_between_the_rows_of_a_header(file, kind, between):
    names, *others = HEADERS[kind]
    assert pairs(read(file("a.csv", [names, *between, *others, *ANSWERS]), label_column="Q2")) == EXPECTED


@pytest.mark.parametrize("kept", [slice(1, 3), slice(2, 4)])
def test_a_survey_that_was_cut_down_to_two_columns(file, kept):
    rows = [NAMES, (*QUESTIONS[:3], "Which team?"), *ANSWERS]
    assert [row.text for row in read(file("a.csv", [row[kept] for row in rows])).rows] == TEXTS


def test_a_title_that_repeats_a_columns_name_is_no_header(file):
    dataset = read(file("a.csv", [("Date", "3 May"), ("Date", "id", "text", "label"), *ANSWERS]))
    assert (pairs(dataset), dataset.findings) == (EXPECTED, ())


def test_a_question_names_its_column_or_those_of_its_options(file):
    assert read(file("a.csv", [NAMES, QUESTIONS, *ANSWERS]), label_column="team").label_column == "Q2"
    header = [
        ("Id", "What went wrong?", "Which do you own?", "", ""),
        ("", "Open-Ended Response", "Oven", "Hob", "Fan"),
    ]
    rows = [(n, text, "Oven" * (n % 2), "Hob" * (n < 4), "") for n, text in enumerate(TEXTS)]
    dataset = read(file("b.csv", [*header, *rows]), label_column="Which do you own?")
    assert (dataset.text_column, dataset.columns[3]) == (("What went wrong?",), "Which do you own? - Hob")
    assert [row.labels for row in dataset.rows[:2]] == [("Hob",), ("Hob", "Oven")]


@pytest.mark.parametrize(
    "first",
    [
        ("", "", "Where is my new oven", "rare"),
        ("n/a", "R_9", "Hello", "rare"),
        ("", "", "Hi", "rare"),
        ("unknown", "none", "Hi", "Response"),
        ("", "", '{"error": 500}', '{"name": "rare"}'),
    ],
)
def test_an_odd_first_row_is_still_data(file, first):
    assert len(read(file("a.csv", [("date", "id", "text", "label"), first, *ANSWERS])).rows) == 7


# APIs


def ticket(number):
    text, label = ROWS[number]
    fields = {"summary": text, "labels": [label], "components": [{"id": 7, "name": label}], "type": {"name": label}}
    return {"id": number, "key": f"DESK-{number}", "fields": fields}


TICKETS = list(map(ticket, range(6)))
USERS = [{"id": n, "name": f"User {n}", "mail": f"{n}@desk.example"} for n in range(9)]
PAGES = [{"total": 6, "issues": TICKETS[:4]}, {"total": 6, "issues": TICKETS[4:]}]
ANSWERED = {
    "page.json": json.dumps({"expand": "names", "total": 6, "issues": TICKETS, "warnings": []}),
    "sideloads.json": json.dumps({"users": USERS, "tickets": TICKETS}),
    "deep.json": json.dumps({"data": {"desk": {"tickets": TICKETS}}, "meta": {"took": 3}}),
    "graphql.json": json.dumps({"data": {"tickets": {"edges": [{"node": each} for each in TICKETS]}}}),
    "pages.json": json.dumps(PAGES),
    "pages.jsonl": "\n".join(map(json.dumps, PAGES)),
    "tickets.jsonl": "\n".join(map(json.dumps, TICKETS)),
}


@pytest.mark.parametrize("label", [None, "fields.components", "fields.type"])
@pytest.mark.parametrize("name", ANSWERED)
def test_records_are_found_and_their_fields_named_with_dots(file, name, label):
    dataset = read(file(name, ANSWERED[name]), label_column=label)
    assert (pairs(dataset), dataset.text_column) == (EXPECTED, ("fields.summary",))


def test_of_two_lists_of_texts_the_other_is_named_and_can_be_chosen(file):
    path = file("a.json", json.dumps({"tickets": TICKETS, "notes": [{"remark": "I will ring them back"}]}))
    assert "“tickets”, not “notes”" in said(read(path))
    assert len(read(path, text_column=("remark",)).rows) == 1


def test_a_records_own_fields_come_first_and_a_conversation_is_no_page(file):
    items = [{"body": t, "topic": y, "meta": {"topic": "x", "title": f"About {t}"}} for t, y in ROWS]
    assert pairs(read(file("a.json", json.dumps(items)))) == EXPECTED
    items = [{"text": t, "label": y, "count": 1, "replies": [{"body": "We are on it"}]} for t, y in ROWS]
    assert pairs(read(file("b.json", json.dumps(items)))) == EXPECTED


def test_a_labels_object_is_its_name_or_the_field_that_is_asked_for(file):
    path = file("a.json", json.dumps([{"text": t, "category": {"code": y[0], "name": y}} for t, y in ROWS]))
    assert pairs(read(path)) == pairs(read(path, label_column="category.name")) == EXPECTED
    assert read(path, label_column="category.code").rows[0].labels == ("r",)


def test_tags_in_an_object_that_says_it_is_a_list(file):
    records = [
        {"source": {"body": text}, "tags": {"type": "tag.list", "tags": [{"type": "tag", "name": label}]}}
        for text, label in ROWS
    ]
    path = file("a.json", json.dumps({"type": "conversation.list", "conversations": records}))
    assert pairs(read(path)) == pairs(read(path, label_column="tags.tags")) == EXPECTED


def test_a_description_that_is_a_document_tree(file):
    paragraphs = [{"type": "paragraph", "content": [{"type": "text", "text": text}]} for text in TEXTS[:2]]
    path = file(
        "a.json", json.dumps([{"key": "D-1", "fields": {"description": {"type": "doc", "content": paragraphs}}}])
    )
    assert read(path).rows[0].text == "\n".join(TEXTS[:2])


def test_predictions_keep_nested_records_as_they_came(file, tmp_path):
    assert predicted(file("a.json", ANSWERED["page.json"]), tmp_path / "out.jsonl") == TEXTS
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert dict(list(first.items())[:4]) == TICKETS[0] | {"predicted_label": "a"}


# Labelling tools


@pytest.mark.parametrize(
    ("columns", "words"), [(("category_name", "label"), (False, True)), (("tag", "applies"), "01")]
)
def test_a_row_for_each_text_and_category(file, columns, words):
    rows = [(text, name, words[name == label]) for name in ("repair", "bill") for text, label in ROWS]
    dataset = read(file("a.csv", [("text", *columns), *rows, ("Nobody has placed this one", "bill", words[0])]))
    assert pairs(dataset) == [*EXPECTED, ("Nobody has placed this one", None)]
    assert "says no in 7 rows" in said(dataset)


def test_a_yes_or_no_label_beside_a_category_stays_the_label(file):
    rows = [(text, label, int(n < 3)) for n, (text, label) in enumerate(ROWS)]
    assert read(file("a.csv", [("text", "category", "label"), *rows])).label_column == "label"


def test_label_studios_answers_win_over_an_imported_label(file):
    header = ("annotation_id", "annotator", "id", "label", "team", "text")
    rows = [(n, 1, n, f"old {n % 2}", label, text) for n, (text, label) in enumerate(ROWS)]
    assert "the answers be in “team”" in said(read(file("a.csv", [header, *rows])))
    dataset = read(file("b.csv", [header, *rows, ("", "", 9, "old 0", "", "Not read yet")]))
    assert pairs(dataset) == [*EXPECTED, ("Not read yet", None)]
    assert "“label” was imported" in said(dataset)


@pytest.mark.parametrize("name", ["all.txt", "all.csv"])
def test_fasttext_lines_that_were_written_as_csv(file, name):
    rows = [("Hello, two\nlines", "bill"), *ROWS]
    out = io.StringIO()
    csv.writer(out).writerows([*([f"__label__{label} {text} "] for text, label in rows), [" Unread, so far "]])
    assert pairs(read(file(name, out.getvalue()))) == [(rows[0][0], ("bill",)), *EXPECTED, ("Unread, so far", None)]


def test_rejections_that_start_late(file):
    items = [
        *({"text": f"t{n}", "label": "ab"[n % 2]} for n in range(1_100)),
        {"text": "u", "label": "a", "answer": "Reject "},
    ]
    assert [row.labels for row in read(file("a.jsonl", "\n".join(map(json.dumps, items)))).rows[-2:]] == [("b",), None]


def zipped(file, members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return file("export.zip", content.getvalue())


def test_a_zip_of_one_file_or_of_a_folder(file, tmp_path):
    lines = "\n".join(json.dumps({"text": text, "label": label}) for text, label in ROWS)
    assert pairs(read(path := zipped(file, {"../admin.jsonl": lines, "__MACOSX/._admin.jsonl": "x"}))) == EXPECTED
    assert predicted(path, tmp_path / "out.csv") == TEXTS
    folder = {f"mail/{label}/{n}.txt": text for n, (text, label) in enumerate(ROWS)}
    assert sorted(pairs(read(zipped(file, folder)))) == sorted(EXPECTED)
    with pytest.raises(InputError, match=r"holds “ann.jsonl” and “bob.jsonl”"):
        read(zipped(file, {"ann.jsonl": lines, "bob.jsonl": lines}))
    with pytest.raises(InputError, match="Broken zip"):
        read(file("cut.zip", b"PK\x03\x04 and no more"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("start", ["<!DOCTYPE html>\n<html>", "\n<!-- saved -->\n<HTML lang=en>", "<table border=1>"])
def test_a_web_page_is_refused_under_any_name(file, start, encoding):
    for name in ("a.csv", "a.xls", "a.json"):
        with pytest.raises(InputError, match="is a web page"):
            read(file(name, f"{start}\n<p>Sign in, please</p>\n", encoding))
    assert len(read(file("mails.txt", "<html>One mail</html>\n<html>Another</html>\n")).rows) == 2
