"""`topotext project`: growing sets of rows whose labels outlive any one file."""

import shlex
from contextlib import suppress
from typing import Annotated

import typer
from rich import box
from rich.table import Table
from typer import Argument, Option

from topotext.app.cli import options
from topotext.app.cli.output import print_json, results, say, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.projects import added_notes, added_sentence
from topotext.app.drawing.text import plain
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.labelling.editing import as_seen
from topotext.engine.labels.edit_requests import select_rows
from topotext.engine.labels.edits import LabelEdits
from topotext.engine.labels.projects import add_files, layouts, project_path, remove_rows
from topotext.engine.reading.datasets import load_dataset
from topotext.engine.reading.formats.project import read_project, short_source
from topotext.engine.runs.store import list_runs
from topotext.engine.wording import counted, listing, quoted

commands = typer.Typer(help="Keep rows and their labels together, week after week.", no_args_is_help=True)

Name = Annotated[str, Argument(metavar="NAME", help="A project's name, or the path of its .topotext file.")]


@commands.command()
def add(
    name: Name,
    files: Annotated[list[str] | None, Argument(metavar="FILE", help="Their label edits come with them.")] = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    label_separator: options.LabelSeparator = None,
    id_column: options.IdColumn = None,
    encoding: options.Encoding = None,
    empty_list: options.EmptyList = None,
    multi_label: options.MultiLabel = False,
    parent_column: options.ParentColumn = None,
    json: options.Json = False,
) -> None:
    """Make or extend a project. Its name then serves as DATA. --text-column alone changes its text columns."""
    given = options.read_options(
        text_column, label_column, label_separator, id_column, encoding, empty_list, multi_label, parent_column
    )
    with reporting() as report:
        done = add_files(project_path(name), files or (), given, as_seen, report)
    for note in (*done.notices, *added_notes(done)):
        warn(note)
    if json:
        print_json(done)
    else:
        results.print(plain(added_sentence(done)), soft_wrap=True)
        say(f"Use it as DATA, as in: {shlex.join(['topotext', 'train', short_source(done.project)])}")


@commands.command("list")
def list_projects(json: options.Json = False) -> None:
    """Every project, the most recently changed first."""
    records = [
        {
            "name": path.stem,
            "project": str(path),
            "rows": read_project(path).rows_at_most,
            "edits": len(LabelEdits(str(path)).current()),
            "text_column": layout.text_columns,
            "files": list(layout.files),
        }
        for path, layout in layouts()
    ]
    if json:
        print_json(records)
    elif records:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for heading in ("name", "rows", "edits", "file"):
            table.add_column(heading, overflow="fold", justify="right" if heading in ("rows", "edits") else "left")
        for each in records:
            table.add_row(
                plain(str(each["name"])), f"{each['rows']:,}", f"{each['edits']:,}", plain(str(each["project"]))
            )
        results.print(table)
    else:
        say("There are no projects yet. Make one with `topotext project add NAME FILE`.")


@commands.command()
def remove(
    name: Name,
    row_id: Annotated[list[str] | None, Option("--id", metavar="ID", help="A row's id. Repeatable.")] = None,
    row: Annotated[list[int] | None, Option(metavar="N", help="A row's number in the project. Repeatable.")] = None,
    match: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Every row whose text contains this. Repeatable.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", metavar="", help="Show the rows, and remove nothing.")] = False,
    json: options.Json = False,
) -> None:
    """Take rows and their labels out for good, and name the runs that still hold them. There is no undo."""
    if not (row_id or row or match):
        raise InputError("Which rows?", "Nothing was named to remove.", "Give --id, --row or --match.")
    path = project_path(name)
    chosen = (
        select_rows(load_dataset(str(path)).rows, path.stem, row or (), (), (), match or ()) if row or match else []
    )
    removed, is_removed = remove_rows(path, chosen, row_id or (), dry_run)
    runs = []
    for run, manifest in list_runs():
        with suppress(TopotextError):
            runs += [manifest.name] * any(map(is_removed, run.rows()))
    if json:
        print_json({"removed": len(removed), "ids": [each.id for each in removed], "runs": runs})
        return
    for each in removed if dry_run else ():
        results.print(plain(f"Row {each.line}, {quoted(each.text, 60)}"))
    verb = "Would remove" if dry_run else "Removed"
    results.print(plain(f"{verb} {counted(len(removed), 'row')} from {path.stem}."))
    held = f"These runs still hold them: {listing(runs, len(runs))}. `topotext runs delete` deletes a run."
    results.print(plain(held if runs else "No listed run holds them."), soft_wrap=True)
    say("The files that were added, and any export or copy of the project, are as they were.")
