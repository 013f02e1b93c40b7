"""False alarms and catches of `drift`: python -m benchmarks.accuracy.drift_alarms DATA [--seed N] [--model NAME]

A fifth of DATA's labels are held out. A run on the others is exported without its texts, and is shown 20 samples of 500
usual texts, and the same 20 with a fifth replaced by texts of held-out labels. No two samples of a kind share a text,
and the run has seen none of them, even as a test text.
"""

import argparse
import csv
import random
import statistics
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.commands import save, topotext
from topotext.engine.inference.predictor import Predictor
from topotext.engine.inference.protocol import Model
from topotext.engine.records.drift import Drift
from topotext.engine.records.models import ModelOutput
from topotext.engine.review.drift import DriftDetector
from topotext.engine.runs.folder import Run
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset

SAMPLES, SIZE, NEW = 20, 500, 100
RUNS = {"test split": (15, ["--shots", "5"]), "out of fold": (8, [])}
"""For each kind of held-out texts: the rows of each label in the training file, and the options of `train`."""


class Remembering:
    """A model that answers each text once, since a text's answer does not depend on its batch."""

    def __init__(self, model: Model) -> None:
        self._model, self._known = model, {}

    def predict(self, texts: list[str]) -> ModelOutput:
        if missing := [text for text in texts if text not in self._known]:
            output = self._model.predict(missing)
            rows = zip(output.probabilities, output.vectors, output.unknown, output.truncated, strict=True)
            self._known.update(zip(missing, rows, strict=True))
        return ModelOutput(*map(np.array, zip(*map(self._known.get, texts), strict=True)))


def write(path: Path, rows: list[tuple[str, ...]]) -> str:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label")[: len(rows[0])], *rows])
    return str(path)


def summary(results: list[Drift]) -> dict[str, float]:
    return {
        "alarms": sum(each.changed for each in results),
        "samples": len(results),
        "abstained": statistics.mean(each.abstained for each in results),
        "expected_abstained": results[0].expected_abstained,
        "held_out_texts": results[0].held_out_texts,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="cscn")
    arguments = parser.parse_args()
    generator, by_label = random.Random(arguments.seed), defaultdict(list)
    for row in generator.sample(rows := load_dataset(arguments.data).rows, len(rows)):
        by_label[row.labels[0]].append(row.text)
    new = [text for label in generator.sample(sorted(by_label), len(by_label) // 5) for text in by_label.pop(label)]
    most_trained = max(count for count, _ in RUNS.values())
    unseen = [text for texts in by_label.values() for text in texts[most_trained:]]
    usual = generator.sample(unseen, SAMPLES * SIZE)
    samples = {"usual": [usual[start::SAMPLES] for start in range(SAMPLES)]}
    new = generator.sample(new, SAMPLES * NEW)
    samples["new"] = [texts[NEW:] + new[start::SAMPLES] for start, texts in enumerate(samples["usual"])]
    figures = {"model": arguments.model, "seed": arguments.seed}
    with TemporaryDirectory() as folder:
        for name, (count, options) in RUNS.items():
            labelled = [(text, label) for label, texts in by_label.items() for text in texts[:count]]
            options = [*options, "--model", arguments.model, "--seed", arguments.seed]
            trained = topotext("train", write(Path(folder, "labelled.csv"), labelled), *options)
            export = Run(Path(topotext("runs", "export", trained["run"], Path(folder, name))["run"]))
            topotext("runs", "delete", trained["run"], "--yes")
            predictor, figures[name] = Predictor.load(export), {}
            detector = DriftDetector(export, replace(predictor, model=Remembering(predictor.model)))
            for kind, own in samples.items():
                files = (write(Path(folder, "week.csv"), [(text,) for text in texts]) for texts in own)
                figures[name][kind] = summary([detector.on_data(file, ReadOptions())[0] for file in files])
                save("drift", figures)


if __name__ == "__main__":
    main()
