"""The simplicial complex of one text, with room for what a model says of each piece."""

from typing import Literal

from msgspec import Struct

EdgeKind = Literal["forward", "backward", "self"]


class ComplexRule(Struct, frozen=True):
    """How a text becomes a complex."""

    window: int = 2
    max_dim: int = 2
    merge_repeats: bool = True
    """False makes every occurrence its own word."""
    max_words: int = 2000
    """Only this many tokens are read."""


class Match(Struct, frozen=True):
    """The labelled text in which a word or an edge finds its closest counterpart."""

    text: str
    labels: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]
    """Start and end, in `text`, of the words that it resembles."""
    similarity: float


class Word(Struct):
    text: str
    spans: tuple[tuple[int, int], ...]
    """Start and end of each occurrence in the original text."""
    attention: float | None = None
    effect: float | None = None
    """How far the explained label's probability falls without it."""
    match: Match | None = None
    log_odds: float | None = None
    """How far its log-odds fall, which still shows where the probability stays near 0 or 1."""
    x: int | None = None
    """With `y`, the column and row of its middle when the complex is drawn as a shape."""
    y: int | None = None


class Edge(Struct):
    source: int
    target: int
    kind: EdgeKind
    attention: float | None = None
    effect: float | None = None
    match: Match | None = None
    log_odds: float | None = None


class Triangle(Struct):
    words: tuple[int, int, int]
    types: tuple[int, ...]
    """Its type, 1 to 9, as seen from each of its directed edges, ordered by (source, target)."""
    effect: float | None = None
    log_odds: float | None = None


class Piece(Struct, frozen=True):
    """A word, an edge (source, target) or a triangle, named by its words so that it outlives an edit to the text."""

    words: tuple[str, ...]


class Complex(Struct):
    text: str
    words: list[Word]
    edges: list[Edge]
    """In reading order, a recurring pair once for each time; then the self edges."""
    triangles: list[Triangle]
    truncated: bool = False
    """Whether the text goes on past what was read."""

    def piece(self, part: Word | Edge | Triangle) -> Piece:
        if isinstance(part, Word):
            return Piece((part.text,))
        corners = (part.source, part.target) if isinstance(part, Edge) else part.words
        return Piece(tuple(self.words[corner].text for corner in corners))
