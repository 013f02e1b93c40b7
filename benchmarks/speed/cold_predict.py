"""One answer from a new process, beside an earlier release: python -m benchmarks.speed.cold_predict RELEASE

RELEASE is a checkout of that release. Each version trains its default model on the sample, and then they take turns.
"""

import argparse
import os
import resource
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.commands import ROOT, TOPOTEXT, save


def timed(environment: dict[str, str], *arguments: str) -> dict[str, float]:
    began, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*TOPOTEXT, *arguments], env=environment, check=True, capture_output=True)
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return {"seconds": time.perf_counter() - began, "cpu_seconds": cpu_seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release", type=Path)
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    with TemporaryDirectory() as homes:
        checkouts = {"release": arguments.release.resolve(), "now": ROOT}
        environments = {
            name: os.environ | {"PYTHONPATH": str(checkout / ".typecheck"), "TOPOTEXT_HOME": str(Path(homes, name))}
            for name, checkout in checkouts.items()
        }
        times: dict[str, list[dict[str, float]]] = {name: [] for name in environments}
        for environment in environments.values():
            timed(environment, "train", "sample")
        for turn in range(arguments.turns):  # A new text each time, so that no cache has it.
            for name, environment in environments.items():
                times[name].append(timed(environment, "predict", "latest", f"parcel {turn} never came"))
    medians = {
        name: {key: statistics.median(each[key] for each in own) for key in own[0]} for name, own in times.items()
    }
    save("cold-predict", medians | {"turns": arguments.turns, "load_average": psutil.getloadavg()[0]})


if __name__ == "__main__":
    main()
