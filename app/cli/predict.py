"""`topotext predict`. What only a file needs is imported late, so that one text is answered soon."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from topotext.app.cli import options
from topotext.app.cli.consent import Yes
from topotext.app.cli.fallback import confirm_fallback, with_answering_flags
from topotext.app.cli.output import print_json, say, warn
from topotext.app.drawing.text import visible
from topotext.engine.errors import InputError
from topotext.engine.processes import keep_few_kernels
from topotext.engine.records.events import Report
from topotext.engine.records.predictions import Prediction
from topotext.engine.runs.store import find_run
from topotext.engine.settings import ReadOptions
from topotext.engine.wording import counted, quoted

if TYPE_CHECKING:
    from topotext.engine.inference.fallback import FallbackChoice

_SHOWN_CHARACTERS = 200


@options.with_reading_flags
@with_answering_flags
def predict(
    run: options.RunName,
    choice: "FallbackChoice",
    reading: ReadOptions,
    texts: Annotated[list[str] | None, typer.Argument(metavar="TEXT", help="Texts to label.")] = None,
    file: Annotated[
        str | None, typer.Option(metavar="FILE", help="A file to label, or - for lines from standard input.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rows and answers as .csv, .tsv, .xlsx or .jsonl.")
    ] = None,
    force: options.Force = False,
    yes: Yes = False,
    ray: options.Ray = None,
    json: options.Json = False,
) -> None:
    """Label texts. A line gives the label, its confidence, any reason to abstain, and the text."""
    if bool(texts) == bool(file):
        cause = "Both texts and --file were given." if file else f"No text was given after the run, {run!r}."
        raise InputError("Nothing to label", cause, 'Try `topotext predict latest "a text"`, or --file FILE.')
    if out and not file:
        raise InputError("Nothing to write", "--out adds answers to the rows of a file.", "Give --file as well.")

    found = find_run(run, needs_weights=True)
    second = choice.open(found)
    if ray and second and second.teacher:
        raise InputError("Cannot ask from a cluster", "Only this machine asks a language model.", "Leave out --ray.")
    confirm_fallback(second, yes)

    def classify(chunks: Iterator[list[str]]) -> Iterator[list[Prediction]]:  # Begins once the input has been checked.
        if ray:
            from topotext.engine.workers.cluster import connected

            with connected(ray) as cluster:
                assert cluster
                held, thresholds = second.held if second else None, (choice.min_confidence, choice.min_familiarity)
                yield from cluster.classify(found, chunks, choice.device, *thresholds, fallback=held)
        else:
            keep_few_kernels()
            yield from map(choice.load(found, second).classify, chunks)

    predictions: Iterable[Prediction]
    if file:
        from topotext.engine.inference.file_prediction import label_file
        from topotext.engine.runs.protected import check_replaceable
        from topotext.engine.runs.stored_policy import routing_columns

        remembered = found.settings().text_column
        predictions = label_file(file, out, reading, classify, remembered, warn, routing_columns(found, bool(second)))
        if out:
            check_replaceable(out, force, found)
    else:
        [predictions] = classify(iter([[text.encode(errors="replace").decode() for text in texts or ()]]))
    # Lines that scroll on a terminal are their own progress.
    with _progress(shown=bool(file and (not sys.stdout.isatty() or (out and not json)))) as report:
        tally = _print(predictions, json, out is not None, report)
    warn(*(second.model.notices() if second else ()))
    if tally["truncated"]:
        warn(f"The model read only the start of {counted(tally['truncated'], 'long text')}.")
    if out:
        passed = f"; {second.model.name} answered {tally['passed']:,}" if second else ""
        say(f"Wrote {counted(tally['rows'], 'row')} to {out}{passed}; abstained on {tally['abstained']:,}.")


def _progress(shown: bool) -> AbstractContextManager[Report | None]:
    if not shown:
        return nullcontext()
    from topotext.app.cli.progress import reporting

    return reporting()


def _print(predictions: Iterable[Prediction], json: bool, to_file: bool, report: Report | None) -> Counter[str]:
    tally: Counter[str] = Counter()
    for prediction in predictions:
        tally.update(rows=1, abstained=prediction.abstained, truncated=prediction.truncated)
        tally["passed"] += prediction.answered_by == "fallback"
        if json:
            print_json(prediction.as_json())
        elif not to_file:
            print(_line(prediction))
        sys.stdout.flush()
        if report and tally["rows"] % 64 == 1:
            report("label", tally["rows"], 0, "texts")
    return tally


def _line(prediction: Prediction) -> str:
    label = ", ".join(prediction.labels) if prediction.labels else prediction.label
    verdict = f"abstains: {prediction.reason}" if prediction.abstained else "answers"
    verdict += f" by the rule {quoted(prediction.rule, 60)}" if prediction.rule else ""
    verdict += f", but is confident of {prediction.parent}" if prediction.abstained and prediction.parent else ""
    verdict += " (fallback)" * (prediction.answered_by == "fallback")
    text = prediction.text if len(prediction.text) <= _SHOWN_CHARACTERS else prediction.text[:_SHOWN_CHARACTERS] + "…"
    return "\t".join([visible(label or "–"), f"{prediction.confidence:.2f}", visible(verdict), visible(text)])
