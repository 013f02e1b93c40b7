"""What each part of the corpus models gives: python -m benchmarks.accuracy.corpus_steps ohsumed.csv

`readings` takes GOWTopGCN's `paper` preset, cut short, and undoes one reading in each row. `ablations` takes its `fast`
network alone, and changes one thing in each row. `presets` has the presets as they are. Each result is added to
benchmarks/results/corpus-steps.json as it comes, and is not measured again while its settings stay the same.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import RESULTS
from topotext.engine import presets, registry
from topotext.engine.records.models import Examples, Task, TrainingData
from topotext.engine.scoring.metrics import curve_accuracy, targets_of
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.training.loop import Trainer

SAVED = RESULTS / "corpus-steps.json"
Values = dict[str, Any]

READINGS: dict[str, Values] = {
    "nothing": {},
    "a document's self loop weighs 1": {"document_loop": 1},
    "a word's self loop weighs 1": {"word_loop_share": 0},
    "word–word edges at their full cosine": {"word_edge_scale": 1},
    "dropout on the words' messages too": {"word_dropout": True},
    "three epochs for the BiLSTM": {"feature_epochs": 3},
    "the usual initial weights": {"initial_weights": "default"},
}
FOUR_SETTINGS = {"supervised_weights": True, "opening_weight": 4, "skip_messages": True, "label_smoothing": 0.1}
ABLATIONS: dict[str, Values] = {
    "nothing": {},
    "no graph": {"graph": False},
    "no transformer": {"transformer": False},
    "no degree scaling": {"degree_scaling": False},
    "two layers": {"layers": 2},
    "with the BiLSTM": {"sequence_words": 16},
    "with the four settings of `accurate`": FOUR_SETTINGS,
    "width 128": {"width": 128},
}
PRESETS: dict[str, Values] = {
    "gowtopgcn fast": {"model": "gowtopgcn"},
    "gowtopgcn fast, votes=false": {"model": "gowtopgcn", "votes": False},
    "gowtopgcn fast, votes=false, transformer=false": {"model": "gowtopgcn", "votes": False, "transformer": False},
    "gowtopgcn fast, transformer=false": {"model": "gowtopgcn", "transformer": False},
    "gowtopgcn accurate": {"model": "gowtopgcn", "preset": "accurate"},
    "textgcn fast": {"model": "textgcn"},
    "textgcn accurate": {"model": "textgcn", "preset": "accurate"},
    "textgcn paper, transductive=false": {"model": "textgcn", "preset": "paper", "transductive": False},
}
SHORT_PAPER = {"model": "gowtopgcn", "preset": "paper", "word_contexts": 0, "epochs": 30}
TABLES = {
    "presets": PRESETS,
    "readings": {name: SHORT_PAPER | each for name, each in READINGS.items()},
    "ablations": {name: {"model": "gowtopgcn", "votes": False, "topics": 0} | each for name, each in ABLATIONS.items()},
}


def measure(values: Values) -> Values:
    """The accuracies of a model fitted as `topotext train` fits it, without the rest of a run's work."""
    settings = presets.resolve(values)
    split = prepare_split(settings)[1]
    task = Task(split.labels)

    def examples(*splits: str) -> Examples:
        rows = [row for name in splits for row in split.rows if row.split == name]
        return Examples([row.text for row in rows], targets_of(rows, task))

    train, validation = examples("train"), examples("validation")
    if settings.refit:
        train, validation = examples("train", "validation"), examples()
    test, model = examples("test"), registry.training_class(settings)(settings, task, "cpu")
    trainer = Trainer(seed=settings.seed, targets=validation.targets if len(validation) else None)
    model.admit(test.texts)
    model.fit(TrainingData(train, validation), trainer)
    output = model.predict(test.texts)
    answers: dict[str, np.ndarray | None] = {"test": output.probabilities, "in_graph": model.admitted_probabilities()}
    answers |= output.branches
    figures = {name: curve_accuracy(each, test.targets) for name, each in answers.items() if each is not None}
    if len(validation):
        figures["validation"] = curve_accuracy(model.predict(validation.texts).probabilities, validation.targets)
    return {name: round(share, 4) for name, share in figures.items()} | {"epoch": trainer.chosen["graph"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rows", nargs="+", help="Only the rows of these names.")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    results = json.loads(SAVED.read_text("utf-8")) if SAVED.exists() else []
    for table in given.tables:
        for row, values in TABLES[table].items():
            if given.rows and row not in given.rows:
                continue
            trial = {"data": given.data.stem, "table": table, "row": row, "seed": given.seed, "settings": values}
            result = next((each for each in results if trial.items() <= each.items()), None)
            if result is None:
                result = trial | {"figures": measure(values | {"data": str(given.data), "seed": given.seed})}
                results.append(result)
                SAVED.write_text("[\n" + ",\n".join(map(json.dumps, results)) + "\n]\n", "utf-8")
            print(f"{table}: {row}: {result['figures']}", flush=True)


if __name__ == "__main__":
    main()
