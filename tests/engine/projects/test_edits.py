import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.labelling.editing import export_edited
from topotext.engine.projects.edits import LabelEdits, describe_change, find_moved_edits
from topotext.engine.projects.importing import copy_edits
from topotext.engine.projects.notes import group_changes
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset, read_source


def applied(edits, *rows):
    dataset, count, unmatched = edits.apply(Dataset(name="rows", source=edits.source, rows=list(rows)))
    return [row.labels for row in dataset.rows], count, [edit.text for edit in unmatched]


def test_set_and_undo_are_seen_by_another_reader():
    edits, other, row = LabelEdits("rows"), LabelEdits("rows"), Row("late parcel", ("a",))
    assert (edits.undo(), other.labels_of(row)) == (None, ("a",))
    edits.set(row, ("b",))
    edits.set(row, None)
    assert (other.labels_of(row), len(other.current())) == (None, 1)
    assert edits.undo().labels is None
    assert other.labels_of(row) == ("b",)
    assert LabelEdits("other rows").current() == []


def test_an_edit_never_lands_on_another_text():
    edits = LabelEdits("rows")
    edits.set(Row("late parcel", id="1"), ("x",))
    edits.set(Row("No  Id"), ("y",))
    edits.set(Row("deleted since", id="2"), ("z",))
    rows = Row("new text", id="1"), Row("late parcel", id="2"), Row("no id", id="3"), Row("no id", id="4")
    assert applied(edits, *rows) == ([None, ("x",), ("y",), ("y",)], 2, ["deleted since"])
    assert [edits.labels_of(row) for row in rows] == [None, ("x",), ("y",), ("y",)]
    assert applied(edits, Row("late parcel"))[0] == [("x",)]
    edits.set(rows[1], ("w",))
    assert applied(edits, Row("late parcel", id="1")) == ([("w",)], 1, ["No  Id", "deleted since"])


def test_an_id_tells_copies_of_a_text_apart():
    rows = [Row("thanks", ("a",), id=str(number)) for number in range(3)]
    edits = LabelEdits("rows", rows)
    edits.set(rows[0], ("b",))
    edits.set(rows[1], ("c",))
    assert applied(edits, *rows) == ([("b",), ("c",), ("a",)], 2, [])
    assert [edits.labels_of(row) for row in rows] == [("b",), ("c",), ("a",)]
    assert LabelEdits("rows").labels_of(rows[0]) == ("b",)


def test_undo_takes_back_only_the_author_s_own_change():
    mine, theirs = LabelEdits("rows", author="one"), LabelEdits("rows", author="two")
    mine.set(Row("first"), ("a",))
    theirs.set(Row("first"), ("b",))
    theirs.set(Row("second"), ("b",))
    assert (mine.undo().labels, mine.undo()) == (("a",), None)
    assert applied(mine, Row("first"), Row("second"))[0] == [("b",), ("b",)]
    assert mine.undo(any_author=True).text == "second"
    assert [edit.text for edit in theirs.current()] == ["first"]


def test_many_rows_are_one_step():
    edits, rows = LabelEdits("rows"), [Row(f"text {number}", ("a",)) for number in range(5)]
    edits.set(rows[0], ("b",))
    version = edits.version
    edits.set_many((row, ("c",)) for row in rows[:4])
    assert applied(edits, *rows) == ([("c",)] * 4 + [("a",)], 4, [])
    assert edits.version != version
    assert describe_change(edits.undo()) == "c for 4 rows"
    assert applied(edits, *rows)[0] == [("b",)] + [("a",)] * 4


def test_a_rename_reaches_the_file_and_earlier_edits_and_can_be_undone():
    edits, rows = LabelEdits("rows"), [Row("one", ("Post",)), Row("two", ("money",)), Row("three"), Row("four")]
    edits.set(rows[2], ("post",))
    edits.rename("post", "delivery")
    edits.set(rows[3], ("post",))
    before_merge = [("delivery",), ("money",), ("delivery",), ("post",)]
    assert applied(edits, *rows) == (before_merge, 3, [])
    edits.rename("delivery", "Money")
    assert applied(edits, *rows, Row("added later", ("post",)))[0] == [("Money",)] * 3 + [("post",), ("Money",)]
    assert edits.renamed(("delivery", "money", "other")) == ("Money", "other")
    assert edits.labels_of(Row("in a run", ("post",)), since=edits.renames()[0].time) == ("post",)
    edits.undo()
    assert applied(edits, *rows)[0] == before_merge


def test_names_follow_renames_and_merges():
    edits = LabelEdits("rows")
    edits.add_names({"money": "fees", "post": "parcels", "spare": ""})
    edits.rename("post", "delivery")
    edits.remove_name("SPARE")
    assert edits.names() == {"delivery": "parcels", "money": "fees"}
    edits.rename("delivery", "money")
    assert LabelEdits("rows").names() == {"money": "fees"}
    with pytest.raises(InputError, match="Duplicate label"):
        edits.add_names({"a": "", " A": ""})


def test_edits_are_copied_to_a_moved_file_once(tmp_path):
    (tmp_path / "here.csv").write_text("text,label\none,\ntwo,\nthree,a\n")
    old, new = LabelEdits(str(tmp_path / "gone.csv")), LabelEdits(str(tmp_path / "here.csv"))
    rows = [Row("one"), Row("two"), Row("three", ("a",))]
    old.set_many((row, ("a",)) for row in rows[:2])
    old.rename("a", "b")
    old.add_names({"c": "see"})
    assert find_moved_edits(Dataset(name="here", source=new.source, rows=rows)) == old.source
    assert find_moved_edits(Dataset(name="here", source=new.source, rows=[Row("other")])) is None
    new.set(rows[1], ("newer",))
    done = copy_edits(target := read_source(new.source, ReadOptions()), old)
    assert (done.copied, done.overrode, [each.text for each in done.kept]) == (3, [], ["two"])
    assert copy_edits(target, old).copied == 0
    assert (applied(new, *rows)[0], new.names()) == ([("b",), ("newer",), ("b",)], {"c": "see"})


def test_format_1_opens_whole_and_takes_further_changes():
    edits = LabelEdits("rows")
    (header := edits.path.with_suffix(".json")).parent.mkdir(parents=True)
    stored = [{"text": "one", "labels": [label], "id": None, "time": 1.0} for label in "ab"]
    header.write_text(json.dumps({"format": 1, "source": "rows", "edits": stored}))
    edits.set(Row("two"), ("c",))
    assert applied(LabelEdits("rows"), Row("one"), Row("two"))[0] == [("b",), ("c",)]
    assert [edits.undo(any_author=True).labels for _ in range(2)] == [("c",), ("b",)]
    assert LabelEdits("rows").labels_of(Row("one")) == ("a",)
    assert json.loads(header.read_text())["format"] == 4


def test_format_2_is_left_as_it_is_until_a_change_and_then_moves_over_whole(home):
    edits, reader = LabelEdits("rows"), LabelEdits("rows")
    (header := edits.path.with_suffix(".json")).parent.mkdir(parents=True)
    header.write_text('{"format":2,"source":"rows","edits":[]}')
    steps = [
        {"type": "change", "key": "1", "edits": [{"text": "one", "labels": ["a"], "time": 1.0, "origin": "random"}]},
        {"type": "change", "key": "2", "renames": [{"old": "a", "new": "b", "time": 2.0}], "names": {"c": "see"}},
        {"type": "change", "key": "3", "edits": [{"text": "undone", "labels": ["a"]}]},
        {"type": "undo", "key": "3"},
    ]
    header.with_suffix(".jsonl").write_text("".join(f"{json.dumps(step)}\n" for step in steps) + '{"type":"cha')
    (home / "groups").mkdir()
    (home / "groups" / header.name).write_text('[{"action":"drop","texts":["one"]}]')

    def state():
        return [(e.text, e.labels, e.origin) for e in reader.current()], reader.names(), len(group_changes(reader))

    assert state() == ([("one", ("b",), "sample")], {"c": "see"}, 1)
    assert (edits.path.exists(), json.loads(header.read_text())["format"]) == (False, 2)
    edits.set(Row("two"), ("a",))
    assert state() == ([("one", ("b",), "sample"), ("two", ("a",), "single")], {"c": "see"}, 1)


def test_an_edit_says_who_gave_it_and_a_failed_transaction_leaves_nothing(monkeypatch):
    monkeypatch.setenv("TOPOTEXT_USER", "ana")
    edits = LabelEdits("rows")
    edits.set(Row("one"), ("a",))

    def fail():
        with edits.changing():
            edits.set(Row("two"), ("a",))
            assert len(edits.current()) == 2
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [(edit.text, edit.by) for edit in edits.current()] == [("one", "ana")]


def test_an_edit_takes_the_file_s_spelling_and_shape():
    edits = LabelEdits("rows")
    edits.set(Row("one"), (" BILLING",))
    edits.set(Row("two"), ("a", "b"))
    assert applied(edits, Row("one"), Row("two", ("Billing",))) == ([("Billing",)] * 2, 1, ["two"])
    with pytest.raises(InputError, match="Blank label"):
        edits.set(Row("one"), (" ",))


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".json", '{"format": 5}', "format 5"),
        (".json", '{"format": 1, "ed', "Damaged"),
        (".db", "torn" * 99, "Damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_never_written_over(suffix, content, message):
    LabelEdits("rows").set(Row("a"), ("x",))
    (path := LabelEdits("rows").path.with_suffix(suffix)).write_text(content)
    with pytest.raises(TopotextError, match=message):
        LabelEdits("rows").set(Row("b"), ("x",))
    assert path.read_text() == content


EDIT_FOREVER = """
import itertools, sys
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Row
for n in itertools.count():
    print(LabelEdits("rows").set(Row(f"{sys.argv[1]} {n}"), ("x",)).text, flush=True)
    sys.stdin.readline()
"""


def test_two_processes_killed_as_they_write_lose_nothing():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", EDIT_FOREVER, name], **pipes) for name in "ab"]
    for writer in writers:
        writer.stdin.write("\n" * 60)
        writer.stdin.flush()
    confirmed = []
    for writer in writers:
        confirmed += [writer.stdout.readline().strip() for _ in range(30)]
        writer.kill()
        confirmed += writer.communicate()[0].splitlines()
    edits = LabelEdits("rows")
    edits.set(Row("afterwards"), ("x",))
    assert {*confirmed, "afterwards"} <= {edit.text for edit in edits.current()}


def test_export_keeps_the_other_columns(file, tmp_path):
    rows = [["id", "text", "label", "zip"], ["1", "=late", "post", "007"], ["2", "twice", "", "-1"], ["3", "", "a", ""]]
    data, out = file("rows.csv", rows), tmp_path / "out.csv"
    LabelEdits(data).set(load_dataset(data).rows[1], ("money",))
    assert export_edited(data, ReadOptions(), out) == (3, 1, 0, [])
    with out.open(newline="") as written:
        _, first, second, third = csv.reader(written)
    assert (first, third) == (["1", "'=late", "post", "007", ""], [*rows[3], ""])
    assert second == ["2", "twice", "money", "-1", "chosen"]
    assert [row.text for row in load_dataset(str(out)).rows] == ["=late", "twice", ""]
    with pytest.raises(InputError, match="over the input"):
        export_edited(data, ReadOptions(), Path(data))


def test_export_adds_a_label_column_where_there_is_none(file, tmp_path):
    data, out = file("lines.txt", "one\ntwo\n"), tmp_path / "out.jsonl"
    LabelEdits(data).set(Row("two"), ("x",))
    export_edited(data, ReadOptions(), out)
    written = [json.loads(line) for line in out.read_text().splitlines()]
    assert [(each["text"], each["label"]) for each in written] == [("one", None), ("two", "x")]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx", "out.jsonl"])
@pytest.mark.parametrize("separator", [None, "|"])
def test_several_labels_are_read_back_from_an_export(file, tmp_path, name, separator):
    data = file("rows.csv", [("text", "tags"), ("one", '["a"]'), ("two", '["a"]'), ("three", "")])
    LabelEdits(data).set(Row("one"), ("it's", "b"))
    LabelEdits(data).set(Row("two"), ())
    options = ReadOptions(label_separator=separator)
    export_edited(data, options, tmp_path / name)
    assert [row.labels for row in load_dataset(str(tmp_path / name), options).rows] == [("b", "it's"), (), None]
