import re
from itertools import chain, combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from topotext.app.drawing.palette import ANSI, Palette
from topotext.app.drawing.pieces import Scales
from topotext.app.drawing.shape import ShapeDiagram
from topotext.app.drawing.shape_layout import ShapeLayout, has_shape, printed_layout
from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.topology.ablation import AblatedComplex, Attributions, Effect

HUB = "the driver left the parcel at the door of the flat and not the house so the box was open"
PATH = "we paid for two lamps on monday but nobody has brought them to our house yet"
WORDS = [
    "a",
    "the",
    "box",
    "parcel",
    "never",
    "came",
    ",",
    "荷物",
    "👨‍👩‍👧",
    "שלום",
    "[/b]",
    "\x1b[31m",
    "\u0301",
    "w" * 60,
]
COLOURS = Palette(
    "#ffffff", "#888888", "#444444", "#0000ff", "#8800ff", "#ff8800", "#00ff00", "#ffff00", "#ff0000", "#000000"
)


def laid_out(text, last=None, mid_word=False, off=()):
    return ShapeLayout(AblatedComplex(text, ComplexRule(), off), 75, 10, last, mid_word)


def typed(text):
    layouts = [None]
    for end in range(1, len(text) + 1):
        layouts.append(laid_out(text[:end], layouts[-1], text[end - 1].isalnum()))
    return layouts[1:]


def cells_of(diagram, simplex):
    cells = [(x, y) for y in range(diagram.height) for x in range(diagram.width) if diagram.at(x, y) == simplex]
    return {(x, y): diagram.line(y).plain[x] for x, y in cells}


def style_at(diagram, x, y):
    return diagram.line(y).get_style_at_offset(Console(), x)


@pytest.mark.parametrize("text", [HUB, PATH, "a b c a", "a b a b c d e b"])
def test_every_piece_is_in_sight_and_each_edge_points_at_its_target(text):
    for layout in (laid_out(text), typed(text + " ")[-1]):
        diagram, centres = ShapeDiagram(layout), layout.centres
        assert diagram.height == 10
        for word, label in enumerate(layout.labels):
            assert "".join(cells_of(diagram, (word,)).values()) == f" {label} "
        for source, target in (edge for edge in layout.shape.edges if edge[0] != edge[1]):
            [((x, y), head)] = [each for each in cells_of(diagram, (source, target)).items() if each[1] in "▶◀▲▼"]
            across, down = centres[target][0] - x, centres[target][1] - y
            assert {"▶": across, "◀": -across, "▼": down, "▲": -down}[head] > 0
        assert all("░" in cells_of(diagram, triangle).values() for triangle in layout.shape.triangles)


def test_the_faces_round_a_hub_do_not_overlap_and_no_edges_cross():
    layout = laid_out(HUB)
    points = [complex(*centre) for centre in layout.centres]

    def turn(a, b, c):
        return ((points[b] - points[a]).conjugate() * (points[c] - points[a])).imag

    for (a, b), (c, d) in combinations(layout.shape.edges, 2):
        assert not (turn(a, b, c) * turn(a, b, d) < 0 and turn(c, d, a) * turn(c, d, b) < 0)
    for a, b, c in layout.shape.triangles:
        for word in set(range(len(points))) - {a, b, c}:
            assert len({turn(a, b, word) > 0, turn(b, c, word) > 0, turn(c, a, word) > 0}) == 2


def test_a_head_is_not_put_on_a_line_that_leaves_its_word():
    layout = laid_out("a b c a")
    layout.centres = [(70, 3), (5, 0), (30, 0)]
    diagram = ShapeDiagram(layout)
    assert "◀" not in diagram.line(0).plain, "b→c would seem to run both ways"
    assert "◀" in cells_of(diagram, (0, 1)).values()


def test_a_chain_is_level_and_a_side_upright():
    centres = printed_layout(AblatedComplex("a thriller without a lot of thrills .", ComplexRule())).centres
    assert len({y for _, y in [centres[0], *centres[3:]]}) == 1
    assert centres[1][0] == centres[2][0]


def test_a_path_is_folded_from_the_upper_left_and_no_word_moves_as_it_is_typed():
    assert laid_out(PATH).centres[0] == min(laid_out(PATH).centres, key=sum)
    assert len({y for _, y in laid_out(PATH).centres}) == 3
    layouts = typed(PATH)
    for layout in layouts:
        assert layout.centres[:-1] == layouts[-1].centres[: len(layout.centres) - 1]


def test_switching_off_moves_nothing_and_empties_the_face():
    whole = laid_out(HUB)
    diagram = ShapeDiagram(laid_out(HUB, whole, off=[Piece(("the", "driver", "left")), Piece(("box",))]))
    assert diagram.layout.centres == whole.centres
    assert set(cells_of(diagram, (0, 1, 2)).values()) == {" ", "×"}
    assert set(cells_of(diagram, (0, whole.labels.index("was"))).values()) & set("▶◀▲▼"), "the edge that forms"


def test_attention_is_weight_and_effect_is_colour_and_a_sign():
    diagram = ShapeDiagram(laid_out("one two three four"), valued=True)
    attention = {(0,): 0.7, (1,): 0.1, (2,): 0.1, (3,): 0.1, (0, 1): 0.6, (1, 2): 0.3, (2, 3): 0.1}
    attributions = Attributions(attention, {(0,): Effect(0, 4), (1,): Effect(0, -3), (2,): Effect(0, 0.01)}, {})
    diagram.mark(attributions, Scales.of(attributions), None, COLOURS)
    styles = [style_at(diagram, *centre) for centre in diagram.layout.centres[:3]]
    assert [(bool(s.bold), s.color.name) for s in styles] == [(True, "#00ff00"), (False, "#ff0000"), (False, "#888888")]
    assert re.search(
        r"one\+⠶+▶ two−⠒+▶ three [⠂⠐]+▶ four", re.sub("[⠰⠆]", "", diagram.line(diagram.layout.centres[0][1]).plain)
    )


def test_a_face_is_a_tint_where_colours_can_be_mixed():
    diagram = ShapeDiagram(laid_out("a b c a"))
    diagram.mark(Attributions({}, {}, {}), Scales(), None, COLOURS)
    inside = cells_of(diagram, (0, 1, 2))
    assert set(inside.values()) == {" "}
    assert all(style_at(diagram, *cell).bgcolor for cell in inside)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=14), st.integers(1, 120), st.integers(1, 20), st.data())
def test_no_word_covers_another_at_any_size_and_through_any_edit(words, width, height, data):
    rule = ComplexRule(data.draw(st.integers(2, 4)), data.draw(st.sampled_from([0, 2, 2])), data.draw(st.booleans()))
    layout = None
    for text in (" ".join(words), " ".join([*words[:1], data.draw(st.sampled_from(WORDS)), *words[2:]])):
        shape = AblatedComplex(text, rule)
        if not shape.shape.words:
            continue
        layout = ShapeLayout(shape, width, height, layout, data.draw(st.booleans()))
        diagram = ShapeDiagram(layout)
        diagram.mark(
            Attributions({}, {}, {}), Scales(), data.draw(st.sampled_from(list(chain(*shape.by_dimension)))), ANSI
        )
        for y in range(diagram.height):
            assert diagram.line(y).cell_len == width
            assert not re.search("[\x00-\x1f\u202e]", diagram.line(y).plain)
        for label, (_, y) in zip(layout.labels, layout.centres, strict=True):
            assert width < 4 or label in diagram.line(y).plain


def test_a_large_complex_has_no_shape():
    assert has_shape(AblatedComplex(" ".join(map(str, range(64))), ComplexRule()))
    assert not has_shape(AblatedComplex(" ".join(map(str, range(65))), ComplexRule()))
    assert not has_shape(AblatedComplex(" ".join(map(str, range(30))), ComplexRule(window=10)))
