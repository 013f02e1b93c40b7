"""C-SCN's two branches, the first of which is SCN, and the contrast between them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from topotext.engine.models.message_passing.batches import ComplexBatch
from topotext.engine.models.message_passing.layers import Readout, SimplicialLayer
from topotext.engine.models.message_passing.settings import ScnSettings
from topotext.engine.models.message_passing.words import WordBatch, Words, WordStates
from topotext.engine.topology.complex import EDGE_KINDS, TRIANGLE_TYPES

# Between a unit vector, which learns too slowly, and unit variance, which overfits twenty texts in an epoch.
_ENCODED_STD = 0.4


class Branch(NamedTuple):
    logits: Tensor
    """[texts, labels]."""
    vectors: Tensor
    """Z [texts, size], which the contrast aligns."""
    word_attention: Tensor | None = None
    edge_attention: Tensor | None = None


class SimplicialBranch(nn.Module):
    """Words, typed edges and typed triangles through the layers, to Σα h(word) ⊕ Σα h(edge), to class scores."""

    def __init__(self, settings: ScnSettings, words: Words, labels: int) -> None:
        super().__init__()
        width, joint_width, has_edges = settings.width, settings.joint_width, settings.max_dim > 0
        self.word_states = WordStates(words, width, not settings.word_evidence, settings.initial_weights == "scaled")
        self.edge_types = nn.Parameter(torch.randn(len(EDGE_KINDS) if has_edges else 0, width))
        self.triangle_types = nn.Parameter(torch.randn(TRIANGLE_TYPES if settings.max_dim == 2 else 0, width))
        self.layers = nn.ModuleList(
            SimplicialLayer(width, settings.update == "gru", has_edges) for _ in range(settings.layers)
        )
        self.word_readout = Readout(width)
        self.edge_readout = Readout(width) if has_edges else None
        self.word_dropout = nn.Dropout(settings.dropout * settings.word_dropout)
        self.dropout = nn.Dropout(settings.dropout)
        pooled = width * (1 + has_edges)
        self.projection = nn.Linear(pooled, joint_width) if joint_width else nn.Identity()
        self.head = nn.Linear(joint_width or pooled, labels)

    def first_states(self, batch: ComplexBatch, word_batch: WordBatch) -> tuple[Tensor, Tensor]:
        """Of the words, and of the edges."""
        return self.word_dropout(self.word_states(word_batch)), self.edge_types.index_select(0, batch.edge_kind)

    def forward(self, batch: ComplexBatch, word_batch: WordBatch, prior: Tensor | float = 0) -> Branch:
        words, edges = self.first_states(batch, word_batch)
        for layer in self.layers:
            words, edges = layer(words, edges, self.triangle_types, batch)
        pooled, word_attention = self.word_readout(words, batch.word_text, batch.size, prior)
        edge_attention = None
        if self.edge_readout:
            copies = batch.edge_count.squeeze(1).log()
            pooled_edges, edge_attention = self.edge_readout(edges, batch.edge_text, batch.size, copies)
            pooled = torch.cat([pooled, pooled_edges], dim=1)
        vectors = self.projection(self.dropout(pooled))
        return Branch(self.head(vectors), vectors, word_attention, edge_attention)


class TransformerBranch(nn.Module):
    """Z = Linear(the transformer's vector), to class scores."""

    def __init__(self, size: int, joint_width: int, labels: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.projection = nn.Linear(size, joint_width)
        self.head = nn.Linear(joint_width, labels)
        self.centre = nn.Buffer(torch.zeros(size))
        self.scale = nn.Buffer(torch.ones(()))

    def standardise(self, encoded: Tensor) -> None:
        """Some frozen encoders keep all their vectors in a narrow cone. Centred and scaled, one rate suits them all."""
        self.centre.copy_(encoded.mean(0))
        self.scale.fill_(_ENCODED_STD / max(float((encoded - encoded.mean(0)).std()), 1e-4))

    def forward(self, encoded: Tensor) -> Branch:
        vectors = self.projection(self.dropout((encoded - self.centre) * self.scale))
        return Branch(self.head(vectors), vectors)


class Contrast(nn.Module):
    """Symmetric cross-entropy over the batch's cosines, each text its own positive, at a learned temperature."""

    def __init__(self, temperature: float) -> None:
        super().__init__()
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        cosines = functional.normalize(first, dim=1) @ functional.normalize(second, dim=1).T
        logits = cosines / self.log_temperature.exp().clamp(min=0.01)
        own = torch.arange(len(logits), device=logits.device)
        return (functional.cross_entropy(logits, own) + functional.cross_entropy(logits.T, own)) / 2


def mean_of_probabilities(first: Tensor, second: Tensor, multi_label: bool) -> Tensor:
    """The logits of ½ P₁ + ½ P₂, worked in logs so that a confident branch cannot underflow."""
    if not multi_label:
        return torch.logaddexp(first.log_softmax(1), second.log_softmax(1))
    yes = torch.logaddexp(functional.logsigmoid(first), functional.logsigmoid(second))
    return yes - torch.logaddexp(functional.logsigmoid(-first), functional.logsigmoid(-second))
