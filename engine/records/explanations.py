"""Why a model answered as it did."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from topotext.engine.records.complexes import Complex, Piece
from topotext.engine.records.layers import Layers, TwoViews
from topotext.engine.records.predictions import Prediction
from topotext.engine.records.tickets import Line


class Neighbour(Struct, frozen=True):
    """A training text near the one explained."""

    text: str
    labels: tuple[str, ...]
    similarity: float


class Sentence(Struct, frozen=True):
    text: str
    span: tuple[int, int]
    """In the text that the model was given."""
    attention: float
    """Those of a text's sentences add up to 1."""


class TokenAttention(Struct, frozen=True):
    """The transformer's own attention."""

    tokens: list[str]
    weights: list[list[list[list[float]]]]
    """By layer, head, attending token and attended token."""
    first: int = 1
    """The index of the text's own first token, after the encoder's special tokens and its prefix."""


class WordLink(Struct, frozen=True):
    """A text's edge to a word of the corpus graph."""

    word: str
    weight: float
    topic: int
    neighbours: list[tuple[str, float]] | None = None
    """The word's own heaviest edges to other words, with their weights. None where the run has not kept them."""


class TopicShare(Struct, frozen=True):
    topic: int
    share: float
    words: tuple[str, ...]
    linked: bool
    """Whether the text has its edge to this topic."""
    incoherent: bool = False


CorpusEdgeKind = Literal["text-word", "text-topic", "self-loop", "word-word", "word-topic", "corpus-text"]
"""The first three end at the text. The others end at its words and topic, so they reach it in a second layer."""


class EdgeKindEffect(Struct, frozen=True):
    """The explained label's probability, less that when no edge of this kind carries a message; and its log-odds."""

    kind: CorpusEdgeKind
    effect: float
    log_odds: float


class CorpusView(Struct, frozen=True):
    """Where a text joins a corpus graph. Both lists run from the heaviest down."""

    links: list[WordLink]
    topics: list[TopicShare]
    layers: int = 1
    """How many hops a message can travel."""
    effects: list[EdgeKindEffect] = []


class Explanation(Complex, kw_only=True):
    """A text's complex with everything that the model has to say. What a model lacks stays None or empty."""

    holes: int | None = None
    """The loops that no triangles fill. Like the words' positions, it is filled in for JSON."""
    prediction: Prediction | None = None
    explained_label: str | None = None
    """The label whose probability the effects change."""
    sentences: list[Sentence] = []
    """In reading order."""
    set_aside: list[Line] = []
    """The lines of `text` that weigh less than the rest."""
    branches: dict[str, dict[str, float]] = {}
    """Each branch's own probabilities, calibrated as the prediction is."""
    branch_weights: dict[str, float] = {}
    """Where given, they add up to 1, and the prediction is the branches' geometric mean with these weights."""
    off: tuple[Piece, ...] = ()
    """Pieces switched off. They are left out of this complex, and a word out of `text`."""
    nearest: list[Neighbour] = []
    corpus: CorpusView | None = None
    token_attention: TokenAttention | None = None
    layers: Layers | None = None
    views: TwoViews | None = None
    notices: list[str] = []

    @classmethod
    def of(cls, shape: Complex) -> "Explanation":
        return cls(shape.text, shape.words, shape.edges, shape.triangles, shape.truncated)

    @property
    def top_sentence(self) -> Sentence | None:
        """The one with most attention, of a text that has several."""
        return max(self.sentences, key=lambda each: each.attention) if len(self.sentences) > 1 else None

    def as_json(self) -> dict[str, Any]:
        return msgspec.to_builtins(self) | {"prediction": self.prediction and self.prediction.as_json()}
