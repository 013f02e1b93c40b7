"""A corpus model's topics."""

from msgspec import Struct


class Topic(Struct, frozen=True, kw_only=True):
    words: tuple[str, ...]
    """Its ten likeliest words."""
    coherence: float
    """Their mean NPMI over the training texts."""
    share: float
    """Its share of the training texts' mixtures."""
    labels: dict[str, float]
    """The label mix of the training texts whose likeliest topic it is."""
    typical: tuple[int, ...]
    """Its most typical texts, as positions: in `TrainingData.train` from a model, in the split from a run."""
    neighbours: dict[str, list[tuple[str, float]]]
    """For each of its words, the heaviest neighbours in the graph, with their weights."""

    @property
    def incoherent(self) -> bool:
        """Whether its words share a text no more often than chance would have them."""
        return self.coherence <= 0
