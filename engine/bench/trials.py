"""Running a plan. Each trial is an ordinary run in its own worker, and each result is saved as it comes."""

import re
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import xxhash
from filelock import FileLock, Timeout
from msgspec import Struct

from topotext.engine import presets
from topotext.engine.bench.plan import Plan, Variant
from topotext.engine.config import Settings
from topotext.engine.data.splits import prepare_split
from topotext.engine.errors import InputError
from topotext.engine.files import data_home, write_atomically
from topotext.engine.records.runs import LIVE
from topotext.engine.runs import store
from topotext.engine.runs.folder import Run
from topotext.engine.workers.launch import resume_training, start_training


class Trial(Struct, frozen=True, kw_only=True):
    """The result of one variant on one dataset with one seed."""

    data: str
    variant: str
    seed: int
    model: str
    preset: str
    settings: dict[str, Any]
    """Those that differ from the preset's."""
    scored_rows: str
    """Equal for two trials only when they were scored on the same rows, and so can be paired."""
    accuracy: float
    macro_f1: float
    micro_f1: float
    calibration_error: float
    branches: dict[str, float]
    seconds: float
    test_seconds: float
    peak_memory: int
    parameters: int | None


def results_folder(name: str) -> Path:
    return data_home() / "benchmarks" / re.sub(r"[^\w-]+", "-", name)


def run_plan(plan: Plan, name: str, folder: Path, attend: Callable[[Run, str], None]) -> Iterator[Trial]:
    """Yield every trial, training those that `folder` lacks. `attend` waits for a run, given a title for it."""
    for data in plan.data:  # A file that cannot be used is refused before anything trains.
        prepare_split(plan.variants[0].settings(data, plan.seeds[0]))
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError("Benchmark in use", f"Another process is running {name}.", "Wait for it.") from None
    try:
        # Seed by seed, so that a benchmark cut short has whole pairs.
        every = list(product(plan.seeds, plan.data, plan.variants))
        for number, (seed, data, variant) in enumerate(every, 1):
            settings = variant.settings(data, seed)
            split = prepare_split(settings)[1]
            key = xxhash.xxh64_hexdigest(msgspec.json.encode([variant.name, _portable(settings), split.fingerprint]))
            path = folder / f"{key}.json"
            if not path.exists():
                run = _start(settings, name, f"{name[:60]}-{key[:10]}")
                attend(run, f"{number} of {len(every)}: {variant.name} on {split.name}, seed {seed}")
                write_atomically(path, msgspec.json.encode(_result(run, variant)) + b"\n")
            trial = msgspec.json.decode(path.read_bytes(), type=Trial)
            yield msgspec.structs.replace(trial, data=data) if _is_ambiguous(data, plan) else trial
    finally:
        lock.release()


def _is_ambiguous(data: str, plan: Plan) -> bool:
    return sum(Path(other).stem == Path(data).stem for other in plan.data) > 1


def _portable(settings: Settings) -> dict[str, Any]:
    return {key: value for key, value in presets.as_values(settings).items() if key not in ("data", "seed", "device")}


def _start(settings: Settings, benchmark: str, name: str) -> Run:
    """The trial's run: a new one, or the one that an earlier attempt left."""
    run = next((run for run, manifest in store.list_runs() if manifest.name == name), None)
    if run is None:
        return start_training(settings, name, benchmark=benchmark)
    if run.status() not in (*LIVE, "finished"):
        resume_training(run)
    return run


def _result(run: Run, variant: Variant) -> Trial:
    manifest, metrics = run.manifest(), run.metrics()
    if run.status() != "finished":
        raise InputError("Benchmark stopped", f"{manifest.name} was stopped.", "Run the command again to carry on.")
    if metrics is None or metrics.test is None:
        advice = "A benchmark needs test rows: use --shots, or mark some in the split column."
        raise InputError("Nothing to score", f"{manifest.data} has no test split.", advice)
    scored_side = "train" if manifest.out_of_fold else "test"
    scored = [(row.text, row.labels) for row in run.rows() if row.side == scored_side]
    unsaid = ("data", "seed", "model", "preset", "text_column", "label_column")
    parameters = metrics.details.get("parameters")
    return Trial(
        data=manifest.data,
        variant=variant.name,
        seed=manifest.seed,
        model=manifest.model,
        preset=manifest.preset,
        settings={key: value for key, value in presets.changed_values(run.settings()).items() if key not in unsaid},
        scored_rows=xxhash.xxh64_hexdigest(msgspec.json.encode(scored)),
        accuracy=metrics.test.accuracy,
        macro_f1=metrics.test.macro_f1,
        micro_f1=metrics.test.micro_f1,
        calibration_error=metrics.test.calibration_error,
        branches=metrics.test.branches,
        seconds=metrics.seconds,
        test_seconds=metrics.test_seconds,
        peak_memory=metrics.peak_memory,
        parameters=parameters if isinstance(parameters, int) else None,
    )
