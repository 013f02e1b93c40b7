"""Several labels a text: python -m benchmarks.accuracy.multi_label FILE.jsonl [FIRST_FOLD]

FILE has `text`, `labels` and a `fold` from 0 to 19, as NLU++ does. The model learns from no fold, one or two, has the
others under 10 as unlabelled texts or not at all, and is scored in micro-F1 on the last ten. The Label screen's learner
gets the same labels and unlabelled texts, and has the test texts among its unlabelled ones.
"""

import json
import random
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.commands import save
from topotext.engine import Classifier
from topotext.engine.mail.parts import Part
from topotext.engine.models.matching.online import OnlineLearner
from topotext.engine.presets import resolve


def micro_f1(guesses: Iterable[Iterable[str]], rows: list[dict]) -> float:
    pairs = [(set(guess), set(row["labels"])) for guess, row in zip(guesses, rows, strict=True)]
    return round(2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs), 4)


def six_names(rows: list[dict], names: list[str], seed: int) -> dict[str, float]:
    """From six of the names alone, so that most texts have none of the labels."""
    six, test = random.Random(seed).sample(names, 6), [row for row in rows if row["fold"] >= 10]
    model = Classifier(multi_label=True, seed=seed)
    model.fit([row["text"] for row in rows if row["fold"] < 10], None, label_names=six)
    guesses, test = (
        model.predict([row["text"] for row in test]),
        [{"labels": {*row["labels"]} & {*six}} for row in test],
    )
    given, true = sum(map(len, guesses)), sum(len(row["labels"]) for row in test)
    return {"micro_f1": micro_f1(guesses, test), "given": given, "true": true}


def main(file: str, first: str = "0") -> None:
    warnings.simplefilter("ignore", UserWarning)
    rows = [json.loads(line) for line in Path(file).read_text("utf-8").splitlines()]
    names, figures = sorted({label for row in rows for label in row["labels"]}), {}
    test = [row for row in rows if row["fold"] >= 10]
    new = [row["text"] for row in test]
    for folds in (0, 1, 2):
        train = [row for row in rows if row["fold"] - int(first) in range(folds)]
        texts, labels = [row["text"] for row in train], [row["labels"] for row in train]
        more = [row["text"] for row in rows if row["fold"] < 10 and row not in train]
        own = figures[folds] = {}
        for name, unlabelled in {"labelled only": [], "with unlabelled": more}.items():
            model = Classifier(multi_label=True)
            if train:
                model.fit(texts, labels, unlabelled=unlabelled)
            else:
                model.fit(unlabelled or names, None, label_names=names)
            own[name] = micro_f1(model.predict(new), test)
        learner = OnlineLearner([[Part(text)] for text in texts + more + new], resolve({}), multi_label=True)
        learner.set_names({} if train else dict.fromkeys(names, ""))
        learner.set_labels(dict(enumerate(map(tuple, labels))))
        chosen = learner.probabilities()[-len(new) :] >= 0.5
        own["Label screen"] = micro_f1((np.array(learner.labels)[row].tolist() for row in chosen), test)
    save("multi-label", figures)
    save("multi-label-names", {seed: six_names(rows, names, seed) for seed in range(3)})


if __name__ == "__main__":
    main(*sys.argv[1:])
