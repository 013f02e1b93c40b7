"""Both students beside their teacher, and SetFit's rate: python -m benchmarks.accuracy.students DATA...

The teacher is `fast`, with `--shots` and 3,000 unlabelled texts, and 1,000 test texts are scored. Rates are of one
thread in CPU time, from strings to labels, on 300 of them. SetFit, on the same encoder, is in beside_peers.py's
environment. It is tuned for one step, since more would not change its rate.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.accuracy.beside_peers import PYTHON
from benchmarks.accuracy.distillation import rate, teacher_for
from benchmarks.commands import PEERS, RESULTS, save, topotext
from topotext.engine import Classifier
from topotext.engine.records.datasets import Row
from topotext.engine.runs.folder import Run


def setfit(train: list[Row], texts: list[str], encoder: str, steps: int, python: Path) -> dict[str, Any]:
    labels = sorted({row.labels or () for row in train})
    given = {"texts": [row.text for row in train], "labels": [labels.index(row.labels or ()) for row in train]}
    given |= {"training_rows": list(range(len(train))), "test_texts": texts}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "split.json").write_text(json.dumps(given | {"encoder": encoder, "seed": 0, "steps": steps}))
        subprocess.run([python, "-P", PEERS / "peer.py", "setfit", "split.json", "out.json"], cwd=folder, check=True)
        return json.loads(Path(folder, "out.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--shots", type=int, default=20)
    parser.add_argument("--peers-python", type=Path, default=PYTHON)
    arguments = parser.parse_args()
    for data in arguments.data:
        with tempfile.TemporaryDirectory() as folder:
            teacher = teacher_for(data, arguments.shots, Path(folder), unlabelled=3000, test_rows=1000)
        run = Run(Path(teacher["run"]))
        texts = [row.text for row in run.rows() if row.split == "test"][:300]
        own: dict[str, Any] = {"teacher": teacher["test"]["accuracy"]}
        for kind in ("linear", "transformer"):
            student = topotext("distill", teacher["run"], "--student", kind)
            own[kind] = {name: student["test"][name] for name in ("accuracy", "calibration_error")}
            own[kind] |= {name: student[name] for name in ("agreement", "seconds")}
            own[kind]["texts_a_second"] = rate(Classifier.load(student["run"]).predict, texts, repeat=3)
        train = [row for row in run.rows() if row.split == "train"][:64]
        peer = setfit(train, texts, run.settings().encoder, 1, arguments.peers_python)
        own["setfit_texts_a_second"] = peer["texts_a_cpu_second"]
        saved = RESULTS / "students.json"
        save("students", (json.loads(saved.read_text())["figures"] if saved.exists() else {}) | {Path(data).stem: own})


if __name__ == "__main__":
    main()
