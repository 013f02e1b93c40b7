"""One graph of words, documents and any topics (Yao, Mao and Luo, 2019; Vo, 2021), in compressed sparse rows.

Words and then topics are numbered together as *hubs*: the nodes that stay when a new text arrives. No edge joins two
documents, so the adjacency is one block among the hubs and one from documents to hubs.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from topotext.engine.topology.idf import idf
from topotext.engine.topology.vocabulary import Documents

OPENING_WORDS = 10
NO_TOPIC = -1
_PAIRS_A_CHUNK = 1 << 15
_WINDOW_WORDS_A_CHUNK = 1 << 22
_PRIOR_TEXTS = 3.0
_LEAST_DIVERGENCE = 0.02


@dataclass(frozen=True)
class Links:
    """Some documents' rows of the normalised adjacency."""

    to_hubs: sparse.csr_array
    """[documents, hubs]"""
    to_self: np.ndarray

    @classmethod
    def of(cls, edges: sparse.csr_array, hub_degrees: np.ndarray, self_loop: float = 1.0) -> Self:
        """A document's degree is its self loop plus its weights. The hubs' degrees are given, and it adds nothing."""
        degrees = self_loop + edges.sum(1)
        return cls(_scaled(edges, degrees**-0.5, hub_degrees**-0.5), (self_loop / degrees).astype(np.float32))

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.to_hubs[rows], self.to_self[rows])


@dataclass(frozen=True)
class CorpusGraph:
    """Â = D^-½ (A + the self loops) D^-½, as its blocks."""

    among_hubs: sparse.csr_array
    """[hubs, hubs], self loops included."""
    links: Links
    hub_degrees: np.ndarray

    @classmethod
    def of(
        cls,
        among_hubs: sparse.csr_array,
        of_documents: sparse.csr_array,
        document_loop: float = 1.0,
        hub_loop_share: float = 0.0,
    ) -> Self:
        """A hub's self loop weighs 1, plus `hub_loop_share` times the sum of its other edges."""
        from_documents = of_documents.sum(0)
        loops = 1 + hub_loop_share * (among_hubs.sum(1) + from_documents)
        looped = among_hubs + sparse.diags_array(loops, dtype=np.float32, format="csr")
        degrees = (looped.sum(1) + from_documents).astype(np.float32)
        links = Links.of(of_documents, degrees, document_loop)
        return cls(_scaled(looped, degrees**-0.5, degrees**-0.5), links, degrees)

    @property
    def edges(self) -> int:
        """Undirected, without the self loops."""
        return (self.among_hubs.nnz - len(self.hub_degrees)) // 2 + self.links.to_hubs.nnz


def word_counts(documents: Documents, words: int, opening_weight: float = 1.0) -> sparse.csr_array:
    """[documents, words]. Each of a document's first `OPENING_WORDS` counts `opening_weight` times."""
    weights = np.ones(len(documents.words), np.float32)
    for index in range(OPENING_WORDS):
        weights[documents.starts[:-1][documents.lengths > index] + index] = opening_weight
    counts = sparse.csr_array((weights, documents.words, documents.starts), (len(documents), words), copy=True)
    counts.sum_duplicates()
    return counts


def recurring_pairs(documents: Documents, words: int) -> np.ndarray:
    """The ordered pairs of adjacent words that occur more than once, each as first × words + second, sorted."""
    pairs, counts = np.unique(_pairs(documents, words)[1], return_counts=True)
    return pairs[counts > 1]


def pair_counts(documents: Documents, words: int, pairs: np.ndarray) -> sparse.csr_array:
    """[documents, pairs], for some `recurring_pairs`."""
    owners, met = _pairs(documents, words)
    indices = np.searchsorted(pairs, met)
    known = np.searchsorted(pairs, met, side="right") > indices
    ones = np.ones(known.sum(), np.float32)
    return sparse.csr_array((ones, (owners[known], indices[known])), (len(documents), len(pairs)))


def _pairs(documents: Documents, words: int) -> tuple[np.ndarray, np.ndarray]:
    owners = documents.owners()
    within = owners[:-1] == owners[1:]
    return owners[:-1][within], (documents.words[:-1].astype(np.int64) * words + documents.words[1:])[within]


def inverse_frequency(counts: sparse.csr_array, smoothed: bool = True) -> np.ndarray:
    """ln(documents / those with the word). `smoothed` adds 1 to both and to the result, so that none is zero."""
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    if smoothed:
        return idf(frequency, counts.shape[0])
    return np.log(counts.shape[0] / np.maximum(frequency, 1)).astype(np.float32)


def supervised_weights(counts: sparse.csr_array, targets: np.ndarray, labels: int) -> np.ndarray:
    """[words]: the root of the Kullback–Leibler divergence of the labels of a word's documents from those of all.

    Each word's distribution is smoothed towards the prior. `targets` are as in `Examples`.
    """
    if targets.ndim == 1:
        given = sparse.csr_array((np.ones(len(targets)), targets, np.arange(len(targets) + 1)), (len(targets), labels))
    else:
        given = sparse.csr_array(targets, dtype=np.float64)
    prior = (given.sum(0) + 0.01) / (given.sum(0) + 0.01).sum()
    seen = (counts.sign().T @ given).tocoo()
    words, totals = counts.shape[1], seen.sum(1) + _PRIOR_TEXTS
    given_word = (seen.data + _PRIOR_TEXTS * prior[seen.col]) / totals[seen.row]
    divergence = np.bincount(seen.row, given_word * np.log(given_word / prior[seen.col]), words)
    # Every label that a word never met has the same ratio to its prior, so nothing need be words × labels.
    ratio, unmet = _PRIOR_TEXTS / totals, 1 - np.bincount(seen.row, prior[seen.col], words)
    return np.sqrt(divergence + unmet * ratio * np.log(ratio) + _LEAST_DIVERGENCE).astype(np.float32)


def tf_idf(counts: sparse.csr_array, idf: np.ndarray, damped: bool = False, unit: bool = True) -> sparse.csr_array:
    """`damped` takes 1 + ln(count) for the count, and `unit` gives each row that is not empty a length of 1."""
    weights = counts.copy()
    weights.data = (1 + np.log(counts.data) if damped else counts.data) * idf[counts.indices]
    weights.eliminate_zeros()
    if unit:
        weights.data /= np.repeat(np.sqrt(weights.power(2).sum(1)), np.diff(weights.indptr))
    return weights


def pmi_edges(documents: Documents, words: int, window: int, min_count: int = 1) -> sparse.csr_array:
    """[words, words], symmetric: the pointwise mutual information, where positive, of two words in a sliding window.

    They must share `min_count` windows. A document shorter than the window is one window.
    """
    per_document = np.where(documents.lengths > 0, np.maximum(documents.lengths - window + 1, 1), 0)
    firsts, windows = np.cumsum(per_document) - per_document, int(per_document.sum())
    together, at_once = sparse.csr_array((words, words), dtype=np.int32), max(1, _WINDOW_WORDS_A_CHUNK // window)
    for start in range(0, windows, at_once):
        numbers = np.arange(start, min(start + at_once, windows))
        owners = np.searchsorted(firsts, numbers, side="right") - 1
        indices = (documents.starts[owners] + numbers - firsts[owners])[:, None] + np.arange(window)
        inside = indices < documents.starts[owners + 1, None]
        starts = np.concatenate([[0], np.cumsum(inside.sum(1))]).astype(np.int32)
        present = sparse.csr_array(
            (np.ones(starts[-1], np.int32), documents.words[indices[inside]], starts), (len(numbers), words)
        )
        present = present.sign()
        together += present.T.tocsr() @ present
    alone, pairs = together.diagonal().astype(np.float64), together.tocoo()
    pmi = np.log(pairs.data * float(windows) / (alone[pairs.row] * alone[pairs.col]))
    kept = (pmi > 0) & (pairs.row != pairs.col) & (pairs.data >= min_count)
    return sparse.csr_array((pmi[kept].astype(np.float32), (pairs.row[kept], pairs.col[kept])), together.shape)


def cosine_edges(documents: Documents, features: np.ndarray, min_count: int = 1) -> sparse.csr_array:
    """[words, words], symmetric: the cosine, where positive, of two words that are adjacent `min_count` times."""
    owners, first, second = documents.owners(), documents.words[:-1], documents.words[1:]
    adjacent = (owners[:-1] == owners[1:]) & (first != second)
    first, second = first[adjacent], second[adjacent]
    ends = np.minimum(first, second), np.maximum(first, second)
    pairs = sparse.coo_array((np.ones(len(first), np.float32), ends), (len(features),) * 2).tocsr().tocoo()
    low, high = pairs.row[pairs.data >= min_count], pairs.col[pairs.data >= min_count]
    units = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    cosines = np.empty(len(low), np.float32)
    for start in range(0, len(low), _PAIRS_A_CHUNK):
        chunk = slice(start, start + _PAIRS_A_CHUNK)
        cosines[chunk] = np.einsum("ij,ij->i", units[low[chunk]], units[high[chunk]])
    positive = cosines > 0
    upper = sparse.csr_array((cosines[positive], (low[positive], high[positive])), pairs.shape)
    return upper + upper.T


def hub_edges(among_words: sparse.csr_array, topics_given_word: np.ndarray) -> sparse.csr_array:
    """[hubs, hubs]: the word–word edges, and each word's edge to its likeliest topic."""
    to_topics = _likeliest(topics_given_word)
    return sparse.block_array([[among_words, to_topics], [to_topics.T, None]], format="csr")


def document_edges(weights: sparse.csr_array, mixtures: np.ndarray) -> sparse.csr_array:
    """[documents, hubs]: TF-IDF to its words, and its likeliest topic. With no known word it has no edge."""
    has_words = np.diff(weights.indptr)[:, None] > 0
    return sparse.hstack([weights, _likeliest(mixtures * has_words)], format="csr")


def _likeliest(probabilities: np.ndarray) -> sparse.csr_array:
    """Only the largest entry of each row."""
    if not probabilities.size:
        return sparse.csr_array(probabilities.shape, dtype=np.float32)
    largest = probabilities.max(1).astype(np.float32)
    edges = sparse.csr_array((largest, probabilities.argmax(1), np.arange(len(largest) + 1)), probabilities.shape)
    edges.eliminate_zeros()
    return edges


def _scaled(matrix: sparse.csr_array, by_row: np.ndarray, by_column: np.ndarray) -> sparse.csr_array:
    weights = matrix.data * np.repeat(by_row, np.diff(matrix.indptr)) * by_column[matrix.indices]
    return sparse.csr_array((weights.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)
