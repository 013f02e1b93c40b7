"""Beyond the paper: the layers that `word_order`, `edge_words` and `word_evidence` put in place of its own."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import scatter

from topotext.engine.models.message_passing.batches import ComplexBatch
from topotext.engine.models.message_passing.branches import Branch, SimplicialBranch
from topotext.engine.models.message_passing.layers import EdgeMessages, WordMessages
from topotext.engine.models.message_passing.settings import ScnSettings
from topotext.engine.models.message_passing.words import WordBatch, Words


def simplicial_branch(settings: ScnSettings, words: Words, labels: int) -> SimplicialBranch:
    branch = (EvidenceBranch if settings.word_evidence else SimplicialBranch)(settings, words, labels)
    for layer in branch.layers if settings.max_dim else ():
        if settings.word_order:
            layer.word_messages = OrderedWordMessages(settings.width)
        if settings.edge_words:
            layer.edge_messages = EdgeAndWordMessages(settings.width)
    return branch


class OrderedWordMessages(WordMessages):
    """An edge that leaves the word goes through an MLP of its own."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.outgoing = nn.Linear(width, width)

    def message(self, h_j: Tensor, edges: Tensor, count: Tensor, leaving: bool) -> Tensor:
        return count * (self.outgoing if leaving else self.incoming)(h_j + edges).relu()


class EdgeAndWordMessages(EdgeMessages):
    """Adds φ(MLP′(h(source) ⊕ h(target))), so that an edge knows its words."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.ends = nn.Linear(width, 2 * width)

    def from_words(self, words: Tensor, batch: ComplexBatch) -> Tensor:
        (source, target), (as_source, as_target) = batch.edge_index, self.ends(words).chunk(2, dim=1)
        return (as_source.index_select(0, source) + as_target.index_select(0, target)).relu()

    def forward(self, words: Tensor, edges: Tensor, triangles: Tensor, batch: ComplexBatch) -> Tensor:
        from_words = self.from_words(words, batch)
        return super().forward(words, edges, triangles, batch) + from_words


class EvidenceBranch(SimplicialBranch):
    """Each training word has a score of its own for each label, added with weight √α.

    A word's identity then counts as well as its meaning, and its attention starts from its IDF, as in TF-IDF.
    """

    def __init__(self, settings: ScnSettings, words: Words, labels: int) -> None:
        super().__init__(settings, words, labels)
        self.evidence = nn.Parameter(torch.zeros(len(words.idf), labels))

    def forward(self, batch: ComplexBatch, word_batch: WordBatch, prior: Tensor | float = 0) -> Branch:
        branch = super().forward(batch, word_batch, prior + 2 * word_batch.idf.log())
        assert branch.word_attention is not None
        scores = functional.embedding(word_batch.numbers, self.evidence, padding_idx=0)
        weighted = (branch.word_attention + 1e-12).sqrt()[:, None] * scores
        return branch._replace(logits=branch.logits + scatter(weighted, batch.word_text, dim_size=batch.size))
