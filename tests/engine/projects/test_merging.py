import pytest

from tests.engine.projects.test_adding import text
from topotext.engine.projects.adding import add_files
from topotext.engine.projects.conflicts import find_conflicts
from topotext.engine.projects.stored_values import read_values, write_values
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset

HEADER = "id,text,label"


@pytest.fixture
def ana(desk, monkeypatch):
    monkeypatch.setenv("TOPOTEXT_USER", "me")
    desk.add(HEADER, [(n, text(3 * n), label) for n, label in enumerate(["post", "post", "fees", "fees", "", ""])])
    desk.label(4, "login")
    return desk.copy()


def disputes(project):
    found = find_conflicts(load_dataset(project.source), project.edits).conflicts
    return [{by: edit.labels[0] for by, edit in each.labels.items()} for each in found]


def test_what_only_she_changed_is_taken_as_hers_and_what_both_changed_is_disputed(desk, ana):
    ana.edits.rename("post", "delivery")
    for index, label in {2: None, 4: "account", 5: "delivery"}.items():
        ana.label(index, label)
    ana.edits.add_names({"spam": "junk"})
    write_values(ana.source, {"precision": 0.9})
    desk.label(5, "fees")
    desk.label(1, "late")
    desk.add(HEADER, [(3, text(9), "refund")])
    before, done = desk.labels(), desk.merge(ana)
    assert (done.imported, done.unlabelled, len(done.renames), done.new_labels) == (2, 1, 1, ["account"])
    assert desk.labels() == ["delivery", "late", None, "refund", "account", None]
    assert disputes(desk) == [{"me": "fees", "ana": "delivery"}]
    assert [desk.edits.edit_of(desk.rows()[index]).by for index in (1, 2, 4)] == ["me", "ana", "ana"]
    assert (desk.edits.names(), read_values(desk.source)["precision"].value) == ({"spam": "junk"}, 0.9)
    version = desk.edits.version
    assert (desk.merge(ana).imported, desk.edits.version) == (0, version)
    desk.edits.undo()
    assert (desk.labels(), desk.edits.names(), read_values(desk.source)) == (before, {}, {})
    assert desk.merge(ana).imported == 2


def test_copies_can_go_back_and_forth(desk, ana):
    desk.label(5, "fees")
    desk.edits.rename("fees", "money")
    ana.merge(desk, "bo")
    ana.label(5, "post")
    desk.merge(ana)
    assert ana.merge(desk, "bo").imported == 0
    assert desk.labels() == ana.labels() == ["post", "post", "money", "money", "login", "post"]
    assert len(desk.edits.renames()) == len(ana.edits.renames()) == 1


def test_her_undo_is_a_change_and_mine_is_not_reversed(desk, ana):
    other = desk.copy("other")
    ana.edits.undo()
    assert (desk.merge(ana).unlabelled, desk.labels()[4]) == (1, None)
    assert (ana.merge(other).imported, ana.labels()[4]) == (0, None)


def test_where_both_renamed_a_label_the_name_here_stays(desk, ana):
    desk.edits.rename("post", "delivery")
    ana.edits.rename("post", "shipping")
    ana.label(5, "shipping")
    assert [each.new for each in desk.merge(ana).renames_left] == ["shipping"]
    assert (desk.labels(), disputes(desk)) == (["delivery", "delivery", "fees", "fees", "login", "delivery"], [])


@pytest.mark.parametrize("is_imported", [False, True])
def test_adding_her_copy_merges_the_renames_as_importing_it_does(desk, ana, is_imported):
    desk.edits.rename("post", "delivery")
    ana.edits.rename("post", "shipping")
    ana.edits.rename("fees", "money")
    ana.add(HEADER, [(6, text(18), "post")])
    if is_imported:
        desk.merge(ana)
    assert add_files(desk.path, [ana.source], ReadOptions()).updated == 0
    assert desk.labels() == ["delivery", "delivery", "money", "money", "login", None, "delivery"]


def test_a_dispute_that_goes_back_to_her_is_one_there_too(desk, ana):
    desk.label(5, "fees")
    ana.label(5, "post")
    desk.merge(ana)
    ana.merge(desk, "bo")
    assert disputes(ana) == [{"me": "post", "bo": "fees"}]


def test_rows_that_either_added_or_removed_are_not_confused(desk, ana):
    desk.add("text", [("I want to keep my plan",)])
    ana.add("text", [("I do not want to keep my plan",)])
    ana.add(HEADER, [(5, text(15), "fees")])
    ana.label(6, "cancel")
    ana.remove(0)
    done = desk.merge(ana)
    assert (done.unmatched, done.removed_rows) == (1, [1])
    assert desk.labels() == ["post", "post", "fees", "fees", "login", "fees", None]
    add_files(desk.path, [ana.source], ReadOptions())
    assert desk.labels() == ["post", "post", "fees", "fees", "login", "fees", None, "cancel"]
