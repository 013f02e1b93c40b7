"""A run applied to a file in a process of its own, so that the explorer never loads a model."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from topotext.engine.errors import TopotextError
from topotext.engine.processes import keep_few_kernels
from topotext.engine.records.drift import Drift
from topotext.engine.records.events import Progress, Report
from topotext.engine.records.predictions import Prediction
from topotext.engine.runs.folder import Run
from topotext.engine.settings import ReadOptions
from topotext.engine.workers.transport import Channel, run_worker, start_worker


class _Job(Struct):
    run: str
    data: str
    options: ReadOptions
    out: str | None = None
    """Where to write the data with its labels. With None, it is checked for drift."""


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
    return asyncio.run(_in_worker(_Job(str(run.path), data, options, str(out)), report))


def drift_in_worker(run: Run, data: str, options: ReadOptions, report: Report) -> Compared:
    return asyncio.run(_in_worker(_Job(str(run.path), data, options), report))


async def _in_worker(job: _Job, report: Report) -> Any:
    async with start_worker("file_jobs", kill=False) as worker:
        worker.send(job)
        async for reply in worker.replies(Progress | Labelled | Compared):
            if isinstance(reply, TopotextError):
                raise reply
            if not isinstance(reply, Progress):
                return reply
            report(reply.task, reply.done, reply.total, reply.unit)
        raise worker.died


def _label(run: Run, data: str, options: ReadOptions, out: Path, report: Report) -> Labelled:
    from topotext.engine.inference.file_prediction import label_file
    from topotext.engine.inference.predictor import Predictor
    from topotext.engine.runs.stored_policy import routing_columns

    counts = Labelled()

    def classify(chunks: Iterator[list[str]]) -> Iterator[list[Prediction]]:
        for predictions in map(Predictor.load(run).classify, chunks):
            report("label", counts.rows + len(predictions), 0, "texts")
            yield predictions

    text_column, further = run.settings().text_column, routing_columns(run)
    for prediction in label_file(data, out, options, classify, text_column, counts.notices.append, further):
        counts.rows += 1
        counts.abstained += prediction.abstained
        counts.truncated += prediction.truncated
    return counts


def _compare(run: Run, data: str, options: ReadOptions, report: Report) -> Compared:
    from topotext.engine.inference.predictor import Predictor
    from topotext.engine.review.drift import DriftDetector

    drift, texts = DriftDetector(run, Predictor.load(run)).on_data(data, options, report)
    return Compared(drift, [list(dict.fromkeys(texts[line] for line in group.rows)) for group in drift.groups])


def serve(channel: Channel) -> None:
    job = channel.receive(_Job)
    keep_few_kernels()
    source = Run(Path(job.run)), job.data, job.options
    channel.send(_label(*source, Path(job.out), channel.report) if job.out else _compare(*source, channel.report))


if __name__ == "__main__":
    run_worker(serve)
