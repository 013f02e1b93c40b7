"""A distilled run beside its teacher and model2vec: python -m benchmarks.accuracy.distillation DATA...

The teacher is the default model, with `--shots` labels a class and unlabelled texts up to 10,000 rows in all. It is
kept, and used again. Rates are of one thread in CPU time, from strings to labels. model2vec is in beside_peers.py's
environment.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.accuracy.beside_peers import PYTHON
from benchmarks.commands import PEERS, RESULTS, save, topotext
from topotext.engine import Classifier
from topotext.engine.presets import resolve
from topotext.engine.runs.folder import Run
from topotext.engine.settings import DEFAULT_ENCODER
from topotext.engine.splits.assignment import prepare_split

ROWS, TEST_ROWS = 10_000, 2000


def teacher_for(data: str, shots: int, folder: Path, unlabelled: int = 0, test_rows: int = TEST_ROWS) -> dict[str, Any]:
    name = f"{Path(data).stem}-teacher{unlabelled or ''}"
    if not any(run["name"] == name and run["status"] == "finished" for run in topotext("runs", "list")):
        dataset, split = prepare_split(resolve({"data": data, "shots": shots, "test_rows": test_rows}))
        others = sorted({row.text for row in dataset.rows} - {row.text for row in split.rows})
        room = unlabelled or ROWS - sum(row.split != "test" for row in split.rows)
        file = folder / "unlabelled.jsonl"
        chosen = random.Random(0).sample(others, min(room, len(others)))
        file.write_text("".join(json.dumps({"text": text}) + "\n" for text in chosen))
        topotext(
            "train", data, "--shots", shots, "--set", f"test_rows={test_rows}", "--unlabelled", file, "--name", name
        )
    return topotext("runs", "show", name)


def rate(answer: Callable[[list[str]], object], texts: list[str], repeat: int = 7) -> float:
    seconds = timeit.repeat(lambda: answer(texts), timer=time.process_time, repeat=repeat, number=1)
    return len(texts) / statistics.median(seconds)


def model2vec_rate(run: Run, python: Path, folder: Path) -> float:
    """One epoch on the labelled rows is enough, since longer training does not change its rate."""
    labels, rows = {(label,): number for number, label in enumerate(run.manifest().labels)}, run.rows()
    train, test = ([row for row in rows if row.split in splits] for splits in (("train", "validation"), ("test",)))
    given = {"texts": [row.text for row in train], "labels": [labels[row.labels] for row in train]}
    given |= {"test_texts": [row.text for row in test], "encoder": DEFAULT_ENCODER, "seed": 0, "fit": {"max_epochs": 1}}
    (folder / "split.json").write_text(json.dumps(given))
    subprocess.run([python, "-P", PEERS / "peer.py", "model2vec", "split.json", "result.json"], cwd=folder, check=True)
    return json.loads((folder / "result.json").read_text())["texts_a_cpu_second"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--shots", type=int, default=20)
    parser.add_argument("--peers-python", type=Path, default=PYTHON)
    arguments = parser.parse_args()
    saved = RESULTS / "distillation.json"
    figures = json.loads(saved.read_text())["figures"] if saved.exists() else {}
    for data in arguments.data:
        with tempfile.TemporaryDirectory() as folder:
            teacher = teacher_for(data, arguments.shots, Path(folder))
            student = topotext("distill", teacher["run"])
            run = Run(Path(student["run"]))
            peer = model2vec_rate(run, arguments.peers_python, Path(folder))
        model, texts = Classifier.load(run.path), [row.text for row in run.rows() if row.split == "test"]
        figures[Path(data).stem] = {
            "teacher": teacher["test"]["accuracy"],
            "student": student["test"]["accuracy"],
            "calibration_error": student["test"]["calibration_error"],
            "counts": student["counts"],
            "texts_a_second": rate(model.predict, texts),
            "records_a_second": rate(model.classify, texts),
            "model2vec_texts_a_second": peer,
        }
        save("distillation", figures)


if __name__ == "__main__":
    main()
