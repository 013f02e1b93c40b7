"""What goes on inside a network: the messages of each layer, and how well its two views of a text agree."""

from msgspec import Struct

from topotext.engine.records.complexes import EdgeKind


class Message(Struct, frozen=True):
    """Words are positions in `Layers.words`."""

    sender: tuple[int, ...]
    """A word to a word, or an edge to an edge. Empty where an edge's own two words send it one together."""
    coface: tuple[int, ...]
    """The edge that joins two words, or the triangle that two edges span. Empty where they span none."""
    kind: EdgeKind | None
    """That of the edge, whether it is the sender or the coface."""
    copies: int
    """How many parallel edges each carry this message."""
    strength: float
    """The sum of its entries, over all copies. None is negative, so strengths add up as the messages do."""


class Update(Struct, frozen=True):
    """What one layer does to one word or edge."""

    receiver: tuple[int, ...]
    kind: EdgeKind | None
    """A pair of words can be both a forward and a backward edge, and each has a state of its own."""
    messages: list[Message]
    """The strongest first, and only so many."""
    unlisted: int
    strength: float
    """That of the sum of its messages, listed or not."""
    gate: float | None
    """The mean of 1 − z, the GRU's weight on its candidate state. None where the messages are simply added."""


class Layers(Struct, frozen=True):
    words: list[str]
    updates: list[list[Update]]
    """For each layer, the words' and then the edges'."""


class Rival(Struct, frozen=True):
    text: str
    labels: tuple[str, ...]
    cosine: float


class TwoViews(Struct, frozen=True):
    """A text's vector from the complex, against its own vector from the transformer and against other texts'."""

    cosine: float
    rank: int | None = None
    """Of its own among `texts`, from 1. None where the run has no other texts."""
    texts: int = 1
    """Itself included."""
    mean_of_others: float | None = None
    nearest: list[Rival] = []
