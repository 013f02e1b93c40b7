"""An `encoder` run's prediction beside an earlier version's:

    python -m benchmarks.speed.encoder_speed DATA EARLIER_CHECKOUT

Each version trains its own run, and they then take turns to predict the same texts, on one thread and in CPU time.
"""

import argparse
import csv
import os
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.commands import ROOT, TOPOTEXT, save
from topotext.engine.reading.datasets import load_dataset
from topotext.engine.settings import ReadOptions

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def cpu_seconds(environment: dict[str, str], *arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*TOPOTEXT, *map(str, arguments)], env=environment, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--texts", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    rows = load_dataset(arguments.data, ReadOptions()).rows
    checkouts = {"earlier": arguments.earlier.resolve(), "now": ROOT}
    with tempfile.TemporaryDirectory() as folder:
        file, common = Path(folder, "texts.csv"), os.environ | {"OMP_NUM_THREADS": "1"}
        with file.open("w", newline="", encoding="utf-8") as out:
            chosen = rows[:: len(rows) // arguments.texts][: arguments.texts]
            csv.writer(out).writerows([["text"], *([row.text] for row in chosen)])
        versions = {
            name: common | {"PYTHONPATH": str(path / ".typecheck"), "TOPOTEXT_HOME": str(Path(folder, name))}
            for name, path in checkouts.items()
        }
        for environment in versions.values():
            cpu_seconds(
                environment, "train", "sample", "--model", "encoder", "--encoder", ENCODER, "--shots", 5, "--no-test"
            )
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in versions}
        for _ in range(arguments.repeats):
            for name, environment in versions.items():
                one = cpu_seconds(environment, "predict", "latest", "where is my parcel")
                times[name].append((one, cpu_seconds(environment, "predict", "latest", "--file", file)))
    figures: dict[str, object] = {"data": Path(arguments.data).stem, "texts": arguments.texts, "encoder": ENCODER}
    for name, measured in times.items():
        one, whole = map(statistics.median, zip(*measured, strict=True))
        figures[name] = {"one_text_seconds": one, "file_seconds": whole, "texts_a_second": len(chosen) / (whole - one)}
    save("encoder-speed", figures)


if __name__ == "__main__":
    main()
