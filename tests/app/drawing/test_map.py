import numpy as np

from topotext.app.drawing.map_colours import by_label, legend
from topotext.app.drawing.map_picture import Viewport, draw_points
from topotext.app.drawing.palette import ANSI

WHOLE = Viewport(0, 0, 1)


def test_a_cell_has_a_dot_for_each_point_and_the_commonest_colour():
    points = np.array([[0.1, 0.1], [0.4, 0.9], [0.4, 0.9], [0.9, 0.4]])
    labels = ["a", "b", "b", "a"]
    colouring = by_label(labels, [""] * 4, ANSI)
    line = draw_points(points, colouring, (2, 1), ANSI, view=WHOLE).line(0)
    assert (line.plain, [span.style for span in line.spans]) == ("⢁⠐", [ANSI.series(1), ANSI.series(0)])
    assert draw_points(points, colouring, (2, 1), ANSI, in_colour=False, view=WHOLE).line(0).plain == "▲●"
    only_first = np.array([True, False, False, False])
    assert draw_points(points, colouring, (2, 1), ANSI, view=WHOLE, kept=only_first).line(0).plain == "⠁⠐"


def test_a_region_is_named_where_its_label_leads_and_any_name_fits():
    generator, names = np.random.default_rng(0), ["[/b]\x1b表😀", "west", "scattered"]
    points = np.concatenate([generator.normal(at, 0.05, (200, 2)) for at in (0.8, 0.2)])
    labels = [names[2] if at % 10 == 0 else names[at // 200] for at in range(400)]
    canvas = draw_points(points, by_label(labels, labels, ANSI), (60, 20), ANSI)
    lines = [canvas.line(row) for row in range(20)]
    rows = {name: [at for at, line in enumerate(lines) if name in line.plain] for name in ("[/b]␛表😀", *names[1:])}
    assert rows["west"][0] < 7 < 12 < rows["[/b]␛表😀"][0] and not rows["scattered"]
    assert {line.cell_len for line in lines} == {60}


def test_of_many_labels_the_commonest_have_colours():
    labels = [f"label {number}" for number in range(20) for _ in range(number + 1)]
    lines = legend(by_label(labels, labels, ANSI), 78, ANSI)
    assert "label 12" in lines[0].plain and "label 11" not in lines[0].plain and "12 others" in lines[-1].plain


def test_zooming_keeps_the_point_under_the_cursor_and_panning_stops_at_the_edge():
    view = Viewport().zoomed(4, (0.3, 0.6))
    assert view.cell_of((0.3, 0.6), (50, 20)) == Viewport().cell_of((0.3, 0.6), (50, 20))
    assert view.moved(-9, -9)[:2] == Viewport()[:2]
    assert view.zoomed(0.1, (0.3, 0.6)) == Viewport()


def test_a_narrow_legend_tells_apart_names_that_start_alike():
    labels = [f"card_payment_was_{end}" for end in ("charged", "declined", "pending", "wrong")]
    [line] = legend(by_label(labels, [""] * 4, ANSI), 70, ANSI, most_lines=1)
    assert all(end in line.plain for end in ("charged", "declined", "pending", "wrong"))
