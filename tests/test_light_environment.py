"""The environment of requirements-light.txt, built for real, and exports that answer in it with no network."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.conftest import themed_rows
from tests.test_telemetry import OPT_OUTS, STOP_BEFORE_A_REPORT
from topotext.engine.jobs.export import export_run

pytestmark = pytest.mark.system

ROOT = Path(__file__).resolve().parent.parent
TEXTS = [*(text for text, _ in themed_rows(4, seed=3)), "", "zebra crossing", "late " * 200]
WITHOUT_NETWORK = """if True:
    import os, sys
    def refuse(event, arguments):
        if event == "socket.connect" or (event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1"):
            print("reached for the network:", event, arguments, file=sys.stderr, flush=True)
            os._exit(70)
    sys.addaudithook(refuse)
"""
COMMAND = WITHOUT_NETWORK + STOP_BEFORE_A_REPORT + "from topotext.app.cli.main import main; main()"


def isolated_variables():
    return {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "TOPOTEXT", *OPT_OUTS))}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Made by the commands of the Dockerfile, from the files that it copies."""
    source, environment = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("light")
    recipe = (ROOT / "Dockerfile").read_text()
    for name in (name for names in re.findall(r"^COPY (?!--)(.+) \S+$", recipe, re.M) for name in names.split()):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    for arguments in re.findall(r"^RUN \S+/pip (.+)$", recipe, re.M):
        command = [python_of(environment), "-m", "pip", *arguments.split(), "--no-compile"]
        subprocess.run(command, cwd=source, env=isolated_variables(), check=True)
    return environment


def python_of(environment):
    return environment / ("Scripts" if sys.platform == "win32" else "bin") / "python"


@pytest.fixture
def light(environment, tmp_path):
    """Starts a command there, with no cache and no runs of its own."""
    empty = {name: str(tmp_path / "empty") for name in ("HF_HOME", "HF_HUB_CACHE", "TOPOTEXT_HOME")}

    def light(*arguments):
        command = [python_of(environment), "-I", "-c", COMMAND, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=isolated_variables() | empty, encoding="utf-8", **pipes)

    return light


def output_of(process, code=0):
    out, err = process.communicate(timeout=120)
    assert process.returncode == code, err
    return err if code else out


def assert_same(predictions, expected):
    assert [each["reason"] for each in predictions] == [each["reason"] for each in expected]
    for now, then in zip(predictions, expected, strict=True):
        assert now["probabilities"] == pytest.approx(then["probabilities"], abs=1e-4)


def test_it_is_under_300_mb_and_has_none_of_the_heavy_libraries(environment):
    files = [path for path in environment.rglob("*") if path.is_file() and not path.is_symlink()]
    assert 100e6 < sum(path.stat().st_size for path in files) < 300e6
    packages = {path.parent.name for path in files if path.parent.parent.name == "site-packages"}
    assert "onnxruntime" in packages
    assert not {"torch", "torch_geometric", "transformers", "textual"} & packages


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"preset": "accurate", "min_tuning_rows": "12"},
        {"model": "scn"},
        {"model": "scn", "preset": "distilled"},
        {"model": "encoder"},
    ],
    ids=lambda settings: " ".join(settings.values()) or "default",
)
def test_an_export_predicts_and_explains_as_its_run_does(light, topotext, trained, tiny_encoder, tmp_path, settings):
    run = trained(**settings)
    export = export_run(run, tmp_path / "export").path
    expected = topotext("predict", run.path, *TEXTS, "--json").out.splitlines()
    explained = json.loads(topotext("inspect", TEXTS[0], "--run", run.path, "--json").out)
    hidden = Path(tiny_encoder).rename(tmp_path / "hidden")
    try:
        predictions = output_of(light("predict", export, *TEXTS, "--json")).splitlines()
        explanation = json.loads(output_of(light("inspect", TEXTS[0], "--run", export, "--json")))
    finally:
        hidden.rename(tiny_encoder)
    assert_same(list(map(json.loads, predictions)), list(map(json.loads, expected)))
    for kind in ("words", "edges", "triangles"):
        effects = [each.get("effect") for each in explained[kind]]
        assert [each.get("effect") for each in explanation[kind]] == pytest.approx(effects, abs=1e-4)


def test_files_drift_and_the_server_work_there(light, topotext, trained, tickets, tmp_path):
    export = export_run(trained(), tmp_path / "export").path
    assert "serve" in output_of(light("--help"))
    output_of(light("predict", export, "--file", tickets, "--out", tmp_path / "labelled.csv"))
    assert "predicted_label" in (tmp_path / "labelled.csv").read_text()
    assert json.loads(output_of(light("drift", export, "sample", "--json")))["groups"]
    with light("serve", export, "--port", 0) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            served = httpx.post(f"{url}/predict", json={"texts": TEXTS}, trust_env=False).json()["predictions"]
        finally:
            server.terminate()
    assert_same(served, list(map(json.loads, topotext("predict", export, *TEXTS, "--json").out.splitlines())))


def test_what_needs_the_full_install_says_so(light, trained, tickets, tmp_path):
    export = export_run(trained(model="gowtopgcn", topics=3), tmp_path / "export").path
    for arguments in (("predict", export, "late"), ("serve", export, "--port", 0), ("train", tickets), ("tui",)):
        message = output_of(light(*arguments), code=1)
        assert "full install" in message
        assert "Traceback" not in message
