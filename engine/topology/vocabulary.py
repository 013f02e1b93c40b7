"""A corpus's words: stop words dropped, the rest usually stemmed, and numbered."""

import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

import numpy as np
import snowballstemmer

from topotext.engine.errors import InputError
from topotext.engine.topology.stop_words import stop_words
from topotext.engine.topology.tokens import words_of

Splitter = Callable[[str], list[str]]
NO_LANGUAGE = "none"
_LONGEST_WORD = 40
_SMALL_VOCABULARY = 3000
_TEXTS_A_REPORT = 1000


@dataclass(frozen=True)
class Documents:
    """Texts as word numbers, end to end."""

    words: np.ndarray
    starts: np.ndarray
    """Where each document begins in `words`, and then where the last one ends."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def first(self, count: int) -> Self:
        return type(self)(self.words[: self.starts[count]], self.starts[: count + 1])

    def owners(self) -> np.ndarray:
        """The document of each entry of `words`."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def padded(self, rows: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """The first words of some documents [rows, longest], and how many each has. The padding means nothing."""
        lengths = np.minimum(self.starts[rows + 1] - self.starts[rows], limit)
        inside = np.arange(lengths.max(initial=1)) < lengths[:, None]
        words = np.zeros(inside.shape, np.int64)
        words[inside] = self.words[(self.starts[rows, None] + np.arange(inside.shape[1]))[inside]]
        return words, lengths


class Vocabulary:
    def __init__(
        self, stems: list[str], forms: list[str], language: str, stem: bool = True, split: Splitter = words_of
    ) -> None:
        self.stems = stems
        self.forms = forms
        """Each stem's commonest written form."""
        self.language = language
        self.stem = stem
        """Without it, each written form is its own stem."""
        self._split = split
        self._numbers = {each: number for number, each in enumerate(stems)}

    def __len__(self) -> int:
        return len(self.stems)

    @classmethod
    def learn(
        cls,
        texts: Sequence[str],
        language: str,
        min_texts: int = 1,
        most: int | None = None,
        report: Callable[[str, int, int], None] | None = None,
        stem: bool = True,
        split: Splitter = words_of,
    ) -> Self:
        """The stems of at least `min_texts` texts, commonest first. A small vocabulary keeps even its rarest."""
        written: Counter[tuple[str, str]] = Counter()
        frequency: Counter[str] = Counter()
        for text in _reported(texts, "find words", report):
            terms = _terms(split(text), language, stem)
            written.update(terms)
            frequency.update({each for each, _ in terms})
        least = min_texts if len(frequency) > _SMALL_VOCABULARY else 1
        kept = (each for each in frequency if frequency[each] >= least)
        stems = sorted(kept, key=lambda each: (-frequency[each], each))[:most]
        forms: dict[str, str] = {}
        for (each, form), _ in written.most_common():
            forms.setdefault(each, form)
        return cls(stems, [forms[each] for each in stems], language, stem, split)

    def require_words(self) -> None:
        if not self.stems:
            cause = "The training texts hold only stop words, numbers, punctuation and very rare words."
            advice = "Use --set language=none to keep stop words, a lower min_texts, or --model tfidf."
            raise InputError("No words to build a graph from", cause, advice)

    def documents(self, texts: Sequence[str], report: Callable[[str, int, int], None] | None = None) -> Documents:
        """The known words of each text, in order."""
        words, starts, numbers = array("i"), [0], self._numbers
        for text in _reported(texts, "number words", report):
            terms = _terms(self._split(text), self.language, self.stem)
            words.extend([numbers[stem] for stem, _ in terms if stem in numbers])
            starts.append(len(words))
        return Documents(np.array(words, np.int32), np.array(starts))


def languages() -> list[str]:
    # Snowball's two older algorithms are not languages.
    return [*sorted(name for name in snowballstemmer.algorithms() if "porter" not in name), NO_LANGUAGE]


def check_language(language: str) -> None:
    if language not in languages():
        cause = f"There are no stop words or stems for {language!r}."
        advice = f"Choose from {', '.join(languages())}. Chinese, Japanese and Thai need no --language."
        raise InputError("Unknown language", cause, advice)


def _terms(tokens: list[str], language: str, stem: bool) -> list[tuple[str, str]]:
    terms_of = _analyser(language, stem and language != NO_LANGUAGE)
    return [term for token in tokens for term in terms_of(token)]


@cache
def _analyser(language: str, stemmed: bool) -> Callable[[str], tuple[tuple[str, str], ...]]:
    """From a token to the stem and written form of each of its parts that is a word and no stop word."""
    dropped = stop_words(language)

    def stem(word: str) -> str:
        # A stemmer holds its word as it works, so threads cannot share one.
        return snowballstemmer.stemmer(language).stemWord(word) if stemmed else word

    @lru_cache(maxsize=200_000)
    def terms_of(token: str) -> tuple[tuple[str, str], ...]:
        parts = token.replace("'", "-").split("-")
        return tuple((stem(part), part) for part in parts if part not in dropped and _is_word(part))

    return terms_of


def _is_word(part: str) -> bool:
    """Bare numbers and punctuation are not words. An emoji is."""
    return len(part) <= _LONGEST_WORD and any(sign.isalpha() or unicodedata.category(sign) == "So" for sign in part)


def _reported(texts: Sequence[str], task: str, report: Callable[[str, int, int], None] | None) -> Iterator[str]:
    for done, text in enumerate(texts, 1):
        yield text
        if report and (done % _TEXTS_A_REPORT == 0 or done == len(texts)):
            report(task, done, len(texts))
