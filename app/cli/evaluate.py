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
    fallback: options.Fallback = None,
    fallback_share: options.FallbackShare = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Score a run on its test split, or on every labelled row of DATA that it did not train on."""
    from topotext.engine.inference.evaluation import Evaluator
    from topotext.engine.inference.fallback import FallbackChoice

    found = find_run(run, needs_weights=True)
    choice = FallbackChoice(fallback, fallback_share, device or "auto", min_confidence, min_familiarity, warn)
    second = choice.open(found)
    with reporting() as report:
        evaluator = Evaluator(found, choice.device, min_confidence, min_familiarity, report, second)
        scores = evaluator.on_data(data, reading) if data else evaluator.on_own_split()
    warn(*(finding.message for finding in evaluator.findings))
    if data and not found.has_rows:
        warn("This run was exported without its texts, so any that it trained on are scored too.")
    elif second and second.held and not second.held[0].has_rows:
        warn("The fallback was exported without its texts, so any that it trained on are scored too.")
    answer(json, scores, score_report(scores, found.manifest().multi_label))
