import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric.nn import GCNConv
from torch_geometric.utils import dense_to_sparse

from topotext.engine.models.gowtopgcn.gcn import Gcn, Graph
from topotext.engine.models.gowtopgcn.graph_stage import GraphStage
from topotext.engine.topology.corpus_graph import CorpusGraph

WORDS, HUBS, DOCUMENTS, WIDTH = 7, 9, 6, 4


def build(layers, residual=False):
    """A stage on a random graph, and that graph's dense adjacency."""
    torch.manual_seed(0)
    upper = (torch.rand(HUBS + DOCUMENTS, HUBS + DOCUMENTS) - 0.5).relu().triu(1)
    upper[HUBS:, HUBS:] = 0
    adjacency = upper + upper.T
    blocks = (sparse.csr_array(block.numpy()) for block in adjacency[:, :HUBS].split([HUBS, DOCUMENTS]))
    graph = Graph(CorpusGraph.of(*blocks), torch.randn(DOCUMENTS, WIDTH), torch.zeros(DOCUMENTS, 0))
    network = Gcn(WIDTH, 0, 3, WIDTH, layers, residual, dropout=0)
    return GraphStage(network, graph, torch.randn(WORDS, WIDTH), torch.rand(HUBS - WORDS, WORDS)), adjacency


def dense_logits(stage, adjacency, silent=()):
    looped = adjacency + torch.eye(len(adjacency))
    normalised = looped / (looped.sum(0) * looped.sum(1, keepdim=True)).sqrt()
    normalised[:HUBS, [HUBS + document for document in silent]] = 0
    states = torch.cat([stage.hubs(), stage.graph.members.features])
    for layer in stage.network.layers:
        states = layer.linear(normalised @ states).relu() + layer.residual * states
    return stage.network.head(states[HUBS:])


@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize("layers", [1, 2, 3, 4])
def test_logits_and_gradients_match_a_dense_reference(layers, residual):
    stage, adjacency = build(layers, residual)
    logits, _ = stage.network(stage.network.propagate(stage.hubs(), stage.graph)[0], stage.graph.members)
    expected = dense_logits(stage, adjacency)
    torch.testing.assert_close(logits, expected)
    weights = [stage.projection.weight, stage.network.layers[0].linear.weight]
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), weights) for each in (logits, expected)))


def test_the_layers_are_torch_geometrics_gcnconv():
    stage, adjacency = build(layers=3)
    states = torch.cat([stage.hubs(), stage.graph.members.features])
    for layer in stage.network.layers:
        reference = GCNConv(WIDTH, WIDTH)
        reference.load_state_dict({"lin.weight": layer.linear.weight, "bias": layer.linear.bias})
        states = reference(states, *dense_to_sparse(adjacency)).relu()
    torch.testing.assert_close(stage.network(stage.settle(stage.graph)[0], stage.graph.members)[1], states[HUBS:])


@pytest.mark.parametrize("layers", [2, 3])
def test_a_batch_receives_without_sending(layers):
    stage, adjacency = build(layers, residual=True)
    rows = np.array([4, 1])
    stage.listen()
    logits, _ = stage.network(stage.withholding(rows), stage.graph.members[rows])
    torch.testing.assert_close(logits, dense_logits(stage, adjacency, silent=rows)[rows])
    assert not torch.allclose(logits, dense_logits(stage, adjacency)[rows], atol=1e-3)
