import math
import re

import psutil
import pytest
from msgspec.structs import replace

from tests.app.tui.conftest import SIZES, burst, errors, opening_on, see, shown, until
from tests.app.tui.made_runs import HOSTILE, curve, epoch, make_run
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.messages import WatchRun
from topotext.app.tui.screens import train
from topotext.engine import presets
from topotext.engine.records.datasets import Finding
from topotext.engine.records.events import Ended, Failed, Notice, Progress, Queued, Stage
from topotext.engine.runs import folder, store
from topotext.engine.runs.eventlog import Follower
from topotext.engine.workers.training import queue_lock


async def watch(pilot, run):
    pilot.app.post_message(WatchRun(run))
    await see(pilot, "cscn fast (matching) · 20 shots")


@pytest.fixture
def launched(monkeypatch):
    """The settings and name of each training that the form starts, with no worker behind them."""
    launched = []

    def start_training(settings, name, report):
        launched.append((settings, name))
        return make_run(name or "made", curve())

    monkeypatch.setattr(train, "start_training", start_training)
    return launched


async def test_two_presses_of_enter_train_on_the_sample(launched):
    async with TopotextApp().run_test() as pilot:
        await pilot.press("enter")
        await see(pilot, "topotext train sample", "model-written and model-labelled")
        await pilot.press("enter")
        await see(pilot, "Accuracy on validation")
    [(settings, name)] = launched
    assert (settings.data, settings.model, settings.preset, settings.shots, name) == (
        "sample",
        "cscn",
        "fast",
        None,
        None,
    )


async def test_the_four_methods_give_their_commands_and_times_that_follow_the_shots(launched):
    def times():
        return re.findall(r"about ([\d–]+ \w+)", shown(pilot.app))

    async with TopotextApp().run_test() as pilot:
        await pilot.press("2")
        await see(pilot, "[the default: a kernel method", "rough estimates, for 500 texts")
        for flags in ("--set network=message-passing", "--preset accurate", "--preset paper", ""):
            await pilot.press("right", "ctrl+y")
            assert pilot.app.clipboard == f"topotext train sample {flags}".strip()
        every_row = times()
        await pilot.press("down", "right")
        assert "[the default" not in shown(pilot.app)
        await pilot.press("down", "down", "5")
        assert len(every_row) == 4
        assert times()[2:] != every_row[2:]
        await pilot.click("MethodChoice", offset=(5, 1))
        await burst(pilot, "enter", "enter", "enter")
        await see(pilot, "Accuracy on validation")
    assert [(each.model, each.network, each.shots) for each, _ in launched] == [("cscn", "message-passing", 5)]


async def test_quitting_says_that_training_goes_on_and_other_data_opens_as_asked(tickets):
    run, app = make_run("my run", curve()), TopotextApp(str(tickets))
    with run.held():
        async with app.run_test() as pilot:
            await see(pilot, "● training", "135 rows")
            assert app.current_mode == "data"
            await app.action_quit()
            assert "carries on training" in (words := app._exit_renderables[0].plain)
            assert "topotext runs stop 'my run'" in words


async def test_a_second_training_has_no_empty_chart_and_lists_only_its_changed_settings():
    first, second = make_run("first", curve(), 0.85), make_run("second", [Progress("encode", 3, 9)])
    second.write_settings(presets.resolve({"data": "sample", "shots": 20, "max_tokens": 99}))
    async with opening_on("train").run_test(size=(140, 40)) as pilot:
        await watch(pilot, first)
        with second.held():
            pilot.app.post_message(WatchRun(second))
            await see(pilot, "3 of 9 texts", "max_tokens")
            assert not any(panel.region for panel in pilot.app.screen.query("ChartPanel"))
            assert "quantize" not in shown(pilot.app)


async def test_the_form_refuses_a_wrong_value_and_keeps_the_rest(launched):
    app = TopotextApp()
    async with app.run_test() as pilot:
        await pilot.press("2", "down", "left", "down", "down", "x", "enter")
        await until(pilot, lambda: errors(app) == ["Invalid setting"])
        assert not launched
        await pilot.press("backspace", "5", "ctrl+o", "down", "right")
        await see(pilot, "1 changed")
        await pilot.press("ctrl+y")
        assert app.clipboard == "topotext train sample --model tfidf --shots 5 --set balance=false"
        await pilot.press("ctrl+o", "enter")
        await until(pilot, lambda: launched)
    assert (launched[0][0].model, launched[0][0].shots, launched[0][0].balance) == ("tfidf", 5, False)


@pytest.mark.system
async def test_a_real_worker_is_followed_killed_and_resumed(tickets):
    app = TopotextApp(str(tickets))
    async with app.run_test(size=(100, 30)) as pilot:
        await see(pilot, "135 rows")
        with queue_lock():  # Holds the worker in the queue, so that it cannot finish first.
            await pilot.press("enter", "down", "left", "enter")
            await see(pilot, "tickets-tfidf  tickets")
            run = store.find_run("tickets-tfidf")
            queued = Follower(run.events.path).poll()[0][0]
            assert isinstance(queued, Queued)
            psutil.Process(queued.pid).kill()
            await see(pilot, "! interrupted", "its worker was killed")
        await pilot.press("r")
        await see(pilot, "✓ finished", "out of fold on 120 rows", "there is no curve")
        assert f"{100 * run.metrics().test.accuracy:.1f} % accuracy" in shown(app)
        await until(pilot, lambda: app.current_run == run)


async def test_it_opens_on_a_run_started_elsewhere_and_follows_it_to_its_stop():
    run, app = make_run("from-a-shell", [Progress("encode", 30, 120)]), TopotextApp()
    with run.held():
        async with app.run_test() as pilot:
            await see(pilot, "from-a-shell", "encode", "30 of 120 texts")
            for event in [*curve(20), epoch(21, stale=2), Notice("overfit", "The model is overfitting.")]:
                run.events.append(event)
            await see(pilot, "epoch 21/60", "0:20 left", "410 texts/s", "1.1 GB", "overfitting", "stops at 10")
            await pilot.press("s")
            assert run.stop_requested
            await see(pilot, "◐ stopping", "Stopping, and keeping")
            assert "s Stop" not in shown(app)
            run.write(folder.METRICS, make_run("other", (), 0.85).metrics())
            run.events.append(Ended("stopped"))
            await see(pilot, "■ stopped", "r resumes it", "Scores so far", "Training did not finish")


async def test_a_finished_run_points_to_review():
    run, _ = make_run("older", curve(), 0.85, days_old=3), make_run("newer", curve(), 0.8)
    async with opening_on("train").run_test() as pilot:
        await watch(pilot, run)
        await see(pilot, "Enter reviews its mistakes")
        await pilot.press("enter")
        await until(pilot, lambda: pilot.app.current_mode == "review")
        assert pilot.app.current_run == run


async def test_a_notice_about_the_split_shows_once():
    run = make_run("edited", [Notice("edits", "Applied 3 label edits."), *curve()], 0.85)
    run.write(folder.MANIFEST, replace(run.manifest(), notices=(Finding("edits", "Applied 3 label edits."),)))
    async with opening_on("train").run_test() as pilot:
        await watch(pilot, run)
        await see(pilot, "Applied 3 label edits.")
        assert shown(pilot.app).count("Applied 3 label edits.") == 1


async def test_a_run_from_names_alone_points_to_labelling():
    run = make_run("names", [*curve(validated=False), Notice("uncalibrated", "It is uncalibrated.")], 0.85)
    run.write(folder.METRICS, replace(run.metrics(), test=None))
    async with opening_on("train").run_test() as pilot:
        await watch(pilot, run)
        await see(pilot, "uncalibrated", "Enter labels texts")


async def test_a_second_run_shows_in_the_queue():
    first, second = make_run("first", curve()), make_run("second", [Queued(1)])
    with first.held(), second.held():
        async with opening_on("train").run_test() as pilot:
            await watch(pilot, first)
            await see(pilot, "In the queue: second")
            await pilot.press("w", "s", "e", "enter")
            await see(pilot, "Waiting for its turn", "Training now: first")


async def test_values_parts_log_scale_and_overlay():
    run = make_run("shown", curve(), 0.85)
    make_run("slower", curve(30, pace=12), 0.8)
    async with opening_on("train").run_test(size=(140, 40)) as pilot:
        await watch(pilot, run)
        await pilot.press("left", "left", "p", "l", "o")
        await see(pilot, "Overlay a run")
        await pilot.press("enter")
        at, other = epoch(20), epoch(20, pace=12)
        await see(pilot, "at epoch 20", "log scale", f"contrast {at.losses['contrast']:.3f}")
        await see(pilot, f"both {100 * at.accuracy:.1f} %", f"slower {100 * other.accuracy:.1f} %")
        await pilot.hover("#loss", offset=(7, 5))
        await see(pilot, "at epoch 1 ", f"label {epoch(1).losses['label']:.3f}")


async def test_stepping_between_folds_and_a_final_fit():
    events = [*curve(9, fit="fold 1 of 2"), *curve(12, fit="fold 2 of 2"), *curve(5, fit="final fit", validated=False)]
    run = make_run("folded", events, 0.85)
    async with opening_on("train").run_test() as pilot:
        await watch(pilot, run)
        assert "[fold 2 of 2]" in shown(pilot.app)
        await pilot.press("down")
        await see(pilot, "[final fit]", "Accuracy of the earlier fits", f"fold 1 {100 * epoch(9).accuracy:.1f} %")
        await pilot.click("#step-line", offset=(4, 0))
        await see(pilot, "[fold 1 of 2]", f"train {epoch(9).loss:.3f}")


async def test_hostile_names_and_a_nan_at_any_size_then_deletion():
    events = [Stage(HOSTILE, 9, 3, HOSTILE), epoch(1), epoch(2, loss=math.nan, accuracy=math.inf), epoch(3, loss=0)]
    events += [Notice("not_finite", HOSTILE), Failed("[/i]Failed", HOSTILE, "Try [again].")]
    run, app = make_run("[/b]😀", events), TopotextApp()
    async with app.run_test(size=(100, 24)) as pilot:
        await watch(pilot, run)
        await pilot.press("l", "left", "left")
        await see(pilot, "[/b]😀", "[/i]Failed", "[/b][red]x␛[31m", "train –")
        for size in (40, 10), (140, 40):
            await pilot.resize_terminal(*size)
            await see(pilot, "✗ failed", "Loss")
        store.delete_run(run)
        await see(pilot, "New training")
        assert errors(app) == []


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_snapshot_of_the_form(snap_compare, size):
    async def open_form(pilot):
        await pilot.press("2")
        await see(pilot, "topotext train sample", "rough estimates")

    assert snap_compare(TopotextApp(), terminal_size=size, run_before=open_form)


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_snapshot_of_a_live_run(snap_compare, size):
    run = make_run("tickets-cscn", [*curve(22), epoch(23, stale=2)])

    async def open_run(pilot):
        await watch(pilot, run)
        await see(pilot, "● training", "s Stop")

    with run.held():
        assert snap_compare(TopotextApp(), terminal_size=size, run_before=open_run)
