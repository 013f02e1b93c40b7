"""`topotext labels import`, `conflicts` and `copy`: labels from other people and other files."""

import shlex
import sys
from collections import Counter
from typing import Annotated

from msgspec.structs import asdict
from rich.text import Text
from typer import Argument, Option, confirm

from topotext.app.cli import options
from topotext.app.cli.output import print_json, say, show, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.cases import named
from topotext.app.drawing.projects import agreement_sentence, imported_notes, imported_sentence
from topotext.app.drawing.tables import list_table
from topotext.app.drawing.text import plain, visible
from topotext.engine.errors import InputError
from topotext.engine.labelling.editing import as_last_read, as_seen
from topotext.engine.projects.conflicts import find_conflicts
from topotext.engine.projects.edit_requests import stored_edits
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.importing import copy_edits
from topotext.engine.projects.label_reader import could_be_label
from topotext.engine.projects.merging import import_labels
from topotext.engine.projects.names import clean_name
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import Source, load_dataset, read_source, source_of
from topotext.engine.tables.project_table import is_project
from topotext.engine.wording import counted, quoted

_LISTED = 20


@options.with_reading_flags
def import_(
    data: options.Data,
    file: Annotated[str, Argument(metavar="FILE", help="Labels with ids or texts, or a copy of the project.")],
    by: Annotated[str, Option(metavar="NAME", help="The person, system or model that gave them.")],
    reading: ReadOptions,
    from_model: Annotated[
        bool, options.switch("--from-model", help="They are a model's: they never score, or dispute a person's.")
    ] = False,
    label: Annotated[list[str] | None, Option(metavar="NAME", help="Accept this new label. Repeatable.")] = None,
    yes: Annotated[bool, options.switch("--yes", "-y", help="Accept every new label.")] = False,
    data_label_column: Annotated[
        str | None, Option(metavar="COLUMN", help="DATA's own label column, or '' for none.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Take another's labels, as one edit. The reading options are FILE's. A row that is disputed does not train."""

    def accept(new: Counter[str]) -> list[str]:
        if yes or label or not sys.stdin.isatty():
            return [*map(clean_name, label or ()), *(new if yes else ())]
        asked = (
            (name, f"Make {visible(quoted(name))} a label, for {counted(n, 'row')}?")
            for name, n in new.most_common(_LISTED)
        )
        return [name for name, question in asked if confirm(question, err=True)]

    def read(given: ReadOptions) -> tuple[Source, ReadOptions]:
        usual = as_seen(data, given.overridden_by(ReadOptions(label_column=data_label_column)))
        with reporting() as report:
            return read_source(data, usual, report), usual

    try:
        target, usual = read(ReadOptions(multi_label=reading.multi_label))
    except InputError:  # Its columns cannot be told, and may be those that were named for FILE.
        target, usual = read(reading)
    done = import_labels(target, usual, file, reading, by, None, from_model, accept)
    found = find_conflicts(target.dataset, LabelEdits(target.dataset.source))
    if not json:
        show(imported_sentence(done, by))
    warn(*imported_notes(done, data))
    if any(map(could_be_label, done.not_labels)):
        say("To accept a new label, import again with --label NAME, or with --yes for all.")
    if json:
        print_json(asdict(done) | {"conflicts": len(found.conflicts)})
        return
    if found.conflicts:
        command = shlex.join(["topotext", "labels", "conflicts", data])
        warn(f"The labels of {counted(len(found.conflicts), 'row')} are disputed. To see them: {command}")


@options.with_reading_flags
def conflicts(
    data: options.Data,
    reading: ReadOptions,
    json: options.Json = False,
) -> None:
    """List the rows on which people disagree, and their agreement over all as Krippendorff's alpha."""
    with reporting() as report:
        dataset = load_dataset(data, as_seen(data, reading), report)
    found = find_conflicts(dataset, LabelEdits(dataset.source))
    if json:
        records = [
            {
                "row": row.line,
                "id": row.id,
                "text": row.text,
                "labels": {
                    by: edit.labels if dataset.multi_label else named(edit.labels) for by, edit in edits.items()
                },
                "times": {by: edit.time for by, edit in edits.items()},
            }
            for (row, *_), edits in found.conflicts
        ]
        print_json({"conflicts": records, "agreement": found.agreement, "compared": found.compared})
        return
    if found.conflicts:
        rows: list[list[str | Text]] = []
        for (row, *_), edits in found.conflicts:
            labels = Text("\n").join(plain(f"{by}: {named(edit.labels)}") for by, edit in edits.items())
            rows.append([str(row.line), labels, plain(row.text, width=240)])
        show(list_table(("row", "labels", "text"), rows, figures=("row",)))
    show(f"{counted(len(found.conflicts), 'disputed row')}. {agreement_sentence(found)}")
    if found.conflicts:
        command = shlex.join(
            ["topotext", "labels", "set", data, "LABEL", "--row", str(found.conflicts[0].rows[0].line)]
        )
        say(f"A disputed row does not train. Settle them on the explorer's Label screen, or with: {command}")


@options.with_reading_flags
def copy(
    old: Annotated[
        str, Argument(metavar="FROM", help="The data that has the edits. Its file need not exist any more.")
    ],
    data: Annotated[str, Argument(metavar="TO", help="The data that is to have them too.")],
    reading: ReadOptions,
    json: options.Json = False,
) -> None:
    """Carry the edits over to a file that was moved or exported again, as one edit. The newer of two edits wins."""
    other = stored_edits(old)
    if other.is_empty:
        raise InputError(
            "No edits", f"{old} has no label edits.", "Give the path that the file had when it was edited."
        )
    reading = as_last_read(data, reading)
    with reporting() as report:
        target = read_source(
            data, reading if is_project(source_of(data)) else as_last_read(other.source, reading), report
        )
    done = copy_edits(target, other)
    _, applied, unmatched = LabelEdits(target.dataset.source).match(target.dataset)
    if json:
        counts = {"copied": done.copied, "edits": applied, "unmatched": len(unmatched)}
        print_json(counts | {"overrode": done.overrode, "kept": done.kept})
    else:
        show(f"Copied {counted(done.copied, 'edit')} to {data}")
        for each in done.overrode[:_LISTED]:
            show(f"Overrode {quoted(each.text)}: {named(each.before)} → {named(each.copied)}")
    if done.overrode or done.kept:
        words = f"The two disagreed: this overrode {counted(len(done.overrode), 'label')} with newer ones, "
        words += f"and kept {len(done.kept):,} that were newer here. To settle them one by one, "
        warn(f"{words}take this back with `topotext labels undo`, and use `topotext labels import`.")
    if unmatched:
        warn(f"{counted(len(unmatched), 'edit')} matched no row there.")
