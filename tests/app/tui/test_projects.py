import csv
import subprocess
import sys

import pytest

from tests.app.tui.conftest import errors, see, until
from tests.conftest import themed_rows
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.widgets.row_list import RowList
from topotext.engine import preferences
from topotext.engine.labelling.joining import find_related_data, join, undo_join
from topotext.engine.projects import backlog
from topotext.engine.projects.adding import add_files
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.lookup import project_path
from topotext.engine.runs.store import list_runs
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset

ROWS = [(number, f"case {number} of ours", *row) for number, row in enumerate(themed_rows(20, seed=4))]


def write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def labels_of(data):
    dataset = load_dataset(data)
    return [row.labels and row.labels[0] for row in LabelEdits(dataset.source).apply(dataset)[0].rows]


@pytest.fixture
def week(tmp_path, monkeypatch):
    """Thirty rows, of which twelve are labelled by edits."""
    monkeypatch.chdir(tmp_path)
    write(path := tmp_path / "week1.csv", ("id", "subject", "text"), (row[:3] for row in ROWS[:30]))
    LabelEdits(str(path)).set_many(zip(load_dataset(str(path)).rows, ((row[3],) for row in ROWS[:12]), strict=False))
    return path


async def test_labels_outlive_new_columns_a_second_week_and_a_colleague(week):
    write(week.with_name("week2.csv"), ("id", "subject", "text"), (row[:3] for row in ROWS[30:]))
    write(week.with_name("ana.csv"), ("id", "label"), [(0, "login"), (1, "delivery"), (2, "billing"), (40, "delivery")])
    async with TopotextApp("week1.csv").run_test() as pilot:
        await see(pilot, "30 rows")
        await pilot.press("c")
        await see(pilot, "Read the file")
        await pilot.press("down", "right", "enter")
        await see(pilot, "12 of your labels would not be used, and 3 classes")
        await pilot.press("enter")
        await see(pilot, "week  30 rows · 3 labels · 18 unlabelled", "subject + text")
    async with TopotextApp("week2.csv").run_test() as pilot:
        await see(pilot, "Add it to week")
        await pilot.press("enter")
        await see(pilot, "week  60 rows · 3 labels · 48 unlabelled")
        await pilot.press("i")
        await see(pilot, "Open a file in")
        await pilot.press(*"ana", "enter")
        await see(pilot, "Whose labels")
        await pilot.press("enter")
        await see(pilot, "dispute 1 of 2", "ana (")
        await pilot.press("2", "u", "1", "2")
        await see(pilot, "Nothing is disputed")
        assert errors(pilot.app) == []
    expected = {row[0]: row[3] for row in ROWS[:12]} | {2: "billing", 40: "delivery"}
    assert labels_of("week") == [expected.get(number) for number in range(60)]


async def test_a_training_asks_before_it_leaves_labels_out(week, monkeypatch):
    monkeypatch.setattr("topotext.engine.workers.launch.start_worker", lambda run: None)
    async with TopotextApp("week1.csv").run_test() as pilot:
        await see(pilot, "3 labels")
        await pilot.press("enter")
        await see(pilot, "New training")
        write(week, ("id", "subject", "text"), (row[:3] for row in ROWS[30:]))
        await pilot.press("enter")
        await see(pilot, "12 of your labels would not be used")
        await pilot.press("enter")
        [(_, manifest)] = await until(pilot, list_runs)
    assert (manifest.data, manifest.counts["train"], manifest.counts["unlabelled"]) == ("week", 12, 30)


async def test_a_run_is_compared_with_another(trained):
    trained("live", model="tfidf")
    trained("next", model="tfidf")
    async with TopotextApp().run_test() as pilot:
        await pilot.press("3")
        await see(pilot, "2 runs")
        await pilot.press("v")
        await see(pilot, "Compare ")
        await pilot.press("enter")
        await see(pilot, "Too few rows to tell", "0 fixed and 0", "The answer changes for 0.0 % of 15 unlabelled texts")


async def test_an_add_is_shown_first_and_can_be_undone(week):
    add_files(project_path("desk"), [str(week)], ReadOptions())
    write(week.with_name("week2.csv"), ("id", "subject", "text"), (row[:3] for row in ROWS[20:]))
    async with TopotextApp("week2.csv").run_test() as pilot:
        await see(pilot, "Would add 30 rows (10 more are known)", "Add it to desk")
        assert len(labels_of("desk")) == 30
        await pilot.press("enter")
        await see(pilot, "desk  60 rows")
        await pilot.press("z")
        await see(pilot, "Would take back the add of week2.csv")
        await pilot.press("y")
        await see(pilot, "desk  30 rows")
        assert errors(pilot.app) == []


HOLD_THE_LOCK = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.execute(sys.argv[2])
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("lock", ["IMMEDIATE", "EXCLUSIVE"])
async def test_labelling_goes_on_while_another_process_holds_the_lock(week, lock):
    """The lock is let go only after the screen has answered, which it could not if it waited."""
    add_files(path := project_path("desk"), [str(week)], ReadOptions())
    async with TopotextApp("desk").run_test() as pilot:
        await see(pilot, "3 labels · 18 unlabelled", "rare label")
        command = [sys.executable, "-c", HOLD_THE_LOCK, path, f"BEGIN {lock}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            holder.stdout.readline()
            pilot.app.screen.query_one(RowList).focus()
            await pilot.press("l", *"first", "enter", "l", *"second", "enter")
            await pilot.press("u", "3", "1")
            await until(pilot, lambda: any(each.title == "Waiting to save" for each in pilot.app._notifications))
            assert any(each.message.startswith("Undid second") for each in pilot.app._notifications)
        await see(pilot, "4 labels")
        assert errors(pilot.app) == []
    backlog.wait_until_saved(str(path))
    assert labels_of("desk")[:2] == ["first", ROWS[1][3]]


def test_a_file_is_offered_to_earlier_data_only_where_one_has_all_the_others_columns(week):
    preferences.remember_file(str(week))
    write(later := week.with_name("week2.csv"), ("id", "subject", "text", "status"), ROWS[30:])
    write(other := week.with_name("reviews.csv"), ("stars", "subject", "text"), (row[:3] for row in ROWS[30:]))
    assert (find_related_data(str(later)), find_related_data(str(other))) == (str(week), None)
    assert find_related_data(str(other), asked=True) == str(week)


def test_an_undo_in_the_shell_lists_the_file_in_the_explorer_again(week, topotext):
    join(str(week), [], None)
    assert list(preferences.load_preferences().files) == [str(project_path("week"))]
    assert topotext("project", "undo", "week").code == 0
    assert list(preferences.load_preferences().files) == [str(week)]


async def test_the_estimates_of_time_count_labels_that_were_given_after_leaving_the_data_screen(week):
    async with TopotextApp("week1.csv").run_test() as pilot:
        await see(pilot, "18 unlabelled")
        await pilot.press("3")
        LabelEdits(str(week)).set_many((row, ("login",)) for row in load_dataset(str(week)).rows[12:])
        await pilot.press("2")
        await until(pilot, lambda: pilot.app.summaries[str(week)].unlabelled == 0)


def test_undoing_an_add_that_was_made_in_the_shell_lists_its_file_too(week):
    add_files(project_path("desk"), [str(week)], ReadOptions())
    undo_join(str(project_path("desk")))
    assert list(preferences.load_preferences().files) == [str(week)]
