import csv
import json
from collections import Counter

import pytest

from tests.conftest import themed_rows
from topotext.engine.presets import resolve
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import with_origins
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.datasets import load_dataset

TRUTH = dict(themed_rows(40))


@pytest.fixture
def pile(tmp_path):
    with (path := tmp_path / "pile.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text",), *zip(TRUTH)])
    return path


def rows_of(numbers):
    return [part for number in numbers for part in ("--row", number)]


def test_drawn_rows_are_the_sample_whether_set_or_imported_and_other_edits_of_several_rows_are_bulk(topotext, pile):
    def ask(*arguments):
        return json.loads(topotext("labels", *arguments, "--json").out)

    drawn = ask("sample", pile, "-n", 30)["rows"]
    assert ask("set", pile, "billing", *rows_of(range(2, 122)))["bulk"]
    assert ask("sample", pile, "-n", 30) == {"rows": drawn, "labelled": 0, "waiting": 30, "skipped": 0, "shares": []}
    for label in sorted({*TRUTH.values()}):
        assert not ask("set", pile, label, *rows_of(r["row"] for r in drawn[:20] if TRUTH[r["text"]] == label))["bulk"]
    with (answers := pile.with_name("answers.csv")).open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *((row["text"], TRUTH[row["text"]]) for row in drawn[20:])])
    assert ask("import", pile, answers, "--by", "ana")["conflicts"] == 0
    state = ask("sample", pile, "-n", 0)
    assert (state["labelled"], state["waiting"]) == (30, 0)
    billing = sum(TRUTH[row["text"]] == "billing" for row in drawn) / 30
    assert {each["label"]: each["share"] for each in state["shares"]}["billing"] == billing
    rest = topotext("labels", "sample", pile, "-n", 500)
    assert "Every row" in rest.err
    assert "30 labels, and 90 rows waiting" in rest.out + rest.err


def test_an_export_keeps_how_each_label_came(topotext, pile):
    def origins(data):
        dataset = load_dataset(str(data))
        return Counter(row.origin for row in with_origins(dataset, LabelEdits(dataset.source)).rows if row.labels)

    out, again, copy = (pile.with_name(name) for name in ("out.xlsx", "again.jsonl", "copy.csv"))
    topotext("labels", "export", pile, out)
    assert load_dataset(str(out)).columns == ("text", "label")
    topotext("labels", "set", pile, "billing", "--row", 2)
    topotext("labels", "set", pile, "delivery", *rows_of(range(3, 13)))
    topotext("labels", "export", pile, out)
    assert origins(out) == {"bulk": 10, "chosen": 1}
    copy.write_bytes(pile.read_bytes())
    topotext("labels", "import", copy, out, "--by", "ana")
    topotext("project", "add", project := pile.with_name("desk.topotext"), out)
    assert origins(copy) == origins(project) == {"bulk": 10, "chosen": 1}
    topotext("labels", "set", out, "delivery", "--row", 3)
    assert origins(out) == {"bulk": 9, "chosen": 2}
    topotext("labels", "export", out, again)
    assert origins(again) == {"bulk": 9, "chosen": 2}


@pytest.mark.parametrize(("read", "trained"), [(45, 40), (51, 26), (70, 40)])
def test_beside_enough_other_labels_only_some_bulk_ones_train(pile, read, trained):
    dataset = load_dataset(str(pile))
    edits, billing = LabelEdits(dataset.source), [row for row in dataset.rows if TRUTH[row.text] == "billing"]
    edits.set_many(((row, ("billing",)) for row in billing), "bulk")
    edits.set_many([(row, (TRUTH[row.text],)) for row in dataset.rows if row not in billing][:read])
    settings = resolve({"data": dataset.source})
    rows = prepare_split(settings)[1].rows
    assert (len(rows), sum(row.labels == ("billing",) for row in rows)) == (120, trained)
