from tests.app.tui.conftest import errors, see, shown, until
from tests.app.tui.made_runs import HOSTILE, curve, make_run
from tests.engine.experiments.conftest import started  # noqa: F401
from tests.engine.experiments.test_papers import result
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.widgets.tab_strip import TABS, captions
from topotext.engine.errors import InputError
from topotext.engine.experiments import worker
from topotext.engine.experiments.plan import make_plan
from topotext.engine.experiments.store import Benchmark, list_benchmarks
from topotext.engine.files import holding
from topotext.engine.records.trials import Trial


def test_every_tab_keeps_its_key_and_its_name_at_80_columns():
    def strip(tabs, typing):
        return "".join(f" {key}{name}" for key, name in captions(tabs, 80, typing, shows_run=True))

    assert strip(TABS, False) == " 1Data 2Train 3Runs 4Inspect 5Review 6Map 7Label #Count 8Topics 0Exp."
    assert strip(TABS, True) == " F2Data F3Train F4Runs F5Ins. F6Review F7Map F9Label F11Count F10Topics ^XExp."
    assert strip(TABS[:7] + TABS[8:], False).endswith(" 7Label 8Topics 0Experiments")


async def test_from_a_first_launch_to_scn_on_mr_beside_the_published_figure(monkeypatch):
    def train_one_seed(benchmark, report):
        made = dict.fromkeys(Trial.__struct_fields__, 0) | {"settings": {}, "branches": {}, "machine": HOSTILE}
        made |= {"multi_label": False, "transductive_accuracy": None}
        made |= dict.fromkeys(("data", "variant", "model", "preset", "scored_rows"), "")
        benchmark.trials = [Trial(**made | {"accuracy": 0.6, "seconds": 45})]
        benchmark.save()
        make_run("seed 0", curve(), 0.6, benchmark=benchmark.name)

    ours = [result(share, seed, "scn", seconds=30, test_rows=3000) for seed, share in enumerate([0.61, 0.62, 0.63])]
    monkeypatch.setattr("topotext.engine.experiments.papers.shipped_results", lambda: ours)
    monkeypatch.setattr("topotext.app.tui.dialogs.benchmarks.fetch_data", lambda *_: None)
    monkeypatch.setattr("topotext.app.tui.dialogs.benchmarks.start_benchmark", train_one_seed)
    async with TopotextApp().run_test() as pilot:
        await see(pilot, "0 Experiments", "0 reproduces a row")
        await pilot.press("4")
        await see(pilot, "^X Exp")
        await pilot.press("a", "shift+home", "ctrl+x")
        assert (pilot.app.current_mode, pilot.app.clipboard) == ("inspect", "a")
        await pilot.press("ctrl+x")
        await see(pilot, "SCN on MR", "62.0±2.5* +0.1", "unlike the paper: test_rows=3000", "enter runs it")
        await pilot.press("enter")
        await see(pilot, "for 10 seeds", "downloads mr")
        await pilot.press("enter")
        await see(pilot, "published  61.9", "yours      60.0  −1.9", "Accuracy on validation")
        await pilot.press("escape")
        await see(pilot, "61.9 ■ 1/10", "enter resumes it")
        await pilot.press("enter")
        await see(pilot, "About 7 min for 9 seeds")
        await pilot.press("escape", "left", "left", "left")
        await see(pilot, "SCN on Twitter")
        await pilot.press("shift+tab", "shift+tab")
        await see(pilot, "needs file", "not in the catalogue")
        pilot.app.screen._fill()
        assert "GOWTopGCN, no topics" in "".join(pilot.app.screen._grid.render_line(y).text for y in range(9))
        await pilot.press("3")
        await see(pilot, "▸  SCN on MR", "1 trial")
        assert "│     seed 0" not in shown(pilot.app)
        await pilot.press("enter")
        await see(pilot, "▾  SCN on MR", "│      seed 0")
        assert not errors(pilot.app)


async def test_quitting_names_an_experiment_that_goes_on_also_between_its_trials():
    (benchmark := Benchmark(name="mine", plan=make_plan(["sample"], {}, "0-2", ["tfidf"]))).save()
    with holding(benchmark.lock_file, 1, InputError("", "")):
        async with TopotextApp().run_test() as pilot:
            await pilot.press("ctrl+q")
            assert "mine, on sample carries on, with 3 trials to go" in str(pilot.app._exit_renderables[0])


async def test_a_sweep_is_started_stopped_opened_again_and_deleted(tickets, monkeypatch, started):  # noqa: F811
    """A real worker is started and stopped. The rest of the trials train in this process."""

    def resume_here(benchmark):
        worker.run_benchmark(benchmark, worker._wait)

    async with TopotextApp(str(tickets)).run_test() as pilot:
        await pilot.press("0", "n")
        await see(pilot, "New experiment")
        await pilot.press("down", *"svm", "enter")
        await see(pilot, "no model 'svm'")
        await pilot.press("ctrl+u", *"tfidf", "down", "0", "down", "down", *"shots=1,8", "enter")
        await see(pilot, "running, 0 of 2 trials", "s stop")
        await pilot.press("s")
        await see(pilot, "stopped after")
        monkeypatch.setattr("topotext.app.tui.dialogs.benchmark_view.start_benchmark", resume_here)
        await pilot.press("r", "escape")
        await see(pilot, "✓ tickets: shots")
        await pilot.press("enter")
        await see(pilot, "finished, 2 of 2 trials", "On tickets, different test rows", "Accuracy on tickets")
        assert [each.manifest.name for each in pilot.app.runs] == ["shots=8 seed 0", "shots=1 seed 0"]
        await pilot.press("m")
        await see(pilot, "0-5")
        monkeypatch.setattr("topotext.app.tui.dialogs.benchmark_view.start_benchmark", Benchmark.save)
        await pilot.press("enter")
        await see(pilot, "after 2 of 12 trials")
        await pilot.press("escape", "d")
        await see(pilot, "Delete the experiment?")
        await pilot.press("y")
        await until(pilot, lambda: not (list_benchmarks() or pilot.app.runs))
        assert not errors(pilot.app)
