"""What was stored or scripted against a released version keeps working. The fixtures are only ever added to."""

import json
import shutil
from pathlib import Path

import pytest

from tests.conftest import themed_rows
from topotext import engine
from topotext.engine import registry
from topotext.engine.labels.edits import LabelEdits
from topotext.engine.preferences import load_preferences
from topotext.engine.presets import read_config, resolve
from topotext.engine.presets import stored as stored_settings
from topotext.engine.reading.datasets import load_dataset
from topotext.engine.records.runs import FORMAT
from topotext.engine.settings import ReadOptions

FIXTURES = Path(__file__).with_name("fixtures")
STORED_RUNS = sorted(FIXTURES.glob("format-*/runs/*"))


@pytest.fixture(params=sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def stored(request, home):
    return shutil.copytree(request.param, home)


def test_every_model_has_a_stored_run_in_the_current_format():
    assert {path.name for path in (FIXTURES / f"format-{FORMAT}" / "runs").iterdir()} >= set(registry.entries())


@pytest.mark.parametrize("path", STORED_RUNS, ids=lambda path: f"{path.parents[1].name}/{path.name}")
def test_a_stored_run_answers_as_it_did(topotext, path, tmp_path):
    expected = json.loads((path.parents[1] / "predictions.json").read_text())[path.name]
    run = shutil.copytree(path, tmp_path / "run")
    lines = topotext("predict", run, *(each["text"] for each in expected), "--json").out.splitlines()
    error = 0.03 if path.name.endswith("int8") else 1e-4  # Rounding to 8 bits differs from one processor to another.
    for now, then in zip(map(json.loads, lines), expected, strict=True):
        assert now["probabilities"] == pytest.approx(then["probabilities"], abs=error)
        assert error > 1e-4 or (now["label"], now["reason"]) == (then["label"], then["reason"])
    assert json.loads(topotext("runs", "show", run, "--json").out)["status"] == "finished"
    assert topotext("inspect", expected[0]["text"], "--run", run).code == 0


def test_stored_rows_edits_and_preferences_open_whole(topotext, stored):
    scores = json.loads(topotext("evaluate", stored / "runs" / "cscn", "--json").out)
    assert scores["confusion"] == json.loads((stored / "runs/cscn/metrics.json").read_text())["test"]["confusion"]
    edited, applied, unmatched = LabelEdits("sample").apply(load_dataset("sample", ReadOptions()))
    assert ([row.labels for row in edited.rows[:3]], applied, unmatched) == ([("first",), None, ("नया",)], 3, [])
    preferences = load_preferences()
    assert (preferences.theme, preferences.files["tickets.csv"].text_column) == ("nord", ("subject", "body"))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format-*/projects/*")), ids=lambda path: path.parts[-3])
def test_a_stored_project_opens_with_its_rows_and_edits(topotext, path, tmp_path):
    report = json.loads(topotext("data", "check", shutil.copy(path, tmp_path), "--json").out)
    assert (report["rows"], report["labels"]["first"], report["labels"]["नया"]) == (500, 1, 1)


def test_a_model_written_against_the_released_protocol_trains_and_predicts(tiny_encoder, monkeypatch):
    monkeypatch.syspath_prepend(FIXTURES / "plugin-format-1")
    model = engine.Classifier("word-counts", encoder=tiny_encoder).fit(*zip(*themed_rows(12), strict=True))
    assert model.predict(["parcel courier late", "refund my invoice"]).tolist() == ["delivery", "billing"]
    explanation = model.explain("parcel courier late")
    assert explanation.words[0].effect > 0
    assert explanation.edges[0].effect == pytest.approx(0, abs=1e-6)


def test_a_released_run_s_settings_still_train_its_network():
    values = read_config(FIXTURES / "format-1" / "runs" / "cscn" / "settings.toml")
    assert resolve(values | {"prepare": False}) == stored_settings(values)
