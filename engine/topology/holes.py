"""A complex's holes: the loops that no triangles fill."""

from collections.abc import Iterable

from topotext.engine.records.complexes import Complex

_PRIME = 2**61 - 1
"""Ranks are taken modulo this, so that they are exact. Modulo 2, a twisted surface would have a hole too many."""


def count_holes(shape: Complex) -> int:
    """The first Betti number, with edges undirected and without self or parallel edges."""
    pairs = sorted({(max(e.source, e.target), min(e.source, e.target)) for e in shape.edges if e.source != e.target})
    index = {pair: number for number, pair in enumerate(pairs)}
    edges = ({later: 1, earlier: -1} for later, earlier in pairs)
    corners = sorted(sorted(triangle.words, reverse=True) for triangle in shape.triangles)
    triangles = ({index[c, b]: 1, index[c, a]: -1, index[b, a]: 1} for c, b, a in corners)
    return len(pairs) - _rank(edges) - _rank(triangles)


def _rank(columns: Iterable[dict[int, int]]) -> int:
    """Of a sparse matrix, by Gaussian elimination on each column's last row."""
    pivots: dict[int, dict[int, int]] = {}
    for column in columns:
        while column and (last := max(column)) in pivots:
            factor = column[last]
            for row, value in pivots[last].items():
                if left := (column.get(row, 0) - factor * value) % _PRIME:
                    column[row] = left
                else:
                    del column[row]
        if column:
            inverse = pow(column[last], -1, _PRIME)
            pivots[last] = column if inverse == 1 else {row: value * inverse % _PRIME for row, value in column.items()}
    return len(pivots)
