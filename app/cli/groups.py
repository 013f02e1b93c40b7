"""`topotext data groups`: a file's texts in groups, with no run and no labels."""

import shlex
from contextlib import closing
from typing import Annotated

from msgspec.structs import replace
from typer import Option

from topotext.app.cli import options
from topotext.app.cli.consent import TeacherModel, Yes, confirm_sending
from topotext.app.cli.output import print_json, say, show, warn
from topotext.app.cli.progress import asking_progress, reporting
from topotext.app.drawing.groups import group_table
from topotext.app.drawing.teacher import asked_sentence, failure_notes, naming_sentence
from topotext.engine import presets
from topotext.engine.projects.edit_requests import labels_in_use
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Dataset
from topotext.engine.records.groups import Group
from topotext.engine.records.label_queue import GroupChange
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.teacher.address import Address
from topotext.engine.teacher.client import Teacher
from topotext.engine.teacher.naming import Naming
from topotext.engine.wording import counted, listing


@options.with_reading_flags
def groups(
    data: options.Data,
    reading: ReadOptions,
    count: Annotated[
        int | None, Option(min=1, metavar="N", help="How many groups. By default, more for more texts.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="WORD", help="Do not group by this word. Repeatable.")] = None,
    ignore_column: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Nor by what tells this column's values apart. Repeatable.")
    ] = None,
    encoder: options.Encoder = None,
    language: Annotated[str, Option(metavar="NAME", help="The language of the stop words and stems.")] = "english",
    teacher: Annotated[
        str | None, Option(metavar="URL", help="A language model to suggest names, as for labels ask.")
    ] = None,
    teacher_model: TeacherModel = "",
    yes: Yes = False,
    json: options.Json = False,
    prepare: options.Prepare = None,
) -> None:
    """Sort the texts into groups, each with its distinctive words and typical texts. It needs no labels."""
    from topotext.engine.labelling.group_changes import column_values, group_rows, ignoring, standing
    from topotext.engine.projects.notes import group_changes

    client = None if teacher is None else Teacher(Address.parse(teacher), teacher_model)
    with reporting() as report:
        dataset = load_dataset(data, reading, report)
        for column in ignore_column or ():
            column_values(data, reading, column, ())  # A wrong name is refused before anything is encoded.
        changes = standing(group_changes(LabelEdits(dataset.source)))
        if ignore or ignore_column:
            changes = [GroupChange("ignore", words=tuple(ignore or ()), columns=tuple(ignore_column or ()))]
        else:
            ignored = ignoring(changes)
            if names := [*(f"the column {name}" for name in ignored.columns), *ignored.words]:
                say(f"The groups ignore {listing(names)}, as chosen in the explorer.")
            changes = [change for change in changes if change is ignored or not count]
            if made := sum(change is not ignored for change in changes):
                say(f"They have the {counted(made, 'change')} made in the explorer: splits, merges or drops.")
        values = {"language": language, "encoder": encoder, "prepare": prepare, "text_column": dataset.text_column}
        settings = presets.resolve(reading.given() | values | {"data": dataset.source}).located()
        found, notices = group_rows(dataset.rows, settings, count, report, changes)
    warn(*notices)
    if client:
        found = _with_names(found, dataset, client, yes)
    if json:
        print_json({"groups": sorted(found, key=lambda group: -group.size), "notices": notices})
    else:
        show(group_table(found))
        command = shlex.join(["topotext", "tui", data])
        say(f"{counted(len(found), 'group')}. To name, merge and split them, run `{command}` and press l.")


def _with_names(found: list[Group], dataset: Dataset, teacher: Teacher, yes: bool) -> list[Group]:
    edits = LabelEdits(dataset.source)
    labels = dict.fromkeys(labels_in_use(edits.apply(dataset)[0], edits), "") | edits.names()
    naming = Naming(teacher, edits, [(group.words, group.examples) for group in found], labels)
    if naming.unnamed:
        confirm_sending(teacher.address, naming_sentence(naming, teacher), yes)
    with closing(teacher), asking_progress(len(naming.unnamed)) as on_progress:
        naming.run(on_progress)
    say(asked_sentence(naming.done, teacher.model, "group"))
    warn(*failure_notes(naming.done))
    return [replace(group, name=name) for group, name in zip(found, naming.names(), strict=True)]
