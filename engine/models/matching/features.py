"""A text as blocks of features, one for each kernel: the dot product of two texts' blocks is that kernel's value.

With unit word states h and attention α, the kernel on words is ΣΣ αᵢ αⱼ cos²(hᵢ, hⱼ) over the words i of one text
and j of the other. That is the dot product of the texts' matrices Σ α h hᵀ (second-order pooling), so a prediction
costs the same however many texts are labelled. Edges match as cos(source, source′) · cos(target, target′).
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from topotext.engine.models.matching.evidence import score
from topotext.engine.models.matching.states import TextStates
from topotext.engine.records.events import Report
from topotext.engine.topology.complex import SELF, Skeleton
from topotext.engine.topology.idf import idf

SENTENCE = "sentence"
_BUCKETS = 2048
_VECTOR_BUCKETS = 512
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MOST_WORDS = 30_000
_SAMPLED_ROWS = 8000
_TEXTS_A_REPORT = 512
_EVIDENCE_SHARE = 0.3


class Pieces(NamedTuple):
    """One complex as the kernels see it."""

    words: list[np.ndarray]
    """For each layer, unit states [words, components]."""
    word_weights: np.ndarray
    """The attention before any evidence."""
    word_attention: np.ndarray
    edges: np.ndarray
    """[edges, 2]: the distinct pairs of source and target, in reading order; self edges where there is no other."""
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
        counts = Counter(chain.from_iterable(text.skeleton.words for text in texts)).most_common(_MOST_WORDS)
        weights = idf(np.array([0, *(count for _, count in counts)]), len(texts))
        layer_means = np.mean([text.means for text in texts], 0)
        sample = texts[:: 1 + sum(len(text.skeleton.words) for text in texts) // _SAMPLED_ROWS]
        states = np.concatenate([_unit_states(text, layer_means) for text in sample], 1)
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
        ends = accumulate(map(len, self._blocks(word)), initial=0)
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
        for done, (row, text) in enumerate(zip(features, texts, strict=True)):
            if report and not done % _TEXTS_A_REPORT:
                report("build", done, len(texts), "texts")
            for columns, block in zip(self.blocks.values(), self._blocks(text), strict=True):
                np.multiply(block, 1 / max(float(block @ block), 1e-18) ** 0.5, out=row[columns])
        return features

    def vectors(self, texts: Sequence[TextStates]) -> np.ndarray:
        """Centred unit vectors [texts, size], for nearest texts. With no word states, those of the exact words."""
        if len(self.vector_mean):
            return unit(np.array([text.vector for text in texts]) - self.vector_mean)
        return unit(np.array([_hashed(*self._look_up(text.skeleton.words), _VECTOR_BUCKETS) for text in texts]))

    def pieces(self, text: TextStates) -> Pieces:
        """A word's weight rises with its sentence's attention. It falls as the text's other words resemble it, so that
        a repeated idea counts less. Its attention is that weight, raised by its evidence for the likely labels."""
        words = list(unit(_unit_states(text, self.layer_means) @ self.word_axes))
        weights = np.maximum(np.square(words[-1] @ words[-1].T).sum(1), 1) ** -0.5
        if text.weights is not None:
            weights *= text.weights
        attention = weights = weights / weights.sum()
        if self.word_evidence is not None:
            scores = score(evidence_inputs(text), self.word_evidence) if text.scores is None else text.scores
            attention = _attended(weights, scores)
        links = list(dict.fromkeys(edge[:2] for edge in text.skeleton.edges if edge[2] != SELF))
        edges = np.array(links or [edge[:2] for edge in text.skeleton.edges], int).reshape(-1, 2)
        edge_attention = np.sqrt(weights[edges].prod(1))
        return Pieces(words, weights, attention, edges, edge_attention / (edge_attention.sum() or 1))

    def _blocks(self, text: TextStates, kernels: Sequence[str] = ()) -> Iterator[np.ndarray]:
        triangles, (hashes, idf) = text.skeleton.triangles, self._look_up(text.skeleton.words)
        if text.weights is not None:
            idf = idf * text.weights
        layers, weights, attention, edges, edge_attention = self.pieces(text)
        sources, targets = edges.T
        # A middle layer knows more of syntax than the last does, so edges and triangles take their words from it.
        middle, components = layers[0], layers[0].shape[1]
        for kernel in kernels or self.kernels:
            match kernel:
                case "sentence":  # cos + cos², the start of a Gaussian kernel's series.
                    vector = unit(text.vector - self.vector_mean)
                    square = _second_order((vector @ self.vector_axes)[None], np.ones(1, np.float32))
                    yield np.concatenate([vector, square])
                case "mean_word":
                    yield text.vector - self.vector_mean
                case "words":
                    yield _second_order(layers[-1], weights)
                case "attended_words":
                    yield _second_order(layers[-1][:, : components // 2], attention)
                case "middle_words":
                    yield _second_order(middle, weights)
                case "edges":
                    ends = middle[:, : components // 2]
                    yield ((ends[sources].T * edge_attention) @ ends[targets]).ravel()
                case "first_edge":
                    yield middle[edges[0]].ravel() if len(edges) else np.zeros(2 * components, np.float32)
                case "triangles":
                    centres = middle[:, : components // 4][np.array(triangles, int).reshape(-1, 3)].sum(1)
                    yield _second_order(centres, np.ones(len(centres), np.float32))
                case "exact_words":
                    yield _hashed(hashes, idf, _BUCKETS)
                case "exact_edges":
                    yield _hashed(hashes[sources] * _MIXER + hashes[targets], idf[edges].min(1), _BUCKETS)
                case "all_words":
                    yield _hashed(
                        *self._look_up(text.sentences.all_words if text.sentences else text.skeleton.words),
                        4 * _BUCKETS,
                    )
                case "subject_sentence":  # The other two follow it. A text with no subject stands in for one.
                    yield from self._blocks(text.subject or text, (SENTENCE, "words", "exact_words"))

    def _look_up(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each word's hash and IDF."""
        hashes, numbers = [xxh3_64_intdigest(word.encode()) for word in words], self.numbers
        return np.array(hashes, np.uint64), self.idf[[numbers.get(word, 0) for word in words]]


def evidence_inputs(text: TextStates) -> np.ndarray:
    """The last layer's mean state, and then each word's own."""
    return np.vstack([np.zeros_like(text.means[-1]), text.words[-1]]) + text.means[-1]


def _attended(weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A share of the attention goes to the words that support the text's likely labels more than the rest of it does.

    It can confirm the first pass's mistakes, so it has a kernel of its own, whose weight is learned.
    """
    likely = np.square(np.maximum(scores[0], 0) / max(scores[0].max(), 1e-9))
    support = weights * np.maximum((scores[1:] - scores[0]) @ likely, 0) ** 3
    return weights + _EVIDENCE_SHARE * (support / support.sum() - weights) if support.any() else weights


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], 1e-9)


def _hashed(hashes: np.ndarray, weights: np.ndarray, buckets: int) -> np.ndarray:
    """Signed feature hashing."""
    indices = (hashes >> 32).astype(np.intp)
    return np.bincount(indices % buckets, np.where(indices >> 31, weights, -weights), buckets).astype(np.float32)


def _unit_states(text: TextStates, layer_means: np.ndarray) -> np.ndarray:
    """The last layer keeps only what is local to a word. The middle one gets back what is particular to its text."""
    states = text.words.astype(np.float32)
    shift = text.means - layer_means
    shift[-1] = 0
    present = states.any(2, keepdims=True)
    return unit(states + present * shift[:, None])


def _principal_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """[size, count], the strongest first."""
    return np.ascontiguousarray(np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :count], np.float32)


def _second_order(states: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ w h hᵀ. It is symmetric, so its upper triangle stands for it, scaled to keep dot products."""
    indices, scale = _upper_triangle(states.shape[1])
    return ((states.T * weights) @ states).take(indices) * scale


@cache
def _upper_triangle(size: int) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.triu_indices(size)
    return rows * size + columns, np.where(rows == columns, 1, 2**0.5).astype(np.float32)
