"""The default model with very few labels, and with one rare label, on the sample:

    python -m benchmarks.accuracy.scarce_labels

No unlabelled texts are used. Each figure is a mean over five seeds.
"""

import random
import warnings
from collections import Counter
from statistics import fmean

from benchmarks.commands import save
from topotext.engine import Classifier
from topotext.engine.tables.datasets import load_dataset

SEEDS = range(5)
ROWS_A_LABEL, TEST_ROWS_A_LABEL = (2, 5, 10, 20, 36), 20
RARE = "billing"
Rows = list[tuple[str, str]]


def accuracy(model: Classifier, rows: Rows) -> float:
    return model.score([text for text, _ in rows], [label for _, label in rows])


def fitted(rows: Rows, seed: int, model: str = "cscn") -> Classifier:
    return Classifier(model=model, seed=seed).fit([text for text, _ in rows], [label for _, label in rows])


def of_each_label(rows: Rows, start: int, count: int) -> Rows:
    labels = Counter(label for _, label in rows)
    return [row for label in labels for row in [each for each in rows if each[1] == label][start : start + count]]


def measure(rows: Rows, seed: int) -> dict[str, float]:
    rows = random.Random(seed).sample(rows, len(rows))
    test, figures = of_each_label(rows, 0, TEST_ROWS_A_LABEL), {}
    for count in ROWS_A_LABEL:
        train = of_each_label(rows, TEST_ROWS_A_LABEL, count)
        figures |= {f"{model} {count}": accuracy(fitted(train, seed, model), test) for model in ("cscn", "encoder")}
    rare, others = [row for row in rows if row[1] == RARE], [(text, "other") for text, label in rows if label != RARE]
    model = fitted(rare[:10] + others[:188], seed)
    return figures | {"rare found": accuracy(model, rare[10:50]), "others kept": accuracy(model, others[188:268])}


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)  # That the labels have few rows.
    rows = [(row.text, row.labels[0]) for row in load_dataset("sample").rows if row.labels]
    results = [measure(rows, seed) for seed in SEEDS]
    figures = {name: fmean(each[name] for each in results) for name in results[0]}
    save("scarce-labels", figures | {"training rows": accuracy(fitted(rows, 0), rows)})


if __name__ == "__main__":
    main()
