"""The import rules, and the wheel against the tree."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("app", "engine", "assets")


def test_the_engine_imports_nothing_of_the_interface_and_never_prints():
    forbidden = re.compile(r"^\s*(from|import) (topotext\.app|textual|typer|rich)\b|\bprint\(", re.MULTILINE)
    assert [path for path in (ROOT / "engine").rglob("*.py") if forbidden.search(path.read_text("utf-8"))] == []


def test_the_interface_reads_splits_and_draws_without_the_heavy_libraries():
    script = """if True:
        import importlib, pkgutil, sys
        import topotext.app
        for module in pkgutil.walk_packages(topotext.app.__path__, "topotext.app."):
            importlib.import_module(module.name)
        from topotext.engine import registry
        from topotext.engine.presets import resolve
        for model in registry.entries():
            resolve({"model": model})
        from topotext.app.cli.main import command_line
        for arguments in (["inspect", "a b c a"], ["runs", "list"], ["data", "check", "sample"]):
            command_line()(arguments, standalone_mode=False)
        print(sorted({"torch", "torch_geometric", "transformers"} & sys.modules.keys()))
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["[]"], done.stderr


@pytest.mark.system
def test_the_wheel_holds_the_whole_tree_under_one_name(tmp_path):
    for name in PACKAGES:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    expected = {f"topotext/{path.relative_to(tmp_path).as_posix()}" for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a CUDA build of torch to avoid")
@pytest.mark.parametrize("has_driver", [False, True])
def test_make_run_installs_no_tools_and_outlives_the_loss_of_the_cpu_index(tmp_path, has_driver):
    """With a Python that only notes its arguments, and fails when it is given an index."""
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (programs := tmp_path / ".venv" / "bin").mkdir(parents=True)
    scripts = {"python": 'echo "$*" >> calls; case "$*" in *--index-url*) exit 1; esac', "topotext": ""}
    for name, script in (scripts | {"nvidia-smi": f"exit {int(not has_driver)}"}).items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)

    def installed_by(target):
        environment = {"PATH": f"{programs}:{os.environ['PATH']}"}
        (tmp_path / "calls").write_text("")
        subprocess.run(["make", target, "PYTHON=true"], cwd=tmp_path, env=environment, check=True)
        return [line.split()[-1] for line in (tmp_path / "calls").read_text().splitlines()]

    assert installed_by("run") == (["."] if has_driver else ["torch", "."])
    assert (installed_by("install"), installed_by("run")) == ([".[dev]"], [])
