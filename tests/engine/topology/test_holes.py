import random
from itertools import combinations

import numpy as np
import pytest

from topotext.engine.records.complexes import Complex, ComplexRule, Edge, Piece, Triangle
from topotext.engine.topology.complex import build_complex
from topotext.engine.topology.holes import count_holes


def by_boundary_matrices(shape):
    pairs = sorted({tuple(sorted((edge.source, edge.target))) for edge in shape.edges if edge.kind != "self"})
    first, second = np.zeros((len(shape.words), len(pairs) + 1)), np.zeros((len(pairs) + 1, len(shape.triangles) + 1))
    for column, (a, b) in enumerate(pairs):
        first[[a, b], column] = -1, 1
    for column, (a, b, c) in enumerate(triangle.words for triangle in shape.triangles):
        second[[pairs.index(side) for side in ((b, c), (a, c), (a, b))], column] = 1, -1, 1
    assert not (first @ second).any()
    return len(pairs) - np.linalg.matrix_rank(first) - np.linalg.matrix_rank(second)


@pytest.mark.parametrize(
    ("text", "holes"),
    [("", 0), ("a b c", 0), ("a a b a b", 0), ("a b c a", 0), ("a b c d a", 1), ("a b c d a e f g a", 2)],
)
def test_loops_worked_on_paper(text, holes):
    assert count_holes(build_complex(text)) == holes


def test_a_triangle_switched_off_leaves_a_hole_unless_others_close_it():
    off = [Piece(("a", "b", "c"))]
    assert count_holes(build_complex("a b c a", off=off)) == 1
    assert count_holes(build_complex("a b c d", ComplexRule(window=4), off)) == 0


def test_holes_agree_with_the_ranks_of_the_boundary_matrices():
    generator, seen = random.Random(0), set()
    for _ in range(200):
        words = generator.choices("abcdefghijklmnop"[: generator.randint(3, 16)], k=generator.randint(1, 40))
        off = [Piece(tuple(generator.choices(words, k=generator.choice((2, 3))))) for _ in range(8)]
        rule = ComplexRule(generator.choice((2, 2, 3, 4)), generator.choice((0, 1, 2, 2, 2)))
        shape = build_complex(" ".join(words), rule, off)
        assert count_holes(shape) == by_boundary_matrices(shape)
        seen.add(count_holes(shape))
    assert len(seen) > 8


def test_the_projective_plane_has_no_hole():
    faces = [tuple(map(int, each)) for each in ["012", "023", "034", "045", "015", "124", "235", "134", "245", "135"]]
    edges = [Edge(a, b, "forward") for a, b in combinations(range(6), 2)]
    shape = Complex("", build_complex("a b c d e f").words, edges, [Triangle(face, ()) for face in faces])
    assert count_holes(shape) == by_boundary_matrices(shape) == 0
