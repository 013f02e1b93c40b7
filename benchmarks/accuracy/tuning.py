"""What tuning the encoder adds and costs: python -m benchmarks.accuracy.tuning FOLDER CASE...

A case is NAME[:ROWS][,KEY=VALUE]..., where FOLDER has NAME.csv. ROWS is `64each` for 64 labelled rows a class, or
`4000` for that many in all; they are all that the model sees. Without it, the file is split as the settings say. Up to
1,000 test texts are scored. With `--folds`, the run gets no test split, and is scored on those texts afterwards.

Each run has a process and an empty cache of its own. Every clock in it counts CPU time, so give it one core.
"""

import argparse
import csv
import json
import os
import random
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.commands import RESULTS, save

TEST_ROWS = 1000


def drawn(source: Path, size: str, seed: int, folder: Path, folds: bool) -> Path:
    """A draw of the file's training rows, and a fixed sample of its test rows, which with `folds` go in test.csv."""
    with source.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    test, train = ([row for row in rows if row["split"] == split] for split in ("test", "train"))
    random.Random(0).shuffle(test)
    random.Random(seed).shuffle(train)
    labels = sorted({row["label"] for row in train})
    groups = [[row for row in train if row["label"] == label] for label in labels] if "each" in size else [train]
    chosen, test = [row for group in groups for row in group[: int(size.removesuffix("each"))]], test[:TEST_ROWS]
    for name, own in ({source.name: chosen, "test.csv": test} if folds else {source.name: chosen + test}).items():
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, [each for each in rows[0] if each != "split" or not folds], "", "ignore")
            writer.writeheader()
            writer.writerows(own)
    return folder / source.name


def measure(values: dict[str, Any], folder: Path, folds: bool) -> dict[str, Any]:
    started = time.time()
    time.time = time.perf_counter = time.monotonic = lambda: started + time.process_time()
    os.environ["TOPOTEXT_HOME"] = str(folder)
    # These come after the clocks, which an event's class takes as it is defined.
    from topotext.engine.inference.evaluation import Evaluator
    from topotext.engine.jobs.fit import train_run
    from topotext.engine.presets import resolve
    from topotext.engine.runs.store import create_run
    from topotext.engine.settings import ReadOptions
    from topotext.engine.splits.assignment import prepare_split

    settings = resolve(values)
    train_run(run := create_run(prepare_split(settings)[1], settings), started)
    metrics = run.metrics()
    assert metrics
    scores = Evaluator(run).on_data(str(folder / "test.csv"), ReadOptions()) if folds else metrics.test
    return {
        **quality(scores),
        **({"out_of_fold": quality(metrics.test)} if folds else {}),
        "tuned_share": metrics.details.get("tuned_share"),
        "counts": run.manifest().counts,
        **{name: getattr(metrics, name) for name in ("seconds", "test_seconds", "peak_memory")},
        **timeline(run, started),
    }


def quality(scores: Any) -> dict[str, Any]:
    from sklearn.metrics import matthews_corrcoef

    cells = [(truth, guess, count) for truth, row in scores.confusion.items() for guess, count in row.items()]
    truths, guesses, counts = zip(*cells, strict=True)
    figures = {
        name: getattr(scores, name) for name in ("rows", "accuracy", "macro_f1", "calibration_error", "branches")
    }
    return figures | {"matthews": matthews_corrcoef(truths, guesses, sample_weight=counts)}


def timeline(run: Any, started: float) -> dict[str, Any]:
    """When the first point of tuning came, and quantiles of the time left, as shown while tuning, over the true one."""
    import numpy as np

    from topotext.engine.records.events import Epoch, Progress
    from topotext.engine.runs.eventlog import Follower
    from topotext.engine.runs.history import History

    events, history, points, ratios = Follower(run.events.path).poll()[0], History(run), [], []
    history._clear()
    for event in events:
        history._add(event)
        is_point = isinstance(event, Epoch) and event.rows is None
        points += [event.time - started] * is_point
        if (is_point or (isinstance(event, Progress) and event.unit == "batches")) and history.seconds_left is not None:
            ratios.append(history.seconds_left / (events[-1].time - event.time))
    if not points:
        return {}
    return {"first_point": points[0], "time_left": np.quantile(ratios, [0, 0.05, 0.5, 0.95, 1]).round(2).tolist()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--presets", nargs="+", default=["accurate", "fast"])
    parser.add_argument("--folds", action="store_true")
    given = parser.parse_args()
    for case in given.cases:
        data, *assignments = case.split(",")
        name, _, size = data.partition(":")
        source, values = given.folder / f"{name}.csv", dict(each.split("=", 1) for each in assignments)
        with source.open(encoding="utf-8", newline="") as opened:
            columns = [each for each in next(csv.reader(opened)) if each not in ("label", "split")]
        for preset in given.presets:
            with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as child:
                file = drawn(source, size, given.seed, Path(folder), given.folds) if size else source
                own = {"data": str(file), "preset": preset, "seed": given.seed, "text_column": columns}
                own |= {} if given.folds else {"test_rows": TEST_ROWS}
                measured = child.submit(measure, own | values, Path(folder), given.folds).result()
            saved = RESULTS / "tuning.json"
            figures = json.loads(saved.read_text())["figures"] if saved.exists() else {}
            save("tuning", figures | {f"{case}{' folds' * given.folds} {preset} seed {given.seed}": measured})


if __name__ == "__main__":
    main()
