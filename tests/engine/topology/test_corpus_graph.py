from itertools import permutations
from math import log, sqrt

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import entropy

from topotext.engine.topology import corpus_graph
from topotext.engine.topology.corpus_graph import CorpusGraph, Links
from topotext.engine.topology.vocabulary import Documents, Vocabulary

WORDS = ["cat", "dog", "fish", "bird"]
VOCABULARY = Vocabulary(WORDS, WORDS, "english")
DOCUMENTS = VOCABULARY.documents(["The cat and the dog, a cat", "fish, dog", "bird bird fish"])
FEATURES = np.array([[1, 0], [3, 4], [0, 2], [1, -1]], np.float32)
GIVEN_WORD = np.array([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8], [0.3, 0.7]], np.float32)
MIXTURES = np.array([[0.75, 0.25], [0.45, 0.55], [0.05, 0.95]], np.float32)
NODES = [*WORDS, "t0", "t1", "d0", "d1", "d2"]

# Worked by hand. cat and bird are in one document of three, and dog and fish in two.
RARE, COMMON = 1 + log(4 / 2), 1 + log(4 / 3)
LENGTH = sqrt(4 * RARE**2 + COMMON**2)
EDGES = {
    # bird–fish has a negative cosine, and cat–fish and dog–bird meet only across documents.
    ("cat", "dog"): 0.6,
    ("dog", "fish"): 0.8,
    ("cat", "t0"): 0.9,
    ("dog", "t0"): 0.6,
    ("fish", "t1"): 0.8,
    ("bird", "t1"): 0.7,
    ("d0", "cat"): 2 * RARE / LENGTH,
    ("d0", "dog"): COMMON / LENGTH,
    ("d1", "dog"): sqrt(0.5),
    ("d1", "fish"): sqrt(0.5),
    ("d2", "bird"): 2 * RARE / LENGTH,
    ("d2", "fish"): COMMON / LENGTH,
    ("d0", "t0"): 0.75,
    ("d1", "t1"): 0.55,
    ("d2", "t1"): 0.95,
}


def built_graph(*loops):
    counts = corpus_graph.word_counts(DOCUMENTS, 4)
    weights = corpus_graph.tf_idf(counts, corpus_graph.inverse_frequency(counts))
    among_hubs = corpus_graph.hub_edges(corpus_graph.cosine_edges(DOCUMENTS, FEATURES), GIVEN_WORD)
    return CorpusGraph.of(among_hubs, corpus_graph.document_edges(weights, MIXTURES), *loops)


@pytest.mark.parametrize(("document_loop", "hub_loop_share"), [(1, 0), (0.01, 2)])
def test_a_tiny_corpus_has_the_graph_worked_by_hand(document_loop, hub_loop_share):
    graph, adjacency = built_graph(document_loop, hub_loop_share), np.zeros((len(NODES), len(NODES)))
    for ends, weight in EDGES.items():
        first, second = map(NODES.index, ends)
        adjacency[first, second] = adjacency[second, first] = weight
    is_hub = np.arange(len(NODES)) < len(graph.hub_degrees)
    adjacency += np.diag(np.where(is_hub, 1 + hub_loop_share * adjacency.sum(1), document_loop))
    degrees = adjacency.sum(1)
    links = graph.links.to_hubs.toarray()
    built = np.block([[graph.among_hubs.toarray(), links.T], [links, np.diag(graph.links.to_self)]])
    np.testing.assert_allclose(built, adjacency / np.sqrt(np.outer(degrees, degrees)), atol=1e-6)
    assert graph.edges == len(EDGES)


def test_a_new_text_leaves_the_degrees_as_they_were():
    graph = built_graph()
    weights = sparse.csr_array(np.array([[1, 0, 0, 0], [0, 0, 0, 0]], np.float32))
    links = Links.of(corpus_graph.document_edges(weights, MIXTURES[:2]), graph.hub_degrees)
    cat = 1 + 0.6 + 0.9 + 2 * RARE / LENGTH
    assert links.to_hubs[0, 0] == pytest.approx(1 / sqrt(2.75 * cat))
    assert links.to_self.tolist() == pytest.approx([1 / 2.75, 1])
    assert links.to_hubs[[1]].nnz == 0


def test_a_pair_must_be_adjacent_often_enough():
    assert corpus_graph.cosine_edges(DOCUMENTS, FEATURES, min_count=2).nonzero()[0].tolist() == [0, 1]


def test_opening_words_count_for_more():
    counts = corpus_graph.word_counts(VOCABULARY.documents(["cat " * 11 + "dog", "dog"]), 4, opening_weight=3)
    assert counts.toarray()[:, :2].tolist() == [[31, 1], [0, 3]]


def test_pairs_are_ordered_recur_and_stay_within_a_document():
    pairs = corpus_graph.recurring_pairs(VOCABULARY.documents(["dog fish", "cat dog fish", "cat"]), 4)
    assert pairs.tolist() == [1 * 4 + 2]
    new = VOCABULARY.documents(["fish dog", "fish", "dog fish dog fish", "bird bird"])
    assert corpus_graph.pair_counts(new, 4, pairs).toarray().tolist() == [[0], [0], [2], [0]]


@pytest.mark.parametrize(("window", "min_count"), [(2, 2), (4, 1), (20, 1)])
def test_pmi_edges_match_a_loop_over_the_windows(window, min_count, monkeypatch):
    monkeypatch.setattr(corpus_graph, "_WINDOW_WORDS_A_CHUNK", 25)
    generator = np.random.default_rng(0)
    texts = [generator.integers(8, size=length) for length in (0, 9, 1, 0, 3, 14, 4, 30, 2, 0)]
    documents = Documents(np.concatenate(texts).astype(np.int32), np.cumsum([0, *map(len, texts)]))
    windows = [set(t[at : at + window]) for t in texts if len(t) for at in range(max(len(t) - window + 1, 1))]
    expected = np.zeros((9, 9))
    for first, second in permutations(range(8), 2):
        one, other, both = (sum(words <= each for each in windows) for words in ({first}, {second}, {first, second}))
        if both >= min_count:
            expected[first, second] = max(log(both * len(windows) / (one * other)), 0)
    assert expected.any()
    np.testing.assert_allclose(corpus_graph.pmi_edges(documents, 9, window, min_count).toarray(), expected, atol=1e-6)


@pytest.mark.parametrize("multi_label", [False, True])
def test_supervised_weights_are_the_root_of_a_divergence(multi_label):
    generator = np.random.default_rng(0)
    counts = generator.poisson(0.2, (20, 6)) * [1, 1, 1, 1, 1, 0]
    given = generator.random((20, 4)) < 0.3 if multi_label else np.eye(4)[generator.integers(3, size=20)]
    prior = (given.sum(0) + 0.01) / (given.sum(0) + 0.01).sum()
    expected = [sqrt(entropy(given[column > 0].sum(0) + 3 * prior, prior) + 0.02) for column in counts.T]
    targets = given.astype(np.float32) if multi_label else given.argmax(1)
    weights = corpus_graph.supervised_weights(sparse.csr_array(counts), targets, 4)
    np.testing.assert_allclose(weights, expected, atol=1e-6)
