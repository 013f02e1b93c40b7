"""The report's learning curve."""

from collections.abc import Iterator

from topotext.app.drawing.learning_curve import AXIS_NAME, Point, axis_points, indices_on, point_name
from topotext.app.drawing.text import visible
from topotext.app.report.charts import Axis, Line, axis, chart
from topotext.app.report.markup import Content, tag
from topotext.engine.runs.curves import Curve

_TICK_GAP = 0.12


def learning_curve(curve: Curve, multi_label: bool) -> Iterator[Content]:
    points = axis_points([curve])
    positions = [points[index].position for index in indices_on(points, curve)]
    name = f"mean of {len(curve.folds)} folds" if curve.folds[1:] else "held-out tickets"

    def lines(measure: str) -> list[Line]:
        values = zip(positions, (getattr(each, measure) for each in curve.epochs), strict=True)
        ranges = [(at, *ends) for at, ends in zip(positions, curve.ranges(measure), strict=False) if ends]
        outline = [(at, low) for at, low, _ in ranges] + [(at, high) for at, _, high in reversed(ranges)]
        mean = Line(name, [(at, value) for at, value in values if value is not None], "first")
        return [mean, Line("lowest to highest fold", outline, "band")]

    chance, steps = curve.stage.chance, [visible(point.step) for point in points if point.step]
    named = [(point.position, visible(point_name(point))) for point in points if point.step]
    accuracy = [*lines("accuracy"), Line("chance", [] if chance is None else [(0, chance), (1, chance)], "target")]
    yield tag(
        "p",
        "How the model does on tickets that it has not learned from, as it is given more labelled ones"
        + (f", and then {' and '.join(steps)}." if steps else ".")
        + " Chance is always answering with the commonest label." * (chance is not None),
    )
    for title, drawn, wording in (
        ("Micro-F1" if multi_label else "Accuracy", accuracy, lambda value: f"{100 * value:.0f}\xa0%"),
        ("Loss (lower is better)", lines("validation_loss"), "{:g}".format),
    ):
        if values := [value for line in drawn for _, value in line.points]:
            up = axis(0, 1 if drawn is accuracy else max(values), wording, 0.01)
            yield chart(title, AXIS_NAME, _axis(points), up, drawn, named)


def _axis(points: list[Point]) -> Axis:
    """The numbers of labelled texts that have room, from the largest."""
    ticks: dict[float, str] = {}
    for point in reversed(points):
        if not point.step and _TICK_GAP <= point.position <= min(ticks, default=2) - _TICK_GAP:
            ticks[point.position] = f"{point.rows:,}"
    ticks = {0: "0", 1: ""} | ticks
    return Axis(sorted(ticks), ticks.__getitem__)
