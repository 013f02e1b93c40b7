"""A run applied to a file in a process of its own, so that the explorer never loads a model."""

import os
import subprocess
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from topotext.engine.errors import TopotextError, as_topotext_error
from topotext.engine.files import cache_home
from topotext.engine.processes import keep_few_kernels, worker_command, worker_environment
from topotext.engine.records.drift import Drift
from topotext.engine.records.events import Failed, Progress, Report
from topotext.engine.records.predictions import Prediction
from topotext.engine.runs.folder import Run
from topotext.engine.settings import ReadOptions


class Labelled(Struct, tag_field="event", tag=True):
    rows: int = 0
    abstained: int = 0
    truncated: int = 0
    notices: list[str] = []


class Compared(Struct, tag_field="event", tag=True):
    drift: Drift
    group_texts: list[list[str]]
    """The texts of each group, the most typical first."""


def label_in_worker(run: Run, data: str, options: ReadOptions, out: Path, report: Report) -> Labelled:
    """As `predict --file --out`. If `report` raises, the worker stops and `out` is left as it was."""
    result = _in_worker(run, data, options, report, str(out))
    assert isinstance(result, Labelled)
    return result


def drift_in_worker(run: Run, data: str, options: ReadOptions, report: Report) -> Compared:
    result = _in_worker(run, data, options, report)
    assert isinstance(result, Compared)
    return result


def _in_worker(run: Run, data: str, options: ReadOptions, report: Report, *out: str) -> Labelled | Compared:
    command = worker_command("workers.file_jobs", str(run.path), data, msgspec.json.encode(options).decode(), *out)
    decoder, log_path = msgspec.json.Decoder(Progress | Failed | Labelled | Compared), cache_home() / "file-jobs.log"
    log_path.parent.mkdir(parents=True, exist_ok=True)
    # Leaving the block closes the pipe, so a cancelled worker fails at its next report and removes its draft.
    with (
        log_path.open("wb") as log,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, env=worker_environment()
        ) as worker,
    ):
        for message in map(decoder.decode, worker.stdout or ()):
            if isinstance(message, Failed):
                raise TopotextError(message.title, message.cause, message.advice)
            if not isinstance(message, Progress):
                return message
            report(message.task, message.done, message.total, message.unit)
    raise TopotextError("The worker stopped", "It was killed, or ran out of memory.", f"See {log_path}.")


def _label(run: Run, data: str, options: ReadOptions, out: Path, report: Report) -> Labelled:
    from topotext.engine.inference.file_prediction import label_file
    from topotext.engine.inference.predictor import Predictor

    counts = Labelled()

    def classify(chunks: Iterator[list[str]]) -> Iterator[list[Prediction]]:
        for predictions in map(Predictor.load(run).classify, chunks):
            report("label", counts.rows + len(predictions), 0, "texts")
            yield predictions

    for prediction in label_file(data, out, options, classify, run.settings().text_column, counts.notices.append):
        counts.rows += 1
        counts.abstained += prediction.abstained
        counts.truncated += prediction.truncated
    return counts


def _compare(run: Run, data: str, options: ReadOptions, report: Report) -> Compared:
    from topotext.engine.inference.predictor import Predictor
    from topotext.engine.review.drift import DriftDetector

    drift, texts = DriftDetector(run, Predictor.load(run)).on_data(data, options, report)
    return Compared(drift, [list(dict.fromkeys(texts[line] for line in group.rows)) for group in drift.groups])


def main() -> None:
    # Messages get a descriptor of their own, so that nothing a library prints can come between them.
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(message: Struct) -> None:
        pipe.write(msgspec.json.encode(message) + b"\n")
        pipe.flush()

    def report(task: str, done: int, total: int, unit: str) -> None:
        send(Progress(task, done, total, unit))

    folder, data, reading, *out = sys.argv[1:]
    run, options = Run(Path(folder)), msgspec.json.decode(reading, type=ReadOptions)
    keep_few_kernels()
    try:
        send(_label(run, data, options, Path(out[0]), report) if out else _compare(run, data, options, report))
    except Exception as error:
        traceback.print_exc()
        shown = as_topotext_error(error)
        send(Failed(shown.title, shown.cause, shown.advice))


if __name__ == "__main__":
    main()
