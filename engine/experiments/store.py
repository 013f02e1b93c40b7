"""Benchmarks as they stand, so that the explorer can list and show one that any process runs."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from topotext.engine.experiments.plan import Plan
from topotext.engine.files import data_home, is_locked, write_atomically
from topotext.engine.records.trials import Trial

_RECORD = "benchmark.json"


class Benchmark(Struct, kw_only=True):
    name: str
    plan: Plan
    out: str | None = None
    """Where its results are saved, if not in its own folder."""
    trials: list[Trial] = []
    failure: str | None = None

    @property
    def folder(self) -> Path:
        return data_home() / "benchmarks" / re.sub(r"[^\w-]+", "-", self.name)

    @property
    def results_folder(self) -> Path:
        return Path(self.out) if self.out else self.folder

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

    def save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / _RECORD, msgspec.json.encode(self))


def read_benchmark(folder: Path) -> Benchmark:
    return msgspec.json.decode((folder / _RECORD).read_bytes(), type=Benchmark)


def list_benchmarks() -> list[Benchmark]:
    """Every readable one, the latest to change first."""
    found = []
    for path in (data_home() / "benchmarks").glob(f"*/{_RECORD}"):
        with suppress(OSError, ValueError):
            found.append((path.stat().st_mtime, read_benchmark(path.parent)))
    return [benchmark for _, benchmark in sorted(found, key=lambda each: -each[0])]
