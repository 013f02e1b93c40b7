"""What a released version stored opens whole. The fixtures are only ever added to."""

import json
import pickle
import pickletools
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from tests.conftest import themed_rows
from topotext.engine import Classifier, InputError, registry
from topotext.engine.preferences import load_preferences
from topotext.engine.presets import as_values, read_config, resolve
from topotext.engine.presets import stored as stored_settings
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.runs import FORMAT
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset

FIXTURES = Path(__file__).with_name("fixtures")
STORED_RUNS = sorted(FIXTURES.glob("format-*/runs/*"))
PICKLES = sorted(FIXTURES.glob("pickles-format-*/*.pickle"))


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


@pytest.mark.parametrize("path", STORED_RUNS, ids=lambda path: f"{path.parents[1].name}/{path.name}")
def test_a_stored_run_s_settings_file_repeats_its_run(path):
    values = read_config(path / "settings.toml")
    repeated, stored = as_values(resolve(values)), as_values(stored_settings(values))
    assert [key for key in (*values, "network") if repeated.get(key) != stored.get(key)] == []


def test_a_stored_kernel_run_shows_no_weight_for_a_contrast_that_it_lacks(topotext):
    run = FIXTURES / "format-3" / "runs" / "cscn"
    stored = json.loads((run / "metrics.json").read_text())["details"]
    assert json.loads(topotext("runs", "show", run, "--json").out)["details"].keys() == stored.keys() - {"eta"}


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_pickle_answers_as_it_did(path):
    strings = [value for _, value, _ in pickletools.genops(path.read_bytes()) if isinstance(value, str)]
    assert {each for each in strings if each.startswith("topotext.")} == {Classifier.__module__}
    model = pickle.loads(path.read_bytes())
    assert clone(model).get_params() == model.get_params()
    if path.stem == "unfitted":
        assert (model.seed, model.settings) == (3, {"width": 8, "network": "message-passing"})
        return
    then = json.loads(path.with_name("predictions.json").read_text())[path.stem]
    assert model.predict(then["texts"]).tolist() == then["labels"]
    assert np.allclose(model.predict_proba(then["texts"]), then["probabilities"], atol=1e-4)


def test_a_stored_pickle_trains_again_the_network_that_its_settings_chose_and_a_new_one_chooses_none():
    texts, labels = zip(*themed_rows(4), strict=True)
    stored = pickle.loads((FIXTURES / "pickles-format-3" / "width.pickle").read_bytes())
    assert np.allclose(clone(stored).fit(texts, labels).predict_proba(texts), stored.predict_proba(texts), atol=0.05)
    with pytest.raises(InputError, match="does not take width=8"):
        pickle.loads(pickle.dumps(Classifier(settings={"width": 8}))).fit(texts, labels)
