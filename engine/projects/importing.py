"""Taking labels from elsewhere: a person's, to stand beside the others', or another dataset's edits."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.projects import notes
from topotext.engine.projects.answers import add_to_step, answer_for, by_row, new_answers, stored_answers, teachers
from topotext.engine.projects.edit_history import labels_key
from topotext.engine.projects.edit_index import address
from topotext.engine.projects.edit_log import FILE, TEACHER, Rename
from topotext.engine.projects.edit_requests import labels_in_use
from topotext.engine.projects.edits import Edit, LabelEdits, Labels
from topotext.engine.projects.label_reader import LabelReader, bare, could_be_label
from topotext.engine.projects.renames import rename_file_labels
from topotext.engine.projects.row_matching import edit_for, match_edits
from topotext.engine.projects.stored_values import newer_values
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.records.events import Report
from topotext.engine.settings import ReadOptions, column_names
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.columns import (
    ID_NAMES,
    find_text_columns,
    has_columns,
    is_text_name,
    options_that_fit,
    plain_name,
)
from topotext.engine.tables.datasets import Source, dataset_of, locate, reading_beside, source_of
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.project_table import is_project
from topotext.engine.wording import quoted

Accept = Callable[[Counter[str]], Iterable[str]]
"""Given the would-be new labels, each with its number of rows, it says which labels to add."""


class Imported(Struct):
    imported: int = 0
    unchanged: int = 0
    """Labels that had been imported before."""
    unmatched: int = 0
    new_labels: list[str] = []
    not_labels: dict[str, int] = {}
    """What the file has in place of a label, with the number of rows that were left out for it."""
    # The rest come only from a copy of the project.
    unlabelled: int = 0
    """Rows whose label was removed there."""
    removals_left: int = 0
    """Rows whose label was removed there and changed here. It stays."""
    renames: list[Rename] = []
    renames_left: list[Rename] = []
    """Of labels that were given another name here."""
    names: dict[str, str | None] = {}
    policy_changes: int = 0
    removed_rows: list[int] = []
    """The numbers of rows that were removed there. They stay, since a removal cannot be undone."""


class Disagreement(Struct, frozen=True):
    text: str
    id: str | None
    before: Labels
    copied: Labels


class Copied(Struct):
    copied: int = 0
    overrode: list[Disagreement] = []
    kept: list[Disagreement] = []
    """Where the label here was the newer, and stays."""


def import_file(
    target: Source,
    usual: ReadOptions,
    file: str,
    options: ReadOptions,
    by: str,
    report: Report | None,
    from_model: bool,
    accept: Accept,
) -> Imported:
    """As one step. A person's label that differs from another's, or from the data's own, leaves its row disputed."""
    dataset, edits = target.dataset, LabelEdits(target.dataset.source)
    theirs = _read_labels(file, options, target, reading_beside(dataset.source, usual, file), report)
    own, now, done = edits.file_labels(dataset), time.time(), Imported()
    in_use = labels_in_use(edits.apply(dataset)[0], edits)
    offered = _offered_labels(theirs, edits, map(label_key, in_use), now)
    matches = match_edits(offered, dataset.rows, target.table)
    matched = {number: offered[number] for number, indices in enumerate(matches) if indices}
    usable = _as_labels(matched, in_use, dataset.multi_label, from_model, accept, done)
    check_one_label(dataset, usable.values())
    # Where the file labels a row twice, the later counts.
    winners = {index: number for number in usable for index in matches[number]}
    with edits.changing():
        histories, new, taken = edits.histories(dataset.rows), {}, set()
        answered, answers = by_row((each for each in stored_answers(edits) if each.by == by), dataset.rows), []
        for index, number in winners.items():
            row, edit, history = dataset.rows[index], usable[number], histories.get(index, [])
            if from_model or edit.origin == TEACHER:
                if index not in answered or labels_key(answered[index].labels) != labels_key(edit.labels):
                    answers.append(answer_for(row, edit.labels, by))
                    taken.add(number)
                continue
            if _was_imported(edit, by, history):
                continue
            if not history and (labels := own[row.labels]) is not None:
                first = Edit(row.text, labels, row.id, now, row.origin, by=FILE, key=row.key, imported=True)
                new[address(first), FILE] = first
            mine = replace(
                edit, text=row.text, id=row.id, key=row.key, by=by, imported=True, replaces=False, guess=None
            )
            new[address(mine), by] = mine
            taken.add(number)
        done.new_labels = sorted(
            {label for edit in (*new.values(), *answers) for label in edit.labels or ()} - {*in_use}
        )
        names = {label: "" for answer in answers for label in answer.labels or () if label in done.new_labels}
        add_to_step(edits, edits.save(new.values(), names=names, teacher=teachers(answers)), answers)
    done.imported, done.unmatched = len(taken), matches.count([])
    done.unchanged = len(usable) - done.imported
    return done


def check_one_label(dataset: Dataset, edits: Iterable[Edit]) -> None:
    if several := next((edit for edit in edits if len(edit.labels or ()) != 1 and not dataset.multi_label), None):
        cause = f"Each text of {dataset.name} has one label, and {quoted(several.text or several.id or '')} has "
        raise InputError(
            "One label needed", f"{cause}{len(several.labels or ())}.", "Read the data with --multi-label."
        )


def copy_edits(target: Source, other: LabelEdits) -> Copied:
    """Take over another dataset's edits, renames, names and values as one step. Edits that match no row stay too."""
    edits, rows, theirs = (
        LabelEdits(target.dataset.source, target.dataset.rows),
        target.dataset.rows,
        other.every_edit(),
    )
    matched = [
        each
        for edit, indices in zip(theirs, match_edits(theirs, rows, target.table), strict=True)
        for each in [edit_for(edit, rows[index]) for index in indices] or [replace(edit, key=None)]
    ]
    with edits.changing():
        made = {(rename.old, rename.new) for rename in edits.renames()}
        renames = [rename for rename in other.renames() if (rename.old, rename.new) not in made]
        newer, done = newer_edits(edits, matched)
        names = unknown_names(edits, other.names())
        answers = new_answers(edits, other, rows, target.table)
        step = edits.save(newer, renames, names, newer_values(edits, other), teachers(answers))
        add_to_step(edits, step, answers)
        notes.copy_exports(edits, other)
    done.copied += len(renames) + len(names) + len(answers)
    return done


def newer_edits(edits: LabelEdits, offered: Sequence[Edit]) -> tuple[list[Edit], Copied]:
    """Those of another dataset's edits that are newer than their rows' edits here."""
    stored = {(address(edit), edit.by, edit.time) for edit in (edits.every_edit() if offered else ())}
    newer: dict[object, Edit] = {}
    last: dict[object, tuple[Edit, Edit | None]] = {}
    for edit in offered:
        if (identity := (address(edit), edit.by, edit.time)) not in stored:
            own = edits.edit_of(Row(edit.text, id=edit.id, key=edit.key))
            last[address(edit)] = edit, own
            if not own or own.time < edit.time:
                newer[identity] = edit
    done = Copied(len({*map(address, newer.values())}))
    for edit, own in last.values():
        if own and not edit.imported and labels_key(own.labels) != labels_key(edit.labels):
            outcome = done.overrode if own.time < edit.time else done.kept
            outcome.append(Disagreement(edit.text, edit.id, own.labels, edit.labels))
    return list(newer.values()), done


def unknown_names(edits: LabelEdits, names: dict[str, str]) -> dict[str, str]:
    known = {label_key(name) for name in edits.names()}
    return {name: description for name, description in names.items() if label_key(name) not in known}


def _as_labels(
    offered: dict[int, Edit], in_use: list[str], several: bool, from_model: bool, accept: Accept, done: Imported
) -> dict[int, Edit]:
    """Those whose labels are all known or accepted, with the labels as they are spelt here."""
    written, reader = Counter(label for edit in offered.values() for label in edit.labels or ()), LabelReader(in_use)
    unknown = [label for label in written if not reader.labels(label, several)]
    plain, new = {*map(label_key, unknown)}, Counter[str]()
    for label in filter(could_be_label, unknown):
        new[bare(label) if from_model or label_key(bare(label)) in plain else label] += written[label]
    # A person's labels are the first that data with none has, just as those of its own label column would be.
    accepted = accept(new) if in_use or from_model else {*new, *accept(Counter())}
    reader = LabelReader([*sorted(accepted), *in_use])
    spelt = {label: reader.labels(label, several) for label in written}
    done.not_labels = {label: count for label, count in written.most_common() if not spelt[label]}
    return {
        number: replace(edit, labels=tuple(sorted({each for it in edit.labels or () for each in spelt[it] or ()})))
        for number, edit in offered.items()
        if all(map(spelt.get, edit.labels or ()))
    }


def _was_imported(edit: Edit, by: str, history: Sequence[Edit]) -> bool:
    """It is what this person said last time, or an edit that came back with their file."""
    earlier = [each.labels for each in history if each.imported and each.by == by]
    came_back = any((each.by, each.time) == (edit.by, edit.time) for each in history)
    return came_back or (bool(earlier) and labels_key(earlier[-1]) == labels_key(edit.labels))


def _offered_labels(theirs: Dataset, edits: LabelEdits, in_use: Iterable[str], now: float) -> list[Edit]:
    """Each labelled row's, with its own edits. A file that has old names of labels gets the renames made here."""
    their_edits = LabelEdits(theirs.source, theirs.rows)
    rows = [row for row in their_edits.apply(theirs)[0].rows if row.labels is not None]
    if not rows:
        cause = f"No row of {theirs.name} has a label."
        raise InputError("No labels to import", cause, "Name the column that has them with --label-column.")
    is_current = {label_key(label) for row in rows for label in row.labels or ()} <= set(in_use)
    renamed = rename_file_labels(rows, [] if is_current else edits.renames(), notes.exports(edits))
    edit_of = (lambda _: None) if their_edits.is_empty else their_edits.edit_of
    given = ((row, edit_of(row) or Edit("", None, time=now, origin=row.origin)) for row in rows)
    return [replace(edit, text=row.text, id=row.id, key=row.key, labels=renamed[row.labels]) for row, edit in given]


def _read_labels(file: str, given: ReadOptions, target: Source, usual: ReadOptions, report: Report | None) -> Dataset:
    """With the target's columns where it has them. A file of ids and labels needs no texts."""
    ours = target.dataset
    if source_of(file) == ours.source:
        raise InputError("Same data twice", f"{file} is the data itself.", "Name the file that has the other labels.")
    table = open_table(path := locate(file, report), given)
    ids = [given.id_column, ours.id_column, *(name for name in table.columns if plain_name(name) in ID_NAMES)]
    id_column = next((name for name in ids if name and has_columns(table, [name])), None)
    texts = given.text_column
    if texts in ((), ours.text_column):
        texts = tuple(name for name in ours.text_column if has_columns(table, [name]))
    if id_column and not texts:
        with suppress(InputError):
            found = [table.columns[index] for index in find_text_columns(table, given)]
            # Any other column of prose may be a remark on the label.
            texts = tuple(name for name in found if is_text_name(name) or has_columns(target.table, [name]))
    by_id = (id_column,) if id_column and not texts else ()
    if by_id or id_column == ours.id_column:
        given = replace(given, id_column=given.id_column or id_column)
        table.ids_may_repeat = is_project(ours.source)  # It may be the project's export.
    given = replace(given, text_column=texts or by_id)
    labels = column_names(ours.label_column)
    if given.label_column is None and labels and has_columns(table, labels) and not has_columns(table, ["label"]):
        given = replace(given, label_column=ours.label_column)
    if not is_project(path):
        label_format = ReadOptions(parent_column=usual.parent_column, label_separator=usual.label_separator)
        given = options_that_fit(label_format, table).overridden_by(given)
    theirs = dataset_of(table, path, source_of(file), given, report)
    return replace(theirs, rows=[replace(row, text="") for row in theirs.rows]) if by_id else theirs
