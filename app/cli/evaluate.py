"""`topotext evaluate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from topotext.app.cli import options
from topotext.app.cli.consent import Yes
from topotext.app.cli.fallback import confirm_fallback, with_answering_flags
from topotext.app.cli.output import answer, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.scores import score_report
from topotext.engine.runs.store import find_run
from topotext.engine.settings import ReadOptions

if TYPE_CHECKING:
    from topotext.engine.inference.fallback import FallbackChoice


@options.with_reading_flags
@with_answering_flags
def evaluate(
    run: options.RunName,
    choice: "FallbackChoice",
    reading: ReadOptions,
    data: Annotated[str | None, typer.Argument(metavar="DATA", help="Labelled data, else the test split.")] = None,
    yes: Yes = False,
    json: options.Json = False,
) -> None:
    """Score a run on its test split, or on every labelled row of DATA that it did not train on."""
    from topotext.engine.inference.evaluation import Evaluator

    found = find_run(run, needs_weights=True)
    second = choice.open(found)
    confirm_fallback(second, yes)
    with reporting() as report:
        evaluator = Evaluator(found, choice.device, choice.min_confidence, choice.min_familiarity, report, second)
        scores = evaluator.on_data(data, reading) if data else evaluator.on_own_split()
    warn(*(finding.message for finding in evaluator.findings), *(second.model.notices() if second else ()))
    if data and not found.has_rows:
        warn("This run was exported without its texts, so any that it trained on are scored too.")
    elif second and second.held and not second.held[0].has_rows:
        warn("The fallback was exported without its texts, so any that it trained on are scored too.")
    answer(json, scores, score_report(scores, found.manifest().multi_label))
