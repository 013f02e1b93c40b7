"""The draws behind a split.

Each takes texts by their seeded key, in order of that key. So copies of a text are drawn together, the order of the
rows changes nothing, and further rows move only the few texts that lie at a boundary.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import ceil

from xxhash import xxh3_64_intdigest

from topotext.engine.errors import InputError
from topotext.engine.records.datasets import SplitName
from topotext.engine.wording import listing

FOLDS = 4
RESERVE_FROM = 300
"""With fewer labels than this, a project needs them all for training."""
_ENOUGH_RESERVED = 500

Labelled = Iterable[tuple[int, tuple[str, ...]]]
"""The key and the labels of each row."""
Strata = list[list[int]]
"""For each label, its texts' keys in order."""


def stratify(rows: Labelled) -> Strata:
    """Sort texts by label. One with several labels counts for the rarest, which can least spare it."""
    carried: dict[int, tuple[str, ...]] = {}
    for key, labels in rows:
        earlier = carried.setdefault(key, labels)
        if earlier != labels:
            carried[key] = tuple({*earlier, *labels})
    counts = Counter(label for labels in carried.values() for label in labels)
    rarest = {
        labels: min(labels, key=lambda label: (counts[label], label), default="") for labels in set(carried.values())
    }
    strata = defaultdict(list)
    for key, labels in carried.items():
        strata[rarest[labels]].append(key)
    return [sorted(strata[label]) for label in sorted(strata)]


def hold_out(strata: Strata, splits: tuple[SplitName, ...]) -> dict[int, SplitName]:
    """A tenth of each label's texts for each split, and at least one text in all, but never a label's last."""
    one_in = min(10, sum(map(len, strata)))
    held: dict[int, SplitName] = {}
    # The remainder from rounding, or from a small label, carries over to the next label, so that the whole is a tenth.
    remainder = dict.fromkeys(splits, one_in // 2)
    for keys in strata:
        start = 0
        for split in splits:
            remainder[split] += len(keys)
            count = min(remainder[split] // one_in, ceil(len(keys) / one_in), len(keys) - start - 1)
            held.update(dict.fromkeys(keys[start : start + count], split))
            remainder[split] -= count * one_in
            start += count
    return held


def reserve(rows: dict[int, tuple[int, bool]]) -> set[int]:
    """The texts that a project keeps out of every training, so that any two of its runs can be compared on them.

    `rows` has the `Row.key` of each text's first row, which neither the seed nor the text columns change, and whether
    it is one of the few that were asked for at random. The share is a fifth, and falls to a tenth as the project grows;
    of those few it is twice that. It never rises, so what is reserved now has been since the first reserve.
    """
    share = min(0.2, max(0.1, _ENOUGH_RESERVED / max(len(rows), 1))) * 2**64
    return {text for text, (key, asked) in rows.items() if xxh3_64_intdigest(key.to_bytes(8)) < share * (1 + asked)}


def assign_folds(strata: Strata) -> dict[int, int]:
    """A quarter of each label's texts for each fold. Labels start at different folds, so small ones fill them all."""
    return {
        key: (rank * FOLDS // len(keys) + turn) % FOLDS
        for turn, keys in enumerate(strata)
        for rank, key in enumerate(keys)
    }


def beyond_share(strata: Strata, share: float) -> set[int]:
    """The texts to leave out so that each label keeps `share` of its own, and at least one."""
    return {key for keys in strata for key in keys[max(1, round(share * len(keys))) :]}


def draw_shots(rows: dict[int, tuple[int, tuple[str, ...]]], shots: int, multi_label: bool) -> dict[int, SplitName]:
    """The split of each row that is drawn, by its index, with one row to a text.

    A row with several labels counts for each, so such data gives a common label more than its shots.
    """
    candidates: dict[str, dict[int, int]] = defaultdict(dict)
    for index, (key, labels) in rows.items():
        for label in labels:
            candidates[label].setdefault(key, index)
    _refuse_short({label: len(texts) for label, texts in candidates.items()}, shots)

    rarest_first = sorted(candidates, key=lambda label: (len(candidates[label]), label))
    queues: dict[str, Iterator[int]] = {label: iter(sorted(candidates[label])) for label in rarest_first}
    drawn: dict[int, SplitName] = {}
    taken: set[int] = set()
    splits: tuple[SplitName, ...] = ("train", "validation")
    for split in splits:
        counts: Counter[str] = Counter()
        for label, queue in queues.items():
            while counts[label] < shots and (next_key := next(queue, None)) is not None:
                if next_key not in taken:
                    taken.add(next_key)
                    index = candidates[label][next_key]
                    drawn[index] = split
                    counts.update(rows[index][1])
    if not multi_label:
        # A text that carries two labels on two rows can serve only one of them.
        served = Counter(rows[index][1][0] for index in drawn)
        _refuse_short({label: served[label] for label in candidates}, shots)
    return drawn


def _refuse_short(counts: dict[str, int], shots: int) -> None:
    short = [f"{label} has {count:,}" for label, count in sorted(counts.items()) if count < 2 * shots]
    if short:
        needs = f"It needs {2 * shots:,} different texts for each label, half to train and half to validate"
        most = min(counts.values()) // 2
        advice = f"Use --shots {most} or fewer, or leave --shots out." if most else "Leave --shots out, or add rows."
        raise InputError(f"Too few rows for --shots {shots}", f"{needs}, but {listing(short, len(short))}.", advice)
