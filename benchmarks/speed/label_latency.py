"""How soon the Label screen follows a key, in a real terminal: python -m benchmarks.speed.label_latency DATA

It opens 5,000 of DATA's texts, 300 of them labelled, and presses 1 again and again. Each key draws the guesses twice:
with the next text, and again when the model has learnt the answer.
"""

import csv
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import save
from benchmarks.speed.explorer_startup import EXPLORER, launched
from topotext.engine.tables.datasets import load_dataset

TEXTS, LABELLED, KEYS = 5_000, 300, 40
PANEL = "Likeliest"


def spread(seconds: list[float]) -> dict[str, float]:
    return {"median_ms": 1000 * statistics.median(seconds), "p90_ms": 1000 * statistics.quantiles(seconds, n=10)[-1]}


def main(data: str) -> None:
    rows = random.Random(0).sample(load_dataset(data).rows, TEXTS)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "texts.csv")).open("w", newline="", encoding="utf-8") as file:
            cells = [(row.text, row.labels[0] * (index < LABELLED)) for index, row in enumerate(rows)]
            csv.writer(file).writerows([("text", "label"), *cells])
        os.environ["TERM"] = "xterm-256color"
        os.environ.setdefault("TOPOTEXT_HOME", folder)
        with launched([*EXPLORER, str(path)]) as terminal:
            terminal.wait_for("Catalogue")
            terminal.press("7")
            terminal.wait_for(PANEL)
            terminal.settle()
            before, load, drawn = terminal.cpu_seconds(), os.getloadavg()[0], []
            for _ in range(KEYS):
                terminal.press("1")
                drawn.append(terminal.drawings(PANEL, pause=1))
            app, worker = (1000 * (now - then) / KEYS for now, then in zip(terminal.cpu_seconds(), before, strict=True))
    figures = {"next_text": spread([times[0] for times in drawn]), "guesses": spread([times[-1] for times in drawn])}
    figures |= {"app_cpu_ms_a_key": app, "worker_cpu_ms_a_key": worker, "load_average": load}
    save(
        "label-latency", {"data": Path(data).stem, "keys_drawn_twice": sum(len(each) > 1 for each in drawn), **figures}
    )


if __name__ == "__main__":
    main(sys.argv[1])
