"""`accurate` beside SetFit on the same encoder and 160 texts: python -m benchmarks.speed.tuning_time FILE.csv

topotext's time is that of the whole run, with its four folds and its final fit. SetFit's is of its tuning alone, in CPU
time: 10 of its 400 steps are timed, and scaled up.
"""

import argparse
import csv
import random
import tempfile
from pathlib import Path

from benchmarks.accuracy.beside_peers import PYTHON
from benchmarks.accuracy.students import setfit
from benchmarks.commands import save, topotext
from topotext.engine.runs.folder import Run

ROWS, STEPS, TIMED_STEPS = 160, 400, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--peers-python", type=Path, default=PYTHON)
    arguments = parser.parse_args()
    with arguments.file.open(encoding="utf-8", newline="") as file:
        rows = random.Random(0).sample([(row["text"], row["label"]) for row in csv.DictReader(file)], ROWS)
    with tempfile.TemporaryDirectory() as folder:
        with (drawn := Path(folder, arguments.file.name)).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *rows])
        report = topotext("train", drawn, "--preset", "accurate")
    run = Run(Path(report["run"]))
    peer = setfit(run.rows(), [rows[0][0]], run.settings().encoder, TIMED_STEPS, arguments.peers_python)
    figures = {name: report[name] for name in ("seconds", "peak_memory", "details")}
    figures["setfit_seconds"] = peer["tuning_cpu_seconds"] * STEPS / TIMED_STEPS
    save("tuning-time", {arguments.file.stem: figures})


if __name__ == "__main__":
    main()
