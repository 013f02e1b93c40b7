"""The figures that describe a dataset at a glance."""

import random
from collections import Counter
from math import ceil

from msgspec import Struct

from topotext.engine.records.datasets import Dataset
from topotext.engine.topology.complex import build_skeleton
from topotext.engine.topology.tokens import words_of

SAMPLE_TEXTS = 2_000
BINS = 20


class Summary(Struct, frozen=True, kw_only=True):
    rows: int
    labels: dict[str, int]
    """The rows of each label, commonest first."""
    unlabelled: int
    measured: int
    """How many texts the figures below come from: all that are not blank, or a sample of them."""
    lengths: list[int]
    """A histogram of length in words. Bin i starts at `i * bin_words + 1`, and the last takes all that are longer."""
    bin_words: int
    median_words: int
    triangle_share: float
    """The share of texts whose complex has a triangle."""


def summarise(dataset: Dataset) -> Summary:
    combinations = Counter(row.labels for row in dataset.rows)
    labels: Counter[str] = Counter()
    for combination, count in combinations.items():
        labels.update(dict.fromkeys(combination or (), count))
    rows = [row for row in dataset.rows if row.text]
    if len(rows) > SAMPLE_TEXTS:
        rows = random.Random(0).sample(rows, SAMPLE_TEXTS)
    texts = [row.text for row in rows]

    lengths = sorted(max(1, len(words_of(text))) for text in texts)
    # A few very long texts must not squeeze the rest into one bin.
    usual_most = lengths[len(lengths) * 99 // 100] if lengths else 0
    bin_words = max(1, ceil(usual_most / BINS))
    histogram = [0] * ceil(usual_most / bin_words)
    for length in lengths:
        histogram[min((length - 1) // bin_words, len(histogram) - 1)] += 1
    return Summary(
        rows=len(dataset.rows),
        labels=dict(sorted(labels.items(), key=lambda item: (-item[1], item[0]))),
        unlabelled=combinations[None],
        measured=len(texts),
        lengths=histogram,
        bin_words=bin_words,
        median_words=lengths[len(lengths) // 2] if lengths else 0,
        triangle_share=sum(bool(build_skeleton(text).triangles) for text in texts) / max(1, len(texts)),
    )
