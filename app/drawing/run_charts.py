"""Which lines a run's charts hold."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from topotext.app.drawing.curves import MARKS, Chart, Line
from topotext.app.drawing.learning_curve import Point, axis_points, indices_on
from topotext.app.drawing.palette import Palette
from topotext.engine.runs.curves import Curve

_NEARLY_ALL = 0.9


class NamedCurve(NamedTuple):
    name: str
    curve: Curve


def curve_title(curve: Curve, among: Sequence[Curve]) -> str:
    """Its fit, its stage or both: whatever tells it from the run's other curves."""
    several_stages = len({other.stage.name for other in among}) > 1
    parts = (curve.stage.fit, curve.stage.name if several_stages or not curve.stage.fit else "")
    return " · ".join(part for part in parts if part)


def has_accuracy(curve: Curve) -> bool:
    return any(epoch.accuracy is not None for epoch in curve.epochs[:3])


def is_tuning(curve: Curve) -> bool:
    """Such a curve may be brief and still stands for its run, and its loss is first drawn term by term."""
    return curve.stage.name.startswith("tune")


def main_curve(curves: Sequence[Curve], like: Curve | None = None) -> Curve | None:
    """The curve that stands for a run: the counterpart of `like`, or else its last that is validated and not brief.

    A learning curve and a curve by epochs share no axis, so neither is the other's counterpart.
    """
    if like:
        curves = [curve for curve in curves if curve.is_learning_curve == like.is_learning_curve]
    longest = max((len(curve.epochs) for curve in curves if has_accuracy(curve)), default=1)

    def score(curve: Curve) -> tuple[bool, ...]:
        same_stage = like is not None and curve.stage.name == like.stage.name
        same_fit = like is not None and curve.stage.fit == like.stage.fit
        return (
            same_stage,
            same_stage and same_fit,
            has_accuracy(curve),
            is_tuning(curve),
            2 * len(curve.epochs) >= longest,
        )

    return max(reversed(curves), key=score, default=None)


def loss_chart(curve: Curve, palette: Palette, parts: bool, overlay: NamedCurve | None) -> Chart:
    epochs = curve.epochs
    names = list(epochs[0].losses) if parts and epochs else []
    series = [(name, [epoch.losses.get(name) for epoch in epochs]) for name in names]
    series = series or [(epochs[0].loss_name if epochs else "train", [epoch.loss for epoch in epochs])]
    if _is_validated(curve):
        series.insert(1, ("validation", [epoch.validation_loss for epoch in epochs]))
    if overlay:
        series.append((overlay.name, _losses(overlay.curve)))
    return Chart(_lines(series, palette, overlaid=bool(overlay)))


def accuracy_chart(curve: Curve, among: Sequence[Curve], palette: Palette, overlay: NamedCurve | None) -> Chart:
    """A fit with no validation shows the folds that came before it instead."""
    series: list[tuple[str, list[float | None]]]
    if has_accuracy(curve):
        branches = list(curve.epochs[0].branches)
        whole = "validation" if len(branches) < 2 else "both" if len(branches) == 2 else "all"
        series = [(whole, _accuracies(curve))]
        series += [(name, [epoch.branches.get(name) for epoch in curve.epochs]) for name in branches if branches[1:]]
    else:
        folds = [other for other in among if other.stage.name == curve.stage.name and has_accuracy(other)]
        series = [(fold.stage.fit.partition(" of ")[0] or "validation", _accuracies(fold)) for fold in folds]
    overlaid = overlay is not None and has_accuracy(overlay.curve)
    if overlay and overlaid:
        series.append((overlay.name, _accuracies(overlay.curve)))
    return Chart(_lines(series, palette, overlaid), fractions=True)


def has_agreement(curve: Curve) -> bool:
    return any(epoch.agreement for epoch in curve.epochs[:3])


def agreement_chart(curve: Curve, palette: Palette) -> Chart:
    """The mean cosine between a text's two vectors, and between those of different texts."""
    agreements = [epoch.agreement for epoch in curve.epochs]
    own = [each.own if each else None for each in agreements]
    others = [each.others if each else None for each in agreements]
    return Chart(_lines([("own", own), ("others", others)], palette, overlaid=False))


def agreement_remark(curve: Curve) -> str:
    last = curve.epochs[-1].agreement
    return f"own is 1st of {last.texts} for {100 * last.first:.0f} %" if last else ""


def learning_charts(curves: Sequence[NamedCurve], looks: Sequence[tuple[str, str]]) -> tuple[Chart, Chart]:
    """Held-out loss and accuracy, with a colour and a mark for each curve. The first has its folds' range."""
    points, first = axis_points([named.curve for named in curves]), curves[0].curve

    def lines(measure: str) -> list[Line]:
        drawn = [
            Line(name, _on_axis(points, curve, measure), *look)
            for (name, curve), look in zip(curves, looks, strict=True)
        ]
        ranges = dict(zip(indices_on(points, first), first.ranges(measure), strict=False))
        return [drawn[0]._replace(ranges=[ranges.get(index) for index in range(len(points))]), *drawn[1:]]

    chance = first.stage.chance
    return Chart(lines("validation_loss"), points=points), Chart(lines("accuracy"), True, points=points, chance=chance)


def _on_axis(points: Sequence[Point], curve: Curve, measure: str) -> list[float | None]:
    values: list[float | None] = [None] * len(points)
    for index, epoch in zip(indices_on(points, curve), curve.epochs, strict=True):
        values[index] = getattr(epoch, measure)
    most = max((epoch.rows or 0 for epoch in curve.epochs), default=0)
    # A run with fewer texts than another is not drawn on, to its steps, across sizes that it never had.
    return [
        math.nan if not point.step and most < _NEARLY_ALL * point.rows else value
        for point, value in zip(points, values, strict=True)
    ]


def fold_remark(curve: Curve) -> str:
    return f"mean and range of {len(curve.folds)} folds" if curve.folds[1:] else ""


def compared_charts(curves: Sequence[NamedCurve | None], palette: Palette) -> tuple[Chart, Chart]:
    """Loss and accuracy with a line for each run, whose colour and mark follow from its place."""
    looks = [(palette.series(number), MARKS[number % len(MARKS)]) for number, named in enumerate(curves) if named]
    drawn = [named for named in curves if named]
    if drawn and drawn[0].curve.is_learning_curve:
        return learning_charts(drawn, looks)
    losses, accuracies = [], []
    for (name, curve), look in zip(drawn, looks, strict=True):
        losses.append(Line(name, _losses(curve), *look))
        if has_accuracy(curve):
            accuracies.append(Line(name, _accuracies(curve), *look))
    return Chart(losses), Chart(accuracies, fractions=True)


def _is_validated(curve: Curve) -> bool:
    return any(epoch.validation_loss is not None for epoch in curve.epochs[:3])


def _losses(curve: Curve) -> list[float | None]:
    validated = _is_validated(curve)
    return [epoch.validation_loss if validated else epoch.loss for epoch in curve.epochs]


def _accuracies(curve: Curve) -> list[float | None]:
    return [epoch.accuracy for epoch in curve.epochs]


def _lines(series: Iterable[tuple[str, list[float | None]]], palette: Palette, overlaid: bool) -> list[Line]:
    """An overlaid run comes last, and looks the same in both charts."""
    lines = [Line(*named, palette.series(number), MARKS[number % len(MARKS)]) for number, named in enumerate(series)]
    if overlaid:
        lines[-1] = lines[-1]._replace(colour=palette.muted, mark="○")
    return lines
