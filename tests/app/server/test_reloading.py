import asyncio
import gc
import os
import queue
import re
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import httpx
import pytest

from topotext.app.server.reloading import Reloader
from topotext.app.server.routes import create_app
from topotext.engine.errors import TopotextError
from topotext.engine.inference.predictor import Predictor
from topotext.engine.jobs.export import export_run
from topotext.engine.jobs.policy_changes import change_rules
from topotext.engine.runs.folder import WEIGHTS


@pytest.fixture
def export(trained, tmp_path):
    return export_run(trained(model="tfidf"), tmp_path / "tickets")


async def test_a_request_in_hand_stays_with_the_model_that_it_names(export, monkeypatch):
    models, begun, gate, classify = Reloader(str(export.path)), threading.Event(), threading.Event(), Predictor.classify
    client = httpx.AsyncClient(transport=httpx.ASGITransport(create_app(models)), base_url="http://127.0.0.1")
    monkeypatch.setattr(Predictor, "classify", lambda *given: begun.set() or (gate.wait(30) and classify(*given)))
    old = models.current.description.id
    in_hand = asyncio.create_task(client.post("/predict", json={"texts": ["late parcel"] * 100}))
    await asyncio.to_thread(begun.wait, 30)
    change_rules(export, "legal", ["parcel"])
    models.reload()
    gate.set()
    responses = [await in_hand, await client.post("/predict", json={"texts": ["late parcel"]})]
    new = (await client.get("/model")).json()["id"]
    answers = [{(each["model"], each["label"]) for each in response.json()["predictions"]} for response in responses]
    assert answers == [{(old, "delivery")}, {(new, "legal")}] and old != new


@pytest.mark.parametrize("damage", ["cut short", "one bit", "gone"])
def test_a_damaged_export_is_refused_and_the_old_model_stays(export, damage, monkeypatch):
    monkeypatch.chdir(export.path.parent)
    models, content = Reloader("tickets"), bytearray(export.file(WEIGHTS).read_bytes())
    old = models.current
    content[len(content) // 2] ^= 1
    export.file(WEIGHTS).write_bytes(content[:-9] if damage == "cut short" else content)
    if damage == "gone":  # The listed run of that name must not take its place.
        shutil.rmtree(export.path)
    with pytest.raises(TopotextError):
        models.reload()
    assert models.current is old


def test_a_change_counts_once_it_has_settled_and_only_once(export):
    models = Reloader(str(export.path))
    assert not models.has_changed()
    export.file(WEIGHTS).write_bytes(b"half")
    assert [models.has_changed(), models.has_changed()] == [False, True]
    with pytest.raises(TopotextError):
        models.reload()
    assert not models.has_changed()


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no SIGHUP")
@pytest.mark.parametrize("watch", [False, True])
def test_sighup_or_watching_takes_up_the_new_model(export, watch, monkeypatch):
    monkeypatch.setattr("topotext.app.server.reloading._WATCH_SECONDS", 0.01)
    models, told = Reloader(str(export.path)), queue.Queue()
    change_rules(export, "legal", ["parcel"])
    with models.listening(watch, told.put, told.put):
        if not watch:
            os.kill(os.getpid(), signal.SIGHUP)
        assert told.get(timeout=30) == f"Now serving {models.current.description.id}."
    assert models.current.description.rules == [{"label": "legal", "phrase": "parcel"}]


def test_an_export_s_encoder_is_served_from_a_copy_that_goes_with_the_model(trained, tmp_path, monkeypatch):
    export = export_run(trained(model="encoder"), tmp_path / "export")
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    models = Reloader(str(export.path))
    [first] = Path(tempfile.tempdir).iterdir()
    models.reload()
    gc.collect()
    [second] = Path(tempfile.tempdir).iterdir()
    assert first != second and (second / "encoder" / "model.safetensors").exists()
    (export.path / "encoder" / "model.safetensors").write_bytes(b"")
    with pytest.raises(TopotextError, match=re.escape(str(export.path))):
        models.reload()
    assert list(Path(tempfile.tempdir).iterdir()) == [second]
