"""topotext beside SetFit, fastText and model2vec, each from its own package, on the same splits and threads.

    python -m benchmarks.accuracy.beside_peers DATA... [--seeds 0-2] [--peers topotext,setfit] [--out FILE]

The peers' environment is made on first use. Every one learns from the training and validation rows, as topotext's
default does; none of the peers has a use for the unlabelled pool. Times are of a whole process with a cold cache.
With `--setfit-steps N`, SetFit tunes for only N steps. Its time is then scaled to all of them, and it gets no accuracy.
Each result is appended to FILE as it comes, and those that are there already are not measured again.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.commands import PEERS, RESULTS, ROOT, machine, timed_prediction, topotext
from topotext.engine.experiments.plan import parse_seeds
from topotext.engine.presets import resolve
from topotext.engine.records.datasets import Split
from topotext.engine.settings import Settings
from topotext.engine.splits.assignment import prepare_split

ENVIRONMENT = ROOT / ".venv-peers"
PYTHON = ENVIRONMENT / "bin" / "python"


def measure(peer: str, settings: Settings, split: Split, folder: Path, steps: int) -> dict[str, Any]:
    train = [row for row in split.rows if row.split in ("train", "validation")]
    test = [row for row in split.rows if row.split == "test"]
    numbers = {(label,): number for number, label in enumerate(split.labels)}
    given = {
        "texts": [row.text for row in train],
        "labels": [numbers[row.labels] for row in train],
        "training_rows": [index for index, row in enumerate(train) if row.split == "train"],
        "test_texts": [row.text for row in test],
        "encoder": settings.encoder,
        "seed": settings.seed,
        "steps": steps,
    }
    (folder / "split.json").write_text(json.dumps(given))
    if peer == "topotext":
        result = _topotext(settings, split, [row.text for row in test], folder)
    else:
        for task in ["prepare", peer] if peer == "model2vec" else [peer]:
            command = [PYTHON, "-P", PEERS / "peer.py", task, "split.json", "result.json"]
            subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)
        result = json.loads((folder / "result.json").read_text())
    right = [guess == numbers.get(row.labels) for guess, row in zip(result.pop("guesses"), test, strict=True)]
    cut_short = result.get("steps_timed", 0) < result.get("steps", 0)
    return result if cut_short else result | {"accuracy": statistics.fmean(right)}


def _topotext(settings: Settings, split: Split, texts: list[str], folder: Path) -> dict[str, Any]:
    options = ("--shots", settings.shots, "--hide-labels", settings.hide_labels, "--seed", settings.seed)
    with patch.dict(os.environ, TOPOTEXT_HOME=str(folder)):  # A cold cache.
        began = time.time()
        trained = topotext("train", settings.data, *options, "--device", "cpu", "--no-test")
        cost = {"train_seconds": time.time() - began, "peak_memory": trained["peak_memory"]}
        predicted = timed_prediction(trained["run"], texts)
    return cost | {"guesses": list(map(split.labels.index, predicted.pop("labels")))} | predicted


def table(results: list[dict[str, Any]]) -> str:
    grouped = defaultdict(list)
    for result in results:
        grouped[result["data"], result["peer"]].append(result)
    lines = ["| data | tool | seeds | accuracy | train s | texts a second | memory, MB |", "|---" * 7 + "|"]
    for (data, peer), own in grouped.items():
        keys = ("accuracy", "train_seconds", "texts_a_second", "peak_memory")
        accuracy, seconds, rate, memory = (statistics.fmean(each.get(key, math.nan) for each in own) for key in keys)
        figures = f"{100 * accuracy:.1f} | {seconds:.0f} | {rate:,.0f} | {memory / 1e6:,.0f}"
        lines.append(f"| {data} | {peer} | {len(own)} | {figures} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seeds", type=parse_seeds, default=(0, 1, 2))
    parser.add_argument("--shots", type=int, default=20)
    parser.add_argument("--hide-labels", type=int, default=3000)
    parser.add_argument("--test-rows", type=int, default=3000)
    parser.add_argument("--peers", default="topotext,setfit,fasttext,model2vec")
    parser.add_argument("--setfit-steps", type=int, default=-1)
    parser.add_argument("--out", type=Path, default=RESULTS / "peers.jsonl")
    arguments = parser.parse_args()
    if not (ENVIRONMENT / "installed").exists():
        venv.create(ENVIRONMENT, with_pip=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "-r", PEERS / "requirements.txt"], check=True)
        (ENVIRONMENT / "installed").touch()
    arguments.out.touch()
    results = [json.loads(line) for line in arguments.out.read_text().splitlines()]
    for seed, data, peer in product(arguments.seeds, arguments.data, arguments.peers.split(",")):
        rows = {name: getattr(arguments, name) for name in ("shots", "hide_labels", "test_rows")}
        settings = resolve({"data": data, "seed": seed} | rows)
        split = prepare_split(settings)[1]
        trial = {"data": split.name, "peer": peer, "seed": seed, "fingerprint": split.fingerprint}
        if not any(trial.items() <= result.items() for result in results):
            with tempfile.TemporaryDirectory() as folder:
                figures = measure(peer, settings, split, Path(folder), arguments.setfit_steps)
            results.append(trial | figures | {"machine": machine()})
            with arguments.out.open("a") as file:
                print(json.dumps(results[-1]), file=file)
    print(table(results))


if __name__ == "__main__":
    main()
