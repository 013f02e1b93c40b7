"""Sorting texts into groups with no labels: k-means on sentence vectors, and the words that set each group apart."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from topotext.engine.chunks import chunks
from topotext.engine.errors import InputError
from topotext.engine.inference.advice import encoder_advice
from topotext.engine.mail.parts import Part
from topotext.engine.mail.preparation import Preparation
from topotext.engine.mail.weights import first_parts, weights_without_labels
from topotext.engine.models.sparse_rows import unit_rows
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.records.groups import Group
from topotext.engine.settings import Settings
from topotext.engine.tables.copies import text_key
from topotext.engine.topology.dictionary_words import word_splitter
from topotext.engine.topology.vocabulary import Vocabulary, check_language
from topotext.engine.wording import counted

if TYPE_CHECKING:
    from topotext.engine.encoders.encoder import Encoder

FEWEST_TEXTS = 10
MOST_GROUPS = 1_000
EXAMPLES = 5
_WORDS = 6
_USUAL_MOST_GROUPS = 60
_MOST_ENCODED = 5_000
_MOST_CHARACTERS = 600_000
_MOST_BACKGROUND = 20_000
MOST_ENCODED_CHARACTERS = 2_000_000
_CHARACTERS_READ = 1_000
_TEXTS_A_CHUNK = 20_000
_TEXTS_A_STEP = 256
_DIMENSIONS = 64
_ITERATIONS = 30
_MOST_STARTS, _CENTRES_TRIED = 10, 300
"""Of k-means. Many groups get fewer starts, since each start then takes longer."""
_MOST_VALUES = 200
_TELLING = 0.25
"""A word tells a column's values apart if they explain this much of the variance of its presence."""


def group_texts(
    texts: Sequence[str], settings: Settings, count: int | None = None, report: Report | None = None
) -> tuple["Grouping", list[str]]:
    """The groups of different texts in hash order, and any notices.

    They depend on no label, so that the command line and the Label screen have the same ones, before and after edits.
    """
    from topotext.engine.models.matching.settings import MatchingSettings
    from topotext.engine.models.matching.setup import open_encoder

    check_language(settings.language)
    check_groups(len(texts), count)
    size = max(encoded_for_groups(texts), count or 0)
    preparation = Preparation.fit(map(Row, texts[:size]), len(settings.text_column) > 1, settings.prepare)
    encoder = open_encoder(cast(MatchingSettings, settings), "cpu", report)

    def encode(parts: list[str], report: Report | None = None) -> np.ndarray:
        """With the token states, which labelling and training then find in the cache."""
        steps = chunks(parts, _TEXTS_A_STEP, report, "encode")
        return np.concatenate([[each.vector for each in encoder.encode_tokens(step)] for step in steps])

    sample, vectors = _pooled(list(map(preparation.parts, texts[:size])), encode, report)
    shown = [*sample, *map(preparation.main_text, texts[size:])]
    return Grouping(shown, vectors, count, settings.language, report=report), encoder_advice(encoder, sample)


def encoded_for_groups(texts: Sequence[str]) -> int:
    """How many of the first texts `group_texts` encodes."""
    return sample_size(texts, _MOST_ENCODED, _MOST_CHARACTERS)


def pooled_vectors(
    texts: Sequence[Sequence[Part]], encoder: "Encoder", report: Report | None
) -> tuple[list[str], np.ndarray]:
    """Each text's heaviest part, and the weighted mean of its parts' vectors."""
    return _pooled(texts, encoder.encode, report)


def _pooled(
    texts: Sequence[Sequence[Part]], encode: Callable[..., np.ndarray], report: Report | None
) -> tuple[list[str], np.ndarray]:
    vectors = encode([part.text for parts in texts for part in parts], report)
    weights = weights_without_labels(texts, vectors, encode)
    heaviest = [parts[int(own.argmax())].text for parts, own in zip(texts, weights, strict=True)]
    return heaviest, np.add.reduceat(np.concatenate(weights, dtype=np.float32)[:, None] * vectors, first_parts(texts))


def find_groups(
    rows: Sequence[Row],
    vectors: np.ndarray,
    count: int | None = None,
    language: str = "english",
    background: Sequence[str] = (),
) -> list[Group]:
    """The groups of rows whose vectors are at hand, largest first. Too few texts to sort are one group.

    A group's words set it apart from the other groups and from the `background` texts.
    """
    copies = distinct_texts(rows)
    if not copies:
        return []
    firsts = [indices[0] for indices in copies]
    count = 1 if len(copies) < FEWEST_TEXTS else count and min(count, len(copies))
    grouping = Grouping([rows[index].text for index in firsts], vectors[firsts], count, language, background)
    return sorted(as_records(grouping, rows, copies), key=lambda group: -group.size)


def distinct_texts(rows: Sequence[Row]) -> list[list[int]]:
    """For each text that is not blank, the indices of its copies. They are in hash order, so any start is a sample."""
    copies: dict[int, list[int]] = {}
    for index, row in enumerate(rows):
        if row.text.strip():
            copies.setdefault(text_key(row.text), []).append(index)
    return [copies[key] for key in sorted(copies)]


def sample_size(texts: Sequence[str], most_texts: int, most_characters: int) -> int:
    """How many of the first texts can be encoded within both bounds."""
    characters = np.cumsum([min(len(text), _CHARACTERS_READ) for text in texts[:most_texts]])
    return int(np.searchsorted(characters, most_characters, side="right"))


def check_groups(texts: int, count: int | None = None) -> None:
    if texts < FEWEST_TEXTS:
        cause = f"The data has {counted(texts, 'different text')}, and grouping needs at least {FEWEST_TEXTS}."
        raise InputError("Too few texts to group", cause, "Add more texts, or label these one by one.")
    if count is not None and not 1 <= count <= (most := min(texts, MOST_GROUPS)):
        cause = f"{counted(texts, 'different text')} can be sorted into 1 to {most:,} groups, not {count:,}."
        raise InputError("Cannot make that many groups", cause, "Give a smaller --count, or leave it out.")


class Grouping:
    """Different texts in groups, which can be merged, split and dropped.

    Only the first texts need have vectors. The others follow them, through a linear classifier on their words.
    """

    def __init__(
        self,
        texts: Sequence[str],
        vectors: np.ndarray,
        count: int | None = None,
        language: str = "english",
        background: Sequence[str] = (),
        report: Report | None = None,
    ) -> None:
        self.texts = texts
        self.encoded = len(vectors)
        self.ignored_words: list[int] = []
        self._given, self._vectors = vectors, _reduced(vectors)
        self._language, self._background = language, background
        # Too many groups are better than too few: giving two of them one name is quicker than splitting one.
        self._count = count or max(2, min(round(math.sqrt(len(texts))), len(texts) // EXAMPLES, _USUAL_MOST_GROUPS))
        self.members = sorted(self._divide(np.arange(len(texts)), self._count, report), key=len, reverse=True)
        """Each group's indices into `texts`, the most typical first."""

    def copy(self) -> Self:
        other = copy(self)
        other.members = list(self.members)
        return other

    def ignore(self, words: Iterable[str], columns: Iterable[Sequence[str]]) -> None:
        """Group the texts afresh, without what these words and the columns' values explain of their vectors.

        A column has a value for each encoded text. The words that give its value away are ignored with it.
        """
        vocabulary, words_by_text, _ = self._occurrences
        words_by_text = words_by_text[: self.encoded]
        ignored, explaining = set(vocabulary.documents(list(words)).words.tolist()), [np.ones((self.encoded, 1))]
        for values in columns:
            common = [value for value, texts in Counter(values).most_common(_MOST_VALUES) if texts >= EXAMPLES]
            has_value = np.array([[own == value for value in common] for own in values], bool)
            ignored.update(_telling_words(words_by_text, len(vocabulary), has_value))
            explaining.append(has_value)
        self.ignored_words = sorted(ignored)
        explaining.append(np.array([np.isin(self.ignored_words, own) for own in words_by_text]))
        design = np.hstack(explaining, dtype=float)
        self._vectors = _reduced(self._given - design @ np.linalg.lstsq(design, self._given)[0])
        self.members = sorted(self._divide(np.arange(len(self.texts)), self._count), key=len, reverse=True)

    def split(self, group: int) -> None:
        """Into two, which take its place. A group with a single encoded text stays as it is."""
        self.members[group : group + 1] = sorted(self._divide(np.sort(self.members[group]), 2), key=len, reverse=True)

    def merge(self, group: int, other: int) -> None:
        """The result takes the place of `group`, with the typical texts of both first."""
        if group != other:
            pairs = zip_longest(self.members[group].tolist(), self.members[other].tolist())
            self.members[group] = np.array([index for pair in pairs for index in pair if index is not None])
            del self.members[other]

    def drop(self, group: int) -> None:
        del self.members[group]

    def group_of(self, index: int) -> int | None:
        return next((group for group, members in enumerate(self.members) if index in members), None)

    def neighbours(self) -> list[list[int]]:
        """For each group, the others, the most similar first."""
        centres = unit_rows(
            np.array([self._vectors[self._encoded(members)].mean(0) for members in self.members], ndmin=2)
        )
        ranked = np.argsort(-centres @ centres.T, kind="stable")[: len(self.members)].tolist()
        return [[other for other in others if other != group] for group, others in enumerate(ranked)]

    def words(self, group: int) -> list[str]:
        """Ranked by p·log(p/q), where p and q are the shares of texts with the word, in the group and outside it."""
        vocabulary, words_by_text, everywhere = self._occurrences
        forms, members = vocabulary.forms, self._encoded(self.members[group])
        inside = np.bincount(np.concatenate([words_by_text[index] for index in members]), minlength=len(forms))
        outside = (everywhere - inside + 1) / (len(words_by_text) - len(members) + 2)
        share = inside / len(members)
        scores = share * np.log1p(share / outside) * (inside >= min(2, inside.max(initial=0)))
        scores[self.ignored_words] = 0
        return [forms[word] for word in np.argsort(-scores, kind="stable")[:_WORDS] if scores[word] > 0]

    @cached_property
    def _occurrences(self) -> tuple[Vocabulary, list[np.ndarray], np.ndarray]:
        """The words, which of them each encoded or background text has, and how many texts have each."""
        texts = list(_starts([*self.texts[: len(self._vectors)], *self._background[:_MOST_BACKGROUND]]))
        vocabulary = Vocabulary.learn(texts, self._language, split=word_splitter(texts))
        documents = vocabulary.documents(texts)
        words_by_text = [np.unique(words) for words in np.split(documents.words, documents.starts[1:-1])]
        return vocabulary, words_by_text, np.bincount(np.concatenate(words_by_text), minlength=len(vocabulary))

    def _encoded(self, members: np.ndarray) -> np.ndarray:
        return members[members < len(self._vectors)]

    def _divide(self, members: np.ndarray, count: int, report: Report | None = None) -> list[np.ndarray]:
        encoded, others = self._encoded(members), members[members >= len(self._vectors)]
        if report:
            report("group", 0, len(members), "texts")
        clusters = _k_means(self._vectors[encoded], count)
        known, unknown = ([self.texts[index] for index in part] for part in (encoded, others))
        followed = _classify_by_words(known, clusters, unknown, report)
        groups = []
        for cluster in np.unique(clusters):
            own = encoded[clusters == cluster]
            typicality = self._vectors[own] @ self._vectors[own].mean(0)
            groups.append(np.concatenate([own[np.argsort(-typicality, kind="stable")], others[followed == cluster]]))
        return groups


def as_records(grouping: Grouping, rows: Sequence[Row], copies: list[list[int]]) -> list[Group]:
    groups = []
    for group, members in enumerate(grouping.members):
        lines = [rows[position].line for index in members.tolist() for position in copies[index]]
        examples = [grouping.texts[index] for index in members[:EXAMPLES]]
        groups.append(Group(grouping.words(group), len(lines), lines, examples, len(members)))
    return groups


def _telling_words(words_by_text: Sequence[np.ndarray], words: int, has_value: np.ndarray) -> list[int]:
    """By the correlation ratio of each word's presence with the values, which are the columns of `has_value`."""
    everywhere = np.bincount(np.concatenate(words_by_text), minlength=words) / len(words_by_text)
    explained = np.zeros(words)
    for members in (np.flatnonzero(own).tolist() for own in has_value.T):
        inside = np.bincount(np.concatenate([words_by_text[at] for at in members]), minlength=words) / len(members)
        explained += len(members) / len(words_by_text) * (inside - everywhere) ** 2
    return np.flatnonzero(explained > _TELLING * everywhere * (1 - everywhere) + 1e-12).tolist()


def _reduced(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors in the leading principal components."""
    centred = (vectors - vectors.mean(0)).astype(np.float32)
    return unit_rows(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -_DIMENSIONS:])


def _k_means(vectors: np.ndarray, count: int) -> np.ndarray:
    """Spherical k-means, as the best of several starts. It needs only NumPy, which is all that a server has."""

    def closeness(clusters: np.ndarray) -> float:
        """Rounded, so that the first of the starts that found the same groups wins on every machine."""
        return round(math.fsum(np.linalg.norm(vectors[clusters == each].sum(0)) for each in np.unique(clusters)), 2)

    generator, starts = np.random.default_rng(0), max(1, min(_MOST_STARTS, _CENTRES_TRIED // count))
    return max((_k_means_once(vectors, count, generator) for _ in range(starts)), key=closeness)


def _k_means_once(vectors: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """From a greedy k-means++ start."""
    chosen = [int(generator.integers(len(vectors)))]
    distances = np.maximum(1 - vectors @ vectors[chosen[0]], 0).astype(float)
    while len(chosen) < count and distances.max() > 1e-5:
        trials = generator.choice(len(vectors), 16, p=distances / distances.sum())
        after = np.clip(1 - vectors[trials] @ vectors.T, 0, distances)
        best = after.sum(1).argmin()
        chosen.append(int(trials[best]))
        distances = after[best]
    centres, clusters = vectors[chosen], np.full(len(vectors), -1)
    for _ in range(_ITERATIONS):
        clusters, before = (vectors @ centres.T).argmax(1), clusters
        if np.array_equal(clusters, before):
            break
        centres = unit_rows(np.array([vectors[clusters == cluster].sum(0) for cluster in range(len(centres))]))
    return clusters


def _classify_by_words(known: list[str], clusters: np.ndarray, unknown: list[str], report: Report | None) -> np.ndarray:
    """The cluster of each unknown text. This is about a hundred times as fast as encoding it."""
    if not unknown or not clusters.any():
        return np.zeros(len(unknown), int)
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, max_features=100_000)
    classifier = LinearSVC(C=0.5, tol=0.1, dual=True, random_state=0)
    classifier.fit(vectoriser.fit_transform(_starts(known)), clusters)
    parts = []
    for start in range(0, len(unknown), _TEXTS_A_CHUNK):
        if report:
            report("group", len(known) + start, len(known) + len(unknown), "texts")
        parts.append(classifier.predict(vectoriser.transform(_starts(unknown[start : start + _TEXTS_A_CHUNK]))))
    return np.concatenate(parts)


def _starts(texts: Iterable[str]) -> Iterable[str]:
    return (text[:_CHARACTERS_READ] for text in texts)
