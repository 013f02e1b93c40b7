"""An `accurate` run's training time beside SetFit's: python -m benchmarks.speed.tuning_time RUN

SetFit gets the run's encoder and training rows, in beside_peers.py's environment. Its steps are all alike, so only the
first few are timed, and its time is theirs scaled to the whole epoch. Loading it and fitting its head are left out.
"""

import argparse
from pathlib import Path

from benchmarks.accuracy.beside_peers import PYTHON
from benchmarks.accuracy.students import setfit
from benchmarks.commands import save, topotext
from topotext.engine.runs.folder import Run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--peers-python", type=Path, default=PYTHON)
    given = parser.parse_args()
    report = topotext("runs", "show", given.run)
    run = Run(Path(report["run"]))
    train = [row for row in run.rows() if row.split == "train"]
    peer = setfit(train, [train[0].text], run.settings().encoder, given.steps, given.peers_python)
    figures = {"counts": report["counts"], "seconds": report["seconds"] - report["test_seconds"]}
    figures |= {"setfit_steps": peer["steps"], "setfit_steps_timed": peer["steps_timed"]}
    save("tuning-time", figures | {"setfit_seconds": peer["tuning_seconds"]})


if __name__ == "__main__":
    main()
