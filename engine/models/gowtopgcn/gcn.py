"""The graph convolutional network (Kipf and Welling, 2017), split so that a document can receive without sending."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch_geometric import EdgeIndex

from topotext.engine.topology.corpus_graph import CorpusGraph, Links

warnings.filterwarnings("ignore", "Sparse (CSR tensor support is in beta|invariant checks are implicitly disabled)")

_VOTES_TO_LOG_ODDS = 8.0


@dataclass(frozen=True)
class Block:
    """A block of Â [targets, sources] on the device. `block @ states` passes the messages."""

    index: EdgeIndex
    weights: Tensor

    @classmethod
    def of(cls, matrix: sparse.csr_array, device: torch.device) -> Self:
        targets = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        ends = torch.as_tensor(np.stack([targets, matrix.indices]), device=device)
        # By row: torch-geometric 2.8's by-column product, which MessagePassing uses, has a gradient only when square.
        index = EdgeIndex(ends, sparse_size=matrix.shape, sort_order="row")
        return cls(index, torch.as_tensor(matrix.data, device=device))

    def __matmul__(self, states: Tensor) -> Tensor:
        return self.index.matmul(states, self.weights)


@dataclass(frozen=True)
class Nodes:
    """Some documents as the network meets them."""

    links: Links
    features: Tensor
    """[documents, features]"""
    votes: Tensor
    """[documents, labels], or [documents, 0] without votes."""

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.links[rows], self.features[rows], self.votes[rows])


class Graph:
    """The blocks of Â that the hubs' states need, and the documents that send to them."""

    def __init__(self, graph: CorpusGraph, features: Tensor, votes: Tensor) -> None:
        members, device = len(graph.links.to_self), features.device
        self.members = Nodes(graph.links, features[:members], votes[:members])
        self.among_hubs = Block.of(graph.among_hubs, device)
        self.from_documents = Block.of(graph.links.to_hubs.T.tocsr(), device)

    @cached_property
    def to_documents(self) -> Block:
        return Block.of(self.members.links.to_hubs, self.members.features.device)


class GraphConvolution(nn.Module):
    """H' = ReLU(Â H W), plus H where it is residual. `heard` is Â H [nodes, width] and `own` is H."""

    def __init__(self, width: int, residual: bool, dropout: float) -> None:
        super().__init__()
        self.residual = residual
        self.linear = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        nn.init.kaiming_normal_(self.linear.weight, nonlinearity="relu")

    def forward(self, heard: Tensor, own: Tensor) -> Tensor:
        states = self.linear(self.dropout(heard)).relu()
        return states + own if self.residual else states


class Gcn(nn.Module):
    """Hub states are lists with the input of each layer [hubs, width], which is all that a document needs of them."""

    def __init__(
        self, features: int, votes: int, labels: int, width: int, layers: int, residual: bool, dropout: float
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.features = features
        self.lift = nn.Linear(features + votes, width) if features + votes > width else None
        self.layers = nn.ModuleList(GraphConvolution(width, residual, dropout) for _ in range(layers))
        self.head = nn.Linear(width, labels)
        self.log_trust = nn.Parameter(torch.zeros(()))
        if votes:  # It begins at the votes' answer and learns what they miss.
            nn.init.zeros_(self.head.weight)

    def propagate(self, hubs: Tensor, graph: Graph) -> tuple[list[Tensor], list[Tensor]]:
        """Over the whole graph: the hub states, and what the documents sent in each layer but the last."""
        states, sent = [hubs], list[Tensor]()
        for depth, layer in enumerate(self.layers[:-1]):
            if sent:
                heard = graph.to_documents @ states[-2] + _own_share(graph.members, sent[-1])
                sent.append(self.layers[depth - 1](heard, sent[-1]))
            else:
                sent.append(self._first_states(graph.members))
            states.append(layer(graph.among_hubs @ states[-1] + graph.from_documents @ sent[-1], states[-1]))
        return states, sent

    def hub_states(self, hubs: Tensor, among_hubs: Block, from_documents: list[Tensor]) -> list[Tensor]:
        """The hub states, given what they hear from documents in each layer but the last."""
        states = [hubs]
        for layer, heard in zip(self.layers[:-1], from_documents, strict=True):
            states.append(layer(among_hubs @ states[-1] + heard, states[-1]))
        return states

    def forward(self, hub_states: list[Tensor], documents: Nodes) -> tuple[Tensor, Tensor]:
        """The logits and last states of documents that receive from the hubs and send nothing."""
        to_documents, states = (
            Block.of(documents.links.to_hubs, documents.features.device),
            self._first_states(documents),
        )
        for layer, hubs in zip(self.layers, hub_states, strict=True):
            states = layer(to_documents @ hubs + _own_share(documents, states), states)
        logits = self.head(self.dropout(states))
        return logits + self.vote_logits(documents) if documents.votes.shape[1] else logits, states

    def vote_logits(self, documents: Nodes) -> Tensor:
        return _VOTES_TO_LOG_ODDS * self.log_trust.exp() * (documents.votes - 0.5)

    def _first_states(self, documents: Nodes) -> Tensor:
        if self.lift is None:
            return documents.features
        return self.lift(torch.cat([self.dropout(documents.features), _VOTES_TO_LOG_ODDS * documents.votes], 1))


def _own_share(documents: Nodes, states: Tensor) -> Tensor:
    return torch.as_tensor(documents.links.to_self, device=states.device)[:, None] * states
