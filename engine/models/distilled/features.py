"""Texts as the words and edges of their complexes, with a static vector for any word."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from topotext.engine.chunks import chunks
from topotext.engine.encoders.subwords import Subwords
from topotext.engine.models.distilled.static_vectors import StaticVectors
from topotext.engine.models.distilled.word_numbers import WordNumbers
from topotext.engine.models.sparse_rows import SparseRows
from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.records.events import Report
from topotext.engine.topology.idf import commonest, idf
from topotext.engine.topology.tokens import words_of

_MOST_WEIGHTS = 20_000_000
_EDGE_WEIGHT = 0.5
_TEXTS_A_CHUNK = 2000
_ROW_BITS = 24


class Features(NamedTuple):
    pieces: SparseRows
    """[texts, words + edges]: TF-IDF, scaled so that a text's words, known or not, have length 1."""
    vectors: np.ndarray
    """[texts, size]: the words' static vectors, summed with their TF-IDF and of length 1. Size 0 without a table."""
    unknown: np.ndarray
    truncated: np.ndarray


class Vocabulary:
    """The words and edges that have scores of their own.

    Word 0 stands for every other word. An edge's key is its source's number × the number of words + its target's.
    """

    def __init__(
        self, words: list[str], edges: np.ndarray, idf: np.ndarray, static: StaticVectors | None, rule: ComplexRule
    ) -> None:
        self.words, self.edges, self.idf, self.static, self.rule = words, edges, idf, static, rule
        self._tokens = WordNumbers(words)
        self._is_plain_word = np.fromiter(map(str.isalnum, words), bool)

    @classmethod
    def learn(cls, texts: Sequence[str], labels: int, rule: ComplexRule, report: Report) -> Self:
        """The most frequent words, and the most frequent of the edges that are in two texts or more."""
        most = _MOST_WEIGHTS // max(labels, 40) // 2
        frequency = Counter(chain.from_iterable(dict.fromkeys(words_of(text, rule.max_words)) for text in texts))
        words, counts = zip(("", 0), *commonest(frequency, most), strict=True)
        bare, found = cls(list(words), np.zeros(0, np.int64), np.zeros(0), None, rule), []
        for chunk in chunks(texts, _TEXTS_A_CHUNK, report, "count words"):
            tokens = bare._tokens(chunk, rule.max_words)
            rows, keys = bare._edge_keys(tokens.rows, tokens.numbers)
            found.append(np.unique(rows * len(words) ** 2 + keys) % len(words) ** 2)
        report("count words", len(texts), len(texts), "texts")
        edges, edge_counts = np.unique(np.concatenate(found), return_counts=True)
        kept = np.sort(np.argsort(-edge_counts, kind="stable")[: min(most, int((edge_counts > 1).sum()))])
        return cls(list(words), edges[kept], idf(np.concatenate([counts, edge_counts[kept]]), len(texts)), None, rule)

    def features(self, texts: Sequence[str], removals: Sequence[Sequence[Piece]] = ()) -> Features:
        """`removals` has, for each text, the edges to leave out."""
        count, words, width = len(texts), len(self.words), len(self.idf)
        numbers, token_rows, unmet, truncated = self._tokens(texts, self.rule.max_words)
        rows, distinct, weights = _counted(token_rows, numbers)
        columns = distinct * (distinct < words)
        weights *= self.idf[columns]
        scale = 1 / np.sqrt(np.maximum(np.bincount(rows, weights**2, count), 1e-12))
        weights *= scale[rows]
        edge_rows, edges, edge_weights = _counted(*self._edges(token_rows, numbers, removals))
        edge_weights *= _EDGE_WEIGHT * self.idf[edges] * scale[edge_rows]

        own = np.flatnonzero(columns)
        entries = (weights[own], edge_weights), (rows[own], edge_rows), (columns[own], edges)
        values, all_rows, all_columns = map(np.concatenate, entries)
        order = np.argsort(all_rows, kind="stable")
        pieces = SparseRows.of(values[order], all_rows[order], all_columns[order], (count, width))
        vectors = np.zeros((count, 0), np.float32)
        if self.static:
            vectors = self.static.text_vectors(
                SparseRows.of(weights, rows, distinct, (count, words + len(unmet))), unmet
            )
        unknown = np.bincount(rows, self._is_plain_word[columns], count) == 0
        for row in np.flatnonzero(unknown).tolist():
            unknown[row] = not self._knows_any(words_of(texts[row], self.rule.max_words))
        return Features(pieces, vectors, unknown, truncated)

    def column(self, piece: Piece) -> int | None:
        """Of a word or an edge that has scores of its own."""
        numbers = np.array([self._tokens.numbers.get(word, 0) for word in piece.words])
        columns = numbers if len(numbers) == 1 else self._edges(np.zeros(2, np.int64), numbers, ())[1]
        return int(columns[0]) if len(columns) and columns[0] else None

    def _knows_any(self, tokens: list[str]) -> bool:
        """Whether one was met in training or has a vector of its own. Punctuation counts only on its own."""
        subwords = self.static and Subwords(self.static.tokenizer)
        words = [token for token in tokens if any(map(str.isalnum, token))] or tokens
        return any(word in self._tokens.numbers or (subwords and subwords.knows(word)) for word in words)

    def _edge_keys(self, rows: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The text and the key of each edge that `build_skeleton` makes between two known words, self edges aside."""
        found, numbers = [(rows[:0], numbers[:0])], numbers * (numbers < len(self.words))
        for distance in range(1, self.rule.window if self.rule.max_dim else 1):
            source, target = numbers[:-distance], numbers[distance:]
            linked = (rows[:-distance] == rows[distance:]) & (source > 0) & (target > 0) & (source != target)
            found.append((rows[distance:][linked], (source * len(self.words) + target)[linked]))
        edge_rows, keys = map(np.concatenate, zip(*found, strict=True))
        return edge_rows, keys

    def _edges(
        self, rows: np.ndarray, numbers: np.ndarray, removals: Sequence[Sequence[Piece]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The text and the column of each edge that has scores."""
        rows, keys = self._edge_keys(rows, numbers)
        cells = np.sort(keys << _ROW_BITS | rows)  # Sorted keys are found several times as fast.
        keys, rows = cells >> _ROW_BITS, cells & (1 << _ROW_BITS) - 1
        indices = np.searchsorted(self.edges, keys)
        kept = indices < len(self.edges)
        kept[kept] = self.edges[indices[kept]] == keys[kept]
        columns = len(self.words) + indices
        for row, pieces in enumerate(removals):
            gone = [self.column(piece) or 0 for piece in pieces if len(piece.words) == 2]
            kept &= (rows != row) | ~np.isin(columns, gone)
        return rows[kept], columns[kept]


def _counted(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs in the order of their rows, each with 1 + the logarithm of its count."""
    cells, counts = np.unique(rows << 32 | columns, return_counts=True)
    return cells >> 32, cells & 0xFFFFFFFF, 1 + np.log(counts)
