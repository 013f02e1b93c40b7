import subprocess
import sys

import msgspec

from topotext.engine.records.events import Failed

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
