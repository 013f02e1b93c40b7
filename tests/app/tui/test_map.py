import subprocess
import sys
from contextlib import asynccontextmanager

import numpy as np
from textual import events

from tests.app.tui.conftest import see, shown, until
from tests.app.tui.made_runs import curve, make_run
from tests.conftest import themed_rows
from tests.engine.review.staged import staged_run
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.messages import WatchRun
from topotext.app.tui.widgets.map_replay import MapReplay
from topotext.app.tui.widgets.map_view import MapView
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Row
from topotext.engine.records.maps import BranchPoints, Frame
from topotext.engine.runs.frames import append_frame
from topotext.engine.workers.client import follow_map


@asynccontextmanager
async def mapping(data=None):
    app = TopotextApp(data and str(data))
    async with app.run_test() as pilot:
        await pilot.press("f7")
        await see(pilot, "in the space of")
        yield pilot, app.screen.query_one(MapView)
    assert app.fault is None


async def test_with_no_labels_a_filtered_region_is_labelled_after_a_preview_and_undone(tmp_path):
    texts = [text for text, _ in themed_rows(20)]
    (path := tmp_path / "texts.txt").write_text("\n".join(texts))
    async with mapping(path) as (pilot, _):
        parcels = {text for text in texts if "parcel" in text}
        await pilot.press("slash", *"parcel", "enter")
        await see(pilot, f"By group · {len(parcels)} match, of 60")
        await pilot.press(*["shift+left", "shift+up"] * 4, "v", *["shift+right", "shift+down"] * 7, "l")
        await see(pilot, f"For {len(parcels)} texts")
        await pilot.press(*"post", "enter")
        await see(pilot, "By label", "● post")
        assert {edit.text: edit.labels for edit in LabelEdits(str(path)).current()} == dict.fromkeys(parcels, ("post",))
        await pilot.press("u")
        await see(pilot, "By group")
        assert LabelEdits(str(path)).current() == []


async def test_the_mouse_reads_selects_zooms_and_pans_a_runs_map():
    staged_run()
    async with mapping() as (pilot, view):
        rows, size = pilot.app.screen.map.rows, view.size
        cells = [view.view.cell_of(point, size) for point in view.points]
        await pilot.hover(view, (cells[7][0] + 1, cells[7][1] + 1))
        assert view.near_cursor()[1] == cells.count(cells[7])
        await see(pilot, rows[view.near_cursor()[0][0]].text[:12])

        async def drag(start, end, button):
            for kind, (x, y) in ((events.MouseDown, start), (events.MouseMove, end), (events.MouseUp, end)):
                view.post_message(kind(view, x + 1, y + 1, 0, 0, button, False, False, False))
            await pilot.pause()

        await drag((30, 12), (3, 0), button=1)
        assert sorted(view.selected()) == [at for at, (x, y) in enumerate(cells) if 3 <= x <= 30 and y <= 12] != []
        await pilot.press("escape", "plus", "plus")
        before = view.view
        await drag((20, 9), (10, 9), button=3)
        assert view.view.left > before.left and view.view[1:] == before[1:] and not view.selection
        await pilot.press("c", "c")
        await see(pilot, "By mistake", "× wrong", "zoom ×2")


async def test_a_typed_sentence_moves_among_its_neighbours_with_a_real_worker(trained, monkeypatch):
    monkeypatch.setattr("topotext.app.tui.screens.map.follow_map", follow_map)
    trained(model="tfidf")
    async with mapping() as (pilot, view):
        rows = pilot.app.screen.map.rows
        for words, label in (("parcel courier", "delivery"), ("invoice refund", "billing")):
            await pilot.press("t", *words)
            await until(pilot, lambda words=words: view.typed and view.typed.text == words)
            assert f"✱ {label}" in shown(pilot.app)
            assert rows[np.hypot(*(view.points - view.typed.point).T).argmin()].labels in ((label,), None)
            await pilot.press("escape")
            await until(pilot, lambda: view.typed is None)


async def test_train_follows_the_frames_and_replays_either_branch():
    run = make_run("curves", curve(9), 0.8)
    run.write_rows([Row(text, (label,), split="validation") for text, label in themed_rows(4)])

    def record(epoch):
        points = np.random.default_rng(epoch).random((12, 2)).tolist()
        branches = {"complex": BranchPoints(points, list(range(9 - epoch))), "transformer": BranchPoints(points, [0])}
        append_frame(run, Frame("", "train", epoch, list(range(12)), branches))

    record(1)
    app = TopotextApp()
    async with app.run_test() as pilot:
        app.post_message(WatchRun(run))
        await until(pilot, lambda: any(each.frames for each in app.screen.query(MapReplay)))
        await pilot.press("m")
        await see(pilot, "the complex branch", "epoch 1/9", "8 wrong of 12")
        record(4)
        record(9)
        await see(pilot, "epoch 9/9", "0 wrong of 12")
        await pilot.press("left", "left")
        await see(pilot, "epoch 4/9", "5 wrong of 12")
        await pilot.press("b")
        await see(pilot, "the transformer branch", "1 wrong of 12")
        replay = app.screen.query_one(MapReplay)
        await pilot.click(replay, (2, replay.size.height))
        await see(pilot, "epoch 1/9")
        await pilot.press("space")
        await see(pilot, "epoch 9/9")
    assert app.fault is None


def test_the_screens_with_a_map_import_neither_torch_nor_the_layout():
    code = "import sys, topotext.app.tui.screens.map, topotext.app.tui.screens.train; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "topotext.app.tui.widgets.map_view" in loaded
    assert not {"torch", "onnxruntime", "topotext.engine.topology.tsne"} & {*loaded}
