import asyncio
import subprocess
import sys

import msgspec

from topotext.engine.records.events import Failed
from topotext.engine.workers import transport

WORKER = """
import os
from topotext.engine.errors import InputError
from topotext.engine.workers.transport import Request, run_worker

class Echo(Request[None]):
    def serve(self, channel):
        print("a library's chatter", flush=True)
        channel.send([os.read(0, 9).decode(), channel.receive(int), channel.receive(int)])
        raise InputError("No file", "It has gone.")

run_worker(Echo)
"""


def talk(requests):
    requests = b'{"type": "Echo"}\n' + requests
    return subprocess.run([sys.executable, "-c", WORKER], input=requests, capture_output=True, check=True).stdout


def test_a_worker_keeps_its_pipes_from_libraries_and_sends_its_error():
    reply, error = talk(b"1\n2\n").splitlines()
    assert reply == b'["",1,2]'
    assert msgspec.json.decode(error, type=Failed).cause == "It has gone."


def test_a_worker_ends_quietly_when_the_explorer_has_gone():
    assert talk(b"1\n") == b""


def test_a_worker_has_ended_before_the_loop_closes_however_often_its_task_is_cancelled(monkeypatch):
    """Quitting cancels it for the app, for its screen, and again for the loop."""

    class Writing(transport.Request[None]):
        writes = True

    slow_to_end = [sys.executable, "-c", "import sys, time; sys.stdin.read(); time.sleep(0.2)"]
    monkeypatch.setattr(transport, "worker_command", lambda _: slow_to_end)

    async def follow(started):
        async with transport.start_worker(Writing()) as worker:
            started.set_result(worker.process)
            await worker.reply(Failed)

    async def quit_at_once():
        task = asyncio.create_task(follow(started := asyncio.get_running_loop().create_future()))
        process = await started
        task.cancel()
        await asyncio.sleep(0)
        return task, process

    task, process = asyncio.run(quit_at_once())
    assert (task.cancelled(), process.returncode) == (True, 0)
