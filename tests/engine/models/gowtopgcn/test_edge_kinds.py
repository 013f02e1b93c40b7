import numpy as np
import pytest
import torch
from scipy import sparse

from tests.engine.models.gowtopgcn.test_gcn import HUBS, WORDS, build
from topotext.engine.models.gowtopgcn.corpus import BuiltGraph
from topotext.engine.models.gowtopgcn.edge_kinds import (
    heaviest_neighbours,
    hub_states_without_each,
    with_each_kind_silent,
)

WORD, TOPIC, TEXT = slice(WORDS), slice(WORDS, HUBS), slice(HUBS, -1)
BLOCKS = {
    "text-word": [(-1, WORD)],
    "text-topic": [(-1, TOPIC)],
    "self-loop": [(-1, -1)],
    "word-word": [(row, column) for row in range(WORDS) for column in range(WORDS) if row != column],
    "word-topic": [(WORD, TOPIC), (TOPIC, WORD)],
    "corpus-text": [(slice(HUBS), TEXT)],
}


@pytest.mark.parametrize("layers", [1, 2, 4])
@torch.no_grad()
def test_silencing_a_kind_of_edge_is_zeroing_its_block_of_the_dense_adjacency(layers):
    stage, adjacency = build(layers, residual=True)
    looped = adjacency + torch.eye(len(adjacency))
    normalised = looped / (looped.sum(0) * looped.sum(1, keepdim=True)).sqrt()
    among_hubs = sparse.csr_array(normalised[:HUBS, :HUBS].numpy())
    hub_states, member = stage.evaluate(stage.graph)[0], int(adjacency[HUBS:, TOPIC].sum(1).argmax())
    text = stage.graph.members[member : member + 1]
    # The new text, which comes last, has a member's edges and features. It receives, and sends nothing.
    whole = torch.block_diag(normalised, normalised[HUBS + member, HUBS + member])
    whole[-1, :HUBS] = normalised[HUBS + member, :HUBS]

    silenced = hub_states_without_each(
        stage.network, hub_states[0], BuiltGraph(stage.graph, among_hubs, *[0] * 3), WORDS
    )
    inputs = dict(with_each_kind_silent(hub_states, silenced, text, WORDS))
    assert list(inputs) == list(BLOCKS)[: 3 if layers == 1 else 6]
    for kind, given in inputs.items():
        left, states = whole.clone(), torch.cat([hub_states[0], stage.graph.members.features, text.features])
        for block in BLOCKS[kind]:
            left[block] = 0
        for layer in stage.network.layers:
            states = layer.linear(left @ states).relu() + states
        torch.testing.assert_close(stage.network(*given)[1][0], states[-1], atol=1e-4, rtol=1e-3)
        assert not torch.allclose(stage.network(hub_states, text)[1][0], states[-1], atol=1e-4, rtol=1e-3)


def test_a_words_neighbours_are_its_heaviest_edges():
    generator = np.random.default_rng(0)
    edges = generator.random((9, 9), np.float32) * (generator.random((9, 9)) < np.linspace(0, 1, 9)[:, None])
    neighbours, weights = heaviest_neighbours(sparse.csr_array(edges))
    np.testing.assert_array_equal(weights, -np.sort(-edges)[:, :4])
    np.testing.assert_array_equal(np.take_along_axis(edges, neighbours, 1)[weights > 0], weights[weights > 0])
