"""Two runs compared in a process of its own, so that the explorer never loads a model."""

import asyncio
from pathlib import Path

from msgspec import Struct

from topotext.engine.errors import TopotextError
from topotext.engine.records.events import Progress, Report
from topotext.engine.records.review import PairedRuns
from topotext.engine.runs.folder import Run
from topotext.engine.settings import ReadOptions
from topotext.engine.workers.transport import Channel, run_worker, start_worker


class _Done(Struct, tag_field="event", tag=True):
    paired: PairedRuns


def compare_in_worker(old: Run, new: Run, data: str, report: Report) -> PairedRuns:
    async def ask() -> PairedRuns:
        async with start_worker("comparison") as worker:
            worker.send((str(old.path), str(new.path), data))
            async for reply in worker.replies(Progress | _Done):
                if isinstance(reply, TopotextError):
                    raise reply
                if isinstance(reply, _Done):
                    return reply.paired
                report(reply.task, reply.done, reply.total, reply.unit)
            raise worker.died

    return asyncio.run(ask())


def serve(channel: Channel) -> None:
    from topotext.engine.review.paired import compare_on_data

    old, new, data = channel.receive(tuple[str, str, str])
    channel.send(_Done(compare_on_data(Run(Path(old)), Run(Path(new)), data, ReadOptions(), report=channel.report)))


if __name__ == "__main__":
    run_worker(serve)
