"""Lines as braille dots, two across and four down in a cell, and faces as the share of each cell that they cover."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

Cell = tuple[int, int]
Dot = tuple[int, int]
_BENDS = (0, -6, 6, -10, 10)
"""In dots, at the middle of a line."""


def dots_between(
    edge: tuple[int, ...], centres: Sequence[Cell], word_at: Mapping[Cell, int], height: int, may_bend: bool
) -> list[Dot]:
    """From one word to another, outside all words. It bends where that takes it round a word in its way."""
    (x0, y0), (x1, y1) = ((2 * centres[word][0], 4 * centres[word][1] + 1) for word in edge)
    across, down = x1 - x0, y1 - y0
    length, routes = (across**2 + down**2) ** 0.5, []
    for bend in _BENDS if may_bend else (0,):
        steps = max(abs(across), abs(down)) + 2 * abs(bend)
        bulge_x, bulge_y = -4 * bend * down / length, 4 * bend * across / length
        dots = dict.fromkeys(
            (round(x0 + t * (across + bulge_x * (1 - t))), round(y0 + t * (down + bulge_y * (1 - t))))
            for t in (step / steps for step in range(steps + 1))
        )
        met = [word_at.get((x >> 1, y >> 2)) for x, y in dots]
        shown = [dot for dot, word in zip(dots, met, strict=True) if word is None and 0 <= dot[1] < 4 * height]
        if len(shown) + met.count(edge[0]) + met.count(edge[1]) == len(dots):
            return shown
        routes.append(shown)
    return routes[0]


def coverage(corners: Sequence[Cell]) -> Iterator[tuple[Cell, float]]:
    """The cells that a triangle touches, and its share of each, in quarters."""
    (left, top), (right, bottom) = np.min(corners, 0), np.max(corners, 0)
    x, y = np.arange(2 * left, 2 * right + 2) / 2, (np.arange(4 * top, 4 * bottom + 4)[:, None] - 1) / 4
    sides = [
        (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
        for (x0, y0), (x1, y1) in zip(corners, [*corners[1:], corners[0]], strict=True)
    ]
    inside = (sides[0] * sides[1] > 0) & (sides[1] * sides[2] > 0)
    shares = (inside.reshape(bottom - top + 1, 4, -1, 2).sum((1, 3)) + 1) // 2 / 4
    rows, columns = shares.nonzero()
    return zip(
        zip((columns + left).tolist(), (rows + top).tolist(), strict=True), shares[rows, columns].tolist(), strict=True
    )
