"""A complex as a shape: words as points, edges as arrows of braille dots, and triangles as filled faces.

Attention is the weight of a word or a line, and effect its colour.
"""

from collections import Counter, defaultdict
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from topotext.app.drawing.canvas import BRAILLE, Canvas
from topotext.app.drawing.palette import Palette, blend
from topotext.app.drawing.pieces import Scales, effect_colour, marked_style
from topotext.app.drawing.shape_layout import ShapeLayout
from topotext.app.drawing.shape_raster import Cell, Dot, coverage, dots_between
from topotext.engine.topology.ablation import Attributions
from topotext.engine.topology.neighbourhood import Simplex, is_self_edge

_LIGHT, _HEAVY = 0.6, 1.5
"""Attention, as a multiple of the text's mean."""
_COLOURED, _SIGNED = 0.12, 0.3
"""Effects, as shares of the text's largest."""


class _Pen(NamedTuple):
    rank: float
    """A cell that lines share has the colour of the highest."""
    colour: str
    pattern: str = "#"
    """Which dots along the line are drawn."""
    heavy: bool = False


class ShapeDiagram:
    """It is painted when a line is first asked for."""

    def __init__(self, layout: ShapeLayout, valued: bool = False) -> None:
        """`valued` says that a run answers, so that colour is kept for effects."""
        self.layout, self.valued = layout, valued
        self.shape, self.width, self.height = layout.shape, layout.width, layout.height
        self._marks: tuple[object, ...] = ()
        self._shares: dict[Simplex, float] = {}
        self.mark(Attributions({}, {}, {}), Scales(), None, Palette())

    def mark(self, attributions: Attributions, scales: Scales, selected: Simplex | None, palette: Palette) -> None:
        """Say what to show on the layout."""
        if self._marks == (marks := (attributions, scales, selected, palette)):
            return
        shape, self._marks = self.shape, marks
        self._attributions, self._scales, self._selected, self._palette = marks
        self._highlighted = {selected, *shape.faces(selected), *shape.cofaces(selected)} if selected else set()
        self._near = set(shape.neighbours(selected)) if selected else set()
        self._painted: Canvas | None = None

    def write_shares(self, shares: dict[Simplex, float]) -> None:
        """Write a percentage on each of these edges, and on no other."""
        if shares != self._shares:
            self._shares, self._painted = shares, None

    def line(self, y: int) -> Text:
        return self._canvas().line(y)

    def at(self, x: int, y: int) -> Simplex | None:
        """The piece drawn in a cell."""
        return self._canvas().owner(x, y) if 0 <= y < self.height else None

    def rows_of(self, simplex: Simplex) -> tuple[range, range]:
        """The rows that it spans, and that of its last word."""
        rows = [self.layout.centres[word][1] for word in simplex]
        return range(min(rows), max(rows) + 1), range(rows[-1], rows[-1] + 1)

    @cached_property
    def _word_at(self) -> dict[Cell, int]:
        """Each word's cells, with one more on either side."""
        return {
            (x, y): word
            for word, ((centre, y), label) in enumerate(zip(self.layout.centres, self.layout.labels, strict=True))
            for x in range(centre - cell_len(label) // 2 - 1, centre + (cell_len(label) + 1) // 2 + 1)
        }

    @cached_property
    def _routes(self) -> dict[Simplex, list[Dot]]:
        """Each edge's dots from source to target. Two words linked both ways share a line, and have half each."""
        routes, centres = {}, self.layout.centres
        for edge in self.shape.edges:
            if not is_self_edge(edge) and edge not in routes:
                is_side = any(len(coface) == 3 for coface in self.shape.cofaces(edge))
                dots = dots_between(edge, centres, self._word_at, self.height, may_bend=not is_side)
                routes[edge] = dots
                if edge[::-1] in self.shape.edges:
                    routes[edge], routes[edge[::-1]] = dots[len(dots) // 2 :], dots[: len(dots) // 2][::-1]
        return routes

    def _canvas(self) -> Canvas:
        if self._painted is None:
            canvas = self._painted = Canvas(self.width, self.height)
            self._under: dict[Cell, str] = {}
            self._paint_faces(canvas)
            self._paint_edges(canvas)
            for word in range(len(self.layout.labels)):
                self._paint_word(canvas, word)
        return self._painted

    def _put(self, canvas: Canvas, cell: Cell, glyph: str, style: str, owner: Simplex) -> None:
        canvas.stroke(*cell, glyph, f"{style} on {self._under[cell]}" if cell in self._under else style, owner)

    def _strength(self, simplex: Simplex) -> float:
        """Its effect, from −1 to 1."""
        effect = self._attributions.effects.get(simplex)
        return effect.log_odds / self._scales.effect if effect else 0

    def _weight(self, simplex: Simplex) -> float:
        mean = self._scales.mean_attention[len(simplex) - 1]
        return self._attributions.attention.get(simplex, mean) / mean

    def _coloured(self, simplex: Simplex, neutral: str) -> str:
        strength = self._strength(simplex)
        if abs(strength) < _COLOURED:
            return neutral
        colour = effect_colour(strength, self._palette)
        mixed = blend(neutral, colour, min(1, 0.15 + 1.7 * abs(strength)))
        return mixed or (colour if abs(strength) > _SIGNED / 2 else neutral)

    def _sign(self, simplex: Simplex) -> str:
        """Colour is not the only sign of a strong effect."""
        strength = self._strength(simplex)
        return "" if abs(strength) < _SIGNED else "+" if strength > 0 else "−"

    def _is_dimmed(self, simplex: Simplex) -> bool:
        return bool(self._selected) and simplex not in self._highlighted and simplex not in self._near

    def _paint_faces(self, canvas: Canvas) -> None:
        """A cell is tinted by how much of it a face covers. Colours that cannot be mixed give way to shading."""
        palette, middles = self._palette, []
        for triangle in sorted(
            self.shape.triangles, key=lambda each: (each == self._selected, each in self._highlighted)
        ):
            corners = [self.layout.centres[word] for word in triangle]
            gone, chosen = triangle in self.shape.removed, triangle == self._selected
            colour = palette.accent if triangle in self._highlighted else self._coloured(triangle, palette.secondary)
            depth = 0.45 if chosen else 0.1 if self._is_dimmed(triangle) else 0.28
            for cell, share in coverage(corners):
                tint = blend(self._under.get(cell, palette.background), colour, depth * share)
                if tint and not gone:
                    self._under[cell] = tint
                glyph = " " if tint or gone or share < 0.75 else "▒" if chosen else "░"
                self._put(canvas, cell, glyph, palette.faint if depth < 0.2 else colour, triangle)
            x, y = (round(each) for each in np.mean(corners, 0))
            if triangle in self.shape.off or (gone and chosen):
                middles.append(((x, y), "×", palette.accent if chosen else palette.error, triangle))
            elif sign := self._sign(triangle):
                middles.append(((x, y), sign, f"bold {colour}", triangle))
        for middle in middles:
            self._put(canvas, *middle)

    def _pen(self, edge: Simplex) -> _Pen:
        palette, lit, chosen = self._palette, edge in self._highlighted, edge == self._selected
        if edge in self.shape.removed:
            colour = palette.accent if lit else palette.error if edge in self.shape.off else palette.faint
            return _Pen(9 * chosen, colour, "##  ", chosen)
        if lit:
            return _Pen(8 + chosen, palette.accent, heavy=chosen or len(self._selected or ()) != 2)
        weight, forward = self._weight(edge), self.shape.edges[edge][0].kind == "forward"
        neutral = palette.muted if self.valued else palette.primary if forward else palette.secondary
        colour = self._coloured(edge, palette.warning if edge in self.shape.added else neutral)
        if self._is_dimmed(edge):
            colour = blend(palette.background, colour, 0.6) or palette.faint
        heavy = weight > _HEAVY and not self._selected
        return _Pen(1 + abs(self._strength(edge)), colour, "# " if weight < _LIGHT else "#", heavy)

    def _paint_edges(self, canvas: Canvas) -> None:
        pens = {edge: self._pen(edge) for edge in self._routes}
        edges = sorted(pens, key=lambda edge: pens[edge].rank)
        bits: dict[Cell, int] = defaultdict(int)
        owners: dict[Cell, Simplex] = {}
        for edge in edges:
            dots, pen = self._routes[edge], pens[edge]
            is_level = not dots or abs(dots[-1][0] - dots[0][0]) >= abs(dots[-1][1] - dots[0][1])
            for step, (x, y) in enumerate(dots):
                owners[x >> 1, y >> 2] = edge
                if pen.pattern[step % len(pen.pattern)] == "#":
                    bits[x >> 1, y >> 2] |= BRAILLE[y & 3][x & 1]
                    if pen.heavy:
                        x, y = (x, y + 1) if is_level else (x + 1, y)
                        bits[x >> 1, y >> 2] |= BRAILLE[y & 3][x & 1]
                        owners[x >> 1, y >> 2] = edge
        for cell, edge in owners.items():
            if cell not in self._word_at and cell[1] < self.height:
                self._put(canvas, cell, chr(0x2800 + bits[cell]) if bits[cell] else " ", pens[edge].colour, edge)
        taken: set[Cell] = set()
        shared = {cell for cell, lines in Counter(chain(*map(self._cells, edges))).items() if lines > 1}
        for edge in reversed(edges):
            self._paint_head(canvas, edge, pens[edge], taken, shared)
        for edge in sorted(self._shares.keys() & pens, key=self._shares.__getitem__, reverse=True):
            self._paint_share(canvas, edge, taken)
        for edge in reversed(edges):
            self._paint_note(canvas, edge, pens[edge], taken)

    def _cells(self, edge: Simplex) -> list[Cell]:
        return list(dict.fromkeys((x >> 1, y >> 2) for x, y in self._routes[edge]))

    def _paint_head(self, canvas: Canvas, edge: Simplex, pen: _Pen, taken: set[Cell], shared: set[Cell]) -> None:
        """In the last cell that its line has to itself, or it would seem to be the other line's."""
        free = [cell for cell in reversed(self._cells(edge)) if cell not in taken]
        if cell := next(chain((cell for cell in free[: len(free) // 2 + 1] if cell not in shared), free), None):
            (x, y), (across, down) = cell, np.subtract(self.layout.centres[edge[1]], cell)
            head = "▶" if across > 0 else "◀"
            if down and (self._word_at.get((x, y + down)) == edge[1] or abs(across) < 2 * abs(down)):
                head = "▼" if down > 0 else "▲"
            style = f"reverse {pen.colour}" if edge == self._selected else pen.colour
            self._put(canvas, cell, "×" if edge in self.shape.removed else head, style, edge)
            taken.add(cell)

    def _paint_share(self, canvas: Canvas, edge: Simplex, taken: set[Cell]) -> None:
        """As near halfway along as it covers no word, head or other share. The shortest edges have no room."""
        note, along = f"{self._shares[edge]:.0%}", self._cells(edge)
        for _, (x, y) in sorted(enumerate(along), key=lambda each: abs(2 * each[0] + 1 - len(along))):
            for left in (x - len(note) // 2, x, x + 1 - len(note)):
                cells = [(column, y) for column in range(left, left + len(note))]
                if 0 <= left <= self.width - len(note) and taken.isdisjoint(cells) and not self._word_at.keys() & cells:
                    for cell, glyph in zip(cells, note, strict=True):
                        self._put(canvas, cell, glyph, f"bold {self._palette.text}", edge)
                    taken.update(along, [(left - 1, y), *cells, (left + len(note), y)])
                    return

    def _paint_note(self, canvas: Canvas, edge: Simplex, pen: _Pen, taken: set[Cell]) -> None:
        """Halfway along: how many copies it has, or the sign of a strong effect."""
        copies, free = len(self.shape.edges[edge]), [cell for cell in self._cells(edge) if cell not in taken]
        note = (str(copies) if copies < 10 else "#") if copies > 1 else self._sign(edge)
        if note and len(free) > 2:
            self._put(canvas, free[len(free) // 2], note, f"bold {pen.colour}", edge)
            taken.add(free[len(free) // 2])

    def _paint_word(self, canvas: Canvas, number: int) -> None:
        word, label, (centre, y) = (number,), self.layout.labels[number], self.layout.centres[number]
        left, width, palette = centre - cell_len(label) // 2, cell_len(label), self._palette
        for x in (left - 1, left + width):
            canvas.stroke(x, y, " ", "", word)
        canvas.write(left, y, label, self._word_style(word), word)
        if self._selected and is_self_edge(self._selected) and word in self._highlighted:
            canvas.stroke(left + width, y, "↺", f"bold {palette.accent}", self._selected)
        else:
            canvas.stroke(left + width, y, self._sign(word), self._coloured(word, palette.text), word)

    def _word_style(self, word: Simplex) -> str:
        palette = self._palette
        if marked := marked_style(
            word == self._selected, word in self._highlighted, word in self.shape.removed, palette
        ):
            return marked
        weight = self._weight(word)
        colour = self._coloured(word, palette.muted if weight < _LIGHT or self._is_dimmed(word) else palette.text)
        is_bold = weight > _HEAVY or not self.valued
        return "bold " * is_bold + "underline " * (word in self._near) + colour
