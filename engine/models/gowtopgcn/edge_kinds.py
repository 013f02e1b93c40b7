"""What each kind of edge gives a text: the network runs again while the edges of that kind carry nothing.

The degrees stay as they were, so every other message keeps its weight.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from topotext.engine.models.adjacency import Block
from topotext.engine.models.gowtopgcn.corpus import BuiltGraph
from topotext.engine.models.gowtopgcn.gcn import Gcn, Nodes
from topotext.engine.records.explanations import CorpusEdgeKind
from topotext.engine.topology.corpus_graph import Links

_NEIGHBOURS = 4


def heaviest_neighbours(among_words: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each word's neighbours and their weights [words, a few], heaviest first. A word with fewer has weights of 0."""
    edges, shape = among_words.tocoo(), (among_words.shape[0], _NEIGHBOURS)
    order = np.lexsort((-edges.data, edges.row))
    ranks = np.arange(len(order)) - among_words.indptr[edges.row[order]]
    order, ranks = order[ranks < _NEIGHBOURS], ranks[ranks < _NEIGHBOURS]
    neighbours, weights = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    neighbours[edges.row[order], ranks], weights[edges.row[order], ranks] = edges.col[order], edges.data[order]
    return neighbours, weights


@torch.no_grad()
def hub_states_without_each(
    network: Gcn, hubs: Tensor, built: BuiltGraph, words: int
) -> dict[CorpusEdgeKind, np.ndarray]:
    """[layers − 1, hubs, width] for each kind of edge that ends at a hub. A run keeps these, and not the graph."""
    if len(network.layers) == 1:
        return {}
    edges = built.among_hubs.tocoo()
    word_ends = (edges.row < words).astype(int) + (edges.col < words)
    among_hubs: dict[CorpusEdgeKind, np.ndarray] = {
        "word-word": (word_ends == 2) & (edges.row != edges.col),
        "word-topic": word_ends == 1,
    }
    graphs = {}
    for kind, silent in among_hubs.items():
        if silent.any():
            graphs[kind] = copy(built.graph)
            graphs[kind].among_hubs = Block(sparse.csr_array((edges.data * ~silent, edges.coords), edges.shape))
    if (from_texts := built.graph.members.links.to_hubs.T).nnz:
        graphs["corpus-text"] = copy(built.graph)
        graphs["corpus-text"].from_documents = Block(from_texts * 0)
    return {
        kind: torch.stack(network.propagate(hubs, graph)[0][1:]).half().cpu().numpy() for kind, graph in graphs.items()
    }


def with_each_kind_silent(
    hub_states: list[Tensor], silenced: Mapping[CorpusEdgeKind, np.ndarray], text: Nodes, words: int
) -> Iterator[tuple[CorpusEdgeKind, tuple[list[Tensor], Nodes]]]:
    """The network's input without each kind of edge that reaches the text. `silenced` is `hub_states_without_each`."""
    to_hubs, to_self = text.links.to_hubs, text.links.to_self
    own: dict[CorpusEdgeKind, np.ndarray] = {
        "text-word": to_hubs.indices < words,
        "text-topic": to_hubs.indices >= words,
    }
    for kind, silent in own.items():
        if silent.any():
            left = sparse.csr_array((to_hubs.data * ~silent, to_hubs.indices, to_hubs.indptr), to_hubs.shape)
            yield kind, (hub_states, replace(text, links=Links(left, to_self)))
    yield "self-loop", (hub_states, replace(text, links=Links(to_hubs, 0 * to_self)))
    # Only the hubs that the text links to are brought to full precision.
    first, linked = hub_states[0], to_hubs.indices.astype(np.int64)
    for kind, states in silenced.items() if len(linked) else ():
        later = torch.as_tensor(states[:, linked]).to(first)
        yield kind, ([first[linked], *later], replace(text, links=Links(to_hubs[:, linked], to_self)))
