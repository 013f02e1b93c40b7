"""`topotext drift`."""

from topotext.app.cli import options
from topotext.app.cli.output import print_json, results, show, warn
from topotext.app.cli.progress import reporting
from topotext.engine.records.drift import Drift
from topotext.engine.runs.store import find_run
from topotext.engine.settings import ReadOptions
from topotext.engine.wording import counted

_SHOWN_LABELS = 10
_SHOWN_GROUPS = 12


@options.with_reading_flags
def drift(
    run: options.RunName,
    data: options.Data,
    reading: ReadOptions,
    min_confidence: options.MinConfidence = None,
    min_familiarity: options.MinFamiliarity = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Compare new texts with those that a run learned from, and group the unfamiliar ones. It needs no labels."""
    from topotext.engine.inference.predictor import Predictor
    from topotext.engine.review.drift import DriftDetector

    found = find_run(run, needs_weights=True)
    detector = DriftDetector(found, Predictor.load(found, device or "auto", min_confidence, min_familiarity))
    with reporting() as report:
        result, _ = detector.on_data(data, reading, report)
    warn(*result.notices)
    if json:
        print_json(result)
    else:
        _print(result)


def _print(result: Drift) -> None:
    from topotext.app.drawing.drift import shares, verdict
    from topotext.app.drawing.groups import group_table
    from topotext.app.drawing.palette import ANSI

    show(verdict(result, ANSI), "", *shares(result, results.width, ANSI, _SHOWN_LABELS))
    if groups := result.groups:
        unfamiliar = counted(sum(group.size for group in groups), "unfamiliar text")
        largest = f"; these are the {_SHOWN_GROUPS} largest, and --json has all" if groups[_SHOWN_GROUPS:] else ""
        show("", f"{unfamiliar}, in {counted(len(groups), 'group')}{largest}.")
        show(group_table(groups[:_SHOWN_GROUPS]))
