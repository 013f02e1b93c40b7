"""A student beside its teacher: python -m benchmarks.accuracy.teacher ANSWERS [--seeds 0-2] [--teachers NAME...]

ANSWERS has the columns `text` and `label`, and one with each model's recorded answers. A server on loopback replays
them, and `labels ask` asks it about 2,080 texts. The true labels then answer the Label screen's queue 231 times, and
`train` follows. The other 1,000 texts are scored. The screen's model learns after every answer; to save
time, here it does after 4, 8, 16 and 32, and then after every 33.

The teacher `random` answers at random, and `none` is people's labels alone. Results are resumed, and each case's files
and run are kept in the folder `teacher` of topotext's home. `--quick` gives the same student sooner.
It saves the answers without a server, and makes only the final fit, so its runs have no score or calibration.
"""

import argparse
import csv
import json
import random
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from benchmarks.commands import RESULTS, topotext
from tests.teachers import MockTeacher
from topotext.engine.experiments.plan import parse_seeds
from topotext.engine.files import data_home
from topotext.engine.inference.evaluation import Evaluator
from topotext.engine.jobs.fit import train_run
from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.labelling.session import LabellingSession
from topotext.engine.mail.preparation import Preparation
from topotext.engine.presets import resolve
from topotext.engine.projects.answers import save_answers
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.label_queue import Start
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import write_run
from topotext.engine.settings import ReadOptions
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.datasets import load_dataset

NEW, PEOPLE, ROUND = 1_000, 231, 33
TEACHERS = "stronger", "weaker", "random", "none"
Records = list[dict[str, str]]


def draw(records: Records, seed: int) -> tuple[Records, Records]:
    """The texts to ask about and those to score, each with a `random` answer too."""
    generator, labels = random.Random(seed), sorted({each["label"] for each in records})
    shuffled = [each | {"random": generator.choice(labels)} for each in generator.sample(records, len(records))]
    return shuffled[NEW:], shuffled[:NEW]


@contextmanager
def replaying(answers: Mapping[str, str]) -> Iterator[str]:
    """The address of a chat server that gives these answers, by text."""
    known = {plain_form(form): said for text, said in answers.items() for form in (text, Preparation().main_text(text))}
    with MockTeacher(lambda text: known[plain_form(text)]) as server:
        yield server.chat


@lru_cache(1)
def queue_of(texts: tuple[str, ...]) -> LabellingQueue:
    """One serves a seed's every teacher."""
    return LabellingQueue.open(Start({"device": "cpu"}, list(texts), len(texts)))


def label_from_queue(path: Path, truth: Mapping[str, str]) -> bool:
    """Returns whether the screen has warned of the teacher."""
    session = LabellingSession(resolve({"data": str(path)}))
    queue = queue_of(tuple(session.texts))
    while len(session.labels) < PEOPLE:
        given = len(session.labels)
        session.receive(queue.update(session.state(), min(max(given, 4), ROUND, PEOPLE - given)))
        while session.current:
            session.answer([truth[plain_form(session.texts[session.current.index])]])
    return session.useless_teacher


def train(pile: Path, seed: int, quick: bool) -> Run:
    settings = resolve({"data": str(pile), "seed": seed, "device": "cpu"})
    split = prepare_split(settings)[1]
    if quick:
        rows = [row if row.labels is None else replace(row, split="train", fold=None) for row in split.rows]
        split = replace(split, rows=rows)
    train_run(run := write_run(pile.with_name("run"), split, settings, name=pile.parent.name))
    return run


def measure(records: Records, teacher: str, seed: int, folder: Path, quick: bool) -> dict[str, Any]:
    asked, new = draw(records, seed)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, part, columns in (("pile.csv", asked, ["text"]), ("new.csv", new, ["text", "label"])):
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *([each[column] for column in columns] for each in part)])
    dataset, figures = load_dataset(str(pile := folder / "pile.csv")), dict[str, Any](quick=quick)
    for earlier in (path := LabelEdits(dataset.source).path).parent.glob(f"{path.stem}.*"):
        earlier.unlink()
    edits = LabelEdits(dataset.source)
    edits.add_names(dict.fromkeys(sorted({each["label"] for each in records}), ""))
    if teacher != "none":
        figures["teacher"] = fmean(each[teacher] == each["label"] for each in new)
        if quick:
            said = ((each[teacher],) if each[teacher] else None for each in asked)
            save_answers(edits, teacher, zip(dataset.rows, said, strict=True))
        else:
            with replaying({each["text"]: each[teacher] for each in records}) as address:
                options = "--teacher", address, "--teacher-model", teacher, "-n", len(asked)
                figures["ask"] = topotext("labels", "ask", pile, *options)
    figures["warned"] = label_from_queue(pile, {plain_form(each["text"]): each["label"] for each in asked})
    run = train(pile, seed, quick)
    reliability = run.metrics().teacher
    figures["reliability"] = reliability and to_builtins(replace(reliability, confusions={}))
    return figures | {"student": Evaluator(run).on_data(str(folder / "new.csv"), ReadOptions()).accuracy}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--seeds", type=parse_seeds, default=range(3))
    parser.add_argument("--teachers", nargs="+", default=TEACHERS)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--out", type=Path, default=RESULTS / "teacher.json")
    asked = parser.parse_args()
    with asked.answers.open(newline="", encoding="utf-8") as file:
        records = list(csv.DictReader(file))
    results = json.loads(asked.out.read_text()) if asked.out.exists() else {}
    for seed in asked.seeds:
        for teacher in asked.teachers:
            if (key := f"{teacher}-{seed}") not in results:
                results[key] = measure(records, teacher, seed, data_home() / "teacher" / key, asked.quick)
                asked.out.write_text(json.dumps(results, separators=(",", ":")) + "\n")
            print(key, results[key], f"{time.process_time():.0f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
