"""Drawing labelled, unlabelled and test texts from a dataset, in an uneven mix.

A seed draws five of the labels, an equal number of labelled texts for each, and up to 500 unlabelled and 300 test texts
in one of the mixes. `zipf` has all the labels.
"""

import csv
import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import f1_score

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
