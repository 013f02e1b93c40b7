"""`topotext runs compare`."""

from typing import Annotated

import msgspec
import typer
from rich import box
from rich.table import Column, Table

from topotext.app.cli import options
from topotext.app.cli.output import answer, results, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.figures import duration, percent
from topotext.app.drawing.palette import ANSI
from topotext.app.drawing.text import plain
from topotext.engine.errors import InputError
from topotext.engine.runs import store
from topotext.engine.runs.overview import differing_values, same_split, snapshot_of
from topotext.engine.runs.summary import summarise_run
from topotext.engine.scoring.basis import HOW_TO_SCORE, origins_in_words
from topotext.engine.settings import ReadOptions
from topotext.engine.wording import listing, quoted

_LISTED = 10


@options.with_reading_flags
def compare(
    runs: Annotated[list[str], typer.Argument(metavar="RUN", help="Names or folders. With --data: OLD NEW.")],
    reading: ReadOptions,
    data: Annotated[
        str | None,
        typer.Option("--data", metavar="DATA", help="Pair two runs on the rows of this data that neither trained on."),
    ] = None,
    check: Annotated[bool, options.switch("--check", help="Exit with 1 unless NEW is shown to be safe.")] = False,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """The runs' scores, beside only the settings that differ. With --data, whether NEW is better than OLD."""
    if data is None and (check or reading.given()):
        raise InputError("No data to compare on", "These options are for a paired comparison.", "Give --data DATA.")
    if data is not None and len(runs) != 2:
        raise InputError("Two runs needed", "--data compares a new run with an old one.", "Give OLD and then NEW.")
    found = [store.find_run(run, needs_weights=data is not None) for run in runs]
    summaries, snapshots = [summarise_run(run) for run in found], [snapshot_of(run) for run in found]
    differing, is_paired = differing_values(snapshots), same_split(snapshots)
    record = {"runs": summaries, "differences": differing, "same_split": is_paired}
    table = Table("", *(Column(plain(each.name)) for each in summaries), box=box.SIMPLE_HEAD)
    table.add_row("accuracy", *(percent(each.test.accuracy if each.test else None) for each in summaries))
    table.add_row("macro-F1", *(percent(each.test.macro_f1 if each.test else None) for each in summaries))
    table.add_row("rests on", *(origins_in_words(each.test.rests_on if each.test else {}) or "–" for each in summaries))
    table.add_row("took", *(duration(each.seconds) for each in summaries), end_section=True)
    for key, values in differing.items():
        table.add_row(key, *(plain("–" if value is None else str(value)) for value in values))
    if data is None:
        answer(json, record, table)
        if not json and (unscored := [quoted(each.name) for each in summaries if not (each.test or each.validation)]):
            warn(f"There is no score for {listing(unscored, conjunction='or')}. {HOW_TO_SCORE}")
        if not (is_paired or json):
            warn("These runs used different splits, so their scores are not paired. --data DATA pairs two runs.")
        return

    from topotext.app.drawing.paired import paired_report
    from topotext.engine.review.paired import compare_on_data

    with reporting() as report:
        paired = compare_on_data(found[0], found[1], data, reading, device or "auto", report)
    answer(json, record | msgspec.structs.asdict(paired), table, *paired_report(paired, results.width, ANSI, _LISTED))
    if check and paired.failures:
        raise typer.Exit(1)
