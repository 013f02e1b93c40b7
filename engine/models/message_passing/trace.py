"""One text's pass through the layers, with each sum taken apart into the messages that make it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from topotext.engine.models.message_passing.batches import ComplexBatch
from topotext.engine.models.message_passing.branches import SimplicialBranch
from topotext.engine.models.message_passing.extra_layers import EdgeAndWordMessages
from topotext.engine.models.message_passing.layers import EdgeMessages, SimplicialLayer, WordMessages
from topotext.engine.models.message_passing.words import WordBatch
from topotext.engine.records.complexes import EdgeKind
from topotext.engine.records.layers import Message, Update
from topotext.engine.topology.complex import EDGE_KINDS

MOST_MESSAGES = 12
"""Listed for each receiver. The pairs of edges at a word are quadratic in its degree."""

_Received = tuple[list[Message], int]
"""The strongest messages, and how many more there are."""


@torch.no_grad()
def trace(branch: SimplicialBranch, batch: ComplexBatch, word_batch: WordBatch) -> list[list[Update]]:
    """Each layer's updates, for a batch of one text."""
    words, edges = branch.first_states(batch, word_batch)
    triangles, layers = branch.triangle_types, []
    each_word = [((word,), None) for word in range(len(words))]
    for layer in branch.layers:
        assert isinstance(layer, SimplicialLayer)
        if layer.word_messages is None or layer.edge_messages is None:
            nothing: list[_Received] = [([], 0)] * len(words)
            layers.append(_updates(each_word, nothing, torch.zeros_like(words), words, layer.word_update))
        else:
            to_words = list(_to_words(layer.word_messages, words, edges, batch))
            to_edges = list(_to_edges(layer.edge_messages, words, edges, triangles, batch))
            word_sums = layer.word_messages(words, edges, batch)
            edge_sums = layer.edge_messages(words, edges, triangles, batch)
            layers.append(
                _updates(each_word, to_words, word_sums, words, layer.word_update)
                + _updates(_edges_of(batch), to_edges, edge_sums, edges, layer.edge_update)
            )
        words, edges = layer(words, edges, triangles, batch)
    return layers


def _updates(
    receivers: Sequence[tuple[tuple[int, ...], EdgeKind | None]],
    received: list[_Received],
    sums: Tensor,
    states: Tensor,
    update: object,
) -> list[Update]:
    gates = _gates(update, sums, states).tolist() if isinstance(update, nn.GRUCell) else [None] * len(states)
    return [
        Update(*receiver, *messages, strength, gate)
        for receiver, messages, strength, gate in zip(receivers, received, sums.sum(1).tolist(), gates, strict=True)
    ]


def _gates(gru: nn.GRUCell, messages: Tensor, states: Tensor) -> Tensor:
    """h′ = (1 − z)·candidate + z·h. torch stacks the weights of the reset gate, of z and of the candidate."""
    both = messages @ gru.weight_ih.T + gru.bias_ih + states @ gru.weight_hh.T + gru.bias_hh
    return (1 - both.chunk(3, dim=1)[1].sigmoid()).mean(1)


def _edges_of(batch: ComplexBatch) -> list[tuple[tuple[int, ...], EdgeKind]]:
    kinds = batch.edge_kind.tolist()
    return [(tuple(ends), EDGE_KINDS[kind]) for ends, kind in zip(batch.edge_index.T.tolist(), kinds, strict=True)]


def _to_words(module: WordMessages, words: Tensor, edges: Tensor, batch: ComplexBatch) -> Iterator[_Received]:
    (sources, targets), counts = batch.edge_index, batch.edge_count
    along = module.message(words[sources], edges, counts, leaving=False).sum(1).tolist()
    against = module.message(words[targets], edges, counts, leaving=True).sum(1).tolist()
    received: list[list[Message]] = [[] for _ in words]
    for edge, ((ends, kind), copies) in enumerate(zip(_edges_of(batch), counts[:, 0].int().tolist(), strict=True)):
        source, target = ends
        received[target].append(Message((source,), ends, kind, copies, along[edge]))
        if source != target:
            received[source].append(Message((target,), ends, kind, copies, against[edge]))
    return (_strongest(messages, len(messages)) for messages in received)


def _to_edges(
    module: EdgeMessages, words: Tensor, edges: Tensor, triangles: Tensor, batch: ComplexBatch
) -> Iterator[_Received]:
    """Without a triangle, an edge sends all its neighbours the same, so only each word's strongest are looked at."""
    listed, counts = _edges_of(batch), batch.edge_count[:, 0].int().tolist()
    alone, bundles = module.mlp(edges).relu().sum(1).tolist(), batch.edge_bundle.tolist()
    spanning = module.mlp(edges[batch.pair_index[1]] + triangles[batch.pair_type]).relu().sum(1)
    with_triangle: dict[int, dict[int, float]] = defaultdict(dict)
    for (receiver, sender), strength in zip(batch.pair_index.T.tolist(), spanning.tolist(), strict=True):
        with_triangle[receiver][sender] = strength
    from_words = module.from_words(words, batch).sum(1).tolist() if isinstance(module, EdgeAndWordMessages) else []
    at_word: list[list[int]] = [[] for _ in words]
    for edge in sorted(range(len(listed)), key=lambda edge: -alone[edge] * counts[edge]):
        for word in set(listed[edge][0]):
            at_word[word].append(edge)
    parallel = Counter(bundles)

    for edge, ((source, target), _) in enumerate(listed):
        spanned, most = with_triangle[edge], MOST_MESSAGES + 1 + len(with_triangle[edge])
        messages = [Message((), (), None, 1, from_words[edge])] if from_words else []
        # Parallel edges are at both of its words. An edge gets messages from its copies, not from itself.
        count = len(messages) + len(at_word[source]) - (counts[edge] == 1)
        count += 0 if source == target else len(at_word[target]) - parallel[bundles[edge]]
        for sender in sorted({*at_word[source][:most], *at_word[target][:most], *spanned}):
            (ends, kind), copies = listed[sender], counts[sender] - (sender == edge)
            triangle = tuple(sorted({source, target, *ends})) if sender in spanned else ()
            if copies:
                messages.append(Message(ends, triangle, kind, copies, copies * spanned.get(sender, alone[sender])))
        yield _strongest(messages, count)


def _strongest(messages: list[Message], count: int) -> _Received:
    kept = sorted(messages, key=lambda message: -message.strength)[:MOST_MESSAGES]
    return kept, count - len(kept)
