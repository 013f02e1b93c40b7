"""A text's whole complex, with the pieces that are switched off still in their places."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from topotext.engine.errors import InputError
from topotext.engine.records.complexes import Complex, ComplexRule, Edge, Match, Piece, Triangle, Word
from topotext.engine.topology.complex import build_complex
from topotext.engine.topology.holes import count_holes
from topotext.engine.topology.neighbourhood import Neighbourhood, Simplex, is_self_edge
from topotext.engine.topology.tokens import without_words, words_of

Order = Literal["effect", "attention", "position"]
_MOST_MATCHES = 5


class Effect(NamedTuple):
    """How far the explained label falls without a piece."""

    probability: float
    log_odds: float


class Attributions(NamedTuple):
    """What a model reports for each piece. An edge has the attention of all its copies."""

    attention: dict[Simplex, float]
    effects: dict[Simplex, Effect]
    matches: dict[Simplex, Match]


class AblatedComplex(Neighbourhood):
    """Taking a word out brings its neighbours together, so this also holds the edges and triangles that then form."""

    def __init__(self, text: str, rule: ComplexRule, off: Iterable[Piece] = ()) -> None:
        super().__init__(build_complex(text, rule))
        whole, off = self.shape, tuple(off)
        self.rule = rule
        self.remaining = whole
        """The complex that a model reads."""
        self.removed: set[Simplex] = set()
        """The pieces switched off, and those that cannot stand without them."""
        self.added: set[Simplex] = set()
        if off:
            words = {piece.words[0] for piece in off if len(piece.words) == 1}
            self.remaining = build_complex(without_words(text, words) if words else text, rule, off)
            self._add_new_pieces(list(self._matched(self.remaining)))
        self.off = {simplex: piece for piece in off for simplex in self.find(piece)}
        """The pieces switched off that the text has."""

    @cached_property
    def holes(self) -> int:
        return count_holes(self.remaining)

    def attributions(self, explained: Complex | None) -> Attributions:
        """The values of an explanation, for the pieces that it shares with this complex."""
        attributions = Attributions({}, {}, {})
        for simplex, part in self._matched(explained) if explained else ():
            if simplex in self.removed:
                continue
            if not isinstance(part, Triangle) and part.attention is not None:
                attributions.attention[simplex] = attributions.attention.get(simplex, 0) + part.attention
            if not isinstance(part, Triangle) and part.match and part.match.text:
                attributions.matches.setdefault(simplex, part.match)
            if part.effect is not None and part.log_odds is not None:
                attributions.effects[simplex] = Effect(part.effect, part.log_odds)
        return attributions

    def ranked(self, attributions: Attributions, order: Order = "effect") -> list[Simplex]:
        """What is switched off, then every word, and each edge and triangle that has a value."""
        attention, effects, _ = attributions
        pieces = [
            simplex
            for simplexes in self.by_dimension
            for simplex in simplexes
            if simplex not in self.removed and (len(simplex) == 1 or simplex in attention or simplex in effects)
        ]
        if order != "position":
            pieces.sort(key=lambda simplex: -attention.get(simplex, -1))
        if order == "effect":
            pieces.sort(key=lambda simplex: -abs(effects[simplex].log_odds) if simplex in effects else 1)
        return [*self.off, *pieces]

    def strongest_matches(self, attributions: Attributions) -> list[tuple[Simplex, Match]]:
        """The matches of the words and edges with the largest effects or, until those are known, attention."""
        matches = attributions.matches
        ranked = self.ranked(attributions) if matches else []
        return [(each, matches[each]) for each in ranked if each in matches and not is_self_edge(each)][:_MOST_MATCHES]

    def numbers_of(self, words: Iterable[str]) -> list[int]:
        """The number here of each of another complex's words, or -1 for one that is not here."""
        here = {name: number for number, name in enumerate(word_names(self.shape))}
        return [here.get(name, -1) for name in _numbered(words)]

    def _add_new_pieces(self, remaining: list[tuple[Simplex, Word | Edge | Triangle]]) -> None:
        whole, before, after = self.shape, set().union(*self.by_dimension), {simplex for simplex, _ in remaining}
        self.removed, self.added = before - after, after - before
        edges, triangles = list(whole.edges), list(whole.triangles)
        for simplex, part in remaining:
            if simplex in self.added and isinstance(part, Edge):
                edges.append(Edge(simplex[0], simplex[1], part.kind))
            elif simplex in self.added and isinstance(part, Triangle):
                triangles.append(Triangle((simplex[0], simplex[1], simplex[2]), part.types))
        edges.sort(key=lambda edge: edge.kind == "self")
        super().__init__(Complex(whole.text, whole.words, edges, triangles, whole.truncated))

    def _matched(self, other: Complex) -> Iterator[tuple[Simplex, Word | Edge | Triangle]]:
        """The other complex's parts, numbered as here, less those with a word that is not here."""
        numbers = self.numbers_of(word.text for word in other.words)
        parts: list[tuple[Simplex, Word | Edge | Triangle]] = [
            *(((number,), word) for number, word in zip(numbers, other.words, strict=True)),
            *(((numbers[edge.source], numbers[edge.target]), edge) for edge in other.edges),
            *((tuple(sorted(numbers[word] for word in triangle.words)), triangle) for triangle in other.triangles),
        ]
        return ((simplex, part) for simplex, part in parts if -1 not in simplex)


def ablate_named(text: str, rule: ComplexRule, names: Iterable[str]) -> AblatedComplex:
    """Switch off the pieces that a person has named by their words, such as "not good"."""
    pieces = {given: Piece(tuple(words_of(given))) for given in names}
    shape = AblatedComplex(text, rule, (piece for piece in pieces.values() if 1 <= len(piece.words) <= 3))
    for given, piece in pieces.items():
        if piece not in shape.off.values() or (len(piece.words) == 2 and len(set(piece.words)) == 1):
            cause = f"{given!r} is not a word, an edge between two words, or a triangle of this text."
            raise InputError("No such piece", cause, 'Name its words with spaces between, as in --off "not good".')
    return shape


def word_names(shape: Complex) -> Iterator[tuple[str, int]]:
    """Each word's text, and which of the words with that text it is."""
    return _numbered(word.text for word in shape.words)


def _numbered(words: Iterable[str]) -> Iterator[tuple[str, int]]:
    seen: Counter[str] = Counter()
    for word in words:
        seen[word] += 1
        yield word, seen[word]
