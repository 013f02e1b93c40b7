"""Accuracy where the labels' shares are uneven: python -m benchmarks.accuracy.uneven DATA... [--seeds 0-2]

Each seed draws five of DATA's labels, an equal number of labelled texts for each, and up to 500 unlabelled and 300 test
texts in one of the mixes. `zipf` has all the labels. The baselines are the model with no unlabelled texts, and the
plain cosine to the labels' names. `--name` keeps another version's results beside these.
"""

import argparse
import csv
import json
import random
import warnings
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.commands import RESULTS
from topotext.engine import Classifier
from topotext.engine.encoders.encoder import Encoder
from topotext.engine.experiments.plan import parse_seeds
from topotext.engine.models.matching.setup import open_encoder
from topotext.engine.presets import resolve

TEXTS, UNLABELLED_SHARE, MOST_SHOTS, LABELS = 800, 5 / 8, 20, 5


class Draw(NamedTuple):
    labels: list[str]
    labelled: list[tuple[str, str]]
    unlabelled: list[str]
    test: list[tuple[str, str]]


def texts_by_label(path: str) -> dict[str, list[str]]:
    with Path(path).open(encoding="utf-8", newline="") as file:
        labels = {row["text"].strip(): row["label"] for row in csv.DictReader(file) if row["text"].strip()}
    found = defaultdict(list)
    for text, label in labels.items():
        found[label].append(text)
    return found


def mix_shares(mix: str, labels: int) -> np.ndarray:
    if mix == "zipf":
        weights = 1 / np.arange(1, labels + 1)
    elif mix in ("absent", "even"):
        weights = 1.0 * (np.arange(labels) < labels - 2 * (mix == "absent"))
    else:
        weights = np.array([int(mix), *[(100 - int(mix)) / (labels - 1)] * (labels - 1)])
    return weights / weights.sum()


def draw(by_label: dict[str, list[str]], mix: str, shots: int, seed: int, most_shots: int = MOST_SHOTS) -> Draw:
    """`mix` is the first label's percentage, `absent` (the last two never occur), `zipf` or `even`."""
    generator = random.Random(seed)
    labels = generator.sample(sorted(by_label), len(by_label) if mix == "zipf" else min(LABELS, len(by_label)))
    pools, shares = (
        [generator.sample(by_label[label], len(by_label[label])) for label in labels],
        mix_shares(mix, len(labels)),
    )
    total = min(TEXTS, *((len(pool) - most_shots) / share for pool, share in zip(pools, shares, strict=True) if share))
    drawn = Draw(labels, [], [], [])
    for label, pool, share in zip(labels, pools, shares, strict=True):
        rest, cut = pool[most_shots:][: round(total * share)], round(total * share * UNLABELLED_SHARE)
        drawn.labelled.extend((text, label) for text in pool[:shots])
        drawn.unlabelled.extend(rest[:cut])
        drawn.test.extend((text, label) for text in rest[cut:])
    return drawn


def scores(truths: list[str], guesses: list[str]) -> dict[str, float]:
    """Macro-F1 is over the labels that occur."""
    macro_f1 = f1_score(truths, guesses, labels=sorted(set(truths)), average="macro")
    return {"accuracy": float(np.mean(np.equal(truths, guesses))), "macro_f1": float(macro_f1)}


def trained(drawn: Draw, seed: int, unlabelled: bool) -> dict[str, float | None]:
    texts, labels = map(list, zip(*drawn.labelled, strict=True)) if drawn.labelled else ([], [])
    model, (new, truths) = Classifier(seed=seed), map(list, zip(*drawn.test, strict=True))
    if texts:
        model.fit(texts, labels, unlabelled=drawn.unlabelled if unlabelled else None)
    else:  # A training needs some text, and a few are too few to learn from.
        model.fit(drawn.unlabelled if unlabelled else drawn.labels, None, label_names=drawn.labels)
    answers = model.classify(new)
    confidence = np.array([max(each.probabilities.values()) for each in answers])
    gaps = confidence - np.equal(truths, [each.label for each in answers])
    metrics = model.metrics_
    return scores(truths, [str(each.label) for each in answers]) | {
        "calibration_error": float(
            np.abs(np.bincount((confidence * 10).astype(int).clip(0, 9), gaps)).sum() / len(new)
        ),
        "answered": float(np.mean([not each.abstained for each in answers])),
        "reported": getattr(metrics, "answered", None),
    }


def plain_cosine(drawn: Draw, encoder: Encoder) -> dict[str, float]:
    names = encoder.encode([label.replace("_", " ").replace("-", " ") for label in drawn.labels])
    guesses = (encoder.encode([text for text, _ in drawn.test]) @ names.T).argmax(1)
    return scores([label for _, label in drawn.test], [drawn.labels[at] for at in guesses])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+", help="CSV files with the columns text and label")
    parser.add_argument("--seeds", type=parse_seeds, default=(0, 1, 2))
    parser.add_argument("--mixes", default="60,90,absent")
    parser.add_argument("--methods", default="default,no unlabelled,cosine")
    parser.add_argument("--name", default="uneven", help="of the results file, which is resumed")
    asked = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    out, encoder = RESULTS / f"{asked.name}.json", Encoder.open(resolve({}), "cpu")
    states = open_encoder(resolve({}), "cpu", None)
    results = json.loads(out.read_text()) if out.exists() else {}
    for data in asked.data:
        by_label = texts_by_label(data)
        mixes = [mix for mix in asked.mixes.split(",") if mix != "absent" or len(by_label) > 3]
        for seed, mix, shots, method in product(asked.seeds, mixes, (0, 5, MOST_SHOTS), asked.methods.split(",")):
            if (key := f"{Path(data).stem}|{mix}|{shots}|{seed}|{method}") not in results:
                drawn = draw(by_label, mix, shots, seed)
                states.encode_tokens(
                    [text for text, _ in drawn.test]
                )  # Prediction reads the cache, but never fills it.
                found = (
                    plain_cosine(drawn, encoder) if method == "cosine" else trained(drawn, seed, method == "default")
                )
                results[key] = {name: value and round(value, 4) for name, value in found.items()}
                out.write_text(json.dumps(results, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
