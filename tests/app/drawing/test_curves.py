import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from topotext.app.drawing.curves import GUTTER, Chart, Line, draw_chart, thin


def rows_of(values, width=40, height=12, cursor=None, **options):
    return draw_chart(Chart([Line("a", values, "red", "●")], **options), width, height, cursor).plain.split("\n")


@pytest.mark.parametrize(
    ("values", "cursor", "options", "label"),
    [
        ([4, 3, 2, 1, 0], 3, {}, "2"),
        ([0.2, 0.6, 1.0], 2, {"fractions": True}, "60%"),
        ([100, 10, 1, 0.1], 2, {"log": True}, "10"),
    ],
)
def test_a_value_stands_on_the_row_of_its_label(values, cursor, options, label):
    [row] = [row for row in rows_of(values, cursor=cursor, **options)[1:] if "●" in row]
    assert row[: GUTTER - 1].strip() == label


def test_the_mouse_finds_the_epoch_that_is_drawn_under_it():
    values = list(range(25))
    for cursor in (1, 7, 25):
        [column] = [row.index("●") for row in rows_of(values, cursor=cursor)[1:] if "●" in row]
        assert Chart([Line("a", values, "red")]).epoch_at(column, 40) == cursor


def test_a_value_that_is_not_finite_leaves_a_gap():
    lines = [row[GUTTER:] for row in rows_of([1, 2, math.nan, math.inf, None, 2, 1])[1:-1]]
    inked = {column for line in lines for column, character in enumerate(line) if character != " "}
    assert {0, 33} <= inked
    assert not inked & set(range(8, 26))


def test_a_line_has_no_gaps_at_any_width():
    for width in range(20, 60):
        [row] = [row for row in rows_of([1] * 8, width)[1:] if "●" in row]
        assert len(set(row[GUTTER + 1 : -1])) == 1 and row[GUTTER + 1] in "⠉⠒⠤⣀"


def test_lines_keep_their_own_colours():
    chart = Chart([Line("low", [0, 0], "red", "●"), Line("high", [1, 1], "#00ff00", "▲")])
    rows = draw_chart(chart, 40, 10).split("\n")
    inks = [str(span.style) for row in rows for span in row.spans if "⠀" < row.plain[span.start] <= "⣿"]
    assert inks == ["#00ff00", "red"]


def test_close_lines_both_show_and_neither_takes_the_others_dots():
    lines = [Line("low", [0.5, 0.5], "red"), Line("high", [0.53, 0.53], "blue"), Line("ends", [0, 1], "green")]
    drawn = draw_chart(Chart(lines), 60, 7)
    inks = {(str(span.style), drawn.plain[span.start]) for span in drawn.spans if span.style in ("red", "blue")}
    assert len(inks) == len(dict(inks)) == 2
    assert {bin(ord(glyph) - 0x2800).count("1") for _, glyph in inks} == {2}


@pytest.mark.parametrize("options", [{}, {"log": True}, {"fractions": True}])
def test_a_change_too_small_to_matter_looks_flat(options):
    rows = rows_of([0.400, 0.395, 0.391], height=22, **options)
    assert 1 <= sum(any("⠀" < character <= "⣿" for character in row) for row in rows) <= 3


def test_thinning_keeps_the_ends_and_every_peak():
    values = [math.sin(step / 700) for step in range(10_000)]
    values[1234], values[8765] = 9.0, -9.0
    points = thin(values, 50)
    assert len(points) <= 102
    assert {(1, values[0]), (1235, 9.0), (8766, -9.0), (10_000, values[-1])} <= set(points)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.lists(st.none() | st.floats() | st.floats(0, 1), max_size=30), max_size=3),
    st.integers(1, 90),
    st.integers(1, 30),
    st.none() | st.integers(1, 40),
    st.sampled_from([{}, {"log": True}, {"fractions": True}]),
)
def test_any_values_fit_any_room(series, width, height, cursor, options):
    chart = Chart([Line("表 [b]", values, "red", "●") for values in series], best=cursor, **options)
    rows = draw_chart(chart, width, height, cursor).plain.split("\n")
    assert len(rows) <= height
    assert max(map(cell_len, rows)) <= width
