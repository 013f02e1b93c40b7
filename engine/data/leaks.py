"""Leaks: a token or a trivial rule that gives a label away.

No count can tell a planted word from the honest name of a subject: `timer` is in nearly every request to set one.
So a sign is a leak when it is not an ordinary word, sits in a fixed place or never fails. Other words that pick out
a label are leaks where they stand alone, and keywords where many labels have one.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from topotext.engine.data.wording import listing, quoted
from topotext.engine.records.rows import Finding, Row
from topotext.engine.topology.tokens import words_of

PRECISION = 0.95
"""Of the texts with a sign, at least this share must have the label."""
RECALL = 0.3
"""And at least this share of the label's texts must have the sign."""
NEARLY_ALL = 0.95
ALL = 0.995
KEYWORD_LABELS = 3
"""With a telling word for this many labels, such words are in the nature of the data."""
SAMPLE_CHARACTERS = 3_000_000
SAMPLE_A_LABEL = 40
MOST_FINDINGS = 6

_SYMBOL_PAIRS = re.compile(r"(?=([^\w\s]{2}))")
_DIGIT = re.compile(r"\d")

Sign = tuple[str, str]
"""A rule, such as `contains`, and its token if it takes one."""


class Giveaway(NamedTuple):
    sign: Sign
    hits: float
    recall: float
    precision: float

    @property
    def strength(self) -> tuple[float, bool, int, Sign]:
        rule, token = self.sign
        return round(self.recall * self.precision, 2), rule == "contains", len(token), self.sign

    def __str__(self) -> str:
        rule, token = self.sign
        return f"{rule} {quoted(token)}" if token else rule


def leaks(rows: Sequence[Row]) -> list[Finding]:
    """`rows` are labelled, with no text twice."""
    sample = _sample(rows)
    found = _giveaways(sample)
    for label, giveaway in _length_giveaways(sample):
        found[label].append(giveaway)
    artificial = {label: marks for label, signs in found.items() if (marks := _artificial(label, signs))}
    words = {label: kept for label in found.keys() - artificial.keys() if (kept := _telling_words(found[label]))}
    keywords = words if len(words) >= KEYWORD_LABELS else {}
    suspect = artificial if keywords else artificial | words

    best = {label: sorted(signs, key=lambda sign: sign.strength, reverse=True) for label, signs in suspect.items()}
    ranked = sorted(best, key=lambda label: (-best[label][0].recall * best[label][0].precision, label))
    findings = [_leak(label, best[label]) for label in ranked[:MOST_FINDINGS]]
    if rest := [f"{quoted(label)} ({best[label][0]})" for label in ranked[MOST_FINDINGS:]]:
        findings.append(Finding("leak", f"Likewise for {listing(rest, 12)}."))
    return findings + _keywords(keywords)


def _sample(rows: Sequence[Row]) -> list[tuple[Row, float]]:
    """A bounded sample in which small labels are well seen, and how many rows each of its rows stands for."""
    strata = defaultdict(list)
    for row in rows:
        strata[(row.labels or ())[:1]].append(row)
    characters = sum(len(row.text) for row in rows)
    if characters <= SAMPLE_CHARACTERS:
        return [(row, 1.0) for row in rows]
    most = max(SAMPLE_A_LABEL, SAMPLE_CHARACTERS * len(rows) // characters // len(strata))
    drawn = [(random.Random(0).sample(group, min(most, len(group))), len(group)) for group in strata.values()]
    return [(row, size / len(chosen)) for chosen, size in drawn for row in chosen]


def _signs(text: str) -> set[Sign]:
    words = words_of(text)
    # Pairs of symbols, because the tokenizer takes an emoticon apart.
    signs = {("contains", token) for token in (*words, *_SYMBOL_PAIRS.findall(text))}
    if words:
        signs |= {("starts with", words[0]), ("ends with", words[-1])}
    shapes = {
        "is all in capitals": text.isupper(),
        "is all in lower case": text.islower(),
        "has a capital": text != text.lower(),
        "has a line break": "\n" in text,
        "has a digit": bool(_DIGIT.search(text)),
        "has a double space": "  " in text,
    }
    return signs | {(shape, "") for shape, holds in shapes.items() if holds}


def _giveaways(sample: list[tuple[Row, float]]) -> dict[str, list[Giveaway]]:
    everywhere: dict[Sign, float] = defaultdict(float)
    within: dict[str, dict[Sign, float]] = defaultdict(lambda: defaultdict(float))
    for (labels, weight), group in groupby(sorted(sample, key=_kind), _kind):
        counts = Counter(sign for row, _ in group for sign in _signs(row.text))
        for tally in (everywhere, *(within[label] for label in labels)):
            for sign, count in counts.items():
                tally[sign] += count * weight
    sizes, total = _sizes(sample)
    found = defaultdict(list)
    for label, tally in within.items():
        for sign, hits in tally.items():
            if hits >= RECALL * sizes[label] and _tells(hits, everywhere[sign], sizes[label], total):
                found[label].append(Giveaway(sign, hits, hits / sizes[label], hits / everywhere[sign]))
    return found


def _length_giveaways(sample: list[tuple[Row, float]]) -> Iterator[tuple[str, Giveaway]]:
    """For each label, the best cut by length that has nearly all its texts on one side."""
    sizes, total = _sizes(sample)
    for rule, longest_first in (("is at most {:,} characters long", False), ("is {:,} characters or longer", True)):
        ordered = sorted(sample, key=lambda item: len(item[0].text), reverse=longest_first)
        hits: dict[str, float] = defaultdict(float)
        passed = 0.0
        best: dict[str, Giveaway] = {}
        for length, group in groupby(ordered, lambda item: len(item[0].text)):
            met = set()
            for row, weight in group:
                passed += weight
                for label in row.labels or ():
                    hits[label] += weight
                    met.add(label)
            for label in met:
                if hits[label] >= NEARLY_ALL * sizes[label] and _tells(hits[label], passed, sizes[label], total):
                    sign = (rule.format(length), "")
                    cut = Giveaway(sign, hits[label], hits[label] / sizes[label], hits[label] / passed)
                    best[label] = max(best.get(label, cut), cut, key=lambda each: each.recall * each.precision)
        yield from best.items()


def _kind(item: tuple[Row, float]) -> tuple[tuple[str, ...], float]:
    return item[0].labels or (), item[1]


def _sizes(sample: list[tuple[Row, float]]) -> tuple[dict[str, float], float]:
    sizes: dict[str, float] = defaultdict(float)
    for row, weight in sample:
        for label in row.labels or ():
            sizes[label] += weight
    return sizes, sum(weight for _, weight in sample)


def _tells(hits: float, holders: float, size: float, total: float) -> bool:
    """Whether a sign picks out a label: precisely, not by chance, and not because nearly every row has that label."""
    return (
        hits >= max(5, PRECISION * holders)
        and (size / total) ** hits < 1e-3
        and (holders - hits) * size <= 0.1 * hits * (total - size)
    )


def _artificial(label: str, signs: list[Giveaway]) -> list[Giveaway]:
    """The signs that are not the ordinary use of a word."""
    anywhere = {giveaway.sign[1]: giveaway.recall for giveaway in signs if giveaway.sign[0] == "contains"}

    def is_artificial(giveaway: Giveaway) -> bool:
        rule, token = giveaway.sign
        if rule == "contains":
            common = giveaway.hits >= 100 or giveaway.recall >= (0.45 if giveaway.hits >= 50 else 0.7)
            unexplained = common and token[:4] not in label.casefold()
            never_fails = giveaway.precision > ALL and (giveaway.recall > ALL or unexplained)
            return never_fails or not re.sub("['-]", "", token).isalpha()
        return giveaway.recall >= NEARLY_ALL or (token in anywhere and giveaway.recall > ALL * anywhere[token])

    return [giveaway for giveaway in signs if is_artificial(giveaway)]


def _telling_words(signs: list[Giveaway]) -> list[Giveaway]:
    """Any small label has some word that a few of its texts share, so those do not count."""
    return [each for each in signs if each.sign[0] == "contains" and (each.hits >= 20 or each.recall >= 0.7)]


def _leak(label: str, signs: list[Giveaway]) -> Finding:
    best = signs[0]
    message = (
        f"A text that {best} is {quoted(label)} {_percent(best.precision)} of the time, "
        f"and that finds {_percent(best.recall)} of the label's texts."
    )
    tokens = dict.fromkeys(quoted(token) for (_, token), *_ in signs if token and token != best.sign[1])
    if tokens:
        message += f" The same goes for {listing(list(tokens), 4)}."
    if best.sign[1].isalnum():
        message += " If people really write that, it is a fair clue. If it came with the labelling, remove it."
    else:
        message += " A model will lean on this, and fail on new texts if they lack it."
    return Finding("leak", message)


def _keywords(words: dict[str, list[Giveaway]]) -> list[Finding]:
    if not words:
        return []
    best = {label: max(signs, key=lambda sign: sign.strength) for label, signs in words.items()}
    named = [
        f"{quoted(best[label].sign[1])} ({_percent(best[label].recall)} of {quoted(label)})"
        for label in sorted(best, key=lambda label: (-best[label].recall, label))
    ]
    message = (
        f"{len(named):,} labels each have a word that is nearly theirs alone: {listing(named, 6)}. "
        "These look like the subjects' own words, which is no fault if new texts will have them too."
    )
    return [Finding("keyword", message)]


def _percent(share: float) -> str:
    return f"{int(share * 100 + 1e-9)} %"
