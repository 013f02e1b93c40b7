"""Kill a training at random moments, and resume it: python -m benchmarks.speed.random_kills DATA [OPTIONS OF TRAIN]...

Each model trains once unbroken. It then trains again, and its worker gets SIGKILL at moments drawn over the length of
the unbroken run, until it has been killed so many times. After each kill the run must open, and in the end it must
give the unbroken run's very answers. A run that ends before its kill is compared, and a new one takes its place.
"""

import argparse
import random
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.commands import save, topotext
from topotext.engine.inference.predictor import Predictor
from topotext.engine.records.events import Queued, Started
from topotext.engine.runs.eventlog import Follower
from topotext.engine.runs.folder import Run
from topotext.engine.runs.history import History
from topotext.engine.runs.summary import summarise_run
from topotext.engine.workers.launch import follow, resume_training


def kill_after(run: Run, seconds: float) -> str | None:
    """Counting from when its libraries have loaded. Gives the stage that it was in, or None if it ended first."""
    pid = [event.pid for event in Follower(run.events.path).poll()[0] if isinstance(event, Queued)][-1]
    while run.status() == "queued":
        time.sleep(0.02)
    moment = time.time() + seconds
    while time.time() < moment and run.status() == "running":
        time.sleep(0.02)
    with suppress(psutil.NoSuchProcess):
        psutil.Process(pid).kill()
    while run.status() == "running":
        time.sleep(0.02)
    history = History(run)
    stage = history.curves[-1].stage if history.curves else None
    return None if run.status() == "finished" else f"{stage.name} {stage.fit}".strip() if stage else "preparing"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", default="cscn=10,gowtopgcn=6,scn=2,encoder=1,tfidf=1")
    arguments, options = parser.parse_known_args()
    generator, figures = random.Random(0), {}
    for model, kills in (each.split("=") for each in arguments.kills.split(",")):
        topotext("train", *options, "--model", model)  # Fills the encoder's cache, which shortens every later run.
        whole = Run(Path(topotext("train", *options, "--model", model)["run"]))
        events = Follower(whole.events.path).poll()[0]
        length = events[-1].time - next(event.time for event in events if isinstance(event, Started))
        texts = [row.text for row in whole.rows()][:200]
        expected, stages, gaps = Predictor.load(whole).probabilities(texts)[0], [], []
        while len(stages) < int(kills):
            run = Run(Path(topotext("train", *options, "--model", model, "--detach")["run"]))
            while len(stages) < int(kills) and (stage := kill_after(run, generator.uniform(0, length))):
                stages.append(stage)
                summarise_run(run)
                if run.has_weights:
                    Predictor.load(run).classify(texts[:1])
                resume_training(run)
            list(follow(run))
            gaps.append(float(np.abs(Predictor.load(run).probabilities(texts)[0] - expected).max()))
        figures[model] = {"killed_in": stages, "largest_difference": max(gaps)}
        save("random-kills", figures)


if __name__ == "__main__":
    main()
