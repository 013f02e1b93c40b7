"""What tuning the encoder adds: python -m benchmarks.accuracy.tuning FOLDER CASE...

A case is NAME[:ROWS][,KEY=VALUE]..., where FOLDER has NAME.csv. ROWS is `64each` for 64 labelled rows a class, or
`4000` for that many in all; they are all that the model sees. Without it, the file is split as the settings say. Up to
1,000 test texts are scored. `accurate` and `fast` train on the same split, and each result is saved as it comes.
"""

import argparse
import csv
import json
import random
import tempfile
from pathlib import Path
from typing import Any

from sklearn.metrics import matthews_corrcoef

from benchmarks.commands import RESULTS, save, topotext

TEST_ROWS = 1000


def drawn(source: Path, size: str, seed: int, folder: Path) -> Path:
    """The file's test rows, or a fixed sample of them, and a draw of its training rows."""
    with source.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    test, train = ([row for row in rows if row["split"] == split] for split in ("test", "train"))
    random.Random(0).shuffle(test)
    random.Random(seed).shuffle(train)
    labels = sorted({row["label"] for row in train})
    groups = [[row for row in train if row["label"] == label] for label in labels] if "each" in size else [train]
    chosen = [row for group in groups for row in group[: int(size.removesuffix("each"))]]
    with (folder / source.name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(chosen + test[:TEST_ROWS])
    return folder / source.name


def figures_of(report: dict[str, Any]) -> dict[str, Any]:
    scores = report["test"]
    cells = [(truth, guess, count) for truth, row in scores["confusion"].items() for guess, count in row.items()]
    truths, guesses, counts = zip(*cells, strict=True)
    return {
        **{name: scores[name] for name in ("accuracy", "macro_f1", "calibration_error", "branches")},
        "matthews": matthews_corrcoef(truths, guesses, sample_weight=counts),
        "tuned_share": report["details"].get("tuned_share"),
        **{name: report[name] for name in ("counts", "seconds", "test_seconds", "peak_memory")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--presets", nargs="+", default=["accurate", "fast"])
    arguments = parser.parse_args()
    for case in arguments.cases:
        data, *assignments = case.split(",")
        name, _, size = data.partition(":")
        options = [word for each in [f"test_rows={TEST_ROWS}", *assignments] for word in ("--set", each)]
        source = arguments.folder / f"{name}.csv"
        with source.open(encoding="utf-8", newline="") as opened:
            options += [f"--text-column={each}" for each in next(csv.reader(opened)) if each not in ("label", "split")]
        for preset in arguments.presets:
            with tempfile.TemporaryDirectory() as folder:
                file = drawn(source, size, arguments.seed, Path(folder)) if size else source
                report = topotext("train", file, "--preset", preset, "--seed", arguments.seed, *options)
            saved = RESULTS / "tuning.json"
            figures = json.loads(saved.read_text())["figures"] if saved.exists() else {}
            save("tuning", figures | {f"{case} {preset} seed {arguments.seed}": figures_of(report)})


if __name__ == "__main__":
    main()
