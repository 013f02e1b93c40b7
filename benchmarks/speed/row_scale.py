"""How the default model's costs grow with the labelled rows:

    python -m benchmarks.speed.row_scale ROWS... --data DATA...

The rows are drawn from the labelled DATA together. Training is the whole process, with a cold cache.
"""

import argparse
import json
import os
import random
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks.commands import save, timed_prediction, topotext
from topotext.engine.tables.datasets import load_dataset

PREDICTED = 1000


def measure(rows: list[tuple[str, str]], texts: list[str], folder: Path) -> dict[str, float]:
    file = folder / "rows.jsonl"
    splits = ("validation" if index % 10 == 0 else "train" for index in range(len(rows)))
    lines = ({"text": text, "label": label, "split": split} for (text, label), split in zip(rows, splits, strict=True))
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    with patch.dict(os.environ, TOPOTEXT_HOME=str(folder)):
        began = time.time()
        trained = topotext("train", file, "--no-test")
        cost = {"train_seconds": time.time() - began, "peak_memory": trained["peak_memory"]}
        return cost | {"texts_a_second": timed_prediction(trained["run"], texts)["texts_a_second"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--data", nargs="+", required=True)
    asked = parser.parse_args()
    labels = {row.text: row.labels[0] for data in asked.data for row in load_dataset(data).rows if row.labels}
    rows = random.Random(0).sample(list(labels.items()), PREDICTED + max(asked.rows))
    texts, figures = [text for text, _ in rows[:PREDICTED]], {}
    for count in asked.rows:
        with tempfile.TemporaryDirectory() as folder:
            figures[count] = measure(rows[PREDICTED : PREDICTED + count], texts, Path(folder))
        save("row-scale", figures)


if __name__ == "__main__":
    main()
