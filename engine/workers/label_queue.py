"""The process behind the Label screen. It reads a `Start`, and then answers each `LabellingState` with an `Update`."""

from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.records.label_queue import LabellingState, Start
from topotext.engine.workers.transport import Channel, run_worker


def serve(channel: Channel) -> None:
    queue = LabellingQueue.open(channel.receive(Start), channel.report)
    while True:
        channel.send(queue.update(channel.receive(LabellingState)))


if __name__ == "__main__":
    run_worker(serve)
