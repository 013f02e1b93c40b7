"""Peak memory of `predict --file --out` as the file grows: python -m benchmarks.speed.predict_memory DATA RUN:ROWS...

Each run labels 8,000 rows and then ROWS. The rows are DATA's texts, each with a number of its own, so all differ.
"""

import argparse
import csv
import os
import subprocess
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import TOPOTEXT, save
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset

FEW = 8000


def measure(run: str, texts: list[str], rows: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        with (source := Path(folder, "texts.csv")).open("w", newline="", encoding="utf-8") as file:
            file.write("text\n")
            csv.writer(file).writerows([f"{text} {number}"] for number, text in zip(range(rows), cycle(texts)))
        began = time.time()
        command = subprocess.Popen([*TOPOTEXT, "predict", run, "--file", source, "--out", Path(folder, "labelled.csv")])
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        raise SystemExit(f"predict failed on {run}")
    return {"rows": rows, "seconds": time.time() - began, "peak_memory": usage.ru_maxrss * 1024}  # Linux counts KiB.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("runs", nargs="+", metavar="RUN:ROWS")
    arguments, figures = parser.parse_args(), {}
    texts = [row.text for row in load_dataset(arguments.data, ReadOptions()).rows]
    for run, rows in (each.rsplit(":", 1) for each in arguments.runs):
        figures[run] = [measure(run, texts, count) for count in (FEW, int(rows))]
        save("predict-memory", figures)


if __name__ == "__main__":
    main()
