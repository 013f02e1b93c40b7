"""The explorer's end of a labelling worker."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from topotext.engine.errors import TopotextError
from topotext.engine.records.events import Progress
from topotext.engine.records.label_queue import LabellingState, Start, Update
from topotext.engine.workers.transport import start_worker


async def follow_labelling(
    start: Start, state: Callable[[], LabellingState], changed: asyncio.Event
) -> AsyncGenerator[Progress | Update]:
    """Start a worker, and yield its progress and its updates. Closing the generator ends the worker.

    The worker is sent the newest `state` whenever it is idle and `changed` is set, so a burst of keys costs one update.
    """
    async with start_worker("label_queue") as worker:
        worker.send(start)
        worker.send(state())
        async for reply in worker.replies(Progress | Update):
            if isinstance(reply, TopotextError):
                raise reply
            yield reply
            if isinstance(reply, Update):
                await changed.wait()
                changed.clear()
                worker.send(state())
        raise worker.died
