"""A learning curve's axis and its words, for the terminal and the report."""

from collections.abc import Sequence
from typing import NamedTuple

from topotext.engine.records.events import Epoch
from topotext.engine.runs.curves import Curve
from topotext.engine.wording import counted

AXIS_NAME = "labelled texts"

_STEP_WIDTH = 0.2
"""Where the labelled texts take 1."""


class Point(NamedTuple):
    rows: int
    step: str
    position: float
    """Along the axis, from 0 to 1."""


def axis_points(curves: Sequence[Curve]) -> list[Point]:
    """The numbers of labelled texts, to scale, and then the steps."""
    epochs = [epoch for curve in curves for epoch in curve.epochs]
    sizes = sorted({epoch.rows or 0 for epoch in epochs if not epoch.step})
    steps = list(dict.fromkeys(epoch.step for epoch in epochs if epoch.step))
    most, length = max([1, *sizes]), 1 + _STEP_WIDTH * len(steps)
    return [Point(size, "", size / most / length) for size in sizes] + [
        Point(most, step, (1 + _STEP_WIDTH * number) / length) for number, step in enumerate(steps, 1)
    ]


def indices_on(points: Sequence[Point], curve: Curve) -> list[int]:
    """Where each of a curve's points is on the axis."""
    index = {point.step or point.rows: number for number, point in enumerate(points)}
    return [index[epoch.step or epoch.rows or 0] for epoch in curve.epochs]


def point_name(point: Point | Epoch) -> str:
    return f"+ {point.step}" if point.step else counted(point.rows or 0, "labelled text")


def doubling_estimate(gain: float, multi_label: bool) -> str:
    """To the whole point, which is as much as an extrapolation knows."""
    points = round(100 * gain)
    amount = f"about {counted(points, 'point')}" if points > 0 else "under 1 point"
    return f"Twice the labels would probably add {amount} of {'micro-F1' if multi_label else 'accuracy'}."
