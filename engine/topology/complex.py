"""The simplicial complex of one text: its words, directed edges and triangles (Huang et al., 2025)."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice, permutations
from typing import NamedTuple

from topotext.engine.records.complexes import Complex, ComplexRule, Edge, EdgeKind, Piece, Triangle, Word
from topotext.engine.topology.tokens import tokens_of, words_of

FORWARD, BACKWARD, SELF = range(3)
EDGE_KINDS: tuple[EdgeKind, ...] = ("forward", "backward", "self")
TRIANGLE_TYPES = 9
_PAPER_RULE = ComplexRule()


class Skeleton(NamedTuple):
    """A complex as bare numbers, which is all that a model needs."""

    words: list[str]
    sequence: list[int]
    """The word of each token."""
    edges: list[tuple[int, int, int]]
    """Source, target and kind."""
    triangles: list[tuple[int, int, int]]
    truncated: bool


def build_skeleton(text: str, rule: ComplexRule = _PAPER_RULE, off: Collection[Piece] = ()) -> Skeleton:
    """The complex without the edges and triangles in `off`. An edge takes its copies and its triangles with it."""
    tokens = words_of(text, rule.max_words + 1)
    truncated = len(tokens) > rule.max_words
    del tokens[rule.max_words :]
    if rule.merge_repeats:
        numbers: dict[str, int] = {}
        sequence = [numbers.setdefault(token, len(numbers)) for token in tokens]
        words = list(numbers)
    else:
        words, sequence = tokens, list(range(len(tokens)))
    if rule.max_dim == 0:
        return Skeleton(words, sequence, [], [], truncated)

    edges = _links(sequence, rule.window)
    if off:
        gone = {piece.words for piece in off}
        edges = [edge for edge in edges if (words[edge[0]], words[edge[1]]) not in gone]
    can_close = rule.window > 2 or len(words) < len(sequence)
    triangles = _triangles(edges) if rule.max_dim == 2 and can_close else []
    if off:
        opened = {frozenset(piece.words) for piece in off if len(piece.words) == 3}
        triangles = [corners for corners in triangles if frozenset(words[at] for at in corners) not in opened]
    edges += [(word, word, SELF) for word in range(len(words))]
    return Skeleton(words, sequence, edges, triangles, truncated)


def build_complex(text: str, rule: ComplexRule = _PAPER_RULE, off: Collection[Piece] = ()) -> Complex:
    """The skeleton with everything that is needed to show it."""
    skeleton = build_skeleton(text, rule, off)
    spans = defaultdict(list)
    for word, token in zip(skeleton.sequence, islice(tokens_of(text), rule.max_words), strict=True):
        spans[word].append((token.start, token.end))
    pairs = {(source, target) for source, target, _ in skeleton.edges}
    triangles = [
        Triangle(corners, tuple(triangle_type(s, t, o, pairs) for s, t, o in permutations(corners) if (s, t) in pairs))
        for corners in skeleton.triangles
    ]
    return Complex(
        text,
        [Word(word, tuple(spans[number])) for number, word in enumerate(skeleton.words)],
        [Edge(source, target, EDGE_KINDS[kind]) for source, target, kind in skeleton.edges],
        triangles,
        skeleton.truncated,
    )


def triangle_type(source: int, target: int, other: int, pairs: Collection[tuple[int, int]]) -> int:
    """1 + a + 3b, where a is 0 for other→source, 1 for source→other and 2 for both; b likewise for the target."""

    def direction(word: int) -> int:
        return ((other, word) in pairs) + 2 * ((word, other) in pairs) - 1

    return 1 + direction(source) + 3 * direction(target)


def _links(sequence: Sequence[int], window: int) -> list[tuple[int, int, int]]:
    edges, newest = [], 0
    for position, target in enumerate(sequence):
        # Words are numbered by first appearance, so a new word has the highest number yet.
        kind = FORWARD if target > newest else BACKWARD
        newest = max(newest, target)
        for source in sequence[max(0, position - window + 1) : position]:
            if source != target:
                edges.append((source, target, kind))
    return edges


def _triangles(edges: Sequence[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    """Each triple linked pairwise, once. An intersection costs the smaller set, so a hub word stays cheap."""
    later: dict[int, set[int]] = defaultdict(set)
    for source, target, _ in edges:
        later[min(source, target)].add(max(source, target))
    return sorted(
        (first, second, third)
        for first, neighbours in later.items()
        for second in neighbours
        if second in later
        for third in neighbours & later[second]
    )
