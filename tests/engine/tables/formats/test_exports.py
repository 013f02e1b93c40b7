"""A labelling tool's export gives the labels that people chose, and none that they rejected or a model suggested."""

import json

import pyarrow
import pyarrow.parquet
import pytest

from topotext.engine.errors import InputError
from topotext.engine.settings import ReadOptions
from topotext.engine.splits.audit import audit
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.tables.open_table import open_table

TEXTS = ["my tyre is flat", "the bell is loose", "a spoke has snapped", "nothing works at all"]
LABELS = [("wheel",), ("bell",), ("wheel",), None]
CHOSEN = list(zip(TEXTS, [["wheel"], ["bell"], ["wheel"], []], strict=True))


def lines(items):
    return "".join(json.dumps(item) + "\n" for item in items)


def printed(items):
    """As pandas writes records to CSV."""
    return [list(items[0]), *([str(cell) if cell is not None else "" for cell in item.values()] for item in items)]


def read(path, **options):
    dataset = load_dataset(path, ReadOptions(**options))
    return [row.labels for row in dataset.rows], {finding.kind: finding for finding in dataset.findings}


def choices(*labels, name="part", **more):
    return {"result": [{"from_name": name, "type": "choices", "value": {"choices": list(labels)}}], **more}


def task(*annotations, **data):
    return {"data": data or {"text": "my tyre is flat"}, "annotations": list(annotations)}


STUDIO = [
    {
        "id": n,
        "data": {"note": text, "part": "old"},
        "annotations": [choices(*c)] * len(c),
        "predictions": [choices("x")],
    }
    for n, (text, c) in enumerate(CHOSEN)
]
STUDIO_FLAT = [
    {"annotation_id": n, "annotator": n % 2, "id": n, "lead_time": 1.5, "part": "".join(c), "text": text}
    for n, (text, c) in enumerate(CHOSEN)
]
PRODIGY = [
    {"text": text, "options": [{"id": "bell"}], "accept": c or ["bell"], "answer": "accept" if c else "ignore"}
    for text, c in CHOSEN
]
ARGILLA = [
    {
        "id": len(text),
        "fields": {"body": text},
        "suggestions": {"part": {"value": "x"}},
        "responses": {"part": [{"value": label, "user_id": "u"} for label in c]},
    }
    for text, c in CHOSEN
]
ARGILLA_FLAT = [
    {
        "status": "completed" if c else "pending",
        "text": text,
        "label.responses": c or ["bell"],
        "label.responses.status": ["submitted" if c else "discarded"],
        "label.suggestion": "x",
    }
    for text, c in CHOSEN
]
ARGILLA_1_FEEDBACK = [
    {
        "fields": {"text": text},
        "responses": [{"values": {"part": {"value": each}}, "status": "submitted"} for each in c],
    }
    for text, c in CHOSEN
]
ARGILLA_1_FLAT = [
    {"text": text, "part": [{"value": each, "status": "submitted"} for each in c], "part-suggestion": "x"}
    for text, c in CHOSEN
]
ARGILLA_1 = [
    {"text": text, "prediction": [{"label": "x"}], "annotation": "".join(c) or None, "annotation_agent": "a"}
    for text, c in CHOSEN
]
SPACY = [{"text": text, "cats": {name: float(name in c) for name in ("wheel", "bell") if c}} for text, c in CHOSEN]

EXPORTS = {
    "studio.json": json.dumps(STUDIO),
    "studio_min.json": json.dumps(STUDIO_FLAT),
    "studio.csv": printed(STUDIO_FLAT),
    "prodigy.jsonl": lines(PRODIGY),
    "prodigy.csv": printed(PRODIGY),
    "argilla.json": json.dumps(ARGILLA),
    "argilla_flat.json": json.dumps(ARGILLA_FLAT),
    "argilla_flat.csv": printed(ARGILLA_FLAT),
    "argilla_feedback.jsonl": lines(ARGILLA_1_FEEDBACK),
    "argilla_feedback_flat.jsonl": lines(ARGILLA_1_FLAT),
    "argilla_1.jsonl": lines(ARGILLA_1),
    "argilla_1_no_agent.jsonl": lines(
        {"inputs": {"text": text}, "annotation": "".join(c) or None, "status": "Validated" if c else "Default"}
        for text, c in CHOSEN
    ),
    "argilla_1_server.jsonl": lines(
        {"inputs": text, "annotation": {"agent": "a", "labels": [{"class": c[0], "score": 1}]} if c else None}
        for text, c in CHOSEN
    ),
    "spacy.jsonl": lines(SPACY),
    "spacy.csv": printed(SPACY),
    "spacy_pairs.json": json.dumps([[item["text"], {"cats": item["cats"]}] for item in SPACY]),
    "doccano.jsonl": lines({"id": len(text), "data": text, "label": "".join(c), "Comments": []} for text, c in CHOSEN),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_gives_the_same_rows(file, name):
    dataset = load_dataset(file(name, EXPORTS[name]))
    assert [(row.text, row.labels) for row in dataset.rows] == list(zip(TEXTS, LABELS, strict=True))
    assert not dataset.multi_label


def test_argilla_on_a_hub_is_parquet(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ARGILLA_FLAT), tmp_path / "train.parquet")
    assert read(str(tmp_path / "train.parquet"))[0] == LABELS


def test_a_column_that_the_mapping_drops_can_still_be_named(file):
    assert read(file("a.json", EXPORTS["argilla_flat.json"]), label_column="label.suggestion")[0] == [("x",)] * 4


def test_prediction_keeps_the_columns_of_an_export(file, tmp_path):
    file("a.jsonl", EXPORTS["prodigy.jsonl"])
    assert open_table(tmp_path / "a.jsonl", ReadOptions(), any_size=True).columns == tuple(PRODIGY[0])


def test_rows_that_only_resemble_an_export_are_left_alone(file):
    rows = [{"text": text, "label": "a", "data": {"k": 1}, "answer": "We will look."} for text in TEXTS]
    assert read(file("a.jsonl", lines(rows))) == ([("a",)] * 4, {})


def test_several_annotators(file):
    tasks = [
        task(choices("a"), choices("b"), choices("a")),
        task(choices("a"), choices("b")),
        task(choices("a"), choices("b", ground_truth=True), choices("a")),
        task(choices("a", was_cancelled=True)),
    ]
    labels, findings = read(file("a.json", json.dumps(tasks)))
    assert labels == [("a",), None, ("b",), None]
    assert findings["disagreement"].rows == (1, 2)


def test_label_studio_with_several_choices_or_questions(file):
    assert read(file("a.json", json.dumps([task(choices("b", "a")), task(choices("a"))])))[0] == [("a", "b"), ("a",)]
    assert read(file("b.csv", [("text", "label"), ("t", '{"choices": ["b", "a"]}'), ("u", "a")]))[0] == [
        ("a", "b"),
        ("a",),
    ]
    both = file(
        "c.json", json.dumps([task({"result": choices("a")["result"] + choices("sad", name="mood")["result"]})])
    )
    with pytest.raises(InputError, match="--label-column: it could be “part” or “mood”"):
        read(both)
    assert read(both, label_column="mood")[0] == [("sad",)]


def test_label_studio_taxonomy(file):
    value = {"taxonomy": [["bike", "wheel"]]}
    nested = file("a.json", json.dumps([task({"result": [{"from_name": "part", "value": value}]})]))
    flat = file("b.csv", [("text", "label"), ("t", json.dumps([value]))])
    assert read(nested)[0] == read(flat)[0] == [("bike > wheel",)]


def asked(*questions):
    return lines({"text": text, "label": label, "answer": answer} for text, label, answer in questions)


def test_a_rejected_label_is_not_the_rows_label(file):
    path = file(
        "a.jsonl", asked(("t", "a", "reject"), ("u", "a", "accept"), ("v", "b", "accept"), ("w", "b", "ignore"))
    )
    labels, findings = read(path)
    assert labels == [None, ("a",), ("b",), None]
    assert (findings["rejected"].rows, findings["ignored"].rows) == ((1,), (4,))


def test_questions_about_one_text_add_up(file):
    path = file("a.jsonl", asked(("t", "a", "accept"), ("u", "a", "accept"), ("t", "b", "accept")))
    assert read(path)[0] == [("a", "b"), ("a",), ("a", "b")]


def test_one_question_is_a_yes_or_no_label(file):
    dataset = load_dataset(file("a.jsonl", asked(("t", "a", "reject"), ("u", "a", "accept"), ("v", "a", "ignore"))))
    assert ([row.labels for row in dataset.rows], dataset.multi_label) == ([(), ("a",), None], True)
    assert not {"too_few_labels", "empty_list"} & {finding.kind for finding in audit(dataset)}


RASA = """\
version: "3.1"
nlu:
- intent: no
  examples: |
    - not [today](day)
    - never in [Oslo]{"entity": "city"}: sorry
- synonym: bike
  examples: |
    - cycle
- intent: faq/price
  examples:
  - text: |
      how much is it
    metadata: {mood: calm}
stories:
- story: a
  steps:
  - intent: no
"""
RASA_ROWS = [("not today", "no"), ("never in Oslo: sorry", "no"), ("how much is it", "faq/price")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("nlu.yml", RASA),
        ("nlu.txt", RASA.replace("\n", "\r\n")),
        (
            "nlu.md",
            "## intent:no\n- not [today](day) <!-- a note -->\n* never in Oslo: sorry\n\n## synonym:bike\n- cycle\n"
            "## intent:faq/price\n- how much is it\n",
        ),
        (
            "nlu.json",
            json.dumps(
                {
                    "rasa_nlu_data": {
                        "common_examples": [{"text": t, "intent": i, "entities": []} for t, i in RASA_ROWS],
                        "entity_synonyms": [{"value": "bike"}],
                    }
                }
            ),
        ),
    ],
    ids=["yaml", "misnamed", "markdown", "json"],
)
def test_rasa(file, name, content):
    assert [(row.text, *row.labels) for row in load_dataset(file(name, content)).rows] == RASA_ROWS


def test_rasa_rows_are_numbered_by_line(file):
    assert [row.line for row in load_dataset(file("nlu.yml", RASA)).rows] == [5, 6, 12]
