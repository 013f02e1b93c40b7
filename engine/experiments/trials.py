"""Running a plan. Each trial is an ordinary run in its own worker, and each result is saved as it comes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import xxhash

from topotext.engine import presets
from topotext.engine.devices import processor, thread_count
from topotext.engine.errors import InputError, as_topotext_error
from topotext.engine.experiments.plan import Plan, Variant
from topotext.engine.experiments.store import Benchmark
from topotext.engine.files import holding, write_atomically
from topotext.engine.records.runs import LIVE
from topotext.engine.records.trials import Trial
from topotext.engine.runs import store
from topotext.engine.runs.folder import Run
from topotext.engine.runs.history import History
from topotext.engine.runs.stored_policy import StoredPolicy
from topotext.engine.scoring.basis import scoring_rows
from topotext.engine.settings import DATA_SETTINGS, Settings
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.wording import counted
from topotext.engine.workers.launch import resume_training, start_training

if TYPE_CHECKING:
    from topotext.engine.workers.cluster import Cluster


Wait = Callable[[Run, str], None]
"""Waits for a run, given a title for it."""


class _Stopped(InputError):
    """At the user's wish, and so no failure."""

    def __init__(self, name: str) -> None:
        super().__init__("Benchmark stopped", f"{name} was stopped.", "Run the command again to carry on.")


class _Step(NamedTuple):
    data: str
    variant: Variant
    settings: Settings
    key: str
    result_file: Path


def run_benchmark(benchmark: Benchmark, wait: Wait, cluster: "Cluster | None" = None) -> None:
    """Fill in its trials, training those whose results are not saved yet."""
    plan = benchmark.plan
    check_data(plan)
    with _locked(benchmark):
        fingerprints: dict[object, str] = {}
        # Seed by seed, so that a benchmark cut short has whole pairs.
        steps = [_step(benchmark, fingerprints, *each) for each in product(plan.seeds, plan.data, plan.variants)]
        saved = {step.key: trial for step in steps if (trial := _saved(step))}

        def record() -> None:
            benchmark.trials = [_named(saved[step.key], step, plan) for step in steps if step.key in saved]
            benchmark.save()

        record()
        missing = {step.key: step for step in steps if step.key not in saved}
        for step, run in _started(missing, benchmark, cluster):
            if benchmark.stop_file.exists():  # It was asked for before this run was there to be stopped.
                run.request_stop()
            wait(run, f"{len(saved) + 1} of {len(steps)}: {_run_name(step, benchmark)}")
            saved[step.key] = _result(run, step.variant, on_cluster=bool(cluster))
            write_atomically(step.result_file, msgspec.json.encode(saved[step.key]) + b"\n")
            record()
            if benchmark.stop_file.exists() and not benchmark.finished:
                raise _Stopped(benchmark.title)


def check_data(plan: Plan) -> None:
    """Refuse a file that cannot be used, before anything trains."""
    for data in plan.data:
        split = prepare_split(plan.variants[0].settings(data, plan.seeds[0]))[1]
        if not any(row.split == "test" or row.fold is not None for row in split.rows):
            raise _nothing_to_score(split.name)


def _nothing_to_score(data: str) -> InputError:
    advice = "A benchmark needs test rows: use --shots, mark some in the split column, or label a random sample."
    return InputError("Nothing to score", f"{data} has no test split.", advice)


@contextmanager
def _locked(benchmark: Benchmark) -> Iterator[None]:
    """Be its one writer, and record why it ends early."""
    for folder in (benchmark.folder, benchmark.results_folder):
        folder.mkdir(parents=True, exist_ok=True)
    in_use = InputError("Benchmark in use", f"Another process is running {benchmark.name}.", "Wait for it.")
    with holding(benchmark.lock_file, 0.5, in_use):
        try:
            benchmark.stop_file.unlink(missing_ok=True)
            benchmark.failure = None
            yield
        except Exception as error:
            if not isinstance(error, _Stopped):
                benchmark.failure = str(as_topotext_error(error))
                benchmark.save()
            raise


def _step(benchmark: Benchmark, fingerprints: dict[object, str], seed: int, data: str, variant: Variant) -> _Step:
    settings = variant.settings(data, seed)
    rows = seed, *(getattr(settings, name) for name in DATA_SETTINGS)
    if rows not in fingerprints:
        fingerprints[rows] = prepare_split(settings)[1].fingerprint
    identity = [variant.name, _portable(settings), fingerprints[rows]]
    key = xxhash.xxh64_hexdigest(msgspec.json.encode(identity))
    return _Step(data, variant, settings, key, benchmark.results_folder / f"{key}.json")


def _saved(step: _Step) -> Trial | None:
    """None also for a damaged file, whose trial is then taken again."""
    try:
        return msgspec.json.decode(step.result_file.read_bytes(), type=Trial)
    except (FileNotFoundError, ValueError):
        return None


def _named(trial: Trial, step: _Step, plan: Plan) -> Trial:
    """Two files of one name go by their paths."""
    ambiguous = sum(Path(other).stem == Path(step.data).stem for other in plan.data) > 1
    return msgspec.structs.replace(trial, data=step.data) if ambiguous else trial


def _portable(settings: Settings) -> dict[str, Any]:
    """What decides a result on any machine. Defaults are left out, so that a new setting repeats no trial."""
    same = presets.as_values(type(settings)())
    values = presets.as_values(settings).items()
    return {key: value for key, value in values if key not in ("data", "seed", "device") and value != same.get(key)}


def _run_name(step: _Step, benchmark: Benchmark) -> str:
    """What varies, as in `eta=0.1 seed 1`."""
    plan = benchmark.plan
    name, others = benchmark.title if benchmark.cell else step.variant.name, [each.name for each in plan.variants]
    start = name.partition(f" {plan.swept}=")[0] + " "
    if plan.swept and all(other.startswith(start) for other in others):
        name = name.removeprefix(start)
    return f"{name}{f' on {Path(step.data).stem}' if plan.data[1:] else ''} seed {step.settings.seed}"


def _started(steps: dict[str, _Step], benchmark: Benchmark, cluster: "Cluster | None") -> Iterator[tuple[_Step, Run]]:
    """Each step with its run, as that starts here or comes back. A run that an earlier attempt left goes on here."""
    left = {manifest.trial: run for run, manifest in store.list_runs() if manifest.benchmark == benchmark.name}
    names = {key: _run_name(step, benchmark) for key, step in steps.items()}
    for key, step in steps.items():
        if run := left.get(key):
            if run.status() not in (*LIVE, "finished"):
                resume_training(run)
            yield step, run
        elif not cluster:
            yield step, start_training(step.settings, names[key], benchmark=benchmark.name, trial=key)
    if cluster:
        wanted = {key: (names[key], step.settings) for key, step in steps.items() if key not in left}
        for run in cluster.train(wanted, benchmark.name):
            yield steps[str(run.manifest().trial)], run


def _result(run: Run, variant: Variant, on_cluster: bool) -> Trial:
    manifest, metrics = run.manifest(), run.metrics()
    if run.status() != "finished":
        raise _Stopped(manifest.name)
    if metrics is None or metrics.test is None:
        raise _nothing_to_score(manifest.data)
    held_out = [row for row in run.rows() if row.split == "test"]
    if manifest.out_of_fold:  # A tuned run has held out only some of its rows.
        held_out = StoredPolicy(run).held_out("train")[0]
    scored = [(held_out[at].text, held_out[at].labels) for at in scoring_rows(held_out)]
    omitted = ("data", "seed", "model", "preset", "text_column", "label_column")
    parameters, device = metrics.details.get("parameters"), History(run).device
    machine = "a Ray cluster" if on_cluster else f"{processor()}, {counted(thread_count(), 'core')}"
    return Trial(
        data=manifest.data,
        variant=variant.name,
        seed=manifest.seed,
        model=manifest.model,
        preset=manifest.preset,
        settings={key: value for key, value in presets.changed_values(run.settings()).items() if key not in omitted},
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
        transductive_accuracy=metrics.transductive_accuracy,
        machine=machine if device == "cpu" else f"{machine}, {device}",
        rows=metrics.test.rows,
        multi_label=manifest.multi_label,
    )
