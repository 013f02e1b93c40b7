"""Keys that arrive faster than they are handled. `BURST_SEEDS=50 pytest` tries more of the random ones."""

import os
import random
from itertools import pairwise

import pytest

from tests.app.tui.conftest import burst, see, shown, until
from tests.app.tui.made_runs import curve, learning_curve, make_run
from tests.app.word_model import WordInspector
from tests.engine.review.staged import staged_run, with_topics
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.dialogs import Prompt
from topotext.app.tui.widgets.tab_strip import TABS
from topotext.engine.errors import InputError
from topotext.engine.experiments.store import Benchmark, list_benchmarks
from topotext.engine.projects.edit_log import Change, Undo
from topotext.engine.projects.edits import LabelEdits

ANY_KEYS = ["up", "down", "left", "right", "end", "tab", "shift+tab", "enter", "enter", "space", "backspace", *"ae1["]
# From a screen to each of its dialogs.
ROUTES = {
    "PickColumns": ("data", "c"),
    "Browse": ("data", "o"),
    "Choose": ("inspect", "ctrl+l"),
    "PickLabel": ("review", "enter", "l"),
    "LabelRows": ("label", "shift+tab", "enter"),
    "Help": ("runs", "f1"),
    "PickRun": ("runs", "f8"),
    "Prompt": ("runs", "n"),
    "RunCell": ("experiments", "enter"),
    "BenchmarkView": ("experiments", "n", "enter"),
    "NewBenchmark": ("experiments", "n"),
    "Confirm": ("runs", "d"),
}


@pytest.fixture
def harmless(monkeypatch, tmp_path):
    """Whatever would start a process, download, or write to a typed path is refused."""

    def refuse(*arguments, **options):
        raise InputError("Refused", "This test starts nothing.")

    for name in (
        "app.tui.widgets.review.retraining.start_training",
        "engine.workers.launch.resume_training",
        "engine.tables.catalogue.fetch",
        "engine.jobs.export.export_run",
        "app.tui.dialogs.export_edits.export_edited",
        "app.tui.widgets.inspect.export.write_output",
    ):
        monkeypatch.setattr(f"topotext.{name}", refuse)
    monkeypatch.setattr("topotext.app.tui.dialogs.benchmarks.start_benchmark", lambda benchmark, _: benchmark.save())
    monkeypatch.setattr("topotext.app.tui.dialogs.benchmark_view.start_benchmark", Benchmark.save)
    monkeypatch.setattr("topotext.engine.workers.inspector_client.Inspector", WordInspector)
    deep = tmp_path.joinpath(*"abcdefgh")  # The file browser cannot climb out in a few keys.
    deep.mkdir(parents=True)
    monkeypatch.chdir(deep)


@pytest.fixture
def stored(monkeypatch):
    """Each edit, undo and training in order, without what tells a copy from its original."""
    stored, append = [], LabelEdits.append

    def record(edits, entry):
        if isinstance(entry, Change):
            labelled = [(edit.text, edit.labels) for edit in entry.edits]
            stored.append((labelled, [(each.old, each.new) for each in entry.renames], entry.names, entry.values))
        elif isinstance(entry, Undo):
            stored.append(entry)
        append(edits, entry)

    def start_training(settings, name, report):
        stored.append(settings)
        return make_run("started", learning_curve(), days_old=5)

    monkeypatch.setattr(LabelEdits, "append", record)
    monkeypatch.setattr("topotext.app.tui.screens.train.start_training", start_training)
    return stored


@pytest.fixture
def app(harmless):
    make_run("epochs", curve(), 0.8)
    make_run("folds", learning_curve(), 0.8)
    return TopotextApp(with_topics(staged_run()).settings().data)


async def go_to(pilot, name, *keys):
    app = pilot.app
    while app.screen.is_modal:
        await pilot.press("escape")
    await app.action_show(name)
    await until(
        pilot, lambda: not any(words in shown(app) for words in ("Reading", "Checking", "Preparing", "Making the map"))
    )
    await pilot.press(*keys)


async def random_burst(pilot, generator, stored):
    """Of the footer's keys and common ones, many of them doubled. None quits or opens the palette."""
    app = pilot.app
    bound = [key for key, each in app.active_bindings.items() if each.binding.show and each.node is not app]
    keys = [key for key in generator.choices(sorted(bound) * 2 + ANY_KEYS, k=3) for _ in range(generator.randint(1, 2))]
    where, before = type(app.screen).__name__, len(stored)
    await burst(pilot, *keys)
    await pilot.pause(0.03)
    new = stored[before:]
    assert app.fault is None, (where, keys)
    assert all(earlier != later for earlier, later in pairwise(new)), (where, keys, new)


@pytest.mark.parametrize("seed", range(int(os.environ.get("BURST_SEEDS", "1"))))
async def test_random_bursts_on_every_screen_crash_nothing_and_store_nothing_twice(app, stored, seed):
    generator = random.Random(seed)
    async with app.run_test(size=generator.choice([(80, 24), (140, 40)])) as pilot:
        for tab in generator.sample(TABS, len(TABS)):
            for _ in range(5):
                if app.current_mode != tab.name:
                    await go_to(pilot, tab.name)
                await random_burst(pilot, generator, stored)


@pytest.mark.parametrize("seed", range(int(os.environ.get("BURST_SEEDS", "1"))))
async def test_random_bursts_in_the_dialogs_crash_nothing_and_store_nothing_twice(app, stored, seed):
    generator = random.Random(seed)
    async with app.run_test() as pilot:
        for name, route in ROUTES.items():
            await go_to(pilot, *route)
            await until(pilot, lambda name=name: type(app.screen).__name__ == name)
            await random_burst(pilot, generator, stored)


async def test_a_double_enter_on_a_groups_name_saves_it_once(app, stored):
    async with app.run_test() as pilot:
        await go_to(pilot, "label", "shift+tab")
        await see(pilot, "Groups of similar texts")
        await pilot.press("enter", *"new")
        await burst(pilot, "enter", "enter")
        await until(pilot, lambda: stored)
        assert (len(stored), app.fault) == (1, None)


async def test_the_letters_right_behind_the_key_that_opens_a_line_go_into_it(app):
    async with app.run_test() as pilot:
        for name, key in (("map", "t"), ("map", "slash"), ("data", "slash"), ("runs", "slash"), ("topics", "slash")):
            await go_to(pilot, name)
            await until(pilot, lambda key=key: key in app.active_bindings)
            await burst(pilot, key, *"total")
            assert getattr(app.focused, "value", None) == "total", shown(app)
            await pilot.press("slash")
            assert app.focused.value == "total/"
            await pilot.press("escape")


async def test_a_double_enter_starts_one_benchmark(app):
    async with app.run_test() as pilot:
        await go_to(pilot, "experiments", "n")
        await see(pilot, "New experiment")
        await burst(pilot, "enter", "enter")
        await until(pilot, lambda: type(app.screen).__name__ == "BenchmarkView")
        assert len(list_benchmarks()) == 1


async def test_a_covered_dialog_that_answers_closes_itself_and_not_the_one_above():
    under, above, answers = Prompt("under"), Prompt("above"), []
    async with TopotextApp().run_test() as pilot:
        await pilot.app.push_screen(under, answers.append)
        await pilot.app.push_screen(above)
        under.dismiss("done")
        await pilot.pause()
        assert pilot.app.screen is above
        await pilot.press("escape")
        await until(pilot, lambda: answers == ["done"] and not pilot.app.screen.is_modal)
