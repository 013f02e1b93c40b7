"""How long the Inspect screen takes from a keystroke to the complex, the prediction and the effects.

    python -m benchmarks.speed.inspect_latency [--run RUN] [--keystrokes 40] [--beside CHECKOUT ITS_RUN]

It drives the real app and its real worker at 140×40. Each keystroke ends a different text of 20 words from the sample.
A time runs from the key's event to the first frame that holds the result, with that frame's escape codes made; only the
terminal's own painting is left out. The second half repeats this while a C-SCN run trains.

With --beside, another checkout answers each keystroke too, from the folder of a run that it trained with
`topotext train sample --shots 20 --no-test`. The two take turns, so that both meet the same load.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import track

from benchmarks.commands import save
from topotext.engine.presets import resolve
from topotext.engine.runs import store
from topotext.engine.runs.folder import Run
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.workers.launch import follow, start_training

WORDS = 20
STAGES = ("complex", "prediction", "effects")
SAMPLE = {"data": "sample", "shots": 20, "test": False}
ENDLESS = SAMPLE | {"network": "message-passing", "epochs": 100_000, "text_budget": 0, "patience": 0}
SECONDS_TO_FIRST_EPOCH = 300


@contextmanager
def explorer(run: Path, checkout: Path | None = None) -> Iterator[subprocess.Popen]:
    command = [sys.executable, str(Path(__file__).with_name("timed_inspect.py")), str(run)]
    environment = os.environ | ({"PYTHONPATH": str(checkout.resolve() / ".typecheck")} if checkout else {})
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
    ) as process:
        reply(process)
        yield process


def reply(process: subprocess.Popen) -> str:
    return process.stdout.readline() or sys.exit("The explorer has stopped.")


@contextmanager
def temporary_run(values: dict) -> Iterator[Run]:
    run = start_training(resolve(values))
    try:
        yield run
    finally:
        run.request_stop()
        while run.status() in ("queued", "running"):
            time.sleep(0.1)
        store.delete_run(run)


def wait_for_an_epoch(run: Run) -> None:
    deadline = time.monotonic() + SECONDS_TO_FIRST_EPOCH
    for history in follow(run):
        if history.curves and history.curves[-1].epochs:
            return
        if time.monotonic() > deadline:
            break
    sys.exit(f"The training is {run.status()}, and has reached no epoch. Is another one running?")


def texts(count: int, seed: int) -> list[str]:
    """The key starts a twentieth word, so that the complex really changes."""
    rows, generator = [row.text for row in load_dataset("sample").rows], random.Random(seed)
    return [" ".join(" ".join(generator.sample(rows, WORDS)).split()[: WORDS - 1]) + " " for _ in range(count)]


def measure(condition: str, explorers: dict[str, subprocess.Popen], count: int, seed: int) -> dict:
    times = {name: [] for name in explorers}
    for number, text in enumerate(track(texts(count, seed), condition, console=Console(stderr=True))):
        for name in sorted(explorers, reverse=bool(number % 2)):
            print(text, file=explorers[name].stdin, flush=True)
            times[name].append(dict(zip(STAGES, json.loads(reply(explorers[name])), strict=True)))
    figures: dict = {"keystrokes": count, "load": round(os.getloadavg()[0], 1)}
    for name, keystrokes in times.items():
        figures[name] = {stage: summary([each[stage] for each in keystrokes]) for stage in STAGES}
    if "beside" in times:
        pairs = list(zip(times["this"], times["beside"], strict=True))
        figures["ratio"] = {stage: summary([a[stage] / b[stage] for a, b in pairs]) for stage in STAGES}
    print(condition, json.dumps(figures), file=sys.stderr)
    return figures


def summary(values: list[float]) -> dict[str, float]:
    high = statistics.quantiles(values, n=20, method="inclusive")[-1]
    return {"least": round(min(values), 2), "median": round(statistics.median(values), 2), "p95": round(high, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--run", help="A trained run. Without one, `fast` is trained on the sample and then deleted.")
    parser.add_argument("--keystrokes", type=int, default=40, help="When idle. A quarter as many follow in training.")
    parser.add_argument("--beside", nargs=2, type=Path, metavar=("CHECKOUT", "ITS_RUN"))
    options = parser.parse_args()
    with ExitStack() as stack:
        if options.run:
            run = store.find_run(options.run, needs_weights=True)
        else:
            run = stack.enter_context(temporary_run(SAMPLE))
            for _ in follow(run):
                pass
        explorers = {"this": stack.enter_context(explorer(run.path))}
        if options.beside:
            explorers["beside"] = stack.enter_context(explorer(options.beside[1], options.beside[0]))
        figures = {"idle": measure("idle", explorers, options.keystrokes, seed=100)}
        training = stack.enter_context(temporary_run(ENDLESS))
        wait_for_an_epoch(training)
        figures["training"] = measure("training", explorers, max(options.keystrokes // 4, 2), seed=101)
        if training.status() != "running":
            sys.exit(f"The training is {training.status()}, so these times would prove nothing.")
    save("inspect-latency", figures)


if __name__ == "__main__":
    main()
