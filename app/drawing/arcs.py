"""A complex as an arc diagram: words in reading order, forward edges above, backward edges and triangles below."""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from topotext.app.drawing.arc_layout import Arc, Band, Side, Slot, Stub, lay_out
from topotext.app.drawing.bars import RISING
from topotext.app.drawing.canvas import Canvas
from topotext.app.drawing.palette import Palette, background_tint
from topotext.app.drawing.pieces import Scales, effect_colour, marked_style, shown_word, signed
from topotext.engine.topology.ablation import AblatedComplex, Attributions
from topotext.engine.topology.neighbourhood import Simplex, is_self_edge
from topotext.engine.wording import counted


class _Pen(NamedTuple):
    rank: int
    """A higher rank is drawn over a lower."""
    across: str
    down: str
    corners: str
    """Upper left, upper right, lower left, lower right."""
    joins: str
    """Where a stem passes an arc that leaves to the right, and one that leaves to the left."""


_BROKEN, _THIN, _HEAVY = (
    _Pen(0, "┄", "┆", "╭╮╰╯", "├┤"),
    _Pen(1, "─", "│", "╭╮╰╯", "├┤"),
    _Pen(3, "━", "┃", "┏┓┗┛", "┣┫"),
)


class ArcDiagram:
    """Laid out once for a width. Each band is painted when one of its lines is first asked for."""

    def __init__(self, shape: AblatedComplex, width: int, valued: bool = False, triangle_rows: int = 12) -> None:
        """`valued` keeps a row for the words' values. More than `triangle_rows` under a band fold into one row."""
        self.shape, self.width, self.valued, self.triangle_rows = shape, width, valued, triangle_rows
        self._bands = lay_out(shape, width)
        self._first_words = [next(iter(band.slots)) for band in self._bands]
        self._tops = list(accumulate((self._height(band) + 1 for band in self._bands), initial=0))
        self.height = max(self._tops[-1] - 1, 0)
        self.mark(Attributions({}, {}, {}), Scales(), None, Palette())

    def mark(self, attributions: Attributions, scales: Scales, selected: Simplex | None, palette: Palette) -> None:
        """Say what to show on the layout."""
        shape = self.shape
        self._attributions, self._selected, self._palette = attributions, selected, palette
        self._highlighted = {selected, *shape.faces(selected), *shape.cofaces(selected)} if selected else set()
        self._near = set(shape.neighbours(selected)) if selected else set()
        self._most_attention, self._most_effect = scales.most_attention, scales.effect
        self._painted: dict[int, Canvas] = {}

    def line(self, y: int) -> Text:
        canvas, row = self._canvas_at(y)
        return canvas.line(row)

    def at(self, x: int, y: int) -> Simplex | None:
        """The piece drawn in a cell."""
        if not 0 <= y < self.height:
            return None
        canvas, row = self._canvas_at(y)
        return canvas.owner(x, row)

    def rows_of(self, simplex: Simplex) -> tuple[range, range]:
        """The rows of the band that shows it, and within them the rows that matter most."""
        number = bisect_right(self._first_words, max(simplex)) - 1
        band, top = self._bands[number], self._tops[number]
        rows, words = range(top, top + self._height(band)), top + band.above.height
        if len(simplex) == 3:
            row = rows[-1] if self._folds(band) else rows[band.triangles.index(simplex) - len(band.triangles)]
            return rows, range(row, row + 1)
        return rows, range(words, words + 1 + self.valued)

    def _folds(self, band: Band) -> bool:
        return len(band.triangles) > self.triangle_rows

    def _height(self, band: Band) -> int:
        triangles = 1 if self._folds(band) else len(band.triangles)
        return band.above.height + 1 + self.valued + band.below.height + triangles

    def _canvas_at(self, y: int) -> tuple[Canvas, int]:
        number = bisect_right(self._tops, y) - 1
        if number not in self._painted:
            self._painted[number] = self._paint(self._bands[number])
        return self._painted[number], y - self._tops[number]

    def _paint(self, band: Band) -> Canvas:
        canvas, words = Canvas(self.width, self._height(band) + 1), band.above.height
        under = words + 1 + self.valued
        for slot in band.slots.values():
            self._paint_word(canvas, slot, words)
            if slot.word in band.arrows:
                self._paint_arrow(canvas, slot, band.arrows[slot.word], words)
        self._paint_side(canvas, band.above, words - 1, upwards=True)
        self._paint_side(canvas, band.below, under, upwards=False)
        if self._folds(band):
            self._paint_folded_triangles(canvas, band, under + band.below.height)
        else:
            for row, triangle in enumerate(band.triangles, under + band.below.height):
                self._paint_triangle(canvas, band, triangle, row)
        return canvas

    def _paint_word(self, canvas: Canvas, slot: Slot, y: int) -> None:
        word, palette = (slot.word,), self._palette
        attention, effects = self._attributions.attention.get(word), self._attributions.effects
        effect = effects[word].log_odds if word in effects else None
        x = slot.x + (slot.width - cell_len(slot.text)) // 2
        canvas.write(x, y, slot.text, self._word_style(word, effect), word)
        if self._selected and is_self_edge(self._selected) and word in self._highlighted:
            canvas.stroke(x + cell_len(slot.text), y, "↺", f"bold {palette.accent}", self._selected)
        if not self.valued:
            return
        if word in self.shape.removed:
            canvas.stroke(slot.centre - 1, y + 1, "off", palette.error, word)
            return
        height = "" if attention is None else RISING[1 + min(int(8 * attention / self._most_attention), 7)]
        change = "" if effect is None else signed(effect, 1).replace("0.", ".", abs(effect) < 1)
        x = max(slot.centre - (1 if height else (len(change) - 1) // 2), 0)
        canvas.stroke(x, y + 1, height, palette.primary, word)
        colour = palette.muted if change == "0" else effect_colour(effect or 0, palette)
        canvas.stroke(x + len(height) * (1 + (slot.width > 2)), y + 1, change, colour, word)

    def _word_style(self, word: Simplex, effect: float | None) -> str:
        palette = self._palette
        if marked := marked_style(
            word == self._selected, word in self._highlighted, word in self.shape.removed, palette
        ):
            return marked
        tint = (
            background_tint(effect_colour(effect, palette), 0.42 * abs(effect) / self._most_effect, palette)
            if effect
            else ""
        )
        if word in self._near:
            return f"bold underline {palette.text} {tint}"
        if self._selected:
            return f"{palette.text if abs(effect or 0) > self._most_effect / 3 else palette.muted} {tint}"
        return f"bold {palette.text} {tint}"

    def _pen(self, edge: Simplex, colour: str) -> tuple[_Pen, str]:
        palette, lit = self._palette, edge in self._highlighted
        if edge in self.shape.removed:
            colour = palette.accent if lit else palette.error if edge in self.shape.off else palette.faint
            if edge == self._selected:
                return _HEAVY._replace(across="┅", down="┇"), colour
            return _BROKEN._replace(rank=2 * (lit or edge in self.shape.off)), colour
        if lit:
            return _HEAVY, palette.accent
        if edge in self._near:
            return _THIN._replace(rank=2), colour
        return _THIN, palette.warning if edge in self.shape.added else palette.faint if self._selected else colour

    def _paint_arrow(self, canvas: Canvas, slot: Slot, copies: int, y: int) -> None:
        edge = (slot.word, slot.word + 1)
        pen, style = self._pen(edge, self._palette.primary)
        arrow = ("═" if copies > 1 and pen.across == "─" else pen.across) + ("×" if edge in self.shape.removed else "▶")
        canvas.stroke(slot.x + slot.width + 1, y, arrow, f"{style} reverse" if edge == self._selected else style, edge)

    def _paint_side(self, canvas: Canvas, side: Side, y: int, upwards: bool) -> None:
        step, colour = (-1, self._palette.primary) if upwards else (1, self._palette.secondary)
        unfolded = [arc for arc in side.folded if arc.edge == self._selected]
        if side.folded and not unfolded:
            more = f"and {counted(len(side.folded), 'more edge')}"
            canvas.stroke(1, y + step * (side.height - 1), more, f"italic {self._palette.muted}")
        lines: list[tuple[Arc | Stub, Simplex]] = [(arc, arc.edge) for arc in (*side.arcs, *unfolded)]
        for stub in side.stubs.values():
            lines.append((stub, max(stub.far_words, key=lambda edge: self._pen(edge, colour)[0].rank)))
        for line, edge in sorted(lines, key=lambda drawn: (self._pen(drawn[1], colour)[0].rank, drawn[0].level)):
            self._paint_line(canvas, line, edge, y, step, colour)
        for stub in side.stubs.values():
            self._paint_far_words(canvas, stub, y + step * stub.level)

    def _paint_line(self, canvas: Canvas, line: Arc | Stub, edge: Simplex, y: int, step: int, colour: str) -> None:
        (pen, style), row = self._pen(edge, colour), y + step * line.level
        left, right = tuple(pen.corners[:2] if step < 0 else pen.corners[2:])
        if isinstance(line, Arc):
            stems, head = [line.start, line.end], line.end
            inside = abs(line.end - line.start) - 1
            copies = f"×{line.copies}" if line.copies > 1 and inside > len(str(line.copies)) else ""
            canvas.stroke(min(stems) + 1, row, copies.center(inside, pen.across), style, edge)
            corners = dict(zip(sorted(stems), (left, right), strict=True))
        else:
            stems, head = [line.column], line.column if line.arriving else -1
            canvas.stroke(line.column + (1 if line.rightwards else -1), row, pen.across, style, edge)
            corners = {line.column: left if line.rightwards else right}
        for x, corner in corners.items():
            for passed in range(y, row, step):
                there = canvas.glyph(x, passed)
                glyph = pen.joins[0] if there in "╭╰├┏┗┣" else pen.joins[1] if there in "╮╯┤┓┛┫" else pen.down
                canvas.stroke(x, passed, glyph, style, edge)
            goes_on = canvas.glyph(x, row) in "│┆"
            canvas.stroke(x, row, pen.joins[corner == right] if goes_on else corner, style, edge)
        point = "×" if edge in self.shape.removed else "▼" if step < 0 else "▲"
        canvas.stroke(head, y, point, f"{style} reverse" if edge == self._selected else style, edge)

    def _paint_far_words(self, canvas: Canvas, stub: Stub, y: int) -> None:
        """As many as fit, and a count of the rest. The selected edge is never among the rest."""
        edges = list(stub.far_words)
        shown = self._fitting(stub, edges)
        if self._selected in stub.far_words and self._selected not in shown:
            shown = self._fitting(stub, sorted(edges, key=lambda edge: edge != self._selected))
        rest = f" +{len(edges) - len(shown)}" if len(shown) < len(edges) else ""
        words = [shown_word(stub.far_words[edge], stub.room - len(rest)) for edge in shown]
        x = stub.column + 3 if stub.rightwards else stub.column - 2 - cell_len(", ".join(words) + rest)
        for edge, word in zip(shown, words, strict=True):
            style = self._palette.accent if edge in self._highlighted else self._palette.muted
            style += " strike" * (edge in self.shape.removed) + " bold reverse" * (edge == self._selected)
            canvas.write(x, y, word, f"italic {style}", edge)
            canvas.write(x + cell_len(word), y, rest if edge == shown[-1] else ", ", self._palette.muted)
            x += cell_len(word) + 2

    @staticmethod
    def _fitting(stub: Stub, edges: list[Simplex]) -> list[Simplex]:
        ends = list(accumulate(cell_len(stub.far_words[edge]) + 2 for edge in edges[: stub.room]))
        if len(ends) == len(edges) and ends[-1] - 2 <= stub.room:
            return edges
        return edges[: max(bisect_right(ends, stub.room - len(str(len(edges)))), 1)]

    def _triangle_colour(self, triangle: Simplex) -> str:
        palette = self._palette
        if triangle in self._highlighted:
            return palette.accent
        if triangle in self.shape.removed:
            return palette.error if triangle in self.shape.off else palette.faint
        if self._selected and triangle not in self._near:
            return palette.faint
        return palette.warning if triangle in self.shape.added else palette.secondary

    def _shade(self, canvas: Canvas, band: Band, triangle: Simplex, y: int) -> tuple[int, int]:
        """From its first corner to its last, or from the margin where it begins in an earlier band."""
        corners = [band.slots[word].centre for word in triangle if word in band.slots]
        left, right = corners[0] if len(corners) == 3 else 0, corners[-1]
        colour, gone = self._triangle_colour(triangle), triangle in self.shape.removed
        shade = "┄" if gone else "▒" if triangle == self._selected else "░"
        canvas.stroke(left, y, shade * (right - left + 1), colour, triangle)
        for x in corners:
            canvas.stroke(x, y, "×" if gone else "◆", colour, triangle)
        return left, right

    def _paint_triangle(self, canvas: Canvas, band: Band, triangle: Simplex, y: int) -> None:
        left, right = self._shade(canvas, band, triangle, y)
        words = " · ".join(shown_word(word, 14) for word in self.shape.piece(triangle).words)
        style = f"bold {self._palette.accent}" if triangle in self._highlighted else self._palette.muted
        style += " strike" * (triangle in self.shape.removed)
        for label in (words + " (a cycle)" * self.shape.is_cycle(triangle), words):
            for x in (right + 2, left - 1 - cell_len(label)):
                if 0 <= x <= self.width - cell_len(label):
                    canvas.write(x, y, label, style, triangle)
                    return

    def _paint_folded_triangles(self, canvas: Canvas, band: Band, y: int) -> None:
        """A mark for each, under its last corner, as many as there is room for. The selected one is shaded."""
        free = 0
        for triangle in band.triangles:
            slot = band.slots[triangle[-1]]
            x = max(free, slot.centre)
            if x < slot.x + slot.width + 2:
                mark = "×" if triangle in self.shape.removed else "◆" if triangle in self._highlighted else "△"
                canvas.stroke(x, y, mark, self._triangle_colour(triangle), triangle)
                free = x + 1
        if self._selected and self._selected in band.triangles:
            self._shade(canvas, band, self._selected, y)
