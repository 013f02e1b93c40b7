"""A map that pans and zooms, with a cursor and a selection. It knows points, and nothing of their texts."""

import numpy as np
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message

from topotext.app.drawing.map_colours import Colouring
from topotext.app.drawing.map_picture import Cell, Viewport, draw_cursor, draw_outline, draw_points, draw_typed
from topotext.app.drawing.palette import Palette
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.engine.records.maps import Placed, Point

_ZOOM_STEP = 2**0.5
_MOST_LISTED = 50
_LEFT_BUTTON = 1
_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}


class MapView(DrawingView, can_focus=True):
    ALLOW_SELECT = False
    DEFAULT_CLASSES = "panel"
    BINDINGS = [
        *(Binding(key, f"move({x}, {y})", show=False) for key, (x, y) in _DIRECTIONS.items()),
        *(Binding(f"shift+{key}", f"move({8 * x}, {4 * y})", show=False) for key, (x, y) in _DIRECTIONS.items()),
        Binding("plus,equals_sign", "zoom(1)", "Zoom", key_display="+-", tooltip="In or out, around the cursor"),
        Binding("minus", "zoom(-1)", show=False),
        Binding("0,home", "whole", "Whole map", show=False, tooltip="Zoom all the way out"),
        Binding("v", "select", "Select", tooltip="Begin a region at the cursor, for the arrows to stretch; or end it"),
    ]

    class Changed(Message):
        """The cursor, the selection or the part on show."""

    def __init__(self) -> None:
        super().__init__()
        self.colouring: Colouring | None = None
        self.typed: Placed | None = None
        self.open(np.zeros((0, 2)))

    def open(self, points: np.ndarray) -> None:
        self.points, self.kept = points, np.ones(len(points), bool)
        self.view, self.colouring, self.typed = Viewport(), None, None
        self.cursor: Point = 0.5, 0.5
        self.selection: tuple[Point, Point] | None = None
        """Its top left and its bottom right."""
        self._anchor: Point | None = None
        """Where a selection that still follows the cursor began."""
        self._dragged_from: Cell | None = None

    @property
    def _cells(self) -> Cell:
        return max(self.size.width, 1), max(self.size.height, 1)

    def near_cursor(self) -> tuple[list[int], int]:
        """The nearest points that are kept, and how many of them are in the cursor's own cell."""
        apart = self.view.in_cells(self.points, self._cells) - np.add(self.view.cell_of(self.cursor, self._cells), 0.5)
        outside, kept = (np.abs(apart) > 0.5).any(1), np.flatnonzero(self.kept)
        order = np.lexsort((np.hypot(*(apart[kept] * (1, 2)).T), outside[kept]))
        under = int((~outside[kept]).sum())
        return kept[order[: max(under, _MOST_LISTED)]].tolist(), under

    def selected(self) -> list[int]:
        """The points that are kept, from the selection's middle outwards."""
        if not self.selection:
            return []
        low, high = self.selection
        inside = np.flatnonzero(self.kept & ((self.points >= low) & (self.points < high)).all(1))
        return inside[np.argsort(np.hypot(*(self.points[inside] - np.add(low, high) / 2).T), kind="stable")].tolist()

    def drop_selection(self) -> None:
        self.selection = self._anchor = None
        self.redraw()

    def redraw(self) -> None:
        self.show(self._draw)
        self.post_message(self.Changed())

    def _draw(self, width: int, height: int, palette: Palette) -> list[Text]:
        if not (self.colouring and height):
            return []
        size, view = (width, height), self.view
        in_colour, nearest = not self.app.no_color, self.typed.nearest[0] if self.typed else None
        canvas = draw_points(
            self.points, self.colouring, size, palette, in_colour, view, self.kept, named_first=nearest
        )
        if self.selection:
            low, high = (view.in_cells(corner, size) for corner in self.selection)
            (left, top), (right, bottom) = np.floor(low + 1e-6).astype(int), np.floor(high - 1e-6).astype(int)
            draw_outline(canvas, (left, top), (right, bottom), size, palette)
        draw_cursor(canvas, view.cell_of(self.cursor, size), size, palette)
        if self.typed:
            draw_typed(canvas, view.cell_of(self.typed.point, size), size, palette)
        return [canvas.line(row) for row in range(height)]

    def on_resize(self) -> None:
        self.post_message(self.Changed())

    def action_move(self, x: int, y: int) -> None:
        """Against an edge, the map moves instead."""
        wanted = np.add(self.view.cell_of(self.cursor, self._cells), (x, y))
        cell = np.clip(wanted, 0, np.subtract(self._cells, 1))
        self.view = self.view.moved(*((wanted - cell) / self._cells).tolist())
        self._point_at((int(cell[0]), int(cell[1])))

    def action_zoom(self, steps: int) -> None:
        self.view = self.view.zoomed(_ZOOM_STEP**steps, self.cursor)
        self.action_move(0, 0)

    def action_whole(self) -> None:
        self.view = Viewport()
        self.redraw()

    def action_select(self) -> None:
        self._anchor = None if self._anchor else self.cursor
        self.action_move(0, 0)

    def _point_at(self, cell: Cell) -> None:
        self.cursor = self.view.point_at(cell, self._cells)
        if self._anchor:
            (left, right), (top, bottom) = map(
                sorted, zip(self.view.cell_of(self._anchor, self._cells), cell, strict=True)
            )
            self.selection = (
                self.view.point_at((left - 0.5, top - 0.5), self._cells),
                self.view.point_at((right + 0.5, bottom + 0.5), self._cells),
            )
        self.redraw()

    def _cell_under(self, event: events.MouseEvent) -> Cell:
        (x, y), (width, height) = event.get_content_offset_capture(self), self._cells
        return min(max(x, 0), width - 1), min(max(y, 0), height - 1)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.capture_mouse()
        self._dragged_from = self._cell_under(event)
        if event.button == _LEFT_BUTTON:
            self.selection = self._anchor = None
        self._point_at(self._dragged_from)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        cell = self._cell_under(event)
        if cell == self.view.cell_of(self.cursor, self._cells):
            return
        if self._dragged_from and event.button == _LEFT_BUTTON:
            self._anchor = self.view.point_at(self._dragged_from, self._cells)
        elif self._dragged_from:
            self.view = self.view.moved(*(np.subtract(self._dragged_from, cell) / self._cells).tolist())
            self._dragged_from = cell
        self._point_at(cell)

    def on_mouse_up(self) -> None:
        self.release_mouse()
        self._dragged_from = self._anchor = None

    def on_mouse_scroll_up(self) -> None:
        self.action_zoom(1)

    def on_mouse_scroll_down(self) -> None:
        self.action_zoom(-1)
