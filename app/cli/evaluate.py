"""`topotext evaluate`."""

from typing import Annotated

import typer

from topotext.app.cli import options
from topotext.app.cli.output import answer, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.scores import score_report
from topotext.engine.runs.store import find_run
from topotext.engine.settings import ReadOptions


@options.with_reading_flags
def evaluate(
    run: options.RunName,
    reading: ReadOptions,
    data: Annotated[str | None, typer.Argument(metavar="DATA", help="Labelled data, else the test split.")] = None,
    min_confidence: options.MinConfidence = None,
    min_familiarity: options.MinFamiliarity = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Score a run on its test split, or on every labelled row of DATA that it did not train on."""
    from topotext.engine.inference.evaluation import Evaluator

    found = find_run(run, needs_weights=True)
    with reporting() as report:
        evaluator = Evaluator(found, device or "auto", min_confidence, min_familiarity, report)
        scores = evaluator.on_data(data, reading) if data else evaluator.on_own_split()
    warn(*(finding.message for finding in evaluator.findings))
    if data and not found.has_rows:
        warn("This run was exported without its texts, so any that it trained on are scored too.")
    answer(json, scores, score_report(scores, found.manifest().multi_label))
