"""Labels with only a name beside labels with examples: python -m benchmarks.accuracy.names_beside_examples DATA...

On the draws of `uneven.py` with equal shares, some labels get 40 examples and the others keep only their names. That is
compared with names alone, with the unlabelled texts and without them.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.accuracy.uneven import Draw, draw, texts_by_label
from benchmarks.commands import save
from topotext.engine import Classifier
from topotext.engine.experiments.plan import parse_seeds

EXAMPLES = 40


def answers(drawn: Draw, labelled: list[str], unlabelled: bool, seed: int) -> np.ndarray:
    """For each test text, whether its best guess is right, and whether it is answered."""
    rows, more = [row for row in drawn.labelled if row[1] in labelled], drawn.unlabelled if unlabelled else []
    model = Classifier(seed=seed)
    if rows:
        model.fit(*zip(*rows, strict=True), unlabelled=more, label_names=drawn.labels)
    else:
        model.fit(more or drawn.labels, None, label_names=drawn.labels)
    found = zip(model.classify([text for text, _ in drawn.test]), drawn.test, strict=True)
    return np.array([(each.label == truth, not each.abstained) for each, (_, truth) in found])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seeds", type=parse_seeds, default=(0, 1, 2))
    asked = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    figures = []
    for data, unlabelled, seed in product(asked.data, (True, False), asked.seeds):
        drawn = draw(texts_by_label(data), "even", EXAMPLES, seed, EXAMPLES)
        alone = answers(drawn, [], unlabelled, seed)
        for count in sorted({min(2, len(drawn.labels) - 1), len(drawn.labels) - 1}):
            beside = answers(drawn, drawn.labels[:count], unlabelled, seed)
            named = np.array([truth in drawn.labels[count:] for _, truth in drawn.test])
            shares = {
                "accuracy": beside[:, 0],
                "accuracy_alone": alone[:, 0],
                "recall": beside[named, 0],
                "recall_alone": alone[named, 0],
                "answered": beside[named, 1],
                "others_answered": beside[~named, 1],
            }
            case = {"data": Path(data).stem, "unlabelled": unlabelled, "seed": seed, "with_examples": count}
            figures.append(case | {name: round(float(each.mean()), 4) for name, each in shares.items()})
    save("names-beside-examples", figures)


if __name__ == "__main__":
    main()
