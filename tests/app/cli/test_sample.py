import csv
import json

import pytest

from tests.conftest import themed_rows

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
