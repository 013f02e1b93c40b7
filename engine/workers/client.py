"""The explorer's end of the requests: those with one result, and those that go on answering."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TypeVar, get_type_hints

from topotext.engine.errors import TopotextError
from topotext.engine.records.counts import CountedTexts, Counts, Divide, ListTexts, WriteWorkbook, Written
from topotext.engine.records.events import Progress, Report
from topotext.engine.records.label_queue import LabellingState, Start, Update
from topotext.engine.records.maps import Placed, TextMap
from topotext.engine.records.questions import Answer, Question, Ready
from topotext.engine.runs.folder import Run
from topotext.engine.workers.requests import CountData, Inspect, MapTexts, QueueLabels
from topotext.engine.workers.transport import Done, Request, Worker, start_worker

T = TypeVar("T")
_DEATHS_IN_A_ROW = 3


def result_of(request: Request[T], report: Report) -> T:
    """Call it from a thread. If `report` raises, the worker stops."""

    async def ask() -> T:
        async with start_worker(request) as worker:
            kind = get_type_hints(request.serve)["return"]
            while isinstance(reply := await worker.reply(Progress | Done[kind]), Progress):  # type: ignore[valid-type]
                report(reply.task, reply.done, reply.total, reply.unit)
            return reply.result

    return asyncio.run(ask())


async def follow_labelling(
    start: Start, state: Callable[[], LabellingState], changed: asyncio.Event
) -> AsyncGenerator[Progress | Update]:
    """Start a worker, and yield its progress and its updates. Closing the generator ends the worker.

    The worker is sent the newest `state` whenever it is idle and `changed` is set, so a burst of keys costs one update.
    """
    async with start_worker(QueueLabels(start)) as worker:
        worker.send(state())
        while reply := await worker.reply(Progress | Update):
            yield reply
            if isinstance(reply, Update):
                await changed.wait()
                changed.clear()
                worker.send(state())


async def follow_map(
    request: MapTexts, typed: Callable[[], str], changed: asyncio.Event
) -> AsyncGenerator[Progress | TextMap | Placed | TopotextError]:
    """Yield a worker's progress and its map. Then, whenever `changed` is set, where the `typed` text goes on it."""
    async with start_worker(request) as worker:
        while isinstance(reply := await worker.reply(Progress | TextMap), Progress):
            yield reply
        yield reply
        while await changed.wait():
            changed.clear()
            if (text := typed()).strip():
                worker.send(text)
                try:
                    reply = await worker.reply(Placed)
                except TopotextError as error:
                    reply = error
                yield reply


async def follow_count(
    request: CountData, asked: asyncio.Queue[Divide | ListTexts | WriteWorkbook]
) -> AsyncGenerator[Progress | Counts | CountedTexts | Written | TopotextError]:
    """Yield a worker's progress, and its answer or its error for each thing that is `asked`. Its end is raised."""
    async with start_worker(request) as worker:
        while True:
            worker.send(await asked.get())
            async with aclosing(worker.replies(Progress | Counts | CountedTexts | Written)) as replies:
                async for reply in replies:
                    yield reply
                    if not isinstance(reply, Progress):
                        break
                else:
                    await worker.reply(Progress)


class Inspector:
    """Keeps one run's model loaded in another process. It follows new weights while the run trains."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.worker: Worker | None = None
        self._question: Question | None = None

    def ask(self, question: Question) -> None:
        """Never blocks. Only the newest question is certain to be answered, even one asked before `replies` began."""
        self._question = question
        if self.worker:
            self.worker.send(question)

    async def replies(self) -> AsyncGenerator[Ready | Answer | TopotextError]:
        """Start the worker and yield its replies. Cancelling, or closing the iterator, ends the worker.

        A worker that dies is reported and replaced. The iterator ends if the model cannot be loaded.
        """
        deaths = 0
        while deaths < _DEATHS_IN_A_ROW:
            if deaths:
                yield TopotextError("The model stopped", "Its worker died, so another is starting.")
            async with start_worker(Inspect(str(self.run.path))) as self.worker:
                if self._question:
                    self.ask(self._question)
                async for reply in self.worker.replies(Ready | Answer):
                    deaths = deaths if isinstance(reply, Ready) else 0
                    yield reply
                if await self.worker.process.wait() == 0:
                    return
            deaths += 1
        yield TopotextError("The model keeps stopping", "Its worker died three times.", "Choose the run again.")
