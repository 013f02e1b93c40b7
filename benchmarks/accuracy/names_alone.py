"""Accuracy with no labelled text: python -m benchmarks.accuracy.names_alone DATA... [--seeds 0-2]

Each seed draws 3,000 of DATA's texts to learn from without their labels, and 2,000 others to score on. The labels are
known by their names as the file has them, with no descriptions.
"""

import argparse
import random
import warnings
from pathlib import Path

from benchmarks.commands import save
from topotext.engine import Classifier
from topotext.engine.experiments.plan import parse_seeds
from topotext.engine.tables.datasets import load_dataset

UNLABELLED, TEST = 3_000, 2_000


def accuracy(labels: dict[str, str], seed: int) -> float:
    texts = random.Random(seed).sample(list(labels), UNLABELLED + TEST)
    model = Classifier(seed=seed).fit(texts[:UNLABELLED], None, label_names=sorted(set(labels.values())))
    return model.score(texts[UNLABELLED:], [labels[text] for text in texts[UNLABELLED:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seeds", type=parse_seeds, default=(0, 1, 2))
    asked = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # That the labels have no examples.
    figures = {}
    for data in asked.data:
        labels = {row.text: row.labels[0] for row in load_dataset(data).rows if row.text and row.labels}
        figures[Path(data).stem] = {seed: accuracy(labels, seed) for seed in asked.seeds}
        save("names-alone", figures)


if __name__ == "__main__":
    main()
