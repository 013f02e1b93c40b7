import re
from itertools import chain

from hypothesis import given, settings
from hypothesis import strategies as st

from topotext.app.drawing.arcs import ArcDiagram
from topotext.app.drawing.palette import ANSI
from topotext.app.drawing.pieces import Scales
from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.topology.ablation import AblatedComplex, Attributions, Effect

WORDS = ["a", "to", "the", "box", "parcel", "never", "courier"]
ODD = ["荷物", "👨‍👩‍👧", "שלום", "नमस्ते", "[/b]", "\x1b[31m", "\u0301", "\u200b", "\u202e", "\n", "w" * 60]
sentences = st.lists(st.sampled_from(WORDS), min_size=1, max_size=12).map(" ".join)
odd_texts = st.lists(st.sampled_from(WORDS + ODD), min_size=1, max_size=25).map(" ".join)
seeded = settings(derandomize=True, max_examples=80, deadline=None, database=None)


def picture(diagram):
    return [diagram.line(y).plain for y in range(diagram.height)]


def drawn(text, width=70, window=2, off=(), **options):
    diagram = ArcDiagram(AblatedComplex(text, ComplexRule(window), off), width, **options)
    return [line.rstrip() for line in picture(diagram)]


def test_the_papers_example():
    assert drawn("a thriller without a lot of thrills .") == [
        " ╭────────────────────────────╮",
        " │                            ▼",
        " a ─▶ thriller ─▶ without    lot ─▶ of ─▶ thrills ─▶ .",
        " ▲                   │",
        " ╰───────────────────╯",
        " ◆░░░░░░░◆░░░░░░░░░░░◆ a · thriller · without (a cycle)",
    ]


def test_what_is_off_stays_in_place_and_is_told_apart_without_colour():
    lines = drawn("one two three", off=[Piece(("two",))], valued=True)
    assert lines[-2:] == [" one ┄× two ┄× three", "        off"]
    assert "▼" in lines[1]


def test_an_edge_to_another_band_names_its_far_word():
    assert drawn("box came late box", width=17) == [
        " box ─▶ came ─▶",
        "  ▲─ late",
        "",
        " late",
        "  ╰─ box",
        "░░◆",
    ]


def read_back(lines):
    """Follow each line of a one-band picture from its arrowhead to its source, as a reader does."""
    [baseline] = [y for y, line in enumerate(lines) if re.search("[a-z]", line) and "◆" not in line]
    words = list(re.finditer("[a-z]+", lines[baseline]))

    def word_at(x):
        return min(words, key=lambda word: max(word.start() - x, x - word.end() + 1))[0]

    edges = {(*pair, "forward") for pair in re.findall(r"(?=\b([a-z]+) +[─═]▶ +([a-z]+))", lines[baseline])}
    for kind, step in (("forward", -1), ("backward", 1)):
        heads = lines[baseline + step] if 0 <= baseline + step < len(lines) else ""
        for head in re.finditer("[▼▲]", heads):
            x, y, glyph = head.start(), baseline + step, "│"
            while glyph in "│├┤":
                y += step
                if (glyph := lines[y][x]) != "│":
                    way = 1 if glyph in "╭╰├" else -1
                    end = next(at for at in range(x + way, x + 999 * way, way) if lines[y][at] in "╭╮╰╯├┤")
                    edges.add((word_at(end), word_at(x), kind))
    return edges


@seeded
@given(sentences, st.integers(2, 3))
def test_the_lines_lead_where_the_edges_do(text, window):
    shape = AblatedComplex(text, ComplexRule(window))
    lines = picture(ArcDiagram(shape, 200, triangle_rows=99))
    edges = {(*shape.shape.piece(edge).words, edge.kind) for edge in shape.shape.edges if edge.kind != "self"}
    if not any("more edge" in line for line in lines):
        assert read_back(lines) == edges
        assert sum("◆" in line for line in lines) == len(shape.triangles)


@seeded
@given(odd_texts, st.integers(1, 120), st.integers(2, 4), st.data())
def test_any_text_fills_any_width_exactly_and_any_selection_is_in_sight(text, width, window, data):
    whole = AblatedComplex(text, ComplexRule(window))
    everything = list(chain(*whole.by_dimension)) or [None]
    off = [whole.piece(simplex) for simplex in data.draw(st.lists(st.sampled_from(everything), max_size=1)) if simplex]
    shape = AblatedComplex(text, ComplexRule(window), off)
    selected = data.draw(st.sampled_from(everything))
    diagram = ArcDiagram(shape, width, valued=True, triangle_rows=2)
    diagram.mark(
        Attributions(dict.fromkeys(shape.by_dimension[0], 0.1), {(0,): Effect(-1, -12)}, {}), Scales(), selected, ANSI
    )
    for y in range(diagram.height):
        assert diagram.line(y).cell_len == width
        assert not re.search("[\x00-\x1f\u202e]", diagram.line(y).plain)
    if selected and width >= 30:
        rows, _ = diagram.rows_of(selected)
        near = range(max(rows.start - 30, 0), rows.stop)
        assert any(diagram.at(x, y) == selected for y in near for x in range(width))


def test_many_triangles_fold_into_one_row():
    lines = drawn("one two three four five six", window=3, triangle_rows=2)
    assert lines[-1].split() == ["△"] * 4
    assert len(lines) == 5


def test_a_word_that_keeps_coming_back_does_not_make_a_band_tall():
    diagram = ArcDiagram(AblatedComplex(" ".join(f"the w{number}" for number in range(900)), ComplexRule()), 76)
    assert len(diagram.rows_of((0,))[0]) < 25
    assert re.search(r"\+8\d\d", "\n".join(diagram.line(y).plain for y in diagram.rows_of((0,))[0]))
