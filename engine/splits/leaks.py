"""Leaks: a token or a trivial rule that gives a label away.

Counts cannot separate a leaked word from the ordinary name of a subject: `timer` is in nearly every request to set one.
So a feature is a leak when it is not an ordinary word, sits in a fixed place or never fails. Other words that predict
a label are leaks where they stand alone, and keywords where many labels have one, or a label's name has it.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from topotext.engine.records.datasets import Finding, Row
from topotext.engine.tables.columns import plain_name
from topotext.engine.topology.tokens import words_of
from topotext.engine.wording import listing, quoted

PRECISION = 0.95
"""Of the texts with a feature, at least this share must have the label."""
RECALL = 0.3
"""And at least this share of the label's texts must have the feature."""
NEARLY_ALL = 0.95
ALL = 0.995
KEYWORD_LABELS = 3
"""With a predictive word for this many labels, such words are in the nature of the data."""
SAMPLE_CHARACTERS = 3_000_000
SAMPLE_PER_LABEL = 40
MOST_FINDINGS = 6

_SYMBOL_PAIRS = re.compile(r"(?=([^\w\s]{2}))")
_DIGIT = re.compile(r"\d")

Feature = tuple[str, str]
"""A rule, such as `contains`, and its token if it takes one."""


class Cue(NamedTuple):
    feature: Feature
    hits: float
    recall: float
    precision: float

    @property
    def strength(self) -> tuple[float, bool, int, Feature]:
        rule, token = self.feature
        return round(self.recall * self.precision, 2), rule == "contains", len(token), self.feature

    def __str__(self) -> str:
        rule, token = self.feature
        return f"{rule} {quoted(token)}" if token else rule


def leaks(rows: Sequence[Row]) -> list[Finding]:
    """`rows` are labelled, with no text twice."""
    sample = _sample(rows)
    found = _cues(sample)
    for label, cue in _length_cues(sample):
        found[label].append(cue)
    artificial = {label: marks for label, features in found.items() if (marks := _artificial(label, features))}
    words = {label: kept for label in found.keys() - artificial.keys() if (kept := _predictive_words(found[label]))}
    strange = {
        label: kept
        for label, cues in words.items()
        if len(words) < KEYWORD_LABELS and (kept := [cue for cue in cues if not _is_in_name(cue, label)])
    }
    keywords = {label: cues for label, cues in words.items() if label not in strange}
    suspect = artificial | strange

    best = {
        label: sorted(features, key=lambda feature: feature.strength, reverse=True)
        for label, features in suspect.items()
    }
    ranked = sorted(best, key=lambda label: (-best[label][0].recall * best[label][0].precision, label))
    findings = [_leak(label, best[label]) for label in ranked[:MOST_FINDINGS]]
    if rest := [f"{quoted(label)} ({best[label][0]})" for label in ranked[MOST_FINDINGS:]]:
        findings.append(Finding("leak", f"Likewise for {listing(rest, 12)}."))
    return findings + _keywords(keywords)


def _sample(rows: Sequence[Row]) -> list[tuple[Row, float]]:
    """A bounded sample in which small labels are well covered, and how many rows each of its rows represents."""
    strata = defaultdict(list)
    for row in rows:
        strata[(row.labels or ())[:1]].append(row)
    characters = sum(len(row.text) for row in rows)
    if characters <= SAMPLE_CHARACTERS:
        return [(row, 1.0) for row in rows]
    most = max(SAMPLE_PER_LABEL, SAMPLE_CHARACTERS * len(rows) // characters // len(strata))
    drawn = [(random.Random(0).sample(group, min(most, len(group))), len(group)) for group in strata.values()]
    return [(row, size / len(chosen)) for chosen, size in drawn for row in chosen]


def _features(text: str) -> set[Feature]:
    words = words_of(text)
    # Pairs of symbols, because the tokenizer takes an emoticon apart.
    features = {("contains", token) for token in (*words, *_SYMBOL_PAIRS.findall(text))}
    if words:
        features |= {("starts with", words[0]), ("ends with", words[-1])}
    shapes = {
        "is all in capitals": text.isupper(),
        "is all in lower case": text.islower(),
        "has a capital": text != text.lower(),
        "has a line break": "\n" in text,
        "has a digit": bool(_DIGIT.search(text)),
        "has a double space": "  " in text,
    }
    return features | {(shape, "") for shape, holds in shapes.items() if holds}


def _cues(sample: list[tuple[Row, float]]) -> dict[str, list[Cue]]:
    everywhere: dict[Feature, float] = defaultdict(float)
    within: dict[str, dict[Feature, float]] = defaultdict(lambda: defaultdict(float))
    for (labels, weight), group in groupby(sorted(sample, key=_kind), _kind):
        counts = Counter(feature for row, _ in group for feature in _features(row.text))
        for tally in (everywhere, *(within[label] for label in labels)):
            for feature, count in counts.items():
                tally[feature] += count * weight
    sizes, total = _sizes(sample)
    found = defaultdict(list)
    for label, tally in within.items():
        for feature, hits in tally.items():
            if hits >= RECALL * sizes[label] and _predicts(hits, everywhere[feature], sizes[label], total):
                found[label].append(Cue(feature, hits, hits / sizes[label], hits / everywhere[feature]))
    return found


def _length_cues(sample: list[tuple[Row, float]]) -> Iterator[tuple[str, Cue]]:
    """For each label, the best cut by length that has nearly all its texts on one side."""
    sizes, total = _sizes(sample)
    for rule, longest_first in (("is at most {:,} characters long", False), ("is {:,} characters or longer", True)):
        ordered = sorted(sample, key=lambda item: len(item[0].text), reverse=longest_first)
        hits: dict[str, float] = defaultdict(float)
        passed = 0.0
        best: dict[str, Cue] = {}
        for length, group in groupby(ordered, lambda item: len(item[0].text)):
            met = set()
            for row, weight in group:
                passed += weight
                for label in row.labels or ():
                    hits[label] += weight
                    met.add(label)
            for label in met:
                if hits[label] >= NEARLY_ALL * sizes[label] and _predicts(hits[label], passed, sizes[label], total):
                    feature = (rule.format(length), "")
                    cut = Cue(feature, hits[label], hits[label] / sizes[label], hits[label] / passed)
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


def _predicts(hits: float, total_hits: float, size: float, total: float) -> bool:
    """Whether a feature predicts a label: precisely, not by chance, and not because nearly every row has that label."""
    return (
        hits >= max(5, PRECISION * total_hits)
        and (size / total) ** hits < 1e-3
        and (total_hits - hits) * size <= 0.1 * hits * (total - size)
    )


def _artificial(label: str, features: list[Cue]) -> list[Cue]:
    """The features that are not the ordinary use of a word."""
    anywhere = {cue.feature[1]: cue.recall for cue in features if cue.feature[0] == "contains"}

    def is_artificial(cue: Cue) -> bool:
        rule, token = cue.feature
        if _is_in_name(cue, label):  # Unless the name was pasted in: always in one place, or whole and in every text.
            is_whole = token == label.casefold() and cue.hits >= 50
            return min(cue.recall, cue.precision) > ALL and (is_whole or rule != "contains")
        if rule == "contains":
            common = cue.hits >= 100 or cue.recall >= (0.45 if cue.hits >= 50 else 0.7)
            unexplained = common and token[:4] not in label.casefold()
            never_fails = cue.precision > ALL and (cue.recall > ALL or unexplained)
            return never_fails or not re.sub("['-]", "", token).isalpha()
        return cue.recall >= NEARLY_ALL or (token in anywhere and cue.recall > ALL * anywhere[token])

    return [cue for cue in features if is_artificial(cue)]


def _is_in_name(cue: Cue, label: str) -> bool:
    """Whether it is a word of the label's own name, as `refunds` is of `request_refund`."""
    token = cue.feature[1]
    parts = plain_name(label).split()
    return token.isalpha() and any(token == part or (len(part) > 3 and token.startswith(part[:5])) for part in parts)


def _predictive_words(features: list[Cue]) -> list[Cue]:
    """Any small label has some word that a few of its texts share, so those do not count."""
    return [each for each in features if each.feature[0] == "contains" and (each.hits >= 20 or each.recall >= 0.7)]


def _leak(label: str, features: list[Cue]) -> Finding:
    best = features[0]
    message = (
        f"A text that {best} is {quoted(label)} {_percent(best.precision)} of the time, "
        f"and that finds {_percent(best.recall)} of the label's texts."
    )
    tokens = dict.fromkeys(quoted(token) for (_, token), *_ in features if token and token != best.feature[1])
    if tokens:
        message += f" The same goes for {listing(list(tokens), 4)}."
    if best.feature[1].isalnum():
        message += " If people really write that, it is a valid feature. If it came with the labelling, remove it."
    else:
        message += " A model will rely on this, and fail on new texts if they lack it."
    return Finding("leak", message)


def _keywords(words: dict[str, list[Cue]]) -> list[Finding]:
    if not words:
        return []
    best = {label: max(features, key=lambda feature: feature.strength) for label, features in words.items()}
    named = [
        f"{quoted(best[label].feature[1])} ({_percent(best[label].recall)} of {quoted(label)})"
        for label in sorted(best, key=lambda label: (-best[label].recall, label))
    ]
    message = (
        f"{len(named):,} labels each have a word that is nearly theirs alone: {listing(named, 6)}. "
        "These look like the subjects' own words, which is no fault if new texts will have them too."
        if len(named) > 1
        else f"A word of its name is nearly one label's alone: {named[0]}. That is no fault if new texts have it too."
    )
    return [Finding("keyword", message)]


def _percent(share: float) -> str:
    return f"{int(share * 100 + 1e-9)} %"
