"""`topotext count`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from topotext.app.cli import options
from topotext.app.cli.output import print_json, results, say, show, warn
from topotext.app.cli.progress import reporting
from topotext.engine.runs.store import find_run
from topotext.engine.settings import ReadOptions


@options.with_reading_flags
def count(
    run: options.RunName,
    data: options.Data,
    reading: ReadOptions,
    by: options.By = None,
    every: options.Every = None,
    date_format: options.DateFormat = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.xlsx", help="Write a workbook with charts, quotes and every row's label.")
    ] = None,
    force: options.Force = False,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Estimate each label's share of the texts, with an interval from the random sample, by segment and over time."""
    from topotext.app.drawing.counts import count_report
    from topotext.app.drawing.palette import ANSI
    from topotext.engine.review import counting
    from topotext.engine.review.count_wording import HOW_TO_CHECK
    from topotext.engine.review.count_workbook import check_workbook, write_workbook
    from topotext.engine.review.counted_rows import CountedRows
    from topotext.engine.runs.protected import check_replaceable
    from topotext.engine.tables.segments import choose_columns

    found = find_run(run, needs_weights=True)
    with reporting() as report:
        rows = CountedRows(found, data, reading, device or "auto", report)
        if out:
            check_workbook(out, rows)
            check_replaceable(out, force, found)
        counts = counting.count(rows, choose_columns(rows.table, by or (), every, date_format))
        notices = write_workbook(out, rows, counts) if out else []
    if json:
        print_json(counts.as_json() | {"file": out and str(out.resolve())})
    else:
        show(*count_report(counts, results.width, ANSI))
    warn(*counts.notices, *(notice for each in counts.breakdowns for notice in each.notices), *notices)
    if not counts.checked:
        warn(f"The shares are unchecked. {HOW_TO_CHECK}")
    if out:
        say(f"Wrote {out}.")
