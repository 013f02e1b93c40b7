"""What complexes and batches cost in the message-passing network: python benchmarks/complex_speed.py DATA..."""

import argparse
import time
import timeit
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from commands import save

from topotext.engine.data.splits import prepare_split
from topotext.engine.models.message_passing import network
from topotext.engine.models.message_passing.batches import index_complex
from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.models.message_passing.model import CscnModel
from topotext.engine.models.message_passing.words import Words
from topotext.engine.presets import resolve
from topotext.engine.records.events import Epoch
from topotext.engine.records.models import Examples, Task, TrainingData
from topotext.engine.topology.complex import build_skeleton
from topotext.engine.training.loop import Trainer

TEXTS = 2000
SHAPES: dict[str, Callable[[int], str]] = {
    "all different": lambda place: f"w{place}",
    "one word between all others": lambda place: f"w{place}" if place % 2 else "hub",
    "one word between pairs, each a triangle": lambda place: f"w{place}" if place % 3 else "hub",
}


def share_of_an_epoch(data: str) -> tuple[dict[str, float], CscnModel]:
    """Complexes are built once for all epochs, and batches in each."""
    settings: Any = resolve({"data": data, "network": "message-passing"})
    split = prepare_split(settings)[1]
    rows = [row for row in split.rows if row.side == "train"]
    rows = rows[:: len(rows) // TEXTS][:TEXTS]
    texts, targets = [row.text for row in rows], np.array([split.labels.index(row.labels[0]) for row in rows])
    spent: Counter[str] = Counter()

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            began = time.perf_counter()
            result = function(*arguments)
            spent["batches"] += time.perf_counter() - began
            return result

        return wrapper

    model, trainer = CscnModel(settings, Task(split.labels), "cpu"), Trainer()
    with (
        patch.object(network, "collate", timed(network.collate)),
        patch.object(Words, "batch", timed(Words.batch)),
        patch.object(Inputs, "take", timed(Inputs.take)),
    ):
        model.fit(TrainingData(Examples(texts, targets), Examples([], targets[:0])), trainer)
    epochs = [event.seconds for event in trainer.reporter.kept if isinstance(event, Epoch)]
    building = timeit.timeit(lambda: [index_complex(build_skeleton(text)) for text in texts], number=1)
    return {
        "epochs": len(epochs),
        "batches": spent["batches"] / sum(epochs),
        "complexes": building / sum(epochs),
    }, model


@torch.no_grad()
def milliseconds(model: CscnModel, text: str) -> float:
    """From the text to the simplicial branch's answer."""

    def answer() -> None:
        model.network.forward_complexes(Inputs([text], [index_complex(build_skeleton(text))]))

    return 1000 * min(timeit.repeat(answer, number=1, repeat=7))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    shares = {}
    for data in parser.parse_args().data:
        shares[Path(data).stem], model = share_of_an_epoch(data)
    timing = partial(milliseconds, model)
    lengths = {
        name: {length: timing(" ".join(map(word, range(length)))) for length in (250, 500, 1000, 2000)}
        for name, word in SHAPES.items()
    }
    save("complex-speed", {"shares": shares, "milliseconds": lengths})


if __name__ == "__main__":
    main()
