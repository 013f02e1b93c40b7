"""Texts as the words and edges of their complexes, with a static vector for any word."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple, Self

import numpy as np

from topotext.engine.chunks import chunks
from topotext.engine.encoders.subwords import Subwords
from topotext.engine.models.distilled.static_vectors import StaticVectors
from topotext.engine.models.sparse_rows import SparseRows
from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.records.events import Report
from topotext.engine.topology.idf import idf
from topotext.engine.topology.tokens import words_of

_MOST_WEIGHTS = 20_000_000
_EDGE_WEIGHT = 0.5
_TEXTS_A_CHUNK = 2000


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
        self._numbers = {word: number for number, word in enumerate(words) if number}

    @classmethod
    def learn(cls, texts: Sequence[str], labels: int, rule: ComplexRule, report: Report) -> Self:
        """The most frequent words, and the most frequent of the edges that are in two texts or more."""
        most = _MOST_WEIGHTS // max(labels, 40) // 2
        frequency = Counter(chain.from_iterable(dict.fromkeys(words_of(text, rule.max_words)) for text in texts))
        words, counts = zip(("", 0), *frequency.most_common(most), strict=True)
        bare, found = cls(list(words), np.zeros(0, np.int64), np.zeros(0), None, rule), []
        for chunk in chunks(texts, _TEXTS_A_CHUNK, report, "count words"):
            tokens = [words_of(text, rule.max_words) for text in chunk]
            numbers = _looked_up(list(chain.from_iterable(tokens)), bare._numbers)
            rows, keys = bare._edge_keys(_rows_of(tokens), numbers)
            found.append(np.unique(rows * len(words) ** 2 + keys) % len(words) ** 2)
        report("count words", len(texts), len(texts), "texts")
        edges, edge_counts = np.unique(np.concatenate(found), return_counts=True)
        kept = np.sort(np.argsort(-edge_counts, kind="stable")[: min(most, int((edge_counts > 1).sum()))])
        return cls(list(words), edges[kept], idf(np.concatenate([counts, edge_counts[kept]]), len(texts)), None, rule)

    def features(self, texts: Sequence[str], removals: Sequence[Sequence[Piece]] = ()) -> Features:
        """`removals` has, for each text, the edges to leave out."""
        limit, count = self.rule.max_words, len(texts)
        tokens = [words_of(text, limit + 1) for text in texts]
        truncated = np.array([len(each) > limit for each in tokens], bool)
        for row in np.flatnonzero(truncated):
            del tokens[row][limit:]
        every = list(chain.from_iterable(tokens))
        distinct = list(dict.fromkeys(every or [""]))
        local = _looked_up(every, dict(zip(distinct, range(len(distinct)), strict=True)))
        numbers, token_rows = _looked_up(distinct, self._numbers), _rows_of(tokens)

        rows, words, frequency = _counted(token_rows, local, len(distinct))
        weights = frequency * self.idf[numbers[words]]
        scale = 1 / np.sqrt(np.maximum(np.bincount(rows, weights**2, count), 1e-12))
        weights *= scale[rows]
        edge_rows, edges, frequency = _counted(*self._edges(token_rows, numbers[local], removals), len(self.idf))
        edge_weights = _EDGE_WEIGHT * frequency * self.idf[edges] * scale[edge_rows]

        own = numbers[words] > 0
        entries = (weights[own], edge_weights), (rows[own], edge_rows), (numbers[words][own], edges)
        values, all_rows, columns = map(np.concatenate, entries)
        order = np.argsort(all_rows, kind="stable")
        pieces = SparseRows.of(values[order], all_rows[order], columns[order], (count, len(self.idf)))
        vectors = np.zeros((count, 0), np.float32)
        if self.static:
            by_word = SparseRows.of(weights, rows, words, (count, len(distinct)))
            vectors = self.static.text_vectors(by_word, distinct, numbers)
        is_plain = np.fromiter(map(str.isalnum, distinct), bool, len(distinct))
        unknown = np.bincount(rows, own & is_plain[words], count) == 0
        unknown[unknown] = [not self._knows_any(tokens[row]) for row in np.flatnonzero(unknown)]
        return Features(pieces, vectors, unknown, truncated)

    def column(self, piece: Piece) -> int | None:
        """Of a word or an edge that has scores of its own."""
        numbers = _looked_up(piece.words, self._numbers)
        columns = numbers if len(numbers) == 1 else self._edges(np.zeros(2, np.int64), numbers, ())[1]
        return int(columns[0]) if len(columns) and columns[0] else None

    def _knows_any(self, tokens: list[str]) -> bool:
        """Whether one was met in training or has a vector of its own. Punctuation counts only on its own."""
        subwords = self.static and Subwords(self.static.tokenizer)
        words = [token for token in tokens if any(map(str.isalnum, token))] or tokens
        return any(word in self._numbers or (subwords and subwords.knows(word)) for word in words)

    def _edge_keys(self, rows: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The text and the key of each edge that `build_skeleton` makes between two known words, self edges aside."""
        found = [(rows[:0], numbers[:0])]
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
        indices = np.searchsorted(self.edges, keys)
        kept = indices < len(self.edges)
        kept[kept] = self.edges[indices[kept]] == keys[kept]
        columns = len(self.words) + indices
        for row, pieces in enumerate(removals):
            gone = [self.column(piece) or 0 for piece in pieces if len(piece.words) == 2]
            kept &= (rows != row) | ~np.isin(columns, gone)
        return rows[kept], columns[kept]


def _looked_up(words: Sequence[str], numbers: dict[str, int]) -> np.ndarray:
    return np.fromiter(map(numbers.get, words, repeat(0)), np.int64, len(words))


def _rows_of(tokens: list[list[str]]) -> np.ndarray:
    return np.repeat(np.arange(len(tokens)), list(map(len, tokens)))


def _counted(rows: np.ndarray, columns: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs in the order of their rows, each with 1 + the logarithm of its count."""
    cells, counts = np.unique(rows * width + columns, return_counts=True)
    return cells // width, cells % width, 1 + np.log(counts)
