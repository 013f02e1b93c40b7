"""The learning curve, from a run's events to each place that shows it."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from tests.app.tui.conftest import errors, see, shown, until
from tests.app.tui.made_runs import curve, learning_curve, make_run
from topotext.app.cli.progress import _current_step
from topotext.app.drawing.curves import GUTTER, draw_chart
from topotext.app.drawing.run_charts import NamedCurve, learning_charts
from topotext.app.report.learning_curve import learning_curve as report_section
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.messages import WatchRun
from topotext.engine.records.events import Epoch, Stage
from topotext.engine.runs.curves import Curve, averaged
from topotext.engine.runs.history import History

ESTIMATE = "Twice the labels would probably add about 2 points of accuracy."


def fold(*points, planned=None):
    """From (rows, step, accuracy)."""
    epochs = [Epoch(n, None, {}, 1 - a, a, rows=rows, step=step) for n, (rows, step, a) in enumerate(points, 1)]
    return Curve(Stage("learning curve", planned or len(points), 0, "a fold", chance=0.2), epochs)


def charts_of(*curves):
    return learning_charts([NamedCurve("run", each) for each in curves], [("red", "●")] * len(curves))


def test_folds_of_unequal_rows_and_steps_are_averaged_point_by_point():
    first = fold((0, "", 0.2), (3, "", 0.4), (5, "", 0.5), (6, "", 0.6), (6, "weights", 0.7), (6, "unlabelled", 0.9))
    second = fold((0, "", 0.2), (4, "", 0.6), (8, "", 0.8), (8, "weights", 0.5))
    tuning, begun = Curve(Stage("tune", 3, 0)), fold((0, "", 1.0), planned=6)
    mean, other = averaged([first, tuning, second, begun])
    assert other is tuning
    assert [each.accuracy for each in mean.epochs] == pytest.approx([0.2, 0.5, 0.65, 0.7, 0.6, 0.7])
    assert [each.step or each.rows for each in mean.epochs] == [0, 4, 6, 7, "weights", "unlabelled"]
    assert mean.ranges("accuracy")[-1] == (0.5, 0.9)


def test_the_chart_has_the_band_chance_and_each_step_over_its_name():
    _, chart = charts_of(*History(make_run("folded", learning_curve())).averaged_curves)
    legend, *rows, axis, first, second = draw_chart(chart, 60, 25).plain.split("\n")
    assert legend == "● run 85.4 %  ░ 81–90  ╌ chance 25 %"
    assert [column for column, glyph in enumerate(axis) if glyph == "┬"] == [first.index("╯"), second.index("╯")]
    assert re.fullmatch(r" +labelled texts +\+ kernel weights╯ +│", first)
    ticks = [(number, float(row[: GUTTER - 2])) for number, row in enumerate(rows) if "%" in row]
    (top, high), (bottom, low) = ticks[0], ticks[-1]
    per_row = (high - low) / (bottom - top)
    ends = {glyph: [high - (n - top) * per_row for n, row in enumerate(rows) if row[-1] == glyph] for glyph in "●░╌"}
    assert [*ends["●"], min(ends["░"]), max(ends["░"]), *ends["╌"]] == pytest.approx([85.4, 81, 90, 25], abs=per_row)
    assert chart.where(chart.epoch_at(axis.index("298") + 1, 60)) == "with 298 labelled texts"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 4), st.integers(0, 5000), st.integers(1, 50)), min_size=1, max_size=3),
    st.integers(1, 90),
    st.integers(1, 30),
    st.none() | st.integers(1, 40),
)
def test_any_learning_curves_fit_any_room_at_any_moment(runs, width, height, cursor):
    means = []
    for folds, rows, events_so_far in runs:
        curves = []
        for event in learning_curve(folds, rows + folds)[:events_so_far]:
            curves.append(Curve(event)) if isinstance(event, Stage) else curves[-1].epochs.append(event)
        means += averaged(curves)
    for chart in charts_of(*means):
        lines = draw_chart(chart, width, height, cursor).plain.split("\n")
        assert len(lines) <= height
        assert max(map(cell_len, lines)) <= width
    list(report_section(means[0], multi_label=False))


def test_the_command_line_and_the_report_count_texts_and_end_with_the_estimate(topotext, trained, tmp_path):
    live = make_run("live", learning_curve()[:17])
    assert _current_step(History(live)) == (
        "learning curve, fold 2 of 4",
        4,
        11,
        "15 labelled texts  validation 58.0 %",
    )
    made, run = make_run("made", learning_curve(), 0.85, gain=0.023), trained(model="tfidf", encoder=None)
    run.events.path.write_bytes(made.events.path.read_bytes())
    run.write("metrics.json", made.metrics())
    assert re.search(f"estimate +{ESTIMATE}", topotext("runs", "show", "made").out)
    first, *_, last = json.loads(topotext("runs", "show", "made", "--json").out)["learning_curve"]
    assert (first["rows"], first["step"], last["step"]) == (0, "", "unlabelled texts")
    assert (first["accuracy"] < last["accuracy"], first["loss"] > last["loss"]) == (True, True)
    assert topotext("runs", "report", run.path, tmp_path / "report.html").code == 0
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("mean of 4 folds", 'class="band"', ">chance<", ">+ kernel weights"))
    assert ESTIMATE in page.rpartition("<section>")[2]
    assert "epoch" not in page


async def test_train_follows_the_folds_and_runs_overlays_them():
    events = learning_curve()
    run, app = make_run("live", events[:5], days_old=1), TopotextApp()
    make_run("fewer", learning_curve(rows=90), 0.8, gain=0.023)
    make_run("by-epochs", curve(), 0.8, days_old=3)
    async with app.run_test(size=(140, 40)) as pilot:
        with run.held():
            app.post_message(WatchRun(run))
            await see(pilot, "fold 1 of 4 · 15 labelled texts", "held out 55.0 %", "chance 25 %")
            for event in events[5:28]:
                run.events.append(event)
            await see(pilot, "fold 3 of 4", "mean and range of 2 folds", "mean 82.4 %")
            await pilot.press("left", "left")
            await see(pilot, "with kernel weights", "mean 80.4 %")
            assert "epoch" not in shown(app).lower()
        await pilot.press("3")
        await see(pilot, "estimate Twice the labels")
        await pilot.press("up", "space", "down", "space", "down", "space")
        await until(pilot, lambda: all(each in shown(app) for each in ("live 82.4", "fewer 79.7", "1 not drawn")))
        await pilot.press("right")
        await see(pilot, "Accuracy on validation", "2 not drawn")
        assert errors(app) == []
