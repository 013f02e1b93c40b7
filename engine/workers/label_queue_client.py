"""The explorer's end of a labelling worker."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress

import msgspec

from topotext.engine.errors import TopotextError
from topotext.engine.files import cache_home
from topotext.engine.processes import worker_command, worker_environment
from topotext.engine.records.label_queue import Failure, LabellingState, Reply, Start, Update, Working

_LONGEST_LINE = 1 << 28


async def follow_labelling(
    start: Start, state: Callable[[], LabellingState], changed: asyncio.Event
) -> AsyncGenerator[Working | Update]:
    """Start a worker, and yield its progress and its updates. Closing the generator ends the worker.

    The worker is sent the newest `state` whenever it is idle and `changed` is set, so a burst of keys costs one update.
    """
    cache_home().mkdir(parents=True, exist_ok=True)
    log_path = cache_home() / "labelling.log"
    with log_path.open("wb") as log:
        pipe, command = asyncio.subprocess.PIPE, worker_command("workers.label_queue")
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=log, env=worker_environment(), limit=_LONGEST_LINE
        )
    assert process.stdin
    assert process.stdout
    decoder = msgspec.json.Decoder(Reply)
    try:
        process.stdin.write(msgspec.json.encode(start) + b"\n" + msgspec.json.encode(state()) + b"\n")
        while (line := await process.stdout.readline()).endswith(b"\n"):
            reply = decoder.decode(line)
            if isinstance(reply, Failure):
                raise TopotextError(reply.title, reply.cause, reply.advice)
            yield reply
            if isinstance(reply, Update):
                await changed.wait()
                changed.clear()
                process.stdin.write(msgspec.json.encode(state()) + b"\n")
        raise TopotextError("The model stopped", "Its worker was killed, or ran out of memory.", f"See {log_path}.")
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
