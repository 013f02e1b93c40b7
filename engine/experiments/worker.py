"""The process that runs a benchmark for the explorer: `python -m topotext.engine.experiments.worker FOLDER`."""

import subprocess
import sys
import time
from pathlib import Path

from topotext.engine.experiments.store import Benchmark, read_benchmark
from topotext.engine.experiments.trials import check_data, run_benchmark
from topotext.engine.processes import start_detached, worker_command
from topotext.engine.records.events import Report
from topotext.engine.runs.folder import Run
from topotext.engine.workers.launch import follow


def start_benchmark(benchmark: Benchmark, report: Report = lambda *_: None) -> None:
    """Run it in a worker, which outlives this process. Returns once its status is right, unless `report` raises."""
    if benchmark.running:
        return
    check_data(benchmark.plan)
    report("starting", 0, 0, "")
    benchmark.failure = None
    benchmark.save()
    command = worker_command("experiments.worker", str(benchmark.folder))
    worker = start_detached(command, subprocess.DEVNULL, subprocess.DEVNULL)
    try:
        while worker.returncode is None and not benchmark.running:
            report("starting", 0, 0, "")
            time.sleep(0.05)
    except Exception:
        worker.terminate()
        raise


def _wait(run: Run, _: str) -> None:
    for _history in follow(run):
        pass


if __name__ == "__main__":
    run_benchmark(read_benchmark(Path(sys.argv[1])), _wait)
