"""A text as blocks of features, one for each kernel: the dot product of two texts' blocks is that kernel's value.

With unit word states h and attention α, the kernel on words is ΣΣ αᵢ αⱼ cos²(hᵢ, hⱼ) over the words i of one text
and j of the other. That is the dot product of the texts' matrices Σ α h hᵀ (second-order pooling), so a prediction
costs the same however many texts are labelled. Edges match as cos(source, source′) · cos(target, target′).

Texts with the same number of words are stacked, as NumPy's cost for each call would be most of a short text's.
Nothing is padded, and each text has products of its own, so its features are the same in any batch.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from topotext.engine.chunks import chunks
from topotext.engine.models.matching.evidence import score
from topotext.engine.models.matching.states import TextStates
from topotext.engine.records.events import Report
from topotext.engine.topology.complex import SELF, Skeleton
from topotext.engine.topology.idf import commonest, idf

SENTENCE = "sentence"
_BUCKETS = 2048
_VECTOR_BUCKETS = 512
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MOST_WORDS = 30_000
_SAMPLED_ROWS = 8000
_TEXTS_A_REPORT = 512
_TEXTS_A_STACK, _WORDS_A_STACK = 16, 512
_SUBJECT = "subject_"
_EVIDENCE_SHARE = 0.3


class Pieces(NamedTuple):
    """One complex as the kernels see it. For a stack of them, the words' arrays have an axis of texts first."""

    words: np.ndarray
    """Unit states [layers, words, components]."""
    word_weights: np.ndarray
    """The attention before any evidence."""
    word_attention: np.ndarray
    edges: np.ndarray
    """[edges, 2]: the distinct pairs of source and target, in reading order; self edges where there is no other.
    In a stack each has its text before these."""
    edge_attention: np.ndarray


@dataclass(frozen=True)
class Featurizer:
    kernels: tuple[str, ...]
    vocabulary: list[str]
    idf: np.ndarray
    """Of an unseen word, and then of each word of the vocabulary."""
    layer_means: np.ndarray
    word_axes: np.ndarray
    """[layers, size, components]: the principal axes of the words' states."""
    vector_mean: np.ndarray
    vector_axes: np.ndarray
    word_evidence: np.ndarray | None = None
    """From a state of the last layer to its scores for the labels. Without it, attention does not depend on them."""

    @classmethod
    def fit(cls, texts: Sequence[TextStates], mean: np.ndarray, kernels: Sequence[str], components: int) -> Self:
        """`mean` is the centre of the texts' vectors."""
        counts = commonest(Counter(chain.from_iterable(text.skeleton.words for text in texts)), _MOST_WORDS)
        weights = idf(np.array([0, *(count for _, count in counts)]), len(texts))
        layer_means = np.mean([text.means for text in texts], 0)
        sample = texts[:: 1 + sum(len(text.skeleton.words) for text in texts) // _SAMPLED_ROWS]
        states = np.concatenate([unit(_shifted_states([text], layer_means)[0]) for text in sample], 1)
        word_axes = np.array([_principal_axes(layer, components) for layer in states])
        vectors = np.array([text.vector for text in texts])
        vector_axes = _principal_axes(unit(vectors - mean), components + components // 4)
        return cls(tuple(kernels), [word for word, _ in counts], weights, layer_means, word_axes, mean, vector_axes)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary, 1)}

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """Each kernel's columns."""
        layers, size, _ = self.word_axes.shape
        word = TextStates(
            Skeleton([""], [0], [], [], False),
            np.ones((layers, 1, size), np.float16),
            self.layer_means,
            self.vector_mean,
        )
        blocks = self._blocks([word], [kernel.removeprefix(_SUBJECT) for kernel in self.kernels])
        ends = accumulate((block.shape[1] for block in blocks), initial=0)
        return {kernel: slice(*span) for kernel, span in zip(self.kernels, pairwise(ends), strict=True)}

    @property
    def size(self) -> int:
        return self.blocks[self.kernels[-1]].stop

    def by_column(self, values: Sequence[float] | np.ndarray) -> np.ndarray:
        """[size]: each kernel's value, repeated for its columns."""
        return np.repeat(np.array(values, np.float32), [block.stop - block.start for block in self.blocks.values()])

    def __call__(self, texts: Sequence[TextStates], report: Report | None = None) -> np.ndarray:
        """[texts, size]. Each block of a row has length 1, or 0 where the text has no such piece."""
        features = np.empty((len(texts), self.size), np.float32)
        of_subject = [kernel for kernel in self.kernels if kernel.startswith(_SUBJECT)]
        of_text = [kernel for kernel in self.kernels if kernel not in of_subject]
        for rows in chunks(range(len(texts)), _TEXTS_A_REPORT, report, "build"):
            self._fill(features, {row: texts[row] for row in rows}, of_text)
            if of_subject:  # A text with no subject stands in for one.
                self._fill(features, {row: texts[row].subject or texts[row] for row in rows}, of_subject)
        return features

    def vectors(self, texts: Sequence[TextStates]) -> np.ndarray:
        """Centred unit vectors [texts, size], for nearest texts. With no word states, those of the exact words."""
        if len(self.vector_mean):
            return unit(np.array([text.vector for text in texts]) - self.vector_mean)
        return unit(_hashed(*self._look_up([text.skeleton.words for text in texts]), len(texts), _VECTOR_BUCKETS))

    def pieces(self, text: TextStates) -> Pieces:
        words, weights, attention, edges, edge_attention = self._pieces([text])
        return Pieces(words[0], weights[0], attention[0], edges[:, 1:], edge_attention)

    def _fill(self, features: np.ndarray, texts: dict[int, TextStates], kernels: Sequence[str]) -> None:
        """Those kernels' columns, in each text's row."""
        alike, plain = defaultdict(list), [kernel.removeprefix(_SUBJECT) for kernel in kernels]
        for row, text in texts.items():
            alike[len(text.skeleton.words), text.scores is None].append(row)
        for (words, _), every in alike.items():
            for rows in chunks(every, min(_TEXTS_A_STACK, 1 + _WORDS_A_STACK // (words + 1))):
                for kernel, block in zip(kernels, self._blocks([texts[row] for row in rows], plain), strict=True):
                    features[rows, self.blocks[kernel]] = unit(block)

    def _pieces(self, texts: Sequence[TextStates]) -> Pieces:
        """A word's weight rises with its sentence's attention. It falls as the text's other words resemble it, so that
        a repeated idea counts less. Its attention is that weight, raised by its evidence for the likely labels."""
        states = _shifted_states(texts, self.layer_means)
        words = unit(states @ self.word_axes)
        weights = np.maximum(np.square(words[:, -1] @ words[:, -1].mT).sum(2), 1) ** -0.5 * _sentence_weights(texts)
        attention = weights = weights / weights.sum(1, keepdims=True)
        if self.word_evidence is not None and texts[0].scores is None:
            whole = score(np.array([text.means[-1:] for text in texts]), self.word_evidence)
            attention = _attended(weights, states[:, -1] @ (self.word_evidence[:-1] @ _likely(whole)))
        elif self.word_evidence is not None:
            scores = np.array([text.scores for text in texts])
            attention = _attended(weights, (scores[:, 1:] - scores[:, :1]) @ _likely(scores[:, :1]))
        edges = np.array([(at, *link) for at, text in enumerate(texts) for link in _links(text.skeleton)], int)
        rows, sources, targets = (edges := edges.reshape(-1, 3)).T
        edge_attention = np.sqrt(weights[rows, sources] * weights[rows, targets])
        edge_attention /= np.maximum(np.bincount(rows, edge_attention), 1e-30)[rows]
        return Pieces(words, weights, attention, edges, edge_attention)

    def _blocks(self, texts: Sequence[TextStates], kernels: Sequence[str]) -> Iterator[np.ndarray]:
        """For each kernel, [texts, its size]. The texts have the same number of words, and all or none have scores."""
        layers, weights, attention, edges, edge_attention = self._pieces(texts)
        # A middle layer knows more of syntax than the last does, so edges and triangles take their words from it.
        middle, last, (rows, sources, targets) = layers[:, 0], layers[:, -1], edges.T
        count, words, components = middle.shape
        word_rows, hashes, idf = self._look_up([text.skeleton.words for text in texts])
        idf = idf * _sentence_weights(texts).ravel()
        centred = np.array([text.vector for text in texts]) - self.vector_mean
        for kernel in kernels:
            match kernel:
                case "sentence":  # cos + cos², the start of a Gaussian kernel's series.
                    reduced = unit(centred)[:, None] @ self.vector_axes
                    yield np.concatenate([unit(centred), _upper_triangles(reduced.mT * reduced)], 1)
                case "mean_word":
                    yield centred
                case "words":
                    yield _second_order(last, weights)
                case "attended_words":
                    yield _second_order(last[..., : components // 2], attention)
                case "middle_words":
                    yield _second_order(middle, weights)
                case "edges":
                    ends, linked = middle[..., : components // 2], np.zeros((count, words, words), np.float32)
                    linked[rows, sources, targets] = edge_attention
                    yield (ends.mT @ (linked @ ends)).reshape(count, -1)
                case "first_edge":
                    block, (own, firsts) = np.zeros((count, 2, components), np.float32), np.unique(rows, True)
                    block[own] = middle[own[:, None], edges[firsts, 1:]]
                    yield block.reshape(count, -1)
                case "triangles":  # Σ c cᵀ, where c is the sum of a triangle's corners.
                    found = [(at, *each) for at, text in enumerate(texts) for each in text.skeleton.triangles]
                    triangles, corners = np.array(found, int).reshape(-1, 4, 1), middle[..., : components // 4]
                    shared = np.zeros((count, words, words), np.float32)
                    np.add.at(shared, (triangles[:, :1], triangles[:, 1:], triangles[:, 1:].mT), 1)
                    yield _upper_triangles(corners.mT @ (shared @ corners))
                case "exact_words":
                    yield _hashed(word_rows, hashes, idf, count, _BUCKETS)
                case "exact_edges":
                    one, other = rows * words + sources, rows * words + targets
                    mixed = hashes[one] * _MIXER + hashes[other]
                    yield _hashed(rows, mixed, np.minimum(idf[one], idf[other]), count, _BUCKETS)
                case "all_words":
                    every = [text.sentences.all_words if text.sentences else text.skeleton.words for text in texts]
                    yield _hashed(*self._look_up(every), count, 4 * _BUCKETS)

    def _look_up(self, texts: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each word of each text: that text, its hash and its IDF."""
        words, numbers = list(chain.from_iterable(texts)), self.numbers
        hashes = np.array([xxh3_64_intdigest(word.encode()) for word in words], np.uint64)
        rows = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        return rows, hashes, self.idf[[numbers.get(word, 0) for word in words]]


def evidence_inputs(text: TextStates) -> np.ndarray:
    """The last layer's mean state, and then each word's own."""
    return np.vstack([np.zeros_like(text.means[-1]), text.words[-1]]) + text.means[-1]


def _links(skeleton: Skeleton) -> Collection[tuple[int, int]]:
    return {edge[:2]: None for edge in skeleton.edges if edge[2] != SELF} or [edge[:2] for edge in skeleton.edges]


def _sentence_weights(texts: Sequence[TextStates]) -> np.ndarray:
    even = np.ones(len(texts[0].skeleton.words), np.float32)
    return np.array([even if text.weights is None else text.weights for text in texts], np.float32)


def _likely(scores: np.ndarray) -> np.ndarray:
    """[texts, labels, 1], from their scores [texts, 1, labels]: 1 for the best label, and less for the others."""
    return np.square(np.maximum(scores, 0) / np.maximum(scores.max(2, keepdims=True), 1e-9)).mT


def _attended(weights: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """A share of the attention goes to the words that support the text's likely labels more than the rest of it does.

    It can confirm the first pass's mistakes, so it has a kernel of its own, whose weight is learned.
    """
    support = weights * np.maximum(evidence[..., 0], 0) ** 3
    total = support.sum(1, keepdims=True)
    return weights + _EVIDENCE_SHARE * (np.divide(support, total, out=weights.copy(), where=total > 0) - weights)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], 1e-9)


def _hashed(rows: np.ndarray, hashes: np.ndarray, weights: np.ndarray, texts: int, buckets: int) -> np.ndarray:
    """[texts, buckets], by signed feature hashing."""
    indices = (hashes >> 32).astype(np.intp)
    sums = np.bincount(rows * buckets + indices % buckets, np.where(indices >> 31, weights, -weights), texts * buckets)
    return sums.astype(np.float32).reshape(texts, buckets)


def _shifted_states(texts: Sequence[TextStates], layer_means: np.ndarray) -> np.ndarray:
    """The last layer keeps only what is local to a word. The middle one gets back what is particular to its text."""
    states = np.array([text.words for text in texts], np.float32)
    shifts = np.array([text.means for text in texts]) - layer_means
    states[:, :-1] += states[:, :-1].any(3, keepdims=True) * shifts[:, :-1, None]
    return states


def _principal_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """[size, count], the strongest first."""
    return np.ascontiguousarray(np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :count], np.float32)


def _second_order(states: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ w h hᵀ, for each text."""
    return _upper_triangles((states * weights[..., None]).mT @ states)


def _upper_triangles(matrices: np.ndarray) -> np.ndarray:
    """They stand for symmetric matrices, scaled to keep dot products."""
    indices, scale = _upper_triangle(matrices.shape[1])
    triangles = matrices.reshape(len(matrices), -1).take(indices, 1)
    triangles *= scale
    return triangles


@cache
def _upper_triangle(size: int) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.triu_indices(size)
    return rows * size + columns, np.where(rows == columns, 1, 2**0.5).astype(np.float32)
