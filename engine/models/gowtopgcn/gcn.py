"""The graph convolutional network (Kipf and Welling, 2017), split so that a document can receive without sending.

Hubs are the word and topic nodes. Members are the documents that are in the graph, and so send to them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from topotext.engine.models.adjacency import Block, Dropout
from topotext.engine.models.gowtopgcn.initialisation import feature_sizes, start_convolution
from topotext.engine.models.gowtopgcn.settings import GowtopgcnSettings
from topotext.engine.topology.corpus_graph import CorpusGraph, Links

_SCORES_TO_LOGITS = 8.0


@dataclass(frozen=True)
class Nodes:
    """Some documents as the network's input."""

    links: Links
    features: Tensor
    """[documents, features]"""
    ridge_scores: Tensor
    """[documents, labels], or [documents, 0] without the ridge classifier."""

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.links[rows], self.features[rows], self.ridge_scores[rows])


class Graph:
    """The blocks of Â that the hubs' states need, and the documents that send to them."""

    def __init__(self, graph: CorpusGraph, features: Tensor, ridge_scores: Tensor) -> None:
        members = len(graph.links.to_self)
        self.members = Nodes(graph.links, features[:members], ridge_scores[:members])
        self.hub_degrees = torch.as_tensor(graph.hub_degrees, device=features.device)
        self.among_hubs, self.to_documents = Block(graph.among_hubs), Block(graph.links.to_hubs)
        self.from_documents = self.to_documents.transposed


class GraphConvolution(nn.Module):
    """H' = ReLU(Â H W), plus H where it is residual and Â H where the messages skip. Both are [nodes, width]."""

    def __init__(self, settings: GowtopgcnSettings) -> None:
        super().__init__()
        self.residual, self.skip_messages = settings.residual, settings.skip_messages
        self.linear = nn.Linear(settings.width, settings.width)
        self.dropout, self.drops_hubs = Dropout(settings.dropout), settings.word_dropout
        start_convolution(self.linear, settings)

    def forward(self, messages: Tensor, own: Tensor, to_hubs: bool = False) -> Tensor:
        states = self.linear(messages if to_hubs and not self.drops_hubs else self.dropout(messages)).relu()
        states = states + own if self.residual else states
        return states + messages if self.skip_messages else states


class Gcn(nn.Module):
    """Hub states are lists with the input of each layer [hubs, width], which is all that a document needs of them."""

    def __init__(self, settings: GowtopgcnSettings, features: int, labels: int, has_ridge: bool) -> None:
        super().__init__()
        self.features, self.width, self.stacked = features, settings.width, has_ridge and settings.stacking
        self.ridge_share, self.dropout = settings.ridge_share, Dropout(settings.dropout)
        self.feature_size = feature_sizes(settings)[0]
        inputs = features + labels * self.stacked
        self.lift = nn.Linear(inputs, self.width) if self.stacked or inputs not in (0, self.width) else None
        self.layers = nn.ModuleList(GraphConvolution(settings) for _ in range(settings.layers))
        self.head = nn.Linear(self.width, labels)
        self.log_trust = nn.Parameter(torch.zeros(()))
        """The logarithm of the ridge scores' weight, which is learnt only in stacking. Runs store it by this name."""
        if self.stacked:  # It starts from the ridge classifier's answer.
            nn.init.zeros_(self.head.weight)

    def propagate(self, hubs: Tensor, graph: Graph) -> tuple[list[Tensor], list[Tensor]]:
        """Over the whole graph: the hub states, and the documents' inputs to each layer but the last."""
        states, documents = [hubs], list[Tensor]()
        for depth, layer in enumerate(self.layers[:-1]):
            if documents:
                messages = graph.to_documents @ states[-2] + _self_loops(graph.members, documents[-1])
                documents.append(self.layers[depth - 1](messages, documents[-1]))
            else:
                documents.append(self._first_states(graph.members))
            messages = graph.among_hubs @ states[-1] + graph.from_documents @ documents[-1]
            states.append(layer(messages, states[-1], to_hubs=True))
        return states, documents

    def hub_states(self, hubs: Tensor, among_hubs: Block, from_documents: list[Tensor]) -> list[Tensor]:
        """The hub states, given the documents' messages in each layer but the last."""
        states = [hubs]
        for layer, messages in zip(self.layers[:-1], from_documents, strict=True):
            states.append(layer(among_hubs @ states[-1] + messages, states[-1], to_hubs=True))
        return states

    def forward(self, hub_states: list[Tensor], documents: Nodes) -> tuple[Tensor, Tensor]:
        """The logits and last states of documents that receive from the hubs and send nothing."""
        to_documents, states = Block(documents.links.to_hubs), self._first_states(documents)
        for layer, hubs in zip(self.layers, hub_states, strict=True):
            states = layer(to_documents @ hubs + _self_loops(documents, states), states)
        logits = self.head(self.dropout(states))
        return logits + self._ridge_logits(documents) if self.stacked else logits, states

    def combined(self, logits: Tensor, documents: Nodes) -> tuple[Tensor, dict[str, Tensor]]:
        """From the network's logits to the whole model's, and each branch's own."""
        if not documents.ridge_scores.shape[1]:
            return logits, {}
        ridge = self._ridge_logits(documents)
        if self.stacked:
            return logits, {"votes": ridge}
        return logits.lerp(ridge, self.ridge_share), {"graph": logits, "votes": ridge}

    def _ridge_logits(self, documents: Nodes) -> Tensor:
        return _SCORES_TO_LOGITS * self.log_trust.exp() * (documents.ridge_scores - 0.5)

    def _first_states(self, documents: Nodes) -> Tensor:
        features = self.feature_size * documents.features
        if self.lift is None:
            return features if self.features else features.new_zeros(len(features), self.width)
        scores = [_SCORES_TO_LOGITS * documents.ridge_scores] if self.stacked else []
        return self.lift(torch.cat([self.dropout(features), *scores], 1))


def _self_loops(documents: Nodes, states: Tensor) -> Tensor:
    return torch.as_tensor(documents.links.to_self, device=states.device)[:, None] * states
