import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric.nn import GCNConv
from torch_geometric.utils import dense_to_sparse

from topotext.engine.models.gowtopgcn.gcn import Gcn, Graph
from topotext.engine.models.gowtopgcn.graph_stage import GraphStage, HubFeatures
from topotext.engine.models.gowtopgcn.settings import GowtopgcnSettings
from topotext.engine.topology.corpus_graph import CorpusGraph

WORDS, HUBS, DOCUMENTS, WIDTH = 7, 9, 6, 4


def build(layers, residual=False, skip_messages=False, **values):
    """A stage on a random graph, and that graph's dense adjacency."""
    torch.manual_seed(0)
    upper = (torch.rand(HUBS + DOCUMENTS, HUBS + DOCUMENTS) - 0.5).relu().triu(1)
    upper[HUBS:, HUBS:] = 0
    adjacency = upper + upper.T
    blocks = (sparse.csr_array(block.numpy()) for block in adjacency[:, :HUBS].split([HUBS, DOCUMENTS]))
    graph = Graph(CorpusGraph.of(*blocks), torch.randn(DOCUMENTS, WIDTH), torch.zeros(DOCUMENTS, 0))
    values = {"dropout": 0, "word_embeddings": True} | values
    settings = GowtopgcnSettings(width=WIDTH, layers=layers, residual=residual, skip_messages=skip_messages, **values)
    hubs = HubFeatures(None, torch.rand(HUBS - WORDS, WORDS), settings)
    return GraphStage(Gcn(settings, WIDTH, 3, has_ridge=False), hubs, graph), adjacency


def dense_logits(stage, adjacency, silent=()):
    looped = adjacency + torch.eye(len(adjacency))
    normalised = looped / (looped.sum(0) * looped.sum(1, keepdim=True)).sqrt()
    normalised[:HUBS, [HUBS + document for document in silent]] = 0
    states = torch.cat([stage.hubs(stage.graph.hub_degrees), stage.graph.members.features])
    for layer in stage.network.layers:
        messages = normalised @ states
        states = layer.linear(messages).relu() + layer.residual * states + layer.skip_messages * messages
    return stage.network.head(states[HUBS:])


@pytest.mark.parametrize(("residual", "skip_messages"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("layers", [1, 2, 3, 4])
def test_logits_and_gradients_match_a_dense_reference(layers, residual, skip_messages):
    stage, adjacency = build(layers, residual, skip_messages)
    logits, _ = stage.network(stage.propagate(stage.graph)[0], stage.graph.members)
    expected = dense_logits(stage, adjacency)
    torch.testing.assert_close(logits, expected)
    weights = [stage.hubs.projection.weight, stage.hubs.embeddings, stage.network.layers[0].linear.weight]
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), weights) for each in (logits, expected)))


def test_the_layers_are_torch_geometrics_gcnconv():
    stage, adjacency = build(layers=3)
    states = torch.cat([stage.hubs(stage.graph.hub_degrees), stage.graph.members.features])
    for layer in stage.network.layers:
        reference = GCNConv(WIDTH, WIDTH)
        reference.load_state_dict({"lin.weight": layer.linear.weight, "bias": layer.linear.bias})
        states = reference(states, *dense_to_sparse(adjacency)).relu()
    torch.testing.assert_close(stage.network(stage.evaluate(stage.graph)[0], stage.graph.members)[1], states[HUBS:])


@pytest.mark.parametrize("layers", [2, 3])
def test_a_batch_receives_without_sending(layers):
    stage, adjacency = build(layers, residual=True)
    rows = np.array([4, 1])
    stage.refresh_messages()
    logits, _ = stage.network(stage.hub_states_without(rows), stage.graph.members[rows])
    torch.testing.assert_close(logits, dense_logits(stage, adjacency, silent=rows)[rows])
    assert not torch.allclose(logits, dense_logits(stage, adjacency)[rows], atol=1e-3)


@pytest.mark.parametrize("word_dropout", [False, True])
def test_dropout_always_falls_on_documents_and_on_words_only_when_asked(word_dropout):
    stage, _ = build(2, dropout=0.5, word_dropout=word_dropout)
    steady = stage.evaluate(stage.graph)[0]
    assert torch.equal(stage.propagate(stage.graph)[0][1], steady[1]) != word_dropout
    assert not torch.equal(*(stage.network(steady, stage.graph.members)[1] for _ in range(2)))
