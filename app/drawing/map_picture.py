"""Points as braille dots or, where they are few or there is no colour, as shapes, under the names of their regions."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from topotext.app.drawing.canvas import BRAILLE, Canvas
from topotext.app.drawing.map_colours import Colouring, Key
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain
from topotext.engine.records.maps import Point

Cell = tuple[int, int]
TYPED = "✱"
_MARGIN, _LEAST_SPAN = 0.02, 0.01
_DOTS = np.array(BRAILLE)
_CELLS_A_SHAPE = 2.5
"""With this many cells for each point of a kind and of those in front of it, they are drawn as shapes."""
_NAMING_BIN = np.array([3, 1])
_MOST_NAMES, _LONGEST_NAME = 100, 22
_NAMES_SHARE = 0.13
"""Of the cells, which names may cover."""


class Viewport(NamedTuple):
    """The square of the map that is on show, stretched over the cells."""

    left: float = -_MARGIN
    top: float = -_MARGIN
    span: float = 1 + 2 * _MARGIN

    @property
    def zoom(self) -> float:
        return Viewport().span / self.span

    def in_cells(self, points: np.ndarray | Point, size: Cell) -> np.ndarray:
        """With their fractions."""
        return (np.asarray(points) - (self.left, self.top)) / self.span * size

    def cell_of(self, point: Point, size: Cell) -> Cell:
        column, row = np.floor(self.in_cells(point, size)).astype(int).tolist()
        return column, row

    def point_at(self, cell: tuple[float, float], size: Cell) -> Point:
        """The cell's middle."""
        return self.left + (cell[0] + 0.5) / size[0] * self.span, self.top + (cell[1] + 0.5) / size[1] * self.span

    def moved(self, x: float, y: float) -> Self:
        """By these shares of itself, and no further than the map's edges."""
        last = 1 + _MARGIN - self.span
        left, top = (max(min(each, last), -_MARGIN) for each in (self.left + x * self.span, self.top + y * self.span))
        return self._replace(left=left, top=top)

    def zoomed(self, factor: float, about: Point) -> "Viewport":
        span = min(max(self.span / factor, _LEAST_SPAN), Viewport().span)
        left, top = (at - (at - edge) * span / self.span for at, edge in zip(about, self[:2], strict=True))
        return Viewport(left, top, span).moved(0, 0)


def draw_points(
    points: np.ndarray,
    colouring: Colouring,
    size: Cell,
    palette: Palette,
    in_colour: bool = True,
    view: Viewport | None = None,
    kept: np.ndarray | None = None,
    as_shapes: bool = False,
    named_first: int | None = None,
) -> Canvas:
    """A cell shows the points of its foremost kind, in the colour of the commonest. Those not `kept` are faint.

    The region of the point `named_first` gets its name before any other.
    """
    (width, height), canvas = size, Canvas(*size)
    at, kept = (view or Viewport()).in_cells(points, size), np.ones(len(points), bool) if kept is None else kept
    seen = ((at >= 0) & (at < size)).all(1) & (kept | in_colour)
    keys = [*colouring.keys, Key("", palette.faint, "·", True)]
    at, kept, key = at[seen], kept[seen], np.where(kept, colouring.of_point, len(keys) - 1)[seen]
    dots = (at * (2, 4)).astype(int)
    cell = dots[:, 1] // 4 * width + dots[:, 0] // 2
    rank = 1 + kept + ~np.array([each.dim for each in keys])[key]
    foremost, bits = np.zeros(width * height, int), np.zeros(width * height, int)
    np.maximum.at(foremost, cell, rank)
    front = rank == foremost[cell]
    np.bitwise_or.at(bits, cell[front], _DOTS[dots[front, 1] % 4, dots[front, 0] % 2])
    counts = np.bincount(cell[front] * len(keys) + key[front], minlength=len(bits) * len(keys))
    winners = counts.reshape(-1, len(keys)).argmax(1).tolist()
    are_few = [as_shapes or _CELLS_A_SHAPE * (rank >= least).sum() <= len(bits) for least in range(4)]
    for index in np.flatnonzero(bits).tolist():
        own = keys[winners[index]]
        as_shape = are_few[foremost[index]] or not (in_colour or own.dim)
        canvas.stroke(index % width, index // width, own.shape if as_shape else chr(0x2800 + bits[index]), own.colour)
    regions = list(_regions(at[kept], colouring.name_of_point[seen][kept], colouring, size, palette))
    if named_first is not None:
        regions.sort(key=lambda region: region.name != colouring.names[colouring.name_of_point[named_first]][0])
    _write_names(canvas, regions, np.bincount(cell[kept], minlength=len(bits)).reshape(height, width))
    return canvas


def draw_cursor(canvas: Canvas, cell: Cell, size: Cell, palette: Palette) -> None:
    if 0 <= cell[1] < size[1]:
        glyph = canvas.glyph(*cell)
        canvas.stroke(*cell, glyph if glyph.strip() and glyph in "●▲■◆○△□◇×" else "+", f"bold reverse {palette.text}")


def draw_outline(canvas: Canvas, first: Cell, last: Cell, size: Cell, palette: Palette) -> None:
    """Just outside these corner cells."""
    (left, top), (right, bottom) = np.maximum(np.subtract(first, 1), -1), np.minimum(np.add(last, 1), size)
    for row in range(max(top, 0), min(bottom + 1, size[1])):
        if ends := {first[1] - 1: "╭╮", last[1] + 1: "╰╯"}.get(row):
            canvas.stroke(left + 1, row, "─" * (right - left - 1), palette.text)
        for column, glyph in zip((first[0] - 1, last[0] + 1), ends or "││", strict=True):
            canvas.stroke(column, row, glyph, palette.text)


def draw_typed(canvas: Canvas, cell: Cell, size: Cell, palette: Palette) -> None:
    """At the nearest edge, as an arrow, where it is out of view."""
    x, y = (min(max(at, 0), most - 1) for at, most in zip(cell, size, strict=True))
    glyph = "↖↑↗←*→↙↓↘"[4 + 3 * np.sign(cell[1] - y) + np.sign(cell[0] - x)].replace("*", TYPED)
    canvas.stroke(x - 1, y, f" {glyph} ", f"bold reverse {palette.accent}")


class _Region(NamedTuple):
    name: str
    style: str
    x: float
    y: float


def _regions(
    at: np.ndarray, named: np.ndarray, colouring: Colouring, size: Cell, palette: Palette
) -> Iterator[_Region]:
    """Each name where it is densest, among the places at which most points have it. Those with a colour come first."""
    totals = np.bincount(named)
    names = np.argsort(-totals, kind="stable")[: min(_MOST_NAMES, np.count_nonzero(totals))]
    if not len(names):
        return
    number = np.full(len(totals), len(names))
    number[names] = range(len(names))
    bins, counts = (at // _NAMING_BIN).astype(int), np.zeros((len(names) + 1, *(size // _NAMING_BIN + 3)), np.int32)
    np.add.at(counts, (number[named], *(bins.T + 1)), 1)
    around = sliding_window_view(sliding_window_view(counts, 3, 1).sum(-1), 3, 2).sum(-1)
    leading = np.where(2 * around > around.sum(0), around, 0)[:-1].reshape(len(names), -1)
    peaks = leading.max(1)
    is_plain = [colouring.names[name][1] == palette.text for name in names]
    for index in np.lexsort((-peaks, is_plain)):
        name, colour = colouring.names[names[index]]
        if name and peaks[index] >= 2:
            peak = np.unravel_index(leading[index].argmax(), around.shape[1:])
            x, y = at[(named == names[index]) & (np.abs(bins - peak) <= 1).all(1)].mean(0)
            yield _Region(name, colour if is_plain[index] else f"bold {colour}", x, y)


def _write_names(canvas: Canvas, regions: list[_Region], points: np.ndarray) -> None:
    """On its region's row or the next, whichever hides fewer of the `points` in each cell, and clear of other names."""
    (height, width), taken, room = points.shape, np.zeros(points.shape, bool), _NAMES_SHARE * points.size
    for region in regions:
        name = plain(region.name, width=max(1, min(_LONGEST_NAME, width // 3)))
        left = min(max(round(region.x - name.cell_len / 2), 0), width - name.cell_len)
        columns, middle = slice(max(left - 1, 0), left + name.cell_len + 1), int(region.y)
        rows = [row for row in (middle, middle - 1, middle + 1) if 0 <= row < height and not taken[row, columns].any()]
        if rows and name.cell_len <= room:
            row = min(rows, key=lambda row: points[row, columns].sum())
            taken[max(row - 1, 0) : row + 2, columns] = True
            room -= name.cell_len
            # A name whose letters have a cell each stays legible under the cursor.
            canvas.stroke(left - 1, row, " " * (name.cell_len + 2), "")
            (canvas.stroke if name.plain.isascii() else canvas.write)(left, row, name.plain, region.style)
