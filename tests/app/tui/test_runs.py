import pytest

from tests.app.tui.conftest import SIZES, errors, opening_on, see, shown, until
from tests.app.tui.made_runs import HOSTILE, curve, make_run
from topotext.app.tui.app import TopotextApp
from topotext.engine.runs import store
from topotext.engine.runs.folder import Run


@pytest.fixture
def runs():
    return [
        make_run("newest", curve(18, pace=4), 0.81, days_old=1, seed=1),
        make_run("best", curve(30), 0.88, days_old=2, components=64),
        make_run("broken-off", curve(8, pace=9), days_old=3),
        make_run("baseline", (), 0.7, days_old=4, model="tfidf"),
    ]


async def open_runs(pilot, title="4 runs"):
    await see(pilot, title, "Scores and settings")


def listed(app):
    return [line.split()[1] for line in shown(app).splitlines() if line.startswith("│") and " ago" in line]


async def test_with_no_runs_it_names_the_key_and_then_lists_one_made_elsewhere():
    async with TopotextApp().run_test() as pilot:
        await pilot.press("3", "d", "a", "space", "enter")
        await see(pilot, "No runs yet", "2 opens Train")
        make_run("fresh", curve(), 0.9)
        await see(pilot, "1 run", "90.0 % accuracy")
        await pilot.press("enter")
        await until(pilot, lambda: pilot.app.current_mode == "train")


async def test_sorting_and_filtering(runs):
    app = opening_on("runs")
    async with app.run_test() as pilot:
        await open_runs(pilot)
        assert listed(app) == ["newest", "best", "broken-off", "baseline"]
        await pilot.press("o", "a", "c", "enter")
        await until(pilot, lambda: listed(app) == ["best", "newest", "baseline", "broken-off"])
        await pilot.click("RunTable", offset=(5, 0))
        await until(pilot, lambda: listed(app) == ["baseline", "best", "broken-off", "newest"])
        await pilot.press("slash", "t", "f", "enter")
        await until(pilot, lambda: listed(app) == ["baseline"])
        await pilot.press("slash", "z", "enter", "n", "i", "slash", "escape")
        await until(pilot, lambda: len(listed(app)) == 4)
        assert errors(app) == []


async def test_marked_runs_show_only_the_settings_that_differ(runs):
    async with opening_on("runs").run_test(size=(140, 40)) as pilot:
        await open_runs(pilot)
        await pilot.press("space", "down", "space", "down")
        await see(pilot, "What differs", "● newest", "▲ best", "splits differ")
        rows = [line.split("│")[-2].split() for line in shown(pilot.app).splitlines()[8:16] if "│" in line]
        assert ["seed", "1", "0"] in rows
        assert ["components", "–", "64"] in rows
        assert not any(row[:1] == ["shots"] for row in rows)


async def test_rename_choose_repeat_and_delete(runs):
    app = opening_on("runs")
    async with app.run_test() as pilot:
        await open_runs(pilot)
        await pilot.press("down", "c", "n", *"newest", "enter")
        await until(pilot, lambda: errors(app) == ["Name in use"])
        await pilot.press("n", *"[b]", "enter")
        await see(pilot, "◆ [b]")
        await pilot.press("d", "enter")
        assert runs[1].exists
        await pilot.press("a")
        await see(pilot, "topotext train tickets.csv --shots 20")
        await pilot.press("ctrl+y")
        assert "--set components=64" in app.clipboard
        await pilot.press("escape", "d", "y")
        await see(pilot, "3 runs", "◆ newest")
        assert [run.exists for run in runs] == [True, False, True, True]


async def test_a_live_run_can_be_stopped_and_not_deleted(runs):
    app = TopotextApp()
    with runs[2].held():
        async with app.run_test() as pilot:
            await see(pilot, "s Stop")  # It opens on the live run.
            await pilot.press("3")
            await open_runs(pilot)
            await pilot.press("down", "down", "space", "d")
            await until(pilot, lambda: errors(app) == ["Run in use"])
            await pilot.press("s")
            assert runs[2].exists
            assert runs[2].stop_requested


async def test_export_leaves_the_texts_out_by_default(trained, tmp_path, monkeypatch):
    trained("kept", model="tfidf")
    monkeypatch.chdir(tmp_path)
    async with opening_on("runs").run_test(notifications=True) as pilot:
        await open_runs(pilot, "1 run")
        await pilot.press("e", "enter")
        await see(pilot, "Without the texts")
        await pilot.press("enter")
        await see(pilot, "Exported kept")
    copy = Run(tmp_path / "kept-export")
    assert copy.has_weights
    assert not copy.has_rows


async def test_hostile_names_a_tiny_terminal_and_deletion_from_another_shell(runs):
    hostile, app = make_run(HOSTILE, curve(), 0.5, days_old=0, labels=(HOSTILE, "b"), data=HOSTILE), opening_on("runs")
    async with app.run_test(size=(140, 40)) as pilot:
        await open_runs(pilot, "5 runs")
        await pilot.press("space", "down")
        await see(pilot, "What differs", "● [/b][red]x␛[31m")
        await pilot.resize_terminal(40, 10)
        await see(pilot, "5 runs", "81.0 %")
        store.delete_run(hostile)
        await see(pilot, "4 runs")
        await pilot.resize_terminal(80, 24)
        await see(pilot, "Scores and settings")
        assert (errors(app), app.current_run) == ([], runs[0])


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_snapshot_of_a_comparison(snap_compare, runs, size):
    async def compare(pilot):
        await open_runs(pilot)
        await pilot.press("space", "down", "space")
        await see(pilot, "What differs", "2 marked")

    assert snap_compare(opening_on("runs"), terminal_size=size, run_before=compare)
