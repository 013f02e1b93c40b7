"""`topotext papers`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from topotext.app.cli import options
from topotext.app.cli.bench import watch_trial
from topotext.app.cli.output import print_json, say, show, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.figures import roughly
from topotext.app.drawing.text import plain
from topotext.engine.errors import InputError

if TYPE_CHECKING:
    from topotext.engine.experiments.store import Benchmark

_TABLES = "cscn-2, cscn-3, cscn-6, cscn-eta or gowtopgcn-3"
_LEGEND = (
    "Figures are accuracy in %, with the mean's 95 % interval over the seeds. Remarks say which results are yours, "
    "and where settings differ from the paper's. --json has each seed's machine and time. --run TABLE measures."
)


def papers(
    shown: Annotated[list[str] | None, typer.Argument(metavar="[TABLE]...", help=f"{_TABLES}; by default all.")] = None,
    run: Annotated[str | None, typer.Option(metavar="TABLE", help="Measure a table by the paper's protocol.")] = None,
    rows: Annotated[str | None, typer.Option("--rows", "--row", metavar="A,B", help="Run only these rows.")] = None,
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=FILE]", help="Run only this column, on your file if one is given. Repeatable."),
    ] = None,
    seeds: Annotated[
        str | None, typer.Option("--seeds", "--seed", metavar="SEEDS", help="As in 0-2. The papers have 0-9.")
    ] = None,
    assignments: options.Set = None,
    device: options.Device = None,
    ray: options.Ray = None,
    dry_run: Annotated[bool, options.switch("--dry-run", help="Only estimate the time that --run takes.")] = False,
    json: options.Json = False,
) -> None:
    """Show the papers' tables beside our results and yours, or measure one. The same command again resumes it."""
    from topotext.app.drawing import papers as drawing
    from topotext.engine.experiments import papers as published
    from topotext.engine.experiments.store import list_benchmarks

    tables = {
        name: published.table_named(name) for name in [*filter(None, [run]), *(shown or ())] or published.tables()
    }
    if run:
        changes = options.setting_values(None, assignments, device=device)
        planned = _plan(run, [row.strip() for row in rows.split(",")] if rows else [], data or [], seeds, changes)
        if not dry_run:
            _measure(planned, ray)
        elif not json:
            return
    elif any([rows, data, seeds, assignments, device, ray, dry_run]):
        raise InputError("Nothing to run", "These options are for measuring.", f"Add --run with {_TABLES}.")
    results, noted = published.all_results(list_benchmarks()), set[str]()
    if json:
        print_json({"rows": [row for name in tables for row in published.table_rows(name, results)]})
        return
    for name, table in tables.items():
        notes = [note for note in drawing.table_notes(table, results) if note not in noted]
        noted.update(notes)
        show(*drawing.printed_table(name, table, results), "", *(plain(note, "dim") for note in notes), "")
    show(plain(_LEGEND))


def _plan(name: str, rows: list[str], data: list[str], seeds: str | None, changes: dict) -> list["Benchmark"]:
    """The benchmarks of the chosen cells, the quickest first. Their times are said."""
    from topotext.app.drawing.papers import time_needed
    from topotext.engine.experiments import papers as published
    from topotext.engine.experiments.plan import parse_seeds
    from topotext.engine.experiments.reproduction import benchmark_of, chosen_cells, estimate, taken_by
    from topotext.engine.experiments.store import list_benchmarks

    files = {column: file for column, _, file in (each.partition("=") for each in data)}
    cells = chosen_cells(published.table_named(name), rows, files)
    for key in changes.keys() - {key for cell in cells for key in taken_by(cell, changes)}:
        raise InputError("Unknown setting", f"None of these rows leaves a setting {key!r} open.", "Check its spelling.")
    lacking = {cell.data_name: cell.data for cell in cells if cell.data.missing and not files.get(cell.data_name)}
    warn(*(f"{each.title} is left out. {each.missing} --data {key}=FILE takes yours." for key, each in lacking.items()))
    wanted = parse_seeds(seeds) if seeds else range(cells[0].paper.seeds)
    planned = [
        benchmark_of(cell, wanted, taken_by(cell, changes), files.get(cell.data_name))
        for cell in cells
        if cell.data_name not in lacking
    ]
    if not planned:
        raise InputError("No data", "None of these cells has its data.", "Give a file with --data NAME=FILE.")
    results = published.all_results(list_benchmarks())
    timed = sorted(((each, estimate(each, results)) for each in planned), key=lambda pair: pair[1].seconds)
    for each, its in timed:
        say(f"{each.title}: {time_needed(each, its)}")
    if timed[1:]:
        say(f"In all, about {roughly(sum(each.trials_left * its.seconds for each, its in timed))} on one machine.")
    return [each for each, _ in timed]


def _measure(planned: Sequence["Benchmark"], ray: str | None) -> None:
    from topotext.engine.experiments.reproduction import fetch_data
    from topotext.engine.experiments.trials import check_data, run_benchmark
    from topotext.engine.workers.cluster import connected

    for each in {each.plan.data: each for each in planned}.values():  # Refused now, and not an hour in.
        with reporting() as report:
            fetch_data(each, report)
        check_data(each.plan)
    with connected(ray) as cluster:
        for each in planned:
            run_benchmark(each, watch_trial, cluster)
