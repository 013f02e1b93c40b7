"""`topotext labels`: making, listing, undoing and exporting label edits."""

import difflib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from msgspec.structs import replace
from typer import Argument, Option

from topotext.app.cli import options
from topotext.app.cli.label_imports import conflicts, copy, import_
from topotext.app.cli.label_queues import sample, suggest, suspects
from topotext.app.cli.label_teacher import ask
from topotext.app.cli.output import answer, print_json, say, show, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.cases import Entry, case_table, named
from topotext.engine.errors import InputError
from topotext.engine.labelling.editing import (
    as_last_read,
    export_edited,
    spell_labels,
)
from topotext.engine.projects.answers import stored_answers
from topotext.engine.projects.edit_log import BULK
from topotext.engine.projects.edit_requests import labels_in_use, rename_label, rows_reached, select_rows, stored_edits
from topotext.engine.projects.edits import Change, Edit, LabelEdits, describe_change
from topotext.engine.projects.names import clean_name, parse_names
from topotext.engine.projects.sample import origin_of_edit
from topotext.engine.records.datasets import Row
from topotext.engine.records.review import Case
from topotext.engine.runs.protected import check_replaceable
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset, load_texts, locate
from topotext.engine.tables.writers import check_destination
from topotext.engine.wording import counted, quoted

commands = typer.Typer(help="Find texts to label and labels to fix, and keep the edits.", no_args_is_help=True)
commands.command()(suggest)
commands.command()(sample)
commands.command()(suspects)
commands.command()(ask)
commands.command("import")(import_)
commands.command()(conflicts)
commands.command()(copy)

_WHICH = "Which rows (each is repeatable)"
_PREVIEW_ROWS = 20


@commands.command("set")
@options.with_reading_flags
def set_labels(
    data: options.Data,
    reading: ReadOptions,
    labels: Annotated[list[str] | None, Argument(metavar="LABEL", help="A new name makes a new label.")] = None,
    row: Annotated[
        list[int] | None, Option(metavar="N", help="By its number in the file.", rich_help_panel=_WHICH)
    ] = None,
    row_id: Annotated[list[str] | None, Option("--id", metavar="ID", help="By its id.", rich_help_panel=_WHICH)] = None,
    text: Annotated[list[str] | None, Option(metavar="TEXT", help="By its whole text.", rich_help_panel=_WHICH)] = None,
    match: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Every row that contains this, in any case.", rich_help_panel=_WHICH),
    ] = None,
    unlabelled: Annotated[
        str | None, Option(metavar="FILE", help="The rows are in this file of unlabelled texts.")
    ] = None,
    none: Annotated[bool, options.switch("--none", help="With several labels a text: say that none applies.")] = False,
    remove: Annotated[bool, options.switch("--remove", help="Make the rows unlabelled.")] = False,
    dry_run: Annotated[bool, options.switch("--dry-run", help="Show the rows, and change nothing.")] = False,
    json: options.Json = False,
) -> None:
    """Set the label of some rows, as one edit. It is kept beside the runs, and DATA is never written."""
    if bool(labels) + none + remove != 1:
        raise InputError("Which label?", "An edit needs one answer.", "Give the label, or else --none or --remove.")
    reading = as_last_read(data, reading)
    if labels and reading.label_separator:
        labels = [part for label in labels for part in label.split(reading.label_separator) if part.strip()]
    with reporting() as report:
        dataset = load_dataset(data, reading, report)
        rows = load_texts(unlabelled, reading, dataset.text_column, report) if unlabelled else []
    if not unlabelled or text:
        rows += dataset.rows
    found = select_rows(rows, unlabelled or dataset.name, row or (), row_id or (), text or (), match or ())
    edits = LabelEdits(dataset.source, rows)
    known = labels_in_use(edits.apply(dataset)[0], edits)
    reached = rows_reached(found, [*rows, *dataset.rows] if unlabelled and not text else rows)
    before = [each.labels for each in edits.apply(replace(dataset, rows=[*reached, *rows]))[0].rows[: len(reached)]]
    after = None if remove else spell_labels([*map(clean_name, labels or ())], known, dataset.multi_label)
    origin = origin_of_edit(found, dataset.rows, edits, by_search=bool(match))
    if not dry_run:
        edits.set_many(((each, after) for each in found), origin)
    new = [label for label in after or () if label not in known]
    for label in new:
        close = [] if dry_run else difflib.get_close_matches(label, known, n=1)
        slip = f" If you meant {quoted(close[0])}, `topotext labels undo` takes it back." if close else ""
        warn(f"{quoted(label)} is a new label.{slip}")
    if json:
        each_row = [
            {"row": each.line, "text": each.text, "id": each.id, "labels": after, "before": old}
            for each, old in zip(reached, before, strict=True)
        ]
        print_json({**each_row[0], "new_labels": new, "bulk": origin == BULK, "rows": len(reached), "edits": each_row})
        return
    shown = len(reached) if dry_run else _PREVIEW_ROWS
    for each, old in zip(reached[:shown], before, strict=False):
        show(f"Row {each.line}, {quoted(each.text)}: {named(old)} → {named(after)}")
    if len(reached) > shown:
        show(f"… and {len(reached) - shown:,} more")
    if len(reached) > len(found) and not text:
        say("Copies of a text change together, unless ids tell them apart.")
    if dry_run:
        say(f"This would change {counted(len(reached), 'row')}. Nothing was saved.")
    elif len(reached) > 1:
        say(f"Changed {len(reached):,} rows as one edit, which `topotext labels undo` takes back.")
    if origin == BULK and not remove:
        say("Labels that are given in bulk train, and never score. For a score, see `topotext labels sample`.")


@commands.command()
@options.with_reading_flags
def rename(
    data: options.Data,
    old: Annotated[str, Argument(metavar="OLD", help="A label of the data.")],
    new: Annotated[str, Argument(metavar="NEW", help="Its new name, or the label to merge it into.")],
    reading: ReadOptions,
    json: options.Json = False,
) -> None:
    """Rename a label, or merge it into another, as one edit."""
    reading = as_last_read(data, reading)
    with reporting() as report:
        dataset = load_dataset(data, reading, report)
    done = rename_label(dataset, LabelEdits(dataset.source), old, new)
    if reading.label_separator and reading.label_separator in done.new:
        warn(f"{quoted(done.new)} holds the label separator, so an export writes the labels of its rows as a list.")
    verb, joint = ("Merged", "into") if done.merged else ("Renamed", "to")
    line = f"{verb} {quoted(done.old)} {joint} {quoted(done.new)}, on {counted(done.rows, 'row')}"
    answer(json, done._asdict(), line)


@commands.command("name")
def name_labels(
    data: options.Data,
    names: Annotated[list[str], Argument(metavar="NAME", help="`NAME: description` says more.")],
    remove: Annotated[bool, options.switch("--remove", help="Withdraw the names. Rows keep their labels.")] = False,
    json: options.Json = False,
) -> None:
    """Keep names of labels with the data, so that training uses them even with no example."""
    edits, described = _edits_of(data), parse_names(names)
    if remove:
        edits.remove_name(*described)
    else:
        edits.add_names(described)
    answer(json, {"names": edits.names()}, *_name_lines(edits))


@commands.command()
def undo(data: options.Data, json: options.Json = False) -> None:
    """Take back the newest edit, wherever it was made."""
    change = _edits_of(data).undo(any_author=True)
    line = f"Undid {describe_change(change)}" if change else "There is nothing to undo."
    answer(json, {"undone": change and _change_record(change)}, line)


@commands.command("list")
def list_edits(data: options.Data, json: options.Json = False) -> None:
    """List the edits, oldest first, with who gave each and when."""
    stored = _edits_of(data)
    edits, renames, names = stored.standing(), stored.renames(), stored.names()
    answers = Counter(each.by for each in stored_answers(stored))
    if json:
        record = {"edits": [*map(_edit_record, edits)], "renames": renames, "names": names}
        print_json(record | ({"answers": dict(answers)} if answers else {}))
        return
    if edits:
        show(case_table("edits", [Entry(Case(Row(edit.text), (), 0, {}), edit) for edit in edits]))
    show(*(f"Renamed {quoted(each.old)} to {quoted(each.new)}" for each in renames), *_name_lines(stored))
    show(*(f"{counted(count, 'answer')} by {model}" for model, count in answers.items()))
    if not (edits or renames or names or answers):
        say("There are no edits. Make one with `topotext labels set`.")


@commands.command()
@options.with_reading_flags
def export(
    data: options.Data,
    reading: ReadOptions,
    file: Annotated[Path | None, Argument(metavar="OUT", help="A .csv, .tsv, .xlsx or .jsonl file.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", metavar="OUT", help="The same, as an option.")] = None,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Write the data with its edits, and all its other columns, to another file."""
    if not (path := out or file) or (out and file):
        raise InputError("Which file?", "An export needs one file to write.", "Name it, as in edited.csv.")
    check_destination(path, locate(data))
    check_replaceable(path, force)
    done = export_edited(data, as_last_read(data, reading), path)
    if done.unmatched:
        warn(f"Left out {counted(done.unmatched, 'edit')} that matched no row. `topotext labels list` has them all.")
    warn(*done.notices)
    record = {"out": str(path), "rows": done.rows, "edits": done.applied, "unmatched": done.unmatched}
    answer(json, record, f"Wrote {counted(done.rows, 'row')}, with {counted(done.applied, 'edit')}, to {path}")


def _edits_of(data: str) -> LabelEdits:
    edits = stored_edits(data)
    if edits.is_empty:
        locate(data)  # A mistyped name must not pass for a dataset with no edits.
    return edits


def _edit_record(edit: Edit) -> dict[str, Any]:
    return {"text": edit.text, "id": edit.id, "labels": edit.labels, "by": edit.by or None, "time": edit.time or None}


def _change_record(change: Change) -> dict[str, Any]:
    """Its first edit, and what else it holds."""
    first = _edit_record(change.edits[0]) if change.edits else dict.fromkeys(("text", "id", "labels", "by", "time"))
    return first | {"rows": len(change.edits), "renames": change.renames, "names": change.names}


def _name_lines(edits: LabelEdits) -> list[str]:
    return [f"Named {name}: {meaning}" if meaning else f"Named {name}" for name, meaning in edits.names().items()]
