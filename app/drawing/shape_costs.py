"""What makes a drawing of a complex hard to read. A point is a complex number: its column, and its row times j."""

from itertools import combinations

import numpy as np

from topotext.engine.topology.stress import CLEARANCE, graph_distances

_CROSSING, _THROUGH_A_WORD, _NO_ROOM_FOR_AN_ARROW, _LONG_EDGE = 2, 3, 4, 1
_CROWDED, _THIN_FACE, _INSIDE_A_FACE = 0.6, 3, 1.5
_LONGEST_EDGE = 2.8
_SIDE = 1.4
"""A triangle's sides are longer than other edges, so that its face shows between its words."""
_SLOPE = 0.2
"""A level line is the only one that cells draw without steps."""
_KINK = 0.25
"""A line that is nearly level or nearly upright has a single step, which is the most conspicuous."""


class Figure:
    """A complex's words, as wide as they are drawn, with its undirected edges and its triangles."""

    def __init__(self, widths: list[int], pairs: list[tuple[int, ...]], triangles: list[tuple[int, ...]]) -> None:
        self.widths = np.array(widths)
        self.pairs = np.array(pairs, int).reshape(-1, 2)
        self.triangles = np.array(triangles, int).reshape(-1, 3)
        sides = {side for corners in triangles for side in combinations(corners, 2)}
        self.steps = graph_distances(len(widths), self.pairs)
        self.distances = graph_distances(len(widths), self.pairs, np.array([_SIDE if p in sides else 1 for p in pairs]))

    def faults(self, word: int, cells: np.ndarray, points: np.ndarray, unit: complex) -> np.ndarray:
        """For the word in each of these cells, among the words whose point is not NaN. Covering one is infinite."""
        placed = ~np.isnan(points)
        placed[word] = False
        others, here = np.flatnonzero(placed), cells[:, None]
        linked = _opposite(self.pairs, word, placed)[:, 0]
        lines = self.pairs[placed[self.pairs].all(1)]
        starts, ends, far = points[lines[:, 0]], points[lines[:, 1]], points[linked]

        rows, gaps = abs((points[others] - here).imag), self._gaps(word, here, others, points)
        covers, crowds = (rows == 0) & (gaps < 2), (rows < 2) & (gaps < 2)
        cramped = (self.steps[word, others] == 1) * (gaps < 4) * ((rows < 2) + 0.1 * (rows == 2))
        behind = passes(here[..., None], far[:, None], points[others], self.widths[others]) & (
            linked[:, None] != others
        )
        cost = np.where(covers.any(1), np.inf, _NO_ROOM_FOR_AN_ARROW * cramped.sum(1) + _CROWDED * crowds.sum(1))
        cost += _THROUGH_A_WORD * (behind.sum((1, 2)) + passes(starts, ends, here, self.widths[word]).sum(1))
        cost += _CROSSING * crosses(here[..., None], far[:, None], starts, ends).sum((1, 2))
        cost += _LONG_EDGE * (abs(in_units(far - here, unit)) > _LONGEST_EDGE).sum(1)
        if len(self.triangles):
            first, second = points[_opposite(self.triangles, word, placed)].T
            area = abs(_cross(first - here, second - here)) / (unit.real * unit.imag)
            cost += _THIN_FACE * (1 - area / 0.9).clip(0).sum(1)
            cost += _INSIDE_A_FACE * _inside(points[others], here[..., None], first[:, None], second[:, None]).sum(
                (1, 2)
            )
            cost += _INSIDE_A_FACE * _inside(here, *points[self.triangles[placed[self.triangles].all(1)]].T).sum(1)
        return cost

    def strain(self, word: int, cells: np.ndarray, points: np.ndarray, unit: complex) -> np.ndarray:
        """The stress between the word and those near it, which chooses among cells that have no fault."""
        others = np.flatnonzero(~np.isnan(points) & (self.steps[word] > 0))
        here, steps = cells[:, None], self.steps[word, others]
        offsets = points[others] - here
        lengths = abs(in_units(offsets, unit))
        kinked = (abs(offsets.imag) == 1) | ((offsets.real != 0) & (abs(offsets.real) < 4))
        along = (lengths - self.distances[word, others]) ** 2 + _SLOPE * (offsets.imag != 0) + _KINK * kinked
        apart = (CLEARANCE - lengths).clip(0) ** 2
        return np.where(steps == 1, along, apart + 0.1 * (steps == 2) * (2 - lengths).clip(0) ** 2).sum(1)

    def tangles(self, points: np.ndarray) -> np.ndarray:
        """The cost of each layout's [layouts, words] crossings, and of its words inside others' faces."""
        starts, ends = points[:, self.pairs[:, 0]], points[:, self.pairs[:, 1]]
        crossings = crosses(starts[..., None], ends[..., None], starts[:, None], ends[:, None]).sum((1, 2)) / 2
        inside = _inside(points[..., None], *(points[:, None, corners] for corners in self.triangles.T)).sum((1, 2))
        return _CROSSING * crossings + _INSIDE_A_FACE * inside

    def _gaps(self, word: int, here: np.ndarray, others: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The columns between it and each other word."""
        left, lefts = here.real - self.widths[word] // 2, points[others].real - self.widths[others] // 2
        return np.maximum(lefts - left - self.widths[word], left - lefts - self.widths[others])


def in_units(points: np.ndarray, unit: complex) -> np.ndarray:
    """`unit` has the columns and the rows that an edge should span."""
    return points.real / unit.real + 1j * points.imag / unit.imag


def in_cells(points: np.ndarray, unit: complex) -> np.ndarray:
    return points.real * unit.real + 1j * points.imag * unit.imag


def passes(start: np.ndarray, end: np.ndarray, centre: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Whether a segment meets a word's box, which it does unless one of three axes separates them."""
    half, offset, reach = (end - start) / 2, centre - (start + end) / 2, width / 2 + 1.25
    across, down = abs(half.real), abs(half.imag)
    near = (abs(offset.real) < across + reach) & (abs(offset.imag) < down + 0.5)
    return near & (abs(_cross(half, offset)) < reach * down + 0.5 * across)


def crosses(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Whether the segments ab and cd cross. Sharing an end is no crossing."""
    return (_cross(b - a, c - a) * _cross(b - a, d - a) < -1e-9) & (_cross(d - c, a - c) * _cross(d - c, b - c) < -1e-9)


def _inside(point: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    first, second, third = _cross(b - a, point - a), _cross(c - b, point - b), _cross(a - c, point - c)
    return (first * second > 1e-9) & (second * third > 1e-9)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a.real * b.imag - a.imag * b.real


def _opposite(simplexes: np.ndarray, word: int, placed: np.ndarray) -> np.ndarray:
    """The other corners of each simplex that has the word, where they are all placed."""
    own = simplexes[(simplexes == word).any(1)]
    rest = own[own != word].reshape(-1, simplexes.shape[1] - 1)
    return rest[placed[rest].all(1)]
