"""Run folders with made-up events and scores, which cost no training and never vary."""

import math
import time

import msgspec

from topotext.engine.records.events import Ended, Epoch, Stage, Started
from topotext.engine.records.runs import Manifest
from topotext.engine.records.scores import LabelScore, Metrics, Scores
from topotext.engine.runs import folder, store
from topotext.engine.runs.folder import Run

HOSTILE = "[/b][red]x\x1b[31m😀表שלום"


def epoch(number, pace=6, validated=True, **changes):
    left = math.exp(-number / pace)
    made = Epoch(number, 0.2 + 2 * left, {"label": 0.05 + 1.6 * left, "contrast": 0.15 + 0.4 * left})
    fields = {"best_epoch": min(number, 21), "rate": 410.0, "seconds": 0.5, "memory": 1_100_000_000}
    if validated:
        accuracy = 0.87 - 0.6 * left + 0.01 * math.sin(number)
        branches = {"complex": accuracy - 0.12, "transformer": accuracy - 0.04}
        fields |= {"validation_loss": 0.45 + 1.4 * left + number / 200, "accuracy": accuracy, "branches": branches}
    return msgspec.structs.replace(made, **fields | changes)


def curve(epochs=23, pace=6, name="train", fit="", validated=True):
    stage = Stage(name, 60, 10 if validated else 0, fit)
    return [stage, *(epoch(number, pace, validated) for number in range(1, epochs + 1))]


def learning_curve(folds=4, rows=300, pace=25, steps=("kernel weights", "unlabelled texts")):
    """Each fold has a row fewer than the one before it, and is three points better."""
    events = []
    for fold in range(folds):
        sizes = [0, *(round((rows - fold) * 0.55**power) for power in range(7, -1, -1))]
        points = [(size, "", 0.8 - 0.4 / (1 + size / pace)) for size in sizes]
        points += [(sizes[-1], step, points[-1][2] + 0.02 * number) for number, step in enumerate(steps, 1)]
        fit = f"fold {fold + 1} of {folds}" if folds > 1 else ""
        events.append(Stage("learning curve", len(points), 0, fit, chance=0.25))
        for number, (size, step, accuracy) in enumerate(points, 1):
            accuracy += 0.03 * fold
            events.append(Epoch(number, None, {}, -2 * math.log(accuracy), accuracy, rows=size, step=step))
    return events


def make_run(name, events=(), accuracy=None, days_old=2, labels=("billing", "delivery", "login"), gain=None, **values):
    """With an accuracy it has finished. Without, it is interrupted, or live inside `run.held()`."""
    benchmark = values.pop("benchmark", None)
    values = {"data": "tickets.csv", "model": "cscn", "preset": "fast", "shots": 20, "seed": 0} | values
    values.setdefault("network", "matching" if values["model"] == "cscn" else values["model"])
    store.runs_home().mkdir(parents=True, exist_ok=True)
    run = Run(store.runs_home().resolve() / f"run-{len(list(store.runs_home().iterdir()))}")
    run.path.mkdir()
    run.file(folder.SETTINGS).write_bytes(msgspec.toml.encode(values))
    run.events.path.write_bytes(msgspec.json.Encoder().encode_lines([Started("cpu"), *events]))
    if accuracy is not None:
        run.write(folder.METRICS, msgspec.structs.replace(_metrics(accuracy, labels), doubling_gain=gain))
        run.file(folder.WEIGHTS).touch()
        run.events.append(Ended("finished"))
    manifest = Manifest(
        name=name,
        created=time.time() - days_old * 86_400 - 60,
        data="tickets",
        model=values["model"],
        preset=values["preset"],
        seed=values["seed"],
        labels=labels,
        multi_label=False,
        counts={"train": 60, "validation": 60, "test": 300, "unlabelled": 0},
        fingerprint=str(values["seed"]),
        benchmark=benchmark,
    )
    run.write(folder.MANIFEST, manifest)
    return run


def _metrics(accuracy, labels):
    scores = Scores(
        accuracy=accuracy,
        interval=(accuracy - 0.04, accuracy + 0.03),
        macro_f1=accuracy - 0.01,
        micro_f1=accuracy,
        calibration_error=0.03,
        coverage=0.95,
        rows=300,
        scored_by="test split",
        per_label={label: LabelScore(0.8, 0.8, accuracy - index / 20, 100) for index, label in enumerate(labels)},
        confusion={},
    )
    figures = {"min_confidence": 0, "min_familiarity": 0, "seconds": 42, "test_seconds": 2, "peak_memory": 12 * 10**8}
    return Metrics(test=scores, validation=None, **figures)
