"""A student with its teacher as the fallback: python -m benchmarks.accuracy.teacher_fallback ANSWERS [--seeds 0-2]

It follows teacher.py, whose cases it trains in full, since that script's quick runs have no held-out answers.
`evaluate --fallback` then asks the server that replays the teacher. Results are resumed.
"""

import argparse
import csv
import json
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.accuracy.teacher import Records, draw, replaying
from benchmarks.commands import RESULTS, topotext
from topotext.engine.experiments.plan import parse_seeds
from topotext.engine.files import data_home
from topotext.engine.jobs.fit import train_run
from topotext.engine.presets import resolve
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import write_run
from topotext.engine.splits.assignment import prepare_split


def measure(records: Records, teacher: str, seed: int, case: Path) -> dict[str, Any]:
    if not ((run := Run(case.with_name(f"{case.name}-full"))).exists and run.status() == "finished"):
        settings = resolve({"data": str(case / "pile.csv"), "seed": seed, "device": "cpu"})
        shutil.rmtree(run.path, ignore_errors=True)
        train_run(write_run(run.path, prepare_split(settings)[1], settings, name=case.name))
    with replaying({each["text"]: each[teacher] for each in records}) as address:
        scores = topotext("evaluate", run.path, case / "new.csv", "--fallback", address, "--teacher-model", teacher)
    figures = {name: scores[name] for name in ("accuracy", "calibration_error", "rows", "fallback")}
    return figures | {"teacher": fmean(each[teacher] == each["label"] for each in draw(records, seed)[1])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--seeds", type=parse_seeds, default=range(3))
    asked, saved = parser.parse_args(), RESULTS / "teacher_fallback.json"
    with asked.answers.open(newline="", encoding="utf-8") as file:
        records = list(csv.DictReader(file))
    results = json.loads(saved.read_text()) if saved.exists() else {}
    for seed in asked.seeds:
        for teacher in ("stronger", "weaker"):
            if (key := f"{teacher}-{seed}") not in results:
                results[key] = measure(records, teacher, seed, data_home() / "teacher" / key)
                saved.write_text(json.dumps(results, separators=(",", ":")) + "\n")
            print(key, results[key], flush=True)


if __name__ == "__main__":
    main()
