"""The simplicial convolution and readout of Huang et al. (2025). φ is ReLU, and each MLP is one linear layer."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter, softmax

from topotext.engine.models.message_passing.batches import ComplexBatch


class WordMessages(MessagePassing):
    """message(v) = Σ φ(MLP(h(u) + h(e))) over the edges e between v and a word u. A self edge counts once.

    Takes words [words, width] and edges [edges, width]; gives [words, width].
    """

    def __init__(self, width: int) -> None:
        super().__init__(aggr="sum")
        self.incoming = nn.Linear(width, width)

    def forward(self, words: Tensor, edges: Tensor, batch: ComplexBatch) -> Tensor:
        index, count = batch.edge_index, batch.edge_count
        unless_self = count * (index[0] != index[1])[:, None]
        arriving = self.propagate(index, h=words, edges=edges, count=count, leaving=False)
        return arriving + self.propagate(index.flip(0), h=words, edges=edges, count=unless_self, leaving=True)

    def message(self, h_j: Tensor, edges: Tensor, count: Tensor, leaving: bool) -> Tensor:
        return count * self.incoming(h_j + edges).relu()


class EdgeMessages(nn.Module):
    """message(e) = Σ φ(MLP(h(e′) + h(τ))) over the other edges e′ that share a word with e.

    τ is the triangle that the two span, and h(τ) is zero where there is none. Listing the pairs is quadratic in a
    word's degree, so the triangle-free sum is gathered at each word, and only pairs with a triangle are corrected.
    Gives [edges, width].
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mlp = nn.Linear(width, width)

    def forward(self, words: Tensor, edges: Tensor, triangles: Tensor, batch: ComplexBatch) -> Tensor:
        (source, target), count = batch.edge_index, batch.edge_count
        is_link = (source != target)[:, None]
        linear = self.mlp(edges)
        sent = linear.relu()
        all_sent = count * sent
        at_word = scatter(all_sent, source, dim_size=len(words)).index_add_(0, target, all_sent * is_link)
        # Edges parallel to e arrive through both of its words, and e is not its own neighbour.
        parallel = scatter(all_sent, batch.edge_bundle, dim_size=len(edges)).index_select(0, batch.edge_bundle)
        message = at_word.index_select(0, source) + is_link * (at_word.index_select(0, target) - parallel) - sent

        receiver, sender = batch.pair_index
        without = linear.index_select(0, sender)
        with_triangle = without + (triangles @ self.mlp.weight.T).index_select(0, batch.pair_type)
        # In place: on MPS, `index_add` returns uninitialised memory when there is no triangle.
        return message.index_add_(0, receiver, count[sender] * (with_triangle.relu() - without.relu()))


class SimplicialLayer(nn.Module):
    """h ← GRU(message, h) for words and for edges, both from the previous layer's states; or h ← h + message."""

    def __init__(self, width: int, gru: bool, has_edges: bool) -> None:
        super().__init__()
        self.word_messages = WordMessages(width) if has_edges else None
        self.edge_messages = EdgeMessages(width) if has_edges else None
        self.word_update = nn.GRUCell(width, width) if gru else torch.add
        self.edge_update = nn.GRUCell(width, width) if gru and has_edges else torch.add

    def forward(self, words: Tensor, edges: Tensor, triangles: Tensor, batch: ComplexBatch) -> tuple[Tensor, Tensor]:
        if self.word_messages is None or self.edge_messages is None:
            return self.word_update(torch.zeros_like(words), words), edges
        return (
            self.word_update(self.word_messages(words, edges, batch), words),
            self.edge_update(self.edge_messages(words, edges, triangles, batch), edges),
        )


class Readout(nn.Module):
    """α = softmax(tanh(W₁h)·w₂) within each text. Gives Σ αh [texts, width] and α [states].

    `prior` [states] is added inside the softmax: the log of a merged edge's count makes it stand for its copies.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(width, width, bias=False), nn.Tanh(), nn.Linear(width, 1, bias=False))

    def forward(self, states: Tensor, text: Tensor, size: int, prior: Tensor | float = 0) -> tuple[Tensor, Tensor]:
        attention = softmax(self.score(states).squeeze(1) + prior, text, num_nodes=size)
        return scatter(attention[:, None] * states, text, dim_size=size), attention
