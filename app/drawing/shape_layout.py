"""Where each word goes when a complex is drawn as a shape.

Stress majorization gives the form, and then each word takes the nearby cell where it is easiest to read. After an edit
the words stay where they were, unless that would leave the drawing with a new fault.
"""

import math

import numpy as np
from rich.cells import cell_len

from topotext.app.drawing.pieces import shown_word
from topotext.app.drawing.shape_costs import Figure, in_cells, in_units
from topotext.engine.records.explanations import Explanation
from topotext.engine.topology.ablation import AblatedComplex, word_names
from topotext.engine.topology.holes import count_holes
from topotext.engine.topology.stress import classical_scaling, minimise_stress, stress

MOST_WORDS, MOST_EDGES = 64, 160
_LONGEST_WORD = 18
_COLUMNS_A_ROW = 4
"""An edge spans this many columns for each row that it would span upright: words are wide."""
_ROOM_FOR_WORDS = 18
_CELLS_A_WORD = 20
_MOST_STRETCH = 1.7
_PRINTED_WIDTH, _PRINTED_ROWS = 76, 13
_STARTS = 12
_INERTIA = 0.01
_SLIGHT = 2.5
"""Faults that are not worth moving words for, such as one long edge. Each counts once for every word in it."""
_NOWHERE = complex("nan")
_AROUND = (np.arange(-6, 7) + 1j * np.arange(-2, 3)[:, None]).ravel()


def has_shape(shape: AblatedComplex) -> bool:
    """Whether it is small enough to be read as one."""
    return len(shape.shape.words) <= MOST_WORDS and len(_pairs(shape)) <= MOST_EDGES


class ShapeLayout:
    def __init__(
        self, shape: AblatedComplex, width: int, height: int, last: "ShapeLayout | None" = None, mid_word: bool = False
    ) -> None:
        """It takes more rows only where the words need them. `mid_word` says that a word is not finished yet."""
        self.shape, self.width, self.room, self.mid_word = shape, width, height, mid_word
        self.labels = [shown_word(word.text, min(_LONGEST_WORD, width - 2)) for word in shape.shape.words]
        widths = [cell_len(label) for label in self.labels]
        triangles = [each for each in shape.triangles if each not in shape.added]
        self._figure = Figure(widths, _pairs(shape), triangles)
        self._names = list(word_names(shape.shape))
        self.height = max(height, math.ceil(sum(max(_CELLS_A_WORD, 2 * each + 4) for each in widths) / width))
        rows = math.sqrt(width * self.height / (_COLUMNS_A_ROW * 1.25 * max(len(widths), _ROOM_FOR_WORDS)))
        self._unit = self._usual_unit = complex(max(_COLUMNS_A_ROW * rows, 9), max(rows, 2))
        self._faults = 0.0
        before = self._points_in(last) if last else np.full(len(widths), _NOWHERE)
        if len(widths) == 1:  # The text is being begun, and needs room to grow.
            self._points = np.array([complex(min(3 + widths[0] // 2, width // 2), self.height // 5)])
        elif last and (last.width, last.room) == (width, height) and _mostly_known(before):
            self._follow(last, before)
        else:
            self._points, self._unit, self._faults = self._afresh(before)
        self.height = max(height, int(self._points.imag.max()) + 1)
        self.centres = [(int(point.real), int(point.imag)) for point in self._points]
        """The column and row of each word."""

    def _points_in(self, last: "ShapeLayout") -> np.ndarray:
        """A word that was respelt has the place of the one that it replaces."""
        known = dict(zip(last._names, last._points, strict=True))
        gone = set(last._names) - set(self._names)
        replaced = {number: known[name] for number, name in enumerate(last._names) if name in gone}
        if len(gone) > 1:
            replaced = {}
        return np.array([known.get(name, replaced.get(at, _NOWHERE)) for at, name in enumerate(self._names)], complex)

    def _follow(self, last: "ShapeLayout", before: np.ndarray) -> None:
        """Place the new words. If that adds a fault, relax from there, and if faults remain, try fresh starts."""
        figure, new = self._figure, [word for word, name in enumerate(self._names) if name not in last._names]
        self._unit, self._faults, self._points = last._unit, last._faults, before.copy()
        self.height = max(self.height, int(np.nanmax(before.imag)) + 1)
        self._points[new] = _NOWHERE
        for word in new:
            self._place(word, self._points, before[word], 0.5)
        if not new and not last.mid_word and np.array_equal(figure.pairs, last._figure.pairs):
            return
        # On its way to "then", a word is "the". Only a triangle is worth moving for before the word is finished.
        if self.mid_word and len(figure.triangles) <= len(last._figure.triangles):
            return
        if (faults := self._count_faults(self._points)) <= last._faults + _SLIGHT:
            self._faults = min(faults, last._faults)  # So that slight faults add up.
            return
        unit = self._usual_unit
        start = in_units(self._points, unit) + 0.05j * (-1) ** np.arange(len(before))  # Or a row could not bend.
        [relaxed] = minimise_stress(start[None], figure.distances, self._corner(unit), _INERTIA)
        filled, self._unit = self._fill(relaxed, self._points)
        self._points = self._snap(filled)
        self._faults = self._count_faults(self._points)
        if self._faults > last._faults + _SLIGHT:
            relaxed_layout, fresh = (self._points, self._unit, self._faults), self._afresh(self._points)
            self._points, self._unit, self._faults = fresh if fresh[2] < self._faults - _SLIGHT else relaxed_layout

    def _corner(self, unit: complex) -> complex:
        return complex(max(self.width - 4, 1) / unit.real, (self.height - 1) / unit.imag)

    def _afresh(self, before: np.ndarray) -> tuple[np.ndarray, complex, float]:
        """The points, unit and faults of the least tangled of several starts, stretched to fill the pane."""
        figure, unit, count = self._figure, self._usual_unit, len(self.labels)
        corner, generator = self._corner(unit), np.random.default_rng(0)
        noise = generator.normal(size=(_STARTS, count, 2)) @ [1, 1j]
        along = math.floor(corner.real) + 1
        folds = [_folded(count, min(count, along + extra), corner) for extra in (0, 1, -1) if along + extra > 1]
        form = classical_scaling(figure.distances)
        form /= max(1, np.ptp(form.real) / corner.real, np.ptp(form.imag) / (corner.imag or 1))
        starts = corner / 2 + form + np.linspace(-0.3, 1.2, _STARTS).clip(0.05)[:, None] * noise
        starts[: len(folds)] = np.array(folds).reshape(-1, count) + 0.01 * noise[: len(folds)]
        ends = minimise_stress(starts, figure.distances, corner)
        if len(figure.pairs) < count and (figure.steps[0] == np.arange(count)).all():
            ends = folds[0][None]  # A path has no form of its own, and reads best in rows.
        layouts = []
        for tried in np.argsort(figure.tangles(ends) + stress(ends, figure.distances), kind="stable")[:3]:
            points, self._unit = self._fill(ends[tried], before)
            points = self._snap(points)
            layouts.append((points, self._unit, self._count_faults(points)))
            if layouts[-1][2] < _SLIGHT or len(figure.pairs) > 2 * count:  # So dense a complex has faults anyhow.
                break
        return min(layouts, key=lambda layout: layout[2])

    def _fill(self, points: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, complex]:
        """In cells, centred, and mirrored to be like the last layout or else to start at the upper left."""
        unit, room = self._usual_unit, self._corner(self._usual_unit)
        across, down = np.ptp(points.real), np.ptp(points.imag)
        points = points - complex(points.real.min() + across / 2, points.imag.min() + down / 2)
        wide, high = (
            min(_MOST_STRETCH, free / (used or 1e-9)) for free, used in ((room.real, across), (room.imag, down))
        )
        unit = complex(unit.real * wide, max(unit.imag * high, 1))
        mirrors = in_cells(np.array([points, points.conj(), -points.conj(), -points]), unit)
        mirrors += complex(self.width / 2, (self.height - 1) / 2)
        if _mostly_known(before):
            return mirrors[np.nansum(abs(in_units(mirrors - before, unit)), 1).argmin()], unit
        return mirrors[((mirrors.real + mirrors.imag) @ 0.5 ** np.arange(len(points))).round(3).argmin()], unit

    def _snap(self, wanted: np.ndarray) -> np.ndarray:
        """Each word in a cell of its own. Those with most edges choose first, and then all look again."""
        order = np.argsort(-(self._figure.steps == 1).sum(1), kind="stable")
        points = wanted.round()
        for word in order:
            self._place(word, points, wanted[word], 1)
        for word in order:
            if self._figure.faults(word, points[word, None], points, self._unit)[0]:
                self._place(word, points, points[word], 0.3, anywhere=True)
        for word, other in (*self._figure.pairs, *self._figure.pairs[:, ::-1]):
            if abs(step := (points[other] - points[word]).imag) == 1:
                points = self._levelled(points, word, step)
        return points

    def _levelled(self, points: np.ndarray, word: int, step: float) -> np.ndarray:
        """Move the words that are linked along this one's row together, if that takes a kink out and adds no fault."""
        figure, in_row = self._figure, points.imag == points[word].imag
        run = np.arange(len(points)) == word
        for _ in range(in_row.sum()):
            run |= in_row & (figure.steps[run] == 1).any(0)
        moved, words = points + 1j * step * run, np.flatnonzero(run).tolist()

        def costs(each: np.ndarray) -> tuple[int, float]:
            kinks = (abs(np.diff(each.imag[figure.pairs])) == 1).sum()
            return kinks, sum(figure.faults(at, each[at, None], each, self._unit)[0] for at in words)

        (kinks, faults), (kinks_before, faults_before) = costs(moved), costs(points)
        return moved if kinks < kinks_before and faults <= faults_before else points

    def _place(self, word: int, points: np.ndarray, wanted: complex, pull: float, anywhere: bool = False) -> None:
        """Put a word in the best cell near `wanted`, or in the whole pane if it wants none or those are all taken."""
        figure, unit, width = self._figure, self._unit, int(self._figure.widths[word])
        left, right = 1 + width // 2, max(self.width - 1 - (width + 1) // 2, 1 + width // 2)
        is_new = np.isnan(wanted)
        if anywhere or is_new:
            spare = min(2 * is_new, (right - left) // 2)  # A new word is about to grow.
            cells = (np.arange(left + spare, right + 1 - spare, 2) + 1j * np.arange(self.height)[:, None]).ravel()
        else:
            cells = np.round(wanted) + _AROUND
            cells = cells.real.clip(left, right) + 1j * cells.imag.clip(0, self.height - 1)
        costs = figure.strain(word, cells, points, unit)
        if is_new:  # Text runs from the upper left.
            costs += 0.1 * cells.imag / unit.imag + 1e-4 * cells.real
        else:
            costs += pull * abs(in_units(cells - wanted, unit)) ** 2
        likely = np.argsort(costs, kind="stable")[:120]
        cells, costs = cells[likely], costs[likely] + figure.faults(word, cells[likely], points, unit)
        if np.isfinite(costs).any():
            points[word] = cells[costs.argmin()]
        elif not (anywhere or is_new):
            self._place(word, points, wanted, pull, anywhere=True)
        else:
            points[word] = complex(left, self.height)
            self.height += 1

    def _count_faults(self, points: np.ndarray) -> float:
        return sum(self._figure.faults(word, points[word, None], points, self._unit)[0] for word in range(len(points)))


def printed_layout(shape: AblatedComplex, width: int = _PRINTED_WIDTH) -> ShapeLayout:
    """Where no pane sets the height."""
    return ShapeLayout(shape, width, max(_PRINTED_ROWS, len(shape.shape.words) * 45 // width))


def add_geometry(explanation: Explanation, shape: AblatedComplex) -> None:
    """Fill in the holes, and each word's column and row in the whole `shape`, as 80 columns draw it."""
    explanation.holes = count_holes(explanation)
    if shape.shape.words and has_shape(shape):
        layout = printed_layout(shape)
        centres = dict(zip(word_names(shape.shape), layout.centres, strict=True))
        for name, word in zip(word_names(explanation), explanation.words, strict=True):
            word.x, word.y = centres.get(name, (None, None))


def _pairs(shape: AblatedComplex) -> list[tuple[int, ...]]:
    """The edges that form when a word is switched off move nothing."""
    return sorted({tuple(sorted(edge)) for edge in shape.edges if edge[0] != edge[1] and edge not in shape.added})


def _mostly_known(points: np.ndarray) -> bool:
    return bool(np.isnan(points).mean() <= 0.5)


def _folded(count: int, along: int, corner: complex) -> np.ndarray:
    """Rows that run to the right and to the left in turn."""
    row, column = np.divmod(np.arange(count), along)
    column = np.where(row % 2, along - 1 - column, column)
    return column * min(1, corner.real / max(along - 1, 1)) + 1j * row * min(1, corner.imag / max(row[-1], 1))
