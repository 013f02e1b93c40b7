import csv
import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.conftest import themed_rows
from topotext.engine.jobs.fit import train_run
from topotext.engine.presets import resolve
from topotext.engine.runs.store import create_run
from topotext.engine.runs.weights import read_answers, read_model
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.datasets import load_dataset, source_of

WEEK_1 = [
    ["id", "subject", "text", "status"],
    ["1", "Late", "<p>My parcel has not come yet</p>\n-- \nSent from my phone", "open"],
    ["2", "", "I was charged twice this month", "open"],
    ["3", "Locked out", "The reset code never arrives", "open"],
]
WEEK_2 = [["id", "subject", "text", "status"], ["4", "Thanks", "All is well now, thank you", "closed"]]
LABELS = ["post", "money", "login"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


@pytest.fixture
def run(topotext):
    def run(command, *arguments):
        outcome = topotext(*shlex.split(command), *arguments, "--json")
        assert outcome.code == 0, outcome.err
        return json.loads(outcome.out)

    return run


def write(name, rows, without=()):
    kept = [at for at, column in enumerate(rows[0]) if column not in without]
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([row[at] for at in kept] for row in rows)


def exported(run, data, column="label"):
    run("labels export", data, "out.jsonl")
    return [json.loads(line)[column] for line in Path("out.jsonl").read_text().splitlines()]


def split_of(data, **values):
    return prepare_split(resolve({"data": data, **values}))[1]


def label_week_1(run, without=(), *options):
    write("week.csv", WEEK_1, without)
    for row, label in zip(WEEK_1[1:], LABELS, strict=True):
        run("labels set week.csv --label-column ''", label, "--match", row[2], *options)


def counts(done):
    return done["added"], done["known"], done["changed"], done["rows"]


@pytest.mark.parametrize("without", [(), ("id",)], ids=["by id", "by content"])
def test_a_project_grows_and_its_labels_stay_through_a_change_of_columns(run, without):
    label_week_1(run, without)
    assert counts(run("project add desk week.csv")) == (3, 0, 0, 3)
    write("week.csv", [*([*row[:3], row[3].replace("open", "done")] for row in WEEK_1), WEEK_2[1]], without)
    assert counts(run("project add desk week.csv --text-column subject --text-column text")) == (1, 3, 0, 4)
    rows = split_of("desk").rows
    assert (rows[2].text, [row.labels for row in rows]) == ("\n".join(WEEK_1[3][1:3]), [*zip(LABELS), None])
    assert exported(run, "desk", "status") == ["done"] * 3 + ["closed"]
    assert [(each["name"], each["rows"], each["edits"]) for each in run("project list")] == [("desk", 4, 3)]


@pytest.mark.parametrize("without", [(), ("id",)], ids=["with ids", "without"])
@pytest.mark.parametrize("change", ["replaced", "subject added", "subject dropped"])
def test_unused_labels_are_counted_and_the_command_that_is_given_keeps_them(run, without, change):
    both = ["subject", "text"]
    label_week_1(run, without, *(["--text-column=subject", "--text-column=text"] * (change == "subject dropped")))
    if change == "replaced":
        write("week.csv", WEEK_2, without)
    columns = both if change == "subject added" else ["text"]
    notices = split_of("week.csv", text_column=columns, label=["a", "b"]).notices
    [message] = [each.message for each in notices if each.kind == "unused_labels"]
    count = 3 if change == "replaced" else 2
    assert message.startswith(f"{count} of your labels were not used, and {count} classes are gone")
    assert run(message.partition("topotext ")[2])["rows"] == 3 + (change == "replaced")
    assert sorted(filter(None, exported(run, "week"))) == sorted(LABELS)
    assert "unused_labels" not in {each.kind for each in split_of("week").notices}


def test_an_add_is_shown_first_says_what_it_decided_and_can_be_undone(run, topotext, home):
    label_week_1(run)
    assert counts(run("project add desk week.csv --dry-run")) == (3, 0, 0, 3)
    assert not (home / "projects").exists()
    path = Path(run("project add desk week.csv")["project"])
    write("next.csv", [["id", "text", "mood"], ["2", "How do I close my account?", "calm"]])
    before, preview = path.read_bytes(), run("project add desk next.csv --dry-run")
    assert path.read_bytes() == before
    assert "another text, which inherit no label: 1" in topotext("project", "add", "desk", "next.csv").out
    assert (counts(preview), exported(run, "desk", "id")) == ((0, 0, 1, 4), list("1232"))
    assert exported(run, "desk") == [*LABELS, None]
    assert [Path(each["files"][0]).name for each in run("project history desk")] == ["week.csv", "next.csv"]
    assert [Path(each["file"]).name for each in run("project history desk --row 4")] == ["next.csv"]
    for command in ("labels set desk x --id 2", "project remove desk --id 2"):
        assert "Several rows have the id" in topotext(*command.split()).err
    assert counts(run("project undo desk")) == (0, 0, 1, 3)
    assert (load_dataset("desk").columns, exported(run, "desk")) == ((*WEEK_1[0], "label"), LABELS)
    assert b"close my account" not in path.read_bytes()
    assert (run("project undo desk")["taken_out"], run("project list")) == (3, [])


def test_a_damaged_project_is_listed_with_what_can_be_done(run, topotext):
    write("week.csv", WEEK_1)
    path = Path(run("project add desk week.csv")["project"])
    path.write_bytes(path.read_bytes().replace(b"charged twice", b"charged never"))
    path.with_stem("junk").write_text("no database")
    path.with_stem("empty").touch()
    assert topotext("project", "add", "failed", "missing.csv").code == 2
    assert [each["error"].split(":")[0] for each in run("project list")] == ["Damaged project"] * 3
    for command in ("project list", "data check desk", "project add desk week.csv"):
        assert "restore it from a backup" in " ".join(topotext(*command.split()).err.split())


def test_copies_are_rows_of_their_own_and_other_files_may_name_their_columns_otherwise(run):
    write("a.csv", [["text", "queue"], ["thanks", "praise"], ["thanks", "bye"], ["late box", "post"]])
    Path("b.jsonl").write_text('{"body": "lost box", "label": "post", "n": 7}\n{"body": "Thanks", "label": null}\n')
    assert counts(run("project add desk a.csv a.csv b.jsonl")) == (5, 3, 0, 5)
    assert exported(run, "desk", "n") == [None, None, None, 7, None]


def test_a_file_s_renames_come_with_it_and_are_made_once(run):
    write("a.csv", [["text", "label"], ["one", "1"], ["two", "2"]])
    run("labels rename a.csv 1 0")
    run("labels rename a.csv 2 1")
    write("b.csv", [["text", "label"], ["dos", "2"], ["uno", "1"]])
    run("project add desk a.csv b.csv")
    run("labels export desk all.csv")
    with Path("all.csv").open("a") as file:
        file.write("zwei,1\n")
    assert counts(run("project add desk all.csv")) == (1, 4, 0, 5)
    assert exported(run, "desk") == list("01101")


def test_a_project_remembers_that_a_text_may_have_several_labels(run):
    write("week.csv", WEEK_1)
    run("project add desk week.csv --multi-label")
    run("labels set desk post money --id 1")
    assert exported(run, "desk") == [["money", "post"], None, None]


def test_a_parent_column_that_comes_with_a_later_file_is_remembered(run):
    write("1.csv", [["text"], ["Where is it"]])
    write("2.csv", [["text", "team", "label"], ["Pay me back", "billing", "refund"]])
    write("3.csv", [["text", "team", "label"], ["I was charged twice", "billing", "refund"]])
    for arguments in ("1.csv", "2.csv --parent-column team", "3.csv"):
        run(f"project add desk {arguments}")
    assert [row.labels for row in load_dataset("desk").rows] == [None, *[("billing > refund",)] * 2]


@pytest.mark.parametrize("option", ["--parent-column team", "--label-separator ';'"])
def test_a_colleague_s_labels_are_read_as_the_project_s_were(run, option):
    rows = [["text", "team", "label"], ["Pay me back", "billing", "refund;urgent"], ["Where is it", "post", "late"]]
    write("week.csv", rows)
    write("ana.csv", rows)
    run(f"project add desk week.csv {option}")
    done = run("labels import desk ana.csv --by ana")
    assert (done["imported"], done["conflicts"], done["new_labels"]) == (2, 0, [])


def test_edits_that_a_file_gets_later_are_reported_until_it_is_added_again(run):
    label_week_1(run)
    run("project add desk week.csv")
    run("labels set desk later --id 1")
    run("labels set week.csv fees --id 2")
    [message] = [each.message for each in split_of("desk").notices if each.kind == "unused_labels"]
    assert len(run(message.partition("topotext ")[2])["overrode"]) == 1
    assert exported(run, "desk") == ["later", "fees", "login"]


def test_a_copy_of_the_file_is_the_whole_project_and_its_labels_come_back(run):
    label_week_1(run)
    run("labels name week.csv", "spam: junk")
    shutil.copy(run("project add desk week.csv")["project"], "ana.topotext")
    assert exported(run, "ana.topotext") == LABELS
    assert run("labels list ana.topotext")["names"] == {"spam": "junk"}
    run("labels set ana.topotext fees --id 2")
    done = run("labels import desk ana.topotext --by ana")
    assert (done["imported"], done["unchanged"], done["conflicts"]) == (1, 2, 0)
    assert exported(run, "desk") == ["post", "fees", "login"]


def test_a_removed_row_is_gone_for_good_also_from_the_project_s_runs(run, home):
    label_week_1(run)
    path = Path(run("project add desk week.csv")["project"])
    for name, data in (("on-project", "desk"), ("on-file", "week.csv"), ("other", "copy.csv")):
        create_run(split_of("week.csv" if name == "other" else data), resolve({"data": source_of(data)}), name)
    run("labels set desk fees --id 2")
    run("labels undo desk")
    assert run("project remove desk --id 2 --dry-run")["removed"] == 1
    assert b"charged twice" in path.read_bytes()
    done = run("project remove desk --id 2")
    assert (sorted(done["erased"]), done["runs"]) == (["on-file", "on-project"], ["other"])
    assert [each.parent.name for each in home.glob("runs/*/*") if b"charged twice" in each.read_bytes()] == ["other"]
    assert run("project add desk week.csv")["removed"] == 1
    assert [each.name for each in path.parent.iterdir()] == [path.name]
    assert not any(b"charged twice" in each.read_bytes() for each in (path, *(home / "edits").iterdir()))
    assert run("labels undo desk")["undone"] is None
    assert exported(run, "desk") == ["post", "login"]


def test_a_run_from_which_a_row_was_erased_has_no_vector_of_it_and_still_works(run, tickets):
    source = run(f"project add desk {tickets}")["project"]
    train_run(trained := create_run(split_of(source), resolve({"data": source, "model": "tfidf"}), "live"))
    at, row = next((at, row) for at, row in enumerate(trained.rows()) if row.labels)
    assert run(f"project remove desk --row {row.line}")["erased"] == ["live"]
    assert at not in {*read_answers(trained).rows, *read_model(trained)[2].rows}
    assert run("evaluate live")["rows"] == 119
    assert run("labels suspects live")["checked"] == 119


def test_the_reserved_rows_depend_on_no_seed_or_column_and_stay_as_the_project_grows(run):
    rows = [[number, f"about {number}", *row] for number, row in enumerate(themed_rows(500))]
    reserved = []
    for size, values in ((250, {}), (400, {}), (400, {"seed": 5, "text_column": ["subject", "text"]}), (1500, {})):
        write("week.csv", [["id", "subject", "text", "label"], *rows[:size]])
        run("project add desk week.csv")
        split = split_of("desk", **values)
        assert sum(row.labels is not None for row in split.rows) == size
        reserved.append({row.id for row in split.rows if row.split == "test" and row.fold is None})
    assert reserved[0] == set()
    assert reserved[1] == reserved[2] == {each for each in reserved[3] if int(each) < 400}
    assert 30 < len(reserved[1]) < 140


def test_imports_are_compared_settled_and_not_reopened(run, monkeypatch):
    monkeypatch.setenv("TOPOTEXT_USER", "me")
    label_week_1(run)
    write(
        "ana.csv",
        [["id", "label", "why"], [1, "Post", "it is about a box"], [2, "post", "no idea at all"], [9, "x", ""]],
    )
    done = run("labels import week.csv ana.csv --by ana")
    assert (done["imported"], done["unmatched"], done["conflicts"]) == (2, 1, 1)
    found = run("labels conflicts week.csv")
    assert [(each["id"], each["labels"]) for each in found["conflicts"]] == [("2", {"me": "money", "ana": "post"})]
    assert split_of("week.csv").labels == ("login", "post")
    run("project add desk week.csv")
    assert run("labels conflicts desk")["agreement"] == found["agreement"]
    run("labels set desk money --id 2")
    assert run("labels import desk ana.csv --by ana")["conflicts"] == 0
    assert (exported(run, "desk"), run("labels conflicts desk")["agreement"]) == (LABELS, found["agreement"])


def test_an_import_by_text_never_overwrites_the_file_s_own_label(run):
    write("a.csv", [["text", "label"], ["late box", "lost box"], ["a fee", "money"], ["no code", ""]])
    write("model.csv", [["text", "label"], ["LATE  box", "lost_box"], ["a fee", "fees"], ["no code", "login"]])
    assert run("labels import a.csv model.csv --by model")["not_labels"] == {"fees": 1, "login": 1}
    assert run("labels import a.csv model.csv --by model --yes")["new_labels"] == ["fees", "login"]
    assert run("labels conflicts a.csv")["conflicts"][0]["labels"] == {"file": "money", "model": "fees"}
    assert exported(run, "a.csv") == ["lost box", None, "login"]
    run("labels rename a.csv fees money")
    assert exported(run, "a.csv") == ["lost box", "money", "login"]


@pytest.mark.parametrize(
    ("command", "title"),
    [
        ("project add ../up week.csv", "Invalid project name"),
        ("project add sample week.csv", "Invalid project name"),
        ("project add week.csv week.csv", "Invalid project name"),
        ("project add new", "No files"),
        ("project add new week.csv missing.csv", "No such data"),
        ("project add desk next.csv missing.csv", "No such data"),
        ("project add desk desk", "Same data twice"),
        ("project add desk --text-column body", "No such column"),
        ("project undo new", "No such project"),
        ("project history desk --row 9", "No such row"),
        ("project remove desk", "Which rows?"),
        ("project remove desk --id 1 --id 77", "No such row"),
        ("project remove new --id 1", "No such project"),
        ("labels import desk next.csv --by ana", "No labels to import"),
        ("labels import desk week.csv --by ' '", "Whose labels?"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(run, topotext, command, title):
    write("week.csv", WEEK_1)
    write("next.csv", WEEK_2)
    run("project add desk week.csv")
    outcome = topotext(*shlex.split(command))
    assert (outcome.code, outcome.err[: len(title)]) == (2, title)
    assert [(each["name"], each["rows"]) for each in run("project list")] == [("desk", 3)]


def test_a_later_file_may_lack_the_label_column_that_an_earlier_one_has(run, topotext):
    Path("old.csv").write_text("id,text,status,team\n1,my parcel is late,open,post\n2,charged twice,open,money\n")
    Path("new.csv").write_text("id,text,status\n3,the code never arrives,open\n")
    assert topotext("project", "add", "desk", "old.csv", "new.csv", "--label-column", "tem").code == 2
    assert run("project add desk old.csv new.csv --label-column team")["added"] == 3
    assert [row.labels for row in load_dataset("desk").rows] == [("post",), ("money",), None]
