"""A run's way through its work: the tasks before training, then each fold and stage."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from topotext.app.drawing.bars import track
from topotext.app.drawing.curves import figure
from topotext.app.drawing.figures import amount
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.run_charts import curve_title
from topotext.app.drawing.text import padded, plain, spread
from topotext.engine.records.events import Progress
from topotext.engine.runs.curves import Curve
from topotext.engine.runs.overview import RunSnapshot

CURVE = "curve"
"""The key, in a style's meta, of the place of the curve that a click there means."""
_MOST_LISTED = 12


def step_list(curves: Sequence[Curve], index: int, growing: int | None, width: int, palette: Palette) -> list[Text]:
    """A line for each curve, with its best accuracy unless it is `growing`. A long list scrolls to `index`."""
    lines = []
    for number, curve in enumerate(curves):
        epochs, chosen = curve.epochs, number == index
        kept = epochs[min(epochs[-1].best_epoch, len(epochs)) - 1].accuracy if epochs else None
        outcome = "…" if number == growing else "" if kept is None else figure(kept, fractions=True)
        title = plain(f"{'▸' if chosen else ' '} {curve_title(curve, curves)}", f"bold {palette.primary}" * chosen)
        lines.append(spread(title, Text.assemble((outcome, palette.muted)), width))
        lines[-1].stylize(Style(meta={CURVE: number}))
    first = max(0, min(index - _MOST_LISTED // 2, len(lines) - _MOST_LISTED))
    return lines[first : first + _MOST_LISTED] or [plain("None." if growing is None else "None yet.", palette.muted)]


def step_line(curves: Sequence[Curve], index: int, width: int, palette: Palette) -> Text:
    """The curves side by side, or as many about the one at `index` as fit."""
    chips = []
    for number, curve in enumerate(curves):
        title = curve_title(curve, curves)
        chips.append(
            plain(f"[{title}]", f"bold {palette.primary}") if number == index else plain(f" {title} ", palette.muted)
        )
        chips[-1].stylize(Style(meta={CURVE: number}))
    first, last = 0, len(chips)
    while last - first > 1 and sum(chip.cell_len + 1 for chip in chips[first:last]) > width - 3:
        first, last = (first + 1, last) if index - first >= last - 1 - index else (first, last - 1)
    more = [
        Text.assemble((sign * shown, palette.muted)) for sign, shown in (("‹", first > 0), ("›", last < len(chips)))
    ]
    return Text.assemble(more[0], Text(" ").join(chips[first:last]), more[1])


def before_curves(
    snapshot: RunSnapshot, tasks: Sequence[Progress], now: Progress | None, width: int, palette: Palette
) -> list[Text]:
    """What stands in for the charts while there is no curve."""
    if not snapshot.live:
        finished = "This model is fitted in one step" if snapshot.scores else "No labelled text was held out"
        why = finished if snapshot.status == "finished" else "It ended before it began to learn"
        return [plain(f"{why}, so there is no curve.", palette.muted)]
    lines, names = [], min(width // 3, max((len(task.task) for task in tasks), default=0))
    for task in tasks:
        going = now is not None and task.task == now.task
        lines.append(
            Text.assemble(
                ("▸ ", palette.primary) if going else ("✓ ", palette.success),
                padded(task.task, names + 2),
                track(task.done / (task.total or 1) if going else 1, min(40, width // 3), palette),
                plain(f"  {amount(task)}" if going else "", palette.muted, max(1, width // 3)),
            )
        )
    return [*lines, *[Text()] * bool(lines), plain("Curves appear here once the model begins to learn.", palette.muted)]
