from topotext.engine.labelling.editing import export_edited
from topotext.engine.projects.adding import add_files
from topotext.engine.projects.answers import read_answers, save_answers
from topotext.engine.projects.conflicts import find_conflicts
from topotext.engine.projects.edits import LabelEdits, describe_change
from topotext.engine.projects.importing import copy_edits
from topotext.engine.projects.merging import import_labels
from topotext.engine.projects.origins import with_labels
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset, read_source

ROWS = [("first text", "a"), ("second text", "b"), ("third text", ""), ("fourth text", "")]


def answers(source):
    dataset = load_dataset(str(source))
    edits = LabelEdits(dataset.source, dataset.rows)
    return {at: each.labels[0] for at, each in read_answers(with_labels(dataset, edits), edits).items()}


def answered(desk):
    desk.add("text,label", ROWS)
    save_answers(desk.edits, "model", zip(desk.rows(), [("b",), None, ("a",), ("b",)], strict=True))


def test_answers_stay_beside_peoples_labels_and_follow_renames_removals_and_undo(desk):
    answered(desk)
    desk.label(2, "b")
    assert (answers(desk.path), desk.labels()) == ({0: "b", 2: "a", 3: "b"}, ["a", "b", "b", None])
    assert not find_conflicts(load_dataset(desk.source), desk.edits).conflicts
    desk.edits.rename("b", "c")
    desk.label(3, None)
    assert answers(desk.path) == {0: "c", 2: "a"}
    assert [describe_change(desk.edits.undo()) for _ in range(4)][-1] == "the answers of model"
    assert answers(desk.path) == {}
    desk.remove(0)
    assert b"first text" not in desk.path.read_bytes()


def test_answers_go_along_to_an_export_a_copy_and_a_project(desk, tmp_path):
    answered(desk)
    copy, out, moved = desk.copy(), tmp_path / "out.csv", tmp_path / "moved.csv"
    save_answers(copy.edits, "model", [(copy.rows()[1], ("a",))])
    desk.merge(copy)
    expected = {0: "b", 1: "a", 2: "a", 3: "b"}
    assert answers(desk.path) == expected
    export_edited(desk.source, ReadOptions(), out)
    assert out.read_text().splitlines()[1:4] == ["first text,a,", "second text,b,", "third text,a,teacher"]
    moved.write_text(out.read_text())
    assert [copy_edits(read_source(str(moved), ReadOptions()), desk.edits).copied for _ in range(2)] == [5, 0]
    add_files(other := tmp_path / "other.topotext", [str(moved)], ReadOptions())
    assert answers(moved) == answers(other) == expected


def test_an_import_takes_only_labels_and_a_new_one_needs_a_yes(desk, tmp_path):
    desk.add("id,text,label", [(n, f"text {n}", "ab"[n] if n < 2 else "") for n in range(7)])
    written = ["**b**", "b.", "Label: a", "NO_LABEL", "I cannot tell which of these labels applies.", "c", "c."]
    (file := tmp_path / "said.csv").write_text("id,label\n" + "".join(f"{n},{it}\n" for n, it in enumerate(written)))

    def take(**options):
        return import_labels(
            read_source(desk.source, ReadOptions()), ReadOptions(), str(file), ReadOptions(), "m", **options
        )

    done = take(from_model=True)
    assert (done.imported, [*done.not_labels], answers(desk.path)) == (3, written[3:], {0: "b", 1: "b", 2: "a"})
    done = take(from_model=True, accept=lambda new: new)
    assert (done.imported, done.unchanged, done.new_labels, answers(desk.path)[6]) == (2, 3, ["c"], "c")
    assert desk.labels() == ["a", "b", *[None] * 5]
    assert (take().imported, desk.labels()) == (5, [None, "b", "a", None, None, "c", "c"])
