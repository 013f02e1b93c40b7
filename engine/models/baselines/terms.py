"""Texts as TF-IDF, over words and, if asked, pairs of words and runs of characters."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from topotext.engine.models.sparse_rows import SparseRows
from topotext.engine.records.events import Report
from topotext.engine.topology.idf import commonest, idf
from topotext.engine.topology.tokens import words_of

_MOST_WEIGHTS = 50_000_000
_MOST_TERMS = 500_000


class Terms:
    names: list[str]
    """The most frequent first."""
    idf: np.ndarray

    def __init__(self, word_pairs: bool = False, characters: bool = False) -> None:
        self._word_pairs, self._characters = word_pairs, characters

    def learn(self, texts: Sequence[str], labels: int, report: Report) -> None:
        frequency: Counter[str] = Counter()
        for done, text in enumerate(texts, 1):
            frequency.update(dict.fromkeys(self._of(text), 1))
            if done % 1000 == 0 or done == len(texts):
                report("count words", done, len(texts), "texts")
        # A word seen once is still a clue; a pair or a run of characters seen once only repeats its words.
        kept = Counter({term: count for term, count in frequency.items() if count > 1 or " " not in term})
        self.names = [term for term, _ in commonest(kept, min(_MOST_TERMS, _MOST_WEIGHTS // labels))]
        self.idf = idf([frequency[term] for term in self.names], len(texts))

    def features(self, texts: Sequence[str]) -> SparseRows:
        """(1 + log count) × IDF, with each text's row of length 1."""
        numbers, width = self._numbers, len(self.names)
        cells = (
            row * width + numbers[term] for row, text in enumerate(texts) for term in self._of(text) if term in numbers
        )
        distinct, counts = np.unique(np.fromiter(cells, np.int64), return_counts=True)
        rows, columns = np.divmod(distinct, max(width, 1))
        values = (1 + np.log(counts)) * self.idf[columns]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        return SparseRows.of(values, rows, columns, (len(texts), width))

    def _of(self, text: str) -> list[str]:
        """Words, then pairs and runs of characters, which are told from words by holding a space."""
        words = words_of(text)
        terms = list(words)
        if self._word_pairs:
            terms += map(" ".join, pairwise(words))
        if self._characters:
            terms += [" " + f"<{word}>"[at : at + 4] for word in words for at in range(len(word) - 1)]
        return terms

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}
