"""`topotext project`: growing sets of rows whose labels outlive any one file."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from msgspec.structs import asdict
from typer import Argument, Option

from topotext.app.cli import options
from topotext.app.cli.output import answer, print_json, say, show, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.figures import date_and_time
from topotext.app.drawing.projects import added_notes, added_sentence, undone_sentence
from topotext.app.drawing.tables import list_table
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.labelling.editing import as_seen
from topotext.engine.labelling.joining import undo_join
from topotext.engine.projects.adding import add_files
from topotext.engine.projects.additions import arrivals, list_additions, undo_add
from topotext.engine.projects.edit_requests import select_rows
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.lookup import newest_first, project_path, read_whole
from topotext.engine.projects.removal import remove_rows
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import cell_text
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.tables.project_table import short_source
from topotext.engine.wording import counted, listing, quoted

commands = typer.Typer(help="Keep rows and their labels together, week after week.", no_args_is_help=True)

Name = Annotated[str, Argument(metavar="NAME", help="A project's name, or the path of its .topotext file.")]
DryRun = Annotated[bool, options.switch("--dry-run", help="Say what would happen, and change nothing.")]


@commands.command()
@options.with_reading_flags
def add(
    name: Name,
    reading: ReadOptions,
    files: Annotated[list[str] | None, Argument(metavar="FILE", help="Their label edits come with them.")] = None,
    dry_run: DryRun = False,
    json: options.Json = False,
) -> None:
    """Make or extend a project. Its name then serves as DATA. --text-column alone changes its text columns."""
    with reporting() as report:
        done = add_files(project_path(name), files or (), reading, as_seen, report, dry_run)
    warn(*done.notices)
    if json:
        print_json(done)
        for note in added_notes(done):
            say(note)
        return
    show(added_sentence(done, not dry_run), *added_notes(done))
    data = shlex.quote(short_source(done.project))
    undo = f" `topotext project undo {data}` takes this back." * bool(files)
    say("Nothing was changed." if dry_run else f"Use it as DATA, as in `topotext train {data}`.{undo}")


@commands.command()
def undo(name: Name, dry_run: DryRun = False, json: options.Json = False) -> None:
    """Take back the last add, with the edits that it brought. Rows that were labelled since stay."""
    done = undo_add(project_path(name), dry_run=True) if dry_run else undo_join(str(project_path(name)))
    answer(json, done, undone_sentence(done, not dry_run))


@commands.command()
def history(
    name: Name,
    row: Annotated[int | None, Option(metavar="N", help="Show each form in which this row came.")] = None,
    json: options.Json = False,
) -> None:
    """The adds, oldest first. With --row, that row as it came, with each file and time."""
    path = project_path(name)
    if row is None:
        additions = list_additions(path)
        records = [{"time": when, **asdict(done)} for when, done in additions]
        lines = [
            line
            for when, done in additions
            for line in (f"{date_and_time(when)}  {', '.join(done.files)}", f"  {added_sentence(done)}")
        ]
    else:
        forms = arrivals(path, row)
        records, lines = [each._asdict() for each in forms], []
        for each in forms:
            lines.append(f"{date_and_time(each.time)}  {each.file}" if each.time else "Added by an earlier topotext")
            lines += [f"  {column}: {cell_text(cell)}" for column, cell in each.cells.items()]
    answer(json, records, *(lines or ["No add is on record."]))


@commands.command("list")
def list_projects(json: options.Json = False) -> None:
    """Every project, the most recently changed first. Each is read whole, and one that is damaged is named."""
    records = [*map(_record, newest_first())]
    if json:
        print_json(records)
    elif records:
        rows = []
        for each in records:
            counts = ("unreadable", "") if each["error"] else (f"{each['rows']:,}", f"{each['edits']:,}")
            rows.append((each["name"], *counts, each["project"]))
        show(list_table(("name", "rows", "edits", "file"), rows, figures=("rows", "edits")))
    else:
        say("There are no projects yet. Make one with `topotext project add NAME FILE`.")
    warn(*(each["error"] for each in records if each["error"]))


def _record(path: Path) -> dict[str, Any]:
    record = {"name": path.stem, "project": str(path), "rows": None, "edits": None, "text_column": (), "files": ()}
    try:
        (layout, rows), edits = read_whole(path), len(LabelEdits(str(path)).current())
    except TopotextError as error:
        return record | {"error": str(error)}
    found = {"rows": rows, "edits": edits, "text_column": layout.text_columns, "files": list(layout.files)}
    return {**record, **found, "error": None}


@commands.command()
def remove(
    name: Name,
    row_id: Annotated[list[str] | None, Option("--id", metavar="ID", help="A row's id. Repeatable.")] = None,
    row: Annotated[list[int] | None, Option(metavar="N", help="A row's number in the project. Repeatable.")] = None,
    match: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Every row whose text contains this. Repeatable.")
    ] = None,
    dry_run: DryRun = False,
    json: options.Json = False,
) -> None:
    """Take rows and their labels out of the project and its runs for good. There is no undo."""
    from topotext.engine.runs.erasing import erase_from_runs

    if not (row_id or row or match):
        raise InputError("Which rows?", "Nothing was named to remove.", "Give --id, --row or --match.")
    path = project_path(name)
    chosen = (
        select_rows(load_dataset(str(path)).rows, path.stem, row or (), (), (), match or ()) if row or match else []
    )
    removed, is_removed = remove_rows(path, chosen, row_id or (), dry_run)
    erased, holding = erase_from_runs(path, is_removed, dry_run)
    if json:
        print_json({"removed": len(removed), "ids": [each.id for each in removed], "erased": erased, "runs": holding})
        return
    for each in removed if dry_run else ():
        show(f"Row {each.line}, {quoted(each.text, 60)}")
    verb = "Would remove" if dry_run else "Removed"
    runs = f", and from the runs {listing(erased, len(erased))}" * bool(erased)
    show(f"{verb} {counted(len(removed), 'row')} from {path.stem}{runs}.")
    if erased:
        show("Those models keep what they learnt, words included. To be rid of that, train again and delete them.")
    if holding:
        show(f"These runs still hold such a text: {listing(holding, len(holding))}. See `topotext runs delete`.")
    say("The files that were added, and any export or copy of the project, are as they were.")
