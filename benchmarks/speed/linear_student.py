"""The linear student's rate beside model2vec's: python -m benchmarks.speed.linear_student DATA...

Its rate depends on its vocabulary, and not on where its targets came from. So it learns from the labels of 10,000
texts, with no teacher, and is timed on 2,000 others. Rates are of one thread in CPU time, from strings to labels. The
two take turns, and each rate is the median of its passes. model2vec is in beside_peers.py's environment.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.accuracy.beside_peers import PYTHON
from benchmarks.commands import PEERS, save
from topotext.engine import Classifier
from topotext.engine.settings import DEFAULT_ENCODER
from topotext.engine.tables.datasets import load_dataset

ROWS, TEST_ROWS, PASSES = 10_000, 2000, 31
PEER_ROWS = 1000
"""One epoch on these is enough, since more training does not change model2vec's rate."""


def rates(data: str, python: Path) -> dict[str, float]:
    rows = random.Random(0).sample(load_dataset(data).rows, ROWS + TEST_ROWS)
    texts, new = [row.text for row in rows[:ROWS]], [row.text for row in rows[ROWS:]]
    numbers: dict[object, int] = {}
    labels = [numbers.setdefault(row.labels, len(numbers)) for row in rows[:ROWS]]
    model = Classifier("scn", "distilled", encoder=DEFAULT_ENCODER, settings={"epochs": 1}).fit(texts, labels)
    given = {"texts": texts[:PEER_ROWS], "labels": labels[:PEER_ROWS], "test_texts": new, "encoder": DEFAULT_ENCODER}
    own, peers = [], []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "split.json").write_text(json.dumps(given | {"seed": 0, "fit": {"max_epochs": 1}}))
        command = [python, "-P", PEERS / "peer.py", "model2vec", "split.json", "-"]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
            assert peer.stdin and peer.stdout
            for _ in range(PASSES):
                print(file=peer.stdin, flush=True)
                peers.append(float(peer.stdout.readline()))
                began = time.process_time()
                model.predict(new)
                own.append(time.process_time() - began)
    return {
        "texts_a_second": TEST_ROWS / statistics.median(own),
        "model2vec_texts_a_second": TEST_ROWS / statistics.median(peers),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--peers-python", type=Path, default=PYTHON)
    arguments = parser.parse_args()
    save("linear-student", {Path(data).stem: rates(data, arguments.peers_python) for data in arguments.data})


if __name__ == "__main__":
    main()
