"""Benchmarks as they stand, so that the explorer can list and show one that any process runs."""

import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from topotext.engine.errors import InputError
from topotext.engine.experiments.plan import Plan, assignments
from topotext.engine.files import data_home, is_locked, write_atomically
from topotext.engine.records.runs import LIVE
from topotext.engine.records.trials import Trial
from topotext.engine.runs.store import delete_run, list_runs

_RECORD = "benchmark.json"


class CellRun(Struct, frozen=True):
    """Which cell of a paper's table a benchmark measures."""

    row: str
    data: str
    settings: dict[str, Any]
    """Those that differ from the protocol."""
    file: str | None


class Benchmark(Struct, kw_only=True):
    name: str
    plan: Plan
    out: str | None = None
    """Where its results are saved, if not in its own folder."""
    trials: list[Trial] = []
    failure: str | None = None
    cell: CellRun | None = None

    @property
    def title(self) -> str:
        plan, names = self.plan, [each.name for each in self.plan.variants]
        if self.cell:
            row, _, data = names[0].rpartition(" on ")
            data = Path(self.cell.file).name if self.cell.file else data
            return ", ".join([f"{row} on {data}", *assignments(self.cell.settings)])
        compared = plan.study or plan.swept or ", ".join(names[:3]) + (" …" if names[3:] else "")
        data = Path(plan.data[0]).stem + (f" and {len(plan.data) - 1} more" if plan.data[1:] else "")
        return f"{data}: {compared}" if self.name == plan.default_name else f"{self.name}, on {data}"

    @property
    def folder(self) -> Path:
        return folder_of(self.name)

    @property
    def results_folder(self) -> Path:
        return Path(self.out) if self.out else self.folder

    @property
    def record_file(self) -> Path:
        return self.folder / _RECORD

    @property
    def lock_file(self) -> Path:
        return self.folder / ".lock"

    @property
    def stop_file(self) -> Path:
        return self.folder / "stop"

    @property
    def running(self) -> bool:
        return is_locked(self.lock_file)

    @property
    def finished(self) -> bool:
        return len(self.trials) == self.plan.size

    @property
    def trials_left(self) -> int:
        return self.plan.size - len(self.trials)

    def add_seeds(self, seeds: Iterable[int]) -> None:
        self.plan = msgspec.structs.replace(self.plan, seeds=tuple(sorted({*self.plan.seeds, *seeds})))

    def save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.record_file, msgspec.json.encode(self))


def folder_of(name: str) -> Path:
    return data_home() / "benchmarks" / re.sub(r"[^\w-]+", "-", name)


def stop_benchmark(benchmark: Benchmark) -> None:
    benchmark.stop_file.touch()
    for run, manifest in list_runs():
        if manifest.benchmark == benchmark.name and run.status() in LIVE:
            run.request_stop()


def delete_benchmark(benchmark: Benchmark) -> None:
    """With its trials' runs. Results that were saved in a folder of the user's stay."""
    if benchmark.running:
        raise InputError("Experiment in use", f"{benchmark.title} is still running.", "Stop it first.")
    for run, manifest in list_runs():
        if manifest.benchmark == benchmark.name:
            delete_run(run)
    shutil.rmtree(benchmark.folder)


def read_benchmark(folder: Path) -> Benchmark:
    return msgspec.json.decode((folder / _RECORD).read_bytes(), type=Benchmark)


def title_of(name: str) -> str:
    """Its name, where its record is gone."""
    try:
        return read_benchmark(folder_of(name)).title
    except (OSError, ValueError):
        return name


def list_benchmarks() -> list[Benchmark]:
    """Every readable one, the latest to change first."""
    found = []
    for path in (data_home() / "benchmarks").glob(f"*/{_RECORD}"):
        with suppress(OSError, ValueError):
            found.append((path.stat().st_mtime, read_benchmark(path.parent)))
    return [benchmark for _, benchmark in sorted(found, key=lambda each: -each[0])]
