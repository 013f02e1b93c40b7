"""The process behind the Label screen. It reads a `Start`, and then answers each `LabellingState` with an `Update`."""

import os
import sys
import time
import traceback

import msgspec

from topotext.engine.errors import as_topotext_error
from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.records.label_queue import Failure, LabellingState, Reply, Start, Working

_SECONDS_A_REPORT = 0.2


def main() -> None:
    # Replies get a descriptor of their own, so that nothing a library prints can come between them.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    reported = "", 0.0

    def send(reply: Reply) -> None:
        try:
            replies.write(msgspec.json.encode(reply) + b"\n")
            replies.flush()
        except OSError:
            os._exit(0)  # The explorer has gone.

    def report(task: str, done: int, total: int, unit: str) -> None:
        nonlocal reported
        if task != reported[0] or time.monotonic() > reported[1] + _SECONDS_A_REPORT:
            reported = task, time.monotonic()
            send(Working(task, done, total, unit))

    try:
        queue = LabellingQueue.open(msgspec.json.decode(sys.stdin.buffer.readline(), type=Start), report)
        for line in sys.stdin.buffer:
            send(queue.update(msgspec.json.decode(line, type=LabellingState)))
    except Exception as error:
        traceback.print_exc()
        shown = as_topotext_error(error)
        send(Failure(shown.title, shown.cause, shown.advice))


if __name__ == "__main__":
    main()
