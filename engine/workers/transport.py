"""JSON Lines between the explorer and a worker process. `Worker` is the explorer's end, and `Channel` the worker's."""

import asyncio
import os
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Generic, NoReturn, TypeVar

import msgspec

from topotext.engine.errors import TopotextError, as_topotext_error
from topotext.engine.files import cache_home, discard_output_drafts
from topotext.engine.processes import take_standard_input, worker_command, worker_environment
from topotext.engine.records.events import Failed, Progress

T = TypeVar("T")
_LONGEST_LINE = 1 << 28
_SECONDS_A_REPORT = 0.2


class Request(msgspec.Struct, Generic[T], tag=True):
    """A worker's first line. Its result is decoded as the return type of `serve`."""

    @property
    def output(self) -> Path | None:
        """The file that it writes, if any."""
        return None

    @property
    def writes(self) -> bool:
        return self.output is not None

    def serve(self, channel: "Channel") -> T:
        raise NotImplementedError


class Done(msgspec.Struct, Generic[T], tag_field="event", tag=True):
    result: T


class Worker:
    def __init__(self, process: asyncio.subprocess.Process, log: str) -> None:
        self.process = process
        self._died = TopotextError("The model stopped", "Its worker was killed, or ran out of memory.", f"See {log}.")

    def send(self, request: object) -> None:
        """Never blocks."""
        if self.process.stdin and not self.process.stdin.is_closing():
            self.process.stdin.write(msgspec.json.encode(request) + b"\n")

    async def replies(self, kind: Any) -> AsyncGenerator[Any]:
        """Each reply, or the `TopotextError` that the worker met in its place, until the worker ends."""
        assert self.process.stdout
        decoder = msgspec.json.Decoder(kind | Failed)
        while (line := await self.process.stdout.readline()).endswith(b"\n"):
            reply = decoder.decode(line)
            yield TopotextError(reply.title, reply.cause, reply.advice) if isinstance(reply, Failed) else reply

    async def reply(self, kind: Any) -> Any:
        """The next one. The worker's error, or its end, is raised."""
        async with aclosing(self.replies(kind)) as replies:
            if isinstance(reply := await anext(replies, None) or self._died, TopotextError):
                raise reply
            return reply


@asynccontextmanager
async def start_worker(request: Request[Any]) -> AsyncIterator[Worker]:
    """Leaving the block ends the worker: at once or, if it writes a file, at its next report, to let it tidy up."""
    cache_home().mkdir(parents=True, exist_ok=True)
    pipe, command = asyncio.subprocess.PIPE, worker_command("workers.requests")
    with (cache_home() / f"{type(request).__name__.lower()}.log").open("wb") as log:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=log, env=worker_environment(), limit=_LONGEST_LINE
        )
    assert process.stdin
    try:
        worker = Worker(process, log.name)
        worker.send(request)
        yield worker
    finally:
        process.stdin.close()
        if not request.writes:
            with suppress(ProcessLookupError):
                process.kill()
        # Quitting cancels a task several times, and a process must not outlive the loop that has its pipes.
        cancelled = None
        while True:
            try:
                await process.communicate()
                break
            except asyncio.CancelledError as error:
                cancelled = error
        if request.output:
            discard_output_drafts(request.output, process.pid)
        if cancelled:
            raise cancelled


class Channel:
    """Once the explorer has closed its end, receiving or reporting raises `SystemExit`."""

    def __init__(self) -> None:
        # Replies get a descriptor of their own, so that nothing a library prints can come between them.
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._requests: deque[bytes] = deque()
        self._arrived = threading.Condition()
        self._closed, self._reported = False, Progress("", 0, 0)
        threading.Thread(target=self._listen, args=[take_standard_input()], daemon=True).start()

    def _listen(self, lines: BinaryIO) -> None:
        while not self._closed:
            line = lines.readline()
            with self._arrived:
                self._requests.append(line)
                self._closed = not line
                self._arrived.notify()

    def has_request(self, seconds: float | None = 0) -> bool:
        """Whether `receive` would return at once, after waiting up to this long."""
        with self._arrived:
            return self._arrived.wait_for(lambda: bool(self._requests), seconds)

    def receive(self, kind: type[T], newest: bool = False) -> T:
        self.has_request(None)
        while newest and len(self._requests) > 1:
            self._requests.popleft()
        if not (line := self._requests.popleft()):
            sys.exit()
        return msgspec.json.decode(line, type=kind)

    def send(self, reply: object) -> None:
        try:
            self._replies.write(msgspec.json.encode(reply) + b"\n")
            self._replies.flush()
        except OSError:
            sys.exit()

    def report(self, task: str, done: int, total: int, unit: str) -> None:
        if self._closed:
            sys.exit()
        if task != self._reported.task or time.time() > self._reported.time + _SECONDS_A_REPORT:
            self._reported = Progress(task, done, total, unit)
            self.send(self._reported)

    def fail(self, error: Exception) -> None:
        traceback.print_exception(error)
        shown = as_topotext_error(error)
        self.send(Failed(shown.title, shown.cause, shown.advice))


def run_worker(requests: Any) -> NoReturn:
    """A worker's whole life: it serves one of a union of `requests`. Its exit code is 0 unless it is killed."""
    channel = Channel()
    with suppress(SystemExit):
        try:
            channel.send(Done(channel.receive(requests).serve(channel)))
        except Exception as error:
            channel.fail(error)
    os._exit(0)  # An ordinary exit can wait for the thread that is reading the pipe.
