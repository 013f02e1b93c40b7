"""Time and memory of `data groups` on 100,000 texts, with a cold cache: python -m benchmarks.speed.group_scale DATA...

The texts are drawn from the labelled DATA together. The labels are hidden from the command, and give the purity: the
share of texts that have the commonest label of their group.
"""

import csv
import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import TOPOTEXT, save
from topotext.engine.tables.datasets import load_dataset

TEXTS = 100_000


def main(sources: list[str]) -> None:
    rows = random.Random(0).sample([row for source in sources for row in load_dataset(source).rows], TEXTS)
    with TemporaryDirectory() as folder:
        with (path := Path(folder, "texts.csv")).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["text"], *([" ".join(row.text.split())] for row in rows)])
        began, load = time.time(), os.getloadavg()[0]
        command = [*TOPOTEXT, "data", "groups", path, "--json"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"TOPOTEXT_HOME": folder})
        groups = json.load(process.stdout)["groups"]
        usage = os.wait4(process.pid, 0)[2]
    commonest = [max(Counter(rows[line - 2].labels for line in group["rows"]).values()) for group in groups]
    figures = {
        "data": [Path(source).stem for source in sources],
        "texts": sum(group["size"] for group in groups),
        "groups": len(groups),
        "seconds": time.time() - began,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "load_average": load,
        "peak_memory": usage.ru_maxrss * 1024,  # Linux counts KiB.
        "purity": sum(commonest) / TEXTS,
        "purity_of_one_group": max(Counter(row.labels for row in rows).values()) / TEXTS,
    }
    save("group-scale", figures)


if __name__ == "__main__":
    main(sys.argv[1:])
