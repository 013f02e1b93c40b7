import csv
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.topology.complex import build_complex, build_skeleton

EXAMPLE = "a thriller without a lot of thrills ."


def test_the_papers_example():
    shape = build_complex(EXAMPLE)
    assert [word.text for word in shape.words] == ["a", "thriller", "without", "lot", "of", "thrills", "."]
    assert Counter(edge.kind for edge in shape.edges) == {"forward": 6, "backward": 1, "self": 7}
    assert [(edge.source, edge.target) for edge in shape.edges if edge.kind == "backward"] == [(2, 0)]
    assert [(triangle.words, triangle.types) for triangle in shape.triangles] == [((0, 1, 2), (4, 4, 4))]
    assert shape.words[0].spans == ((0, 1), (19, 20))


def test_triangle_types_worked_on_paper():
    # Edges a→b, a→c, b→a, b→c, each with the remaining word as the third.
    [triangle] = build_complex("a b a c x b c").triangles[:1]
    assert triangle.types == (1 + 1 + 3 * 1, 1 + 2 + 3 * 0, 1 + 1 + 3 * 1, 1 + 2 + 3 * 0)


def test_a_recurring_pair_gives_another_edge_and_a_doubled_word_none():
    links = [(e.source, e.target, e.kind) for e in build_complex("no no way no way").edges if e.kind != "self"]
    assert links == [(0, 1, "forward"), (1, 0, "backward"), (0, 1, "backward")]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from("abcdef"), max_size=14), st.integers(2, 4))
def test_the_complex_is_its_definition(tokens, window):
    shape = build_complex(" ".join(tokens), ComplexRule(window=window))
    names = [word.text for word in shape.words]
    links = [
        (tokens[i], tokens[j], "backward" if tokens[j] in tokens[:j] else "forward")
        for i, j in combinations(range(len(tokens)), 2)
        if j - i < window and tokens[i] != tokens[j]
    ]
    edges = Counter((names[edge.source], names[edge.target], edge.kind) for edge in shape.edges)
    assert edges == Counter(links + [(name, name, "self") for name in names])
    linked = {frozenset(link[:2]) for link in links}
    closed = [t for t in combinations(names, 3) if all(frozenset(pair) in linked for pair in combinations(t, 2))]
    assert [tuple(names[corner] for corner in triangle.words) for triangle in shape.triangles] == closed


def test_an_edge_leaves_with_its_triangle_and_a_triangle_leaves_alone():
    no_edge = build_complex(EXAMPLE, off=[Piece(("without", "a"))])
    no_triangle = build_complex(EXAMPLE, off=[Piece(("a", "thriller", "without"))])
    assert (len(no_edge.edges), no_edge.triangles) == (13, [])
    assert (len(no_triangle.edges), no_triangle.triangles) == (14, [])


def test_the_ablations_and_the_length_limit():
    assert not build_complex(EXAMPLE, ComplexRule(max_dim=0)).edges
    assert not build_complex(EXAMPLE, ComplexRule(max_dim=1)).triangles
    apart = build_complex(EXAMPLE, ComplexRule(merge_repeats=False))
    assert (len(apart.words), apart.triangles) == (8, [])
    assert build_complex(EXAMPLE, ComplexRule(max_words=7)).truncated
    assert not build_complex(EXAMPLE, ComplexRule(max_words=8)).truncated


@pytest.mark.parametrize(
    ("name", "edges", "pairs", "triangles", "share"),
    [
        ("twitter", 23.55, 0.33, 0.09, 0.08),
        ("mr", 38.99, 0.79, 0.25, 0.19),
        ("snippets", 29.93, 3.24, 0.81, 0.49),
        ("stackoverflow", 17.52, 0.22, 0.07, 0.06),
    ],
)
def test_means_on_the_public_sets(shared, name, edges, pairs, triangles, share):
    with (shared / "data" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        shapes = [build_skeleton(row["text"]) for row in csv.DictReader(file) if row["text"].strip()]
    sums = [
        sum(len(shape.edges) for shape in shapes),
        sum(s != t and s in each and t in each for x in shapes for each in x.triangles for s, t, _ in x.edges),
        sum(len(shape.triangles) for shape in shapes),
        sum(bool(shape.triangles) for shape in shapes),
    ]
    # The figures are for the English pattern alone; splitting other scripts adds a few edges to a few texts.
    expected = pytest.approx([edges, pairs, triangles, share], rel=0.001, abs=0.006)
    assert [total / len(shapes) for total in sums] == expected
