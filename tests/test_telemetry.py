"""No library reports to its maker. ONNX Runtime sends from native code, where Python's audit hooks see no socket."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

OPT_OUTS = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "RAY_USAGE_STATS_ENABLED")
# It ends the process before the library loads, so that even a failing test sends nothing.
STOP_BEFORE_A_REPORT = """
import os, sys
def stop_unless_opted_out(event, arguments, needed={
    "onnxruntime": ("ORT_DISABLE_TELEMETRY", "1"),
    "huggingface_hub": ("HF_HUB_DISABLE_TELEMETRY", "1"),
    "ray": ("RAY_USAGE_STATS_ENABLED", "0"),
}):
    if event == "import" and (library := arguments[0].partition(".")[0]) in needed:
        name, value = needed[library]
        if os.environ.get(name) != value:
            print(library, "would load with its telemetry on", file=sys.stderr, flush=True)
            os._exit(70)
sys.addaudithook(stop_unless_opted_out)
"""


@pytest.fixture
def python(tmp_path):
    """Runs a program for a user who has opted out of nothing, and whose home is the empty folder `user`."""
    # ONNX Runtime may also hold back where a variable says that it runs in CI, so few are passed on.
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "SYSTEMROOT") if name in os.environ}
    homes = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_CACHE_HOME"), str(tmp_path / "user"))
    variables = kept | homes | {"TOPOTEXT_HOME": os.environ["TOPOTEXT_HOME"]}
    (tmp_path / "user").mkdir()

    def python(program, *arguments):
        command = [sys.executable, "-P", "-c", STOP_BEFORE_A_REPORT + program, *map(str, arguments)]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    return python


@pytest.mark.parametrize("library", ["onnxruntime", "huggingface_hub", "ray"])
def test_the_check_stops_a_library_that_would_report(python, library):
    assert python(f"import {library}").returncode == 70


def test_any_part_of_the_engine_opts_out_for_itself_and_its_workers(python):
    program = "from topotext.engine.processes import *; import json; print(json.dumps(worker_environment()))"
    variables = json.loads(python(program).stdout)
    assert [variables.get(name) for name in OPT_OUTS] == ["1", "1", "0"]


def test_predicting_leaves_no_device_id_and_no_queue_of_reports(python, trained, tmp_path):
    program = """
import atexit
from topotext.app.cli.main import main
atexit.register(lambda: print("onnxruntime" in sys.modules))
main()
"""
    done = python(program, "predict", trained().path, "a parcel that no test has encoded is late")
    assert (done.returncode, done.stdout.split()[-1:]) == (0, ["True"]), done.stderr
    written = [str(path.relative_to(tmp_path)) for path in (tmp_path / "user").rglob("*")]
    assert [name for name in written if "onnxruntime" in name or "deviceid" in name] == []


def test_the_image_opts_out_for_any_program_in_it():
    lines = (Path(__file__).resolve().parent.parent / "Dockerfile").read_text().rpartition("\nFROM ")[2].splitlines()
    assert any(line.startswith("ENV ") and "ORT_DISABLE_TELEMETRY=1" in line.split() for line in lines)
