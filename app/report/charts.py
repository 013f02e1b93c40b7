"""Line charts in SVG. Positions are percentages, so a chart fills any width and its lettering keeps its size."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from topotext.app.report.markup import tag

Point = tuple[float, float]

_MOST_POINTS = 400


class Line(NamedTuple):
    name: str
    points: Sequence[Point]
    kind: str
    """Its class in the stylesheet. A line of one point is a dot, and a "band" is the outline of an area."""


class Axis(NamedTuple):
    ticks: Sequence[float]
    """The first and the last are its ends."""
    wording: Callable[[float], str]

    def percent(self, value: float) -> float:
        return 100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def axis(low: float, high: float, wording: Callable[[float], str], finest: float = 1e-6) -> Axis:
    """With round ticks that take in both values."""
    rough = max((high - low) / 5, finest)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Axis([step * number for number in range(min(first, last - 1), last + 1)], wording)


def chart(
    title: str, across: str, x: Axis, y: Axis, lines: Sequence[Line], named: Sequence[tuple[float, str]] = ()
) -> Element:
    """`named` are places along `x` whose names are too long for a tick, and get a row each."""
    parts = []
    for tick in y.ticks:
        height = f"{100 - y.percent(tick):.2f}%"
        parts.append(tag("line.grid", x1=0, x2="100%", y1=height, y2=height))
        parts.append(tag("text", y.wording(tick), x=-8, y=height, dy="0.35em", text_anchor="end"))
    for tick in x.ticks:
        parts.append(
            tag("text", x.wording(tick), x=f"{x.percent(tick):.2f}%", y="100%", dy="1.5em", text_anchor="middle")
        )
    for row, (at, name) in enumerate(named):
        place, down = f"{x.percent(at):.2f}%", f"{2.7 + 1.2 * row:g}em"
        parts.append(tag("line.grid", x1=place, x2=place, y1=0, y2="100%"))
        parts.append(tag("text", f"{name} ↑", x=place, dx="0.4em", y="100%", dy=down, text_anchor="end"))
    place, down, anchor = ("0", "2.7em", "start") if named else ("50%", "3em", "middle")
    parts.append(tag("text", across, x=place, y="100%", dy=down, text_anchor=anchor))
    lines = [line for line in lines if line.points]
    parts += [_drawn(line, x, y) for line in lines]
    by_name = {line.name: line for line in lines}
    keys = (tag("li", tag("svg", _key(line), aria_hidden="true"), line.name) for line in by_name.values())
    plot = tag("svg", *parts, role="img", aria_label=f"{title}, by {across}")
    return tag("figure", tag("figcaption", title), tag("div.plot", plot), tag("ul.legend", *keys))


def _drawn(line: Line, x: Axis, y: Axis) -> Element:
    kept = [*line.points[: -1 : math.ceil(len(line.points) / _MOST_POINTS)], line.points[-1]]
    points = [(x.percent(across), 100 - y.percent(up)) for across, up in kept]
    if len(points) == 1:
        return tag(f"circle.{line.kind}", cx=f"{points[0][0]:.2f}%", cy=f"{points[0][1]:.2f}%", r=6)
    path = tag(f"polyline.{line.kind}", points=" ".join(f"{across:.2f},{down:.2f}" for across, down in points))
    return tag("svg", path, viewBox="0 0 100 100", preserveAspectRatio="none")


def _key(line: Line) -> Element:
    if len(line.points) == 1:
        return tag(f"circle.{line.kind}", cx=12, cy=6, r=5)
    return tag(f"polyline.{line.kind}", points="0,0 24,0 24,12 0,12" if line.kind == "band" else "0,6 24,6")
