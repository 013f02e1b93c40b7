"""The charts of one curve as Train shows them, each under the name of its panel."""

from collections.abc import Sequence
from typing import NamedTuple

from topotext.app.drawing import run_charts
from topotext.app.drawing.curves import MARKS, Chart, figure
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.run_charts import NamedCurve
from topotext.engine.runs.curves import Curve


class Plot(NamedTuple):
    title: str
    chart: Chart
    remark: str = ""


def by_epochs(
    curve: Curve,
    among: Sequence[Curve],
    overlay: NamedCurve | None,
    measure: str,
    palette: Palette,
    parts: bool,
    growing: bool,
) -> dict[str, Plot]:
    epochs, validated = curve.epochs, run_charts.has_accuracy(curve)
    best = min(epochs[-1].best_epoch, len(epochs)) if epochs and curve.stage.patience else 0
    # A growing axis grows by tens, so that the line moves along it instead of being squeezed at every epoch.
    reach = min(curve.stage.epochs, len(epochs) // 10 * 10 + 10) if growing else 0
    loss = run_charts.loss_chart(curve, palette, parts != run_charts.is_tuning(curve), overlay)
    accuracy = run_charts.accuracy_chart(curve, among, palette, overlay)
    which = "on validation" if validated or not accuracy.lines else "of the earlier fits"
    remark = f"best {figure(epochs[best - 1].accuracy, True)} at epoch {best:,}" if best and validated else ""
    plots = {"loss": Plot("Loss", loss), "accuracy": Plot(f"{measure} {which}", accuracy, remark)}
    if run_charts.has_agreement(curve):
        agreement = run_charts.agreement_chart(curve, palette)
        plots["agreement"] = Plot("Two views · cosine on validation", agreement, run_charts.agreement_remark(curve))
    return {name: each._replace(chart=each.chart._replace(epochs=reach, best=best)) for name, each in plots.items()}


def by_labelled_texts(curve: Curve, overlay: NamedCurve | None, measure: str, palette: Palette) -> dict[str, Plot]:
    own = NamedCurve("mean" if curve.folds[1:] else "held out", curve)
    curves, looks = [own, overlay] if overlay else [own], [(palette.primary, MARKS[0]), (palette.muted, "○")]
    loss, accuracy = run_charts.learning_charts(curves, looks[: len(curves)])
    return {
        "loss": Plot("Loss on held-out texts", loss),
        "accuracy": Plot(f"{measure} on held-out texts", accuracy, run_charts.fold_remark(curve)),
    }
