import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.app.word_learner import word_queue
from tests.conftest import themed_rows
from tests.engine.review.staged import WRONG, several_labels, staged_run, tickets
from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.runs import folder

REFUND, COURIER = WRONG


@pytest.fixture
def labels(topotext):
    def labels(*arguments):
        outcome = topotext("labels", *arguments, "--json")
        assert outcome.code == 0, outcome.err
        return json.loads(outcome.out)

    return labels


def test_from_a_suspect_to_an_export(labels, tmp_path):
    data = Path(staged_run().settings().data)
    original = data.read_bytes()
    for suspect in labels("suspects")["suspects"]:
        assert suspect["label"] == WRONG[suspect["text"]]
        edit = labels("set", data, suspect["guess"].upper(), "--row", suspect["row"])
        assert (edit["text"], edit["labels"], edit["new_labels"]) == (suspect["text"], [suspect["guess"]], [])
    assert labels("suspects", "tickets")["suspects"] == []
    assert labels("export", data, "--out", tmp_path / "out.csv")["edits"] == 2
    with (tmp_path / "out.csv").open(newline="") as file:
        exported = {row["text"]: row["label"] for row in csv.DictReader(file)}
    assert exported == {each["text"]: each["label"] or "" for each in tickets()} | {
        REFUND: "billing",
        COURIER: "delivery",
    }
    assert data.read_bytes() == original


def test_a_suggestion_is_labelled_listed_and_undone(labels):
    data = staged_run().settings().data
    first = labels("suggest", "-n", 3)["suggestions"][0]
    assert labels("set", data, "praise", "--text", first["text"].upper())["new_labels"] == ["praise"]
    [listed] = labels("list", data)["edits"]
    assert (listed["text"], listed["id"], listed["labels"]) == (first["text"], None, ["praise"])
    assert listed["by"]
    assert labels("suggest")["unlabelled"] == 29
    assert labels("undo", data)["undone"]["labels"] == ["praise"]
    assert labels("undo", data)["undone"] is None
    assert labels("suggest", "-n", 3)["suggestions"][0] == first


def test_several_labels_none_and_no_label(labels):
    data = staged_run(several_labels()).settings().data
    assert labels("suspects")["suspects"][0]["guess"] == ["billing", "delivery"]
    assert labels("set", data, "login", "billing", "--row", 1)["labels"] == ["billing", "login"]
    assert labels("set", data, "--none", "--row", 1)["labels"] == []
    assert labels("set", data, "--remove", "--row", 1)["labels"] is None


def test_the_printed_command_reaches_a_text_in_a_file_of_unlabelled_ones(topotext, labels, tmp_path):
    (tmp_path / "more.txt").write_text("[/b] my [CLS] card \x1b[31m\n")
    run = staged_run(tickets()[:150], unlabelled=str(tmp_path / "more.txt"))
    outcome = topotext("labels", "suggest")
    assert "[/b] my [CLS] card ␛[31m" in outcome.out
    filled = {"LABEL": "billing", "TEXT": "[/b] my [CLS] card \x1b[31m"}
    assert topotext(*(filled.get(word, word) for word in shlex.split(outcome.err.split("topotext ")[-1]))).code == 0
    assert labels("suggest")["suggestions"] == []
    assert labels("export", run.settings().data, tmp_path / "out.jsonl")["unmatched"] == 1


@pytest.mark.parametrize(
    ("arguments", "title"),
    [
        (["set", "DATA", "billing"], "Which row?"),
        (["set", "DATA", "--row", "1"], "Which label?"),
        (["set", "DATA", "billing", "--row", "999"], "No such row"),
        (["set", "DATA", "billing", "--id", "7"], "No such row"),
        (["set", "DATA", "billing", "login", "--row", "1"], "One label needed"),
        (["set", "DATA", "--none", "--row", "1"], "One label needed"),
        (["set", "DATA", " ", "--row", "1"], "Blank label"),
        (["set", "DATA", "billing", "--row", "1", "--row", "999"], "No such row"),
        (["set", "DATA", "billing", "--match", "in no text"], "No such row"),
        (["set", "DATA", "billing", "--match", " "], "Nothing to match"),
        (["rename", "DATA", "unknown", "billing"], "No such label"),
        (["rename", "DATA", "billing", " "], "Blank label"),
        (["rename", "DATA", "Billing", "billing"], "Nothing to rename"),
        (["name", "DATA", "new", "NEW: again"], "Duplicate label"),
        (["name", "DATA", "billing", "--remove"], "No such name"),
        (["copy", "never-edited.csv", "DATA"], "No edits"),
        (["suggest", "--text-column", "text"], "No file to read"),
        (["suggest", "--encoder", "multilingual"], "Encoder not used"),
        (["suggest", "--data", "no-such-file.csv"], "No such data"),
        (["export", "DATA"], "Which file?"),
        (["export", "DATA", "DATA"], "Cannot write over the input"),
        (["list", "no-such-file.csv"], "No such data"),
        (["suspects", "no-such-run"], "Run not found"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(topotext, labels, arguments, title):
    data = staged_run().settings().data
    outcome = topotext("labels", *(data if argument == "DATA" else argument for argument in arguments))
    assert (outcome.code, outcome.out) == (2, "")
    assert outcome.err.startswith(title)
    assert labels("list", data) == {"edits": [], "renames": [], "names": {}}


@pytest.mark.parametrize(("part", "title"), [(folder.ANSWERS, "Nothing to review"), (folder.ROWS, "No texts")])
def test_a_run_that_lacks_a_part_says_so(topotext, part, title):
    staged_run().file(part).unlink()
    outcome = topotext("labels", "suggest")
    assert (outcome.code, outcome.err[: len(title)]) == (2, title)


def test_the_queues_load_no_model():
    staged_run()
    script = "from topotext.app.cli.main import command_line; import sys; cli = command_line(['labels'])\n"
    script += "for queue in 'suspects', 'suggest': cli(['labels', queue], standalone_mode=False)\n"
    script += "assert 'torch' not in sys.modules"
    assert REFUND in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


def test_set_and_export_read_the_file_as_its_last_run_did(labels, tmp_path):
    from topotext.engine.presets import resolve
    from topotext.engine.runs.store import create_run
    from topotext.engine.splits.assignment import prepare_split

    data = tmp_path / "desk.csv"
    data.write_text("Subject;Body;Queue\nlate;no box;post\npaid;twice;money|urgent\nlost;my box;post\nfee;why;money\n")
    columns = {"text_column": ["Subject", "Body"], "label_column": "Queue", "label_separator": "|"}
    settings = resolve({"data": str(data), **columns})
    create_run(prepare_split(settings)[1], settings)
    edit = labels("set", data, "post|urgent", "--row", 2)
    assert (edit["before"], edit["labels"], edit["new_labels"]) == (["post"], ["post", "urgent"], [])
    labels("export", data, tmp_path / "edited.csv")
    assert (tmp_path / "edited.csv").read_text().splitlines()[:2] == ["Subject;Body;Queue", "late;no box;post|urgent"]


@pytest.fixture
def desk(tmp_path):
    path = tmp_path / "desk.csv"
    path.write_text("id,text,label\n1,Late box,post\n2,paid twice,money\n3,my  BOX broke,\n4,a fee,fees\n")
    return path


def exported(labels, data):
    labels("export", data, data.with_name("out.jsonl"))
    return [json.loads(line)["label"] for line in data.with_name("out.jsonl").read_text().splitlines()]


def test_several_rows_are_one_edit(labels, desk):
    assert labels("set", desk, "x", "--match", "box", "--dry-run")["rows"] == 2
    assert exported(labels, desk) == ["post", "money", "", "fees"]
    done = labels("set", desk, "MONEY", "--row", 2, "--row", 5, "--match", "my box")
    assert [(each["row"], each["before"]) for each in done["edits"]] == [(2, ["post"]), (4, None), (5, ["fees"])]
    assert exported(labels, desk) == ["money"] * 4
    assert labels("undo", desk)["undone"]["rows"] == 3
    assert exported(labels, desk) == ["post", "money", "", "fees"]


def test_rename_and_merge(labels, desk):
    labels("set", desk, "post", "--id", 3)
    assert labels("rename", desk, "POST", "delivery") == {"old": "post", "new": "delivery", "rows": 2, "merged": False}
    assert labels("rename", desk, "fees", "Money") == {"old": "fees", "new": "money", "rows": 1, "merged": True}
    assert exported(labels, desk) == ["delivery", "money", "delivery", "money"]
    assert labels("undo", desk)["undone"]["renames"][0]["old"] == "fees"
    assert exported(labels, desk)[3] == "fees"


def test_names_are_kept_with_the_data(labels, desk):
    assert labels("name", desk, "praise: kind words", "spam")["names"] == {"praise": "kind words", "spam": ""}
    assert labels("set", desk, "PRAISE", "--id", 1)["new_labels"] == []
    assert labels("name", desk, "spam", "--remove")["names"] == {"praise": "kind words"}


def test_edits_are_carried_to_a_moved_and_renumbered_file(labels, desk):
    labels("set", desk, "post", "--id", 3)
    labels("set", desk, "money", "--id", 4)
    moved = desk.rename(desk.with_name("moved.csv"))
    moved.write_text("id,text,label\n3,paid twice,money\n4,my box broke,\n")
    assert labels("copy", desk, moved) == {"copied": 2, "edits": 1, "unmatched": 1, "overrode": [], "kept": []}
    assert exported(labels, moved) == ["money", "post"]


def test_a_preview_shows_every_copy_that_changes(labels, tmp_path):
    (data := tmp_path / "copies.csv").write_text("text,label\nthanks,praise\nlate,post\nThanks,bye\nthanks,bye\n")
    preview = labels("set", data, "post", "--row", 4, "--dry-run")
    assert [(each["row"], each["before"]) for each in preview["edits"]] == [(4, ["bye"]), (2, ["praise"]), (5, ["bye"])]
    assert labels("set", data, "post", "--row", 4) == preview
    assert exported(labels, data) == ["post"] * 4


@pytest.mark.parametrize(
    ("renames", "expected"), [(["1 0", "2 1", "3 2"], "0120"), (["1 x", "2 1", "x 2"], "2132")], ids=["shift", "swap"]
)
def test_renames_are_not_made_again_in_an_export_saved_over_the_file(labels, tmp_path, renames, expected):
    (data := tmp_path / "numbers.csv").write_text("text,label\none,1\ntwo,2\nthree,3\nuno,1\n")
    for rename in renames:
        labels("rename", data, *rename.split())
    for _ in range(2):
        labels("export", data, tmp_path / "out.csv")
        assert exported(labels, data) == list(expected)
        (tmp_path / "out.csv").replace(data)
    assert exported(labels, data) == list(expected)
    labels("rename", data, "2", "last")
    assert exported(labels, data) == [label.replace("2", "last") for label in expected]


def test_copy_names_what_it_overrode(labels, desk):
    (theirs := desk.with_name("theirs.csv")).write_bytes(desk.read_bytes())
    labels("set", desk, "post", "--id", 3)
    labels("set", theirs, "money", "--id", 3, "--id", 4)
    labels("set", desk, "post", "--id", 4)
    done = labels("copy", theirs, desk)
    assert [(each["id"], each["before"], each["copied"]) for each in done["overrode"]] == [("3", ["post"], ["money"])]
    assert [each["id"] for each in done["kept"]] == ["4"]
    assert exported(labels, desk)[2:] == ["money", "post"]


@pytest.fixture
def pile(tmp_path):
    (tmp_path / "pile.txt").write_text("".join(f"{text}\n" for text, _ in themed_rows(15, seed=1)))
    return tmp_path / "pile.txt"


def test_suggestions_need_no_run_and_follow_the_edits(topotext, labels, pile, monkeypatch):
    monkeypatch.setattr(LabellingQueue, "open", word_queue)
    truth = dict(themed_rows(15, seed=1))
    first = labels("suggest", "--data", pile, "-n", 6)["suggestions"]
    assert {each["guess"] for each in first} == {None}
    assert "labels set" in topotext("labels", "suggest", "--data", pile).err
    labels("set", pile, truth[first[0]["text"]], "--row", first[0]["row"])
    assert {each["guess"] for each in labels("suggest", "--data", pile)["suggestions"]} == {None}
    for each in first[1:]:
        labels("set", pile, truth[each["text"]], "--row", each["row"])
    later = labels("suggest", "--data", pile)
    assert later["unlabelled"] == 39
    assert not {each["row"] for each in first} & {each["row"] for each in later["suggestions"]}
    assert {each["guess"] for each in later["suggestions"]} == set(truth.values())


def test_a_run_suggests_among_another_file_s_texts(labels, trained, pile):
    trained(model="tfidf")
    found = labels("suggest", "tickets", "--data", pile, "-n", 5)
    assert (len(found["suggestions"]), found["unlabelled"]) == (5, 45)
    lines = pile.read_text().splitlines()
    assert all(each["text"] == lines[each["row"] - 1] and each["guess"] for each in found["suggestions"])
