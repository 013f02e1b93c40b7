"""Which lines a run's charts hold."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from topotext.app.drawing.curves import MARKS, Chart, Line
from topotext.app.drawing.palette import Palette
from topotext.engine.runs.history import Curve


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
    """The curve that stands for a run: the counterpart of `like`, or else its last that is validated and not brief."""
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


def compared_charts(curves: Sequence[NamedCurve | None], palette: Palette) -> tuple[Chart, Chart]:
    """Loss and accuracy with a line for each run, whose colour and mark follow from its place."""
    losses, accuracies = [], []
    for number, named in enumerate(curves):
        if named:
            look = palette.series(number), MARKS[number % len(MARKS)]
            losses.append(Line(named.name, _losses(named.curve), *look))
            if has_accuracy(named.curve):
                accuracies.append(Line(named.name, _accuracies(named.curve), *look))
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
