"""Where everything goes in an arc diagram.

The words wrap into bands, as music wraps into staves. An edge between two bands is a stub in each, which names its
far end. So a band's height depends on its own words alone, and the work is linear in the text.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice

from rich.cells import cell_len

from topotext.app.drawing.pieces import shown_word
from topotext.engine.topology.neighbourhood import Neighbourhood, Simplex

GAP = 4
"""The cells between two words, which hold the arrow from one to the next."""
_ARC_LEVELS = 8
_LONGEST_LIST = 26


@dataclass(slots=True)
class Slot:
    """A word's place."""

    word: int
    text: str
    x: int
    width: int
    ports: tuple[int, int]
    """The columns where edges arrive and where they leave, if it has both on one side."""

    @property
    def centre(self) -> int:
        return self.x + (self.width - 1) // 2


@dataclass(slots=True)
class Arc:
    """An edge with both of its words in one band."""

    edge: Simplex
    copies: int
    start: int
    end: int
    level: int = 0
    """Rows from the words. Level 0 holds the arrowheads."""


@dataclass(slots=True)
class Stub:
    """The edges between one port and other bands, drawn as a list of their far words."""

    column: int
    arriving: bool
    far_words: dict[Simplex, str] = field(default_factory=dict)
    room: int = 0
    """Cells for the list."""
    rightwards: bool = True
    level: int = 0


@dataclass(slots=True)
class Side:
    """What is above a band, or below it."""

    arcs: list[Arc] = field(default_factory=list)
    stubs: dict[int, Stub] = field(default_factory=dict)
    folded: list[Arc] = field(default_factory=list)
    """Arcs with no room. They share the last level, which shows their count, or the one that is selected."""
    height: int = 0


@dataclass(slots=True)
class Band:
    slots: dict[int, Slot] = field(default_factory=dict)
    arrows: dict[int, int] = field(default_factory=dict)
    """The words with a forward edge to the next word, and how many copies it has."""
    above: Side = field(default_factory=Side)
    below: Side = field(default_factory=Side)
    triangles: list[Simplex] = field(default_factory=list)
    """Those whose last corner is here."""


def lay_out(shape: Neighbourhood, width: int) -> list[Band]:
    strokes = Counter((edge.source, edge.target, edge.kind) for edge in shape.shape.edges if edge.kind != "self")
    arrows = {s: copies for (s, t, kind), copies in strokes.items() if kind == "forward" and t == s + 1}
    arcs = [(s, t, kind, copies) for (s, t, kind), copies in strokes.items() if kind != "forward" or t != s + 1]
    leaving, arriving = {(s, kind) for s, _, kind, _ in arcs}, {(t, kind) for _, t, kind, _ in arcs}
    bands = _wrap(shape, width, {word for word, _ in leaving & arriving})
    band_of = {word: band for band in bands for word in band.slots}

    for source, copies in arrows.items():
        band_of[source].arrows[source] = copies
    for source, target, kind, copies in arcs:
        here, there = band_of[source], band_of[target]
        first, second = here.slots[source], there.slots[target]
        start = first.ports[1] if (source, kind) in arriving else first.centre
        end = second.ports[0] if (target, kind) in leaving else second.centre
        side, far_side = (here.above, there.above) if kind == "forward" else (here.below, there.below)
        if here is there:
            side.arcs.append(Arc((source, target), copies, start, end))
        else:
            side.stubs.setdefault(start, Stub(start, False)).far_words[source, target] = second.text
            far_side.stubs.setdefault(end, Stub(end, True)).far_words[source, target] = first.text
    for triangle in shape.by_dimension[2]:
        band_of[triangle[-1]].triangles.append(triangle)
    for band in bands:
        _stack(band.above, width)
        _stack(band.below, width)
    return bands


def _wrap(shape: Neighbourhood, width: int, with_two_ports: set[int]) -> list[Band]:
    bands: list[Band] = []
    x, last = width, len(shape.shape.words) - 1
    for number, word in enumerate(shape.shape.words):
        text = shown_word(word.text, min(24, width - GAP - 1))
        cells = max(cell_len(text), 3 if number in with_two_ports else 1)
        if x + cells + (1 if number == last else GAP - 1) > width:
            bands.append(Band())
            x = 1  # A value is wider than a short word, and is centred under it.
        centre = x + (cells - 1) // 2
        bands[-1].slots[number] = Slot(number, text, x, cells, (centre - 1, centre + 1))
        x += cells + GAP
    return bands


def _stack(side: Side, width: int) -> None:
    """Give each arc the lowest free level, short ones first so that they nest, and then fit the stubs in.

    A level's columns are the bits of a number.
    """
    taken, stems = defaultdict[int, int](int), defaultdict[int, int](int)
    waiting, side.arcs = sorted(side.arcs, key=lambda arc: abs(arc.end - arc.start)), []
    for column in (*side.stubs, *(column for arc in waiting for column in (arc.start, arc.end))):
        stems[0] |= 1 << column
    for arc in waiting:
        span = _span(arc.start, arc.end)
        arc.level = next((level for level in range(1, _ARC_LEVELS + 1) if not taken[level] & span), 0)
        (side.arcs if arc.level else side.folded).append(arc)
        taken[arc.level] |= span if arc.level else 0
        for level in range(arc.level):
            stems[level] |= 1 << arc.start | 1 << arc.end

    for stub in sorted(side.stubs.values(), key=lambda stub: -stub.column):
        stub.level, stub.rightwards, stub.room, span = next(_places(stub, width, taken, stems))
        taken[stub.level] |= span
        for level in range(stub.level):
            stems[level] |= 1 << stub.column

    side.height = 1 + max([-1, *(arc.level for arc in side.arcs), *(stub.level for stub in side.stubs.values())])
    for arc in side.folded:
        arc.level = side.height
    side.height += bool(side.folded)


def _places(
    stub: Stub, width: int, taken: dict[int, int], stems: dict[int, int]
) -> Iterator[tuple[int, bool, int, int]]:
    """Where its list crosses no line, lowest first: the level, the direction, the room and the columns used."""
    wanted = min(cell_len(", ".join(islice(stub.far_words.values(), _LONGEST_LIST))), _LONGEST_LIST)
    # Edges arrive from the left and leave to the right, as the text is read.
    rooms = {True: min(wanted, width - stub.column - 3), False: min(wanted, stub.column - 2)}
    ways = [way for way in (not stub.arriving, stub.arriving) if rooms[way] == max(rooms.values())]
    for level in count():
        for rightwards in ways:
            room = max(rooms[rightwards], 0)
            span = _span(stub.column, max(stub.column + (room + 3 if rightwards else -room - 3), 0))
            if not span & (taken[level] | stems[level] & ~(1 << stub.column)):
                yield level, rightwards, room, span


def _span(first: int, second: int) -> int:
    return (2 << max(first, second)) - (1 << min(first, second))
