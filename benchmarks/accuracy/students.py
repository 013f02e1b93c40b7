"""Students beside their teacher, alone and with it as the fallback: python -m benchmarks.accuracy.students DATA...

The teacher is `fast`, with `--shots` and 3,000 unlabelled texts, and 1,000 test texts are scored. Rates are of one
thread in CPU time, from strings to labels, on those texts with no cache. SetFit is timed beside the transformer
student, on its encoder, in beside_peers.py's environment. One step tunes it, since more would not change its rate.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.accuracy.beside_peers import PYTHON
from benchmarks.accuracy.distillation import teacher_for
from benchmarks.commands import PEERS, RESULTS, save, topotext
from topotext.engine import Classifier
from topotext.engine.chunks import chunks
from topotext.engine.encoders.cache import unread
from topotext.engine.records.datasets import Row
from topotext.engine.runs.folder import Run

KINDS = "linear", "transformer"


def setfit(train: list[Row], texts: list[str], encoder: str, steps: int, python: Path) -> dict[str, Any]:
    labels = sorted({row.labels or () for row in train})
    given = {"texts": [row.text for row in train], "labels": [labels.index(row.labels or ()) for row in train]}
    given |= {"training_rows": list(range(len(train))), "test_texts": texts}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "split.json").write_text(json.dumps(given | {"encoder": encoder, "seed": 0, "steps": steps}))
        subprocess.run([python, "-P", PEERS / "peer.py", "setfit", "split.json", "out.json"], cwd=folder, check=True)
        return json.loads(Path(folder, "out.json").read_text())


def rates(models: dict[str, Classifier], texts: list[str]) -> dict[str, float]:
    """The models take turns, so that a busy machine slows them alike."""
    seconds = dict.fromkeys(models, 0.0)
    with unread():
        for model in models.values():
            model.predict(texts[:50])
        for chunk in chunks(texts, 250):
            for name, model in models.items():
                began = time.process_time()
                model.predict(chunk)
                seconds[name] += time.process_time() - began
    return {name: len(texts) / each for name, each in seconds.items()}


def measure(teacher: dict[str, Any], kind: str, settings: list[str], python: Path) -> dict[str, Any]:
    student = topotext("distill", teacher["run"], "--student", kind, *(f"--set={each}" for each in settings))
    pair, run = topotext("evaluate", student["run"], "--fallback", teacher["run"]), Run(Path(student["run"]))
    texts = [row.text for row in run.rows() if row.split == "test"]
    models = {"student": Classifier.load(run.path), "teacher": Classifier.load(teacher["run"])}
    timed = rates(models | {"pair": Classifier.load(run.path, fallback=teacher["run"])}, texts)
    figures = {name: student["test"][name] for name in ("accuracy", "calibration_error")}
    figures |= {"agreement": student["agreement"], "seconds": student["seconds"], "texts_a_second": timed["student"]}
    figures |= {"teacher": teacher["test"]["accuracy"], "teacher_texts_a_second": timed["teacher"], "set": settings}
    figures["pair"] = {name: pair[name] for name in ("accuracy", "calibration_error")}
    figures["pair"] |= {
        "share": pair["fallback"]["share"],
        "texts_a_second": timed["pair"],
        "said": student["fallback"],
    }
    if kind == "transformer":
        train = [row for row in run.rows() if row.split == "train"][:64]
        figures["setfit_texts_a_second"] = setfit(train, texts, run.settings().encoder, 1, python)["texts_a_cpu_second"]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--shots", type=int, default=20)
    parser.add_argument("--student", choices=KINDS, action="append", help="by default, both")
    parser.add_argument("--set", action="append", default=[], help="a setting of the student, such as layers=4")
    parser.add_argument("--peers-python", type=Path, default=PYTHON)
    arguments = parser.parse_args()
    for data in arguments.data:
        with tempfile.TemporaryDirectory() as folder:
            teacher = teacher_for(data, arguments.shots, Path(folder), unlabelled=3000, test_rows=1000)
        for kind in arguments.student or KINDS:
            own, saved = measure(teacher, kind, arguments.set, arguments.peers_python), RESULTS / "students.json"
            figures = json.loads(saved.read_text())["figures"] if saved.exists() else {}
            figures.setdefault(Path(data).stem, {})[" ".join([kind, *arguments.set])] = own
            save("students", figures)


if __name__ == "__main__":
    main()
