import csv
import shutil

import psutil
import pytest
from msgspec.structs import replace

from tests.app.tui.conftest import errors, see, shown, until
from tests.conftest import themed_rows
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.messages import LabelTexts
from topotext.engine.errors import TopotextError
from topotext.engine.jobs.export import export_run
from topotext.engine.runs import store
from topotext.engine.settings import ReadOptions
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.datasets import source_of
from topotext.engine.workers.client import result_of
from topotext.engine.workers.requests import PredictFile

RECIPES = [f"bake dough{number} [i]oven[/i] flour" for number in range(60)]


@pytest.fixture
def week(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (tmp_path / "week.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text"], *([text] for text, _ in themed_rows(30, seed=7)), *zip(RECIPES)])
    return tmp_path / "week.csv"


async def choose_file(pilot, name):
    await pilot.press("f12")
    await see(pilot, "Open a file")
    await pilot.press(*name, "enter")
    await see(pilot, "Check it for drift")


async def test_a_file_is_labelled_then_checked_and_a_group_is_named_and_kept(trained, week, tickets):
    trained(model="tfidf")
    messages = []
    async with TopotextApp().run_test(message_hook=messages.append) as pilot:
        await choose_file(pilot, "week")
        await pilot.press("enter")
        await see(pilot, "week-labelled.csv")
        await pilot.press("enter")
        await see(pilot, "Wrote 150 rows")
        with week.with_name("week-labelled.csv").open() as file:
            rows = list(csv.DictReader(file))
        assert [rows[0]["predicted_label"], rows[-1]["reason"]] == ["billing", "unfamiliar"]
        await pilot.press("d")
        await see(pilot, "Changed: more texts are unfamiliar", "[i]oven[/i]", "expected")
        await pilot.press("enter")
        await see(pilot, "Add it to tickets.csv")
        await pilot.press("enter")
        await see(pilot, "Name this group")
        await pilot.press(*"baking", "enter")
        await see(pilot, "Drift of week.csv")
        await pilot.press("home")
        await see(pilot, "✓ baking")
        await pilot.press("l")
        await until(pilot, lambda: pilot.app.current_mode == "label")
    asked = next(each for each in messages if isinstance(each, LabelTexts))
    split = prepare_split(replace(asked.settings, shots=None))[1]
    named = {row.text for row in split.rows if row.labels == ("baking",)}
    assert (asked.settings.data, len(named)) == (source_of("tickets"), 10)
    assert named | set(asked.first) >= set(RECIPES)


async def test_no_run_the_training_file_and_an_unreadable_file_are_each_refused(trained, week, tickets):
    async with TopotextApp().run_test() as pilot:
        await pilot.press("f12")
        await until(pilot, lambda: errors(pilot.app) == ["No run"])
        trained(model="tfidf")
        await until(pilot, lambda: pilot.app.current_run)
        await choose_file(pilot, "week")
        await pilot.press("enter")
        await see(pilot, "Save the answers")
        pilot.app.screen.query_one("Input").value = str(tickets)
        await pilot.press("enter")
        await until(pilot, lambda: "Will not replace the file" in errors(pilot.app))
        week.write_text("")
        await choose_file(pilot, "week")
        await pilot.press("down", "enter")
        await until(pilot, lambda: "empty" in shown(pilot.app).lower())


def test_a_cancelled_job_leaves_the_output_as_it_was(trained, tmp_path):
    (source := tmp_path / "many.txt").write_text("my parcel is late\n" * 50_000)
    (out := tmp_path / "out.csv").write_text("earlier")

    request = PredictFile(str(trained(model="tfidf").path), str(source), ReadOptions(), str(out))

    def cancel(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        result_of(request, cancel)
    assert (out.read_text(), list(tmp_path.glob(".*.part"))) == ("earlier", [])

    def kill(*_):
        drafts.extend(tmp_path.glob(".*.part"))
        for child in set(psutil.Process().children()) - others:
            child.kill()

    others, drafts = set(psutil.Process().children()), []
    with pytest.raises(TopotextError, match="killed"):
        result_of(request, kill)
    assert drafts
    assert (out.read_text(), list(tmp_path.glob(".*.part"))) == ("earlier", [])


@pytest.mark.parametrize("keys", [None, ["3", "f", *"theirs", "enter"]], ids=["as an argument", "from Runs"])
async def test_an_export_opens_as_the_current_run_and_is_left_untouched(trained, tmp_path, monkeypatch, keys):
    export = export_run(original := trained("colleagues", model="tfidf"), tmp_path / "theirs")
    shutil.rmtree(original.path)
    mine, before = trained("mine", model="tfidf"), {path: path.read_bytes() for path in export.path.iterdir()}
    monkeypatch.chdir(tmp_path)
    async with TopotextApp(None if keys else "theirs").run_test() as pilot:
        await pilot.press(*keys or ())
        await see(pilot, "2 runs", "Scores and settings")
        await until(pilot, lambda: pilot.app.current_run == export)
        assert errors(pilot.app) == []
    assert {path: path.read_bytes() for path in export.path.iterdir()} == before
    assert [run for run, _ in store.list_runs()] == [mine]
