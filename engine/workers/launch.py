"""Starting, resuming and waiting for a training, from a process that never loads torch."""

import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.processes import start_detached, worker_command
from topotext.engine.records.datasets import Split
from topotext.engine.records.events import Failed, Report
from topotext.engine.records.runs import LIVE
from topotext.engine.runs import store
from topotext.engine.runs.folder import STOP, WORKER_LOG, Run
from topotext.engine.runs.history import History
from topotext.engine.settings import Settings

_FULL_BELOW = 1_000_000


def start_training(
    settings: Settings,
    name: str | None = None,
    out: Path | None = None,
    report: Report | None = None,
    benchmark: str | None = None,
    trial: str | None = None,
) -> Run:
    """Read and split the data, lay out a run and start its worker, which outlives this process."""
    from topotext.engine.runs.kept_policy import with_kept_policy

    store.check_destination(None if trial else name, out)
    split, settings = prepare_run(settings, report)
    if benchmark is None:
        split, settings = with_kept_policy(split, settings)
    run = store.create_run(split, settings, name, out, benchmark, trial=trial)
    start_worker(run)
    return run


def prepare_run(settings: Settings, report: Report | None = None) -> tuple[Split, Settings]:
    """The split, and the settings as the run stores them."""
    from topotext.engine.presets import as_values, resolve
    from topotext.engine.splits.assignment import prepare_split

    settings = settings.located()
    dataset, split = prepare_split(settings, report)
    # The run remembers its files and columns in a form that holds from any folder.
    found = {"data": dataset.source, "text_column": dataset.text_column, "label_column": dataset.label_column}
    if settings.unlabelled and Path(settings.unlabelled).exists():
        found["unlabelled"] = str(Path(settings.unlabelled).resolve())
    return split, resolve(as_values(settings) | found)


def resume_training(run: Run) -> None:
    """Carry on from the last checkpoint, or from the start where there is none."""
    from topotext.engine.runs.kept_policy import catch_up

    name, status = run.manifest().name, run.status()
    if status in (*LIVE, "finished"):
        advice = "Only a stopped, interrupted or failed run can be resumed."
        raise InputError("Nothing to resume", f"{name} is {status}.", advice)
    if not run.has_rows:
        raise InputError("Nothing to resume", f"{name} was exported without its texts.", "Resume the original run.")
    catch_up(run)
    run.file(STOP).unlink(missing_ok=True)
    start_worker(run)


def follow(run: Run, interval: float = 0.1) -> Iterator[History]:
    """Yield the run's history as it grows, until its worker has gone. A failure is raised."""
    history, live = History(run), True
    while live:
        time.sleep(interval)
        live = run.status() in LIVE
        history.update()
        yield history
    if error := failure_of(history):
        raise error


def failure_of(history: History) -> TopotextError | None:
    """What went wrong with a run that is no longer live."""
    ending, run = history.ending, history.run
    if isinstance(ending, Failed):
        kind = InputError if ending.exit_code == InputError.exit_code else TopotextError
        return kind(ending.title, ending.cause, ending.advice)
    if not run.exists:
        return TopotextError("Run deleted", f"{run.path} was deleted while it trained.")
    if ending is None:
        advice = f"Carry on with `topotext runs resume {shlex.quote(run.manifest().name)}`."
        cause = _lack_of_space(run) or "Its worker was killed, or ran out of memory."
        return TopotextError("Training was interrupted", cause, advice)
    return None


def _lack_of_space(run: Run) -> str | None:
    """A worker on a full disk has no room to say so itself."""
    return f"The disk that holds {run.path} is full." if shutil.disk_usage(run.path).free < _FULL_BELOW else None


def start_worker(run: Run) -> None:
    """Return once the worker holds the run, so that its status is right from then on."""
    with run.file(WORKER_LOG).open("ab") as log:
        worker = start_detached(worker_command("workers.training", str(run.path)), subprocess.PIPE, log)
    assert worker.stdout
    with worker.stdout:
        holding = worker.stdout.readline()
    if not holding:
        raise TopotextError(
            "The worker did not start", _lack_of_space(run) or "It ended at once.", f"See {run.file(WORKER_LOG)}."
        )
