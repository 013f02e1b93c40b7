"""A run's curves: each stage's points, and the mean of its folds' learning curves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from msgspec.structs import replace

from topotext.engine.records.events import Epoch, Progress, Stage

LEARNING_CURVE = "learning curve"
"""The name of a stage whose points are numbers of labelled texts, and then named steps."""
_ENOUGH_BATCHES = 10
"""To judge the pace by. Their texts' lengths differ widely."""


@dataclass
class Curve:
    stage: Stage
    epochs: list[Epoch] = field(default_factory=list)
    folds: list[list[Epoch]] = field(default_factory=list)
    """For a mean of learning curves, each fold's counterparts of `epochs`."""

    @property
    def is_learning_curve(self) -> bool:
        return self.stage.name == LEARNING_CURVE

    def seconds_left(self, within: Progress | None = None) -> float | None:
        """For its other epochs, which early stopping can cut short, and the work that follows, at the recent pace.

        `within` is the progress of the present epoch. A learning curve has no pace.
        """
        recent, part = self.epochs[-5:], within.done / within.total if within else 0
        if recent and not self.is_learning_curve:
            pace = fmean(epoch.seconds for epoch in recent)
        elif within and (part >= 0.5 or within.done >= _ENOUGH_BATCHES):
            pace = (within.time - self.stage.time) / part
        else:
            return None
        return (self.stage.epochs - len(self.epochs) - part + self.stage.followed_by) * pace

    def ranges(self, measure: str) -> list[tuple[float, float] | None]:
        """The lowest and the highest fold at each point, in a field of `Epoch`. Empty without several folds."""
        points = zip(*self.folds, strict=True) if self.folds[1:] else ()
        known = ([value for each in point if (value := getattr(each, measure)) is not None] for point in points)
        return [(min(values), max(values)) if values else None for values in known]


def averaged(curves: Sequence[Curve]) -> list[Curve]:
    """With the learning curves' mean in the place of the first. A later fold joins it once it is complete."""
    folds = [curve for curve in curves if curve.is_learning_curve]
    if not folds:
        return list(curves)
    first, last = folds[0], folds[-1]
    if last is not first and last is curves[-1] and len(last.epochs) < last.stage.epochs:
        folds.pop()
    mean = _mean_curve([fold for fold in folds if fold.epochs]) if first.epochs else first
    return [mean if curve is first else curve for curve in curves if curve is first or not curve.is_learning_curve]


def _mean_curve(folds: Sequence[Curve]) -> Curve:
    longest_first = sorted((fold.epochs for fold in folds), key=len, reverse=True)
    steps = list(dict.fromkeys(point.step for points in longest_first for point in points if point.step))
    sizes = [point.rows or 0 for point in longest_first[0] if not point.step]
    aligned = [_aligned(fold.epochs, sizes, steps) for fold in folds]
    points = [
        Epoch(
            number,
            None,
            validation_loss=_mean(each.validation_loss for each in same),
            accuracy=_mean(each.accuracy for each in same),
            rows=round(fmean(each.rows or 0 for each in same)),
            step=step,
        )
        for number, (step, *same) in enumerate(zip([""] * len(sizes) + steps, *aligned, strict=True), 1)
    ]
    return Curve(replace(folds[0].stage, fit="", chance=_mean(fold.stage.chance for fold in folds)), points, aligned)


def _aligned(points: Sequence[Epoch], sizes: Sequence[int], steps: Sequence[str]) -> list[Epoch]:
    """A fold's point for each size, by its share of the rows, and each step. A step left out changes nothing."""
    growing, by_step = [point for point in points if not point.step] or points, {each.step: each for each in points}
    scale = (growing[-1].rows or 0) / max([1, *sizes])
    aligned = [min(growing, key=lambda point: abs((point.rows or 0) - size * scale)) for size in sizes]
    for step in steps:
        aligned.append(by_step.get(step) or (aligned or growing)[-1])
    return aligned


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
