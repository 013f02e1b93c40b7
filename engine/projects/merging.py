"""Taking what a colleague did in a copy of a project, measured from what the two have in common.

An edit or a rename is known in both by the time at which it was made, so what they share needs no record of its own.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.projects.additions import arrivals
from topotext.engine.projects.answers import add_to_step, new_answers, teachers
from topotext.engine.projects.database import FORMAT, Layout, format_of, opened
from topotext.engine.projects.edit_history import EditHistory, labels_key, standing_labels
from topotext.engine.projects.edit_log import FILE, Edit, Rename
from topotext.engine.projects.edit_requests import labels_in_use
from topotext.engine.projects.edits import LabelEdits, policy_values
from topotext.engine.projects.importing import Accept, Imported, check_one_label, import_file
from topotext.engine.projects.lookup import layout_of
from topotext.engine.projects.project_rows import cell_labels
from topotext.engine.projects.renames import apply_renames
from topotext.engine.projects.row_matching import id_key
from topotext.engine.projects.stored_values import newer_values
from topotext.engine.records.datasets import Dataset, Labels, Row
from topotext.engine.records.events import Report
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import label_key, storable
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.datasets import Source, load_dataset, source_of

_Translate = Callable[[Labels], Labels]


def import_labels(
    target: Source,
    usual: ReadOptions,
    file: str,
    options: ReadOptions,
    by: str,
    report: Report | None = None,
    from_model: bool = False,
    accept: Accept = lambda new: (),
) -> Imported:
    """Merge a copy of the project, or else import a file's labels. `usual` is how the target was read."""
    if not (by := storable(by.strip())) or by == FILE:
        cause = f"Imported labels need a name, and {FILE!r} stands for the data's own."
        raise InputError("Whose labels?", cause, "Name the person, system or model that gave them.")
    source, copy = target.dataset.source, source_of(file)
    ours, theirs = layout_of(source), layout_of(copy)
    if not from_model and source != copy and ours and theirs and ours.first_key == theirs.first_key:
        return _merge_copy(target, copy, ours, theirs, by, report)
    return import_file(target, usual, file, options, by, report, from_model, accept)


def _merge_copy(
    target: Source, copy: str, layout: Layout, their_layout: Layout, by: str, report: Report | None
) -> Imported:
    """As one step. What only the copy changed is taken, and a row that both changed differently is disputed."""
    dataset = target.dataset
    shared = tuple(name for name in dataset.text_column if name in their_layout.columns)
    their_data = load_dataset(copy, ReadOptions(text_column=shared), report)
    edits, theirs, done, now = LabelEdits(dataset.source), LabelEdits(copy), Imported(), time.time()
    pairs, our_files = _pair_rows(their_data, dataset), layout.files
    has_added = any(
        name not in our_files or our_files[name].time < its.time for name, its in their_layout.files.items()
    )
    new_in_files = {
        their_index
        for their_index, index in (pairs.items() if has_added else ())
        if _is_new_label(dataset, layout, dataset.rows[index], their_data.rows[their_index].labels)
    }
    with edits.changing():
        in_use = labels_in_use(edits.apply(dataset)[0], edits)
        done.renames, done.renames_left, translate = merge_renames(edits, theirs, in_use, now)
        here = _Side(edits, dataset, lambda labels: apply_renames(labels, done.renames))
        there = _Side(theirs, their_data, translate)
        new: list[Edit] = []
        for their_index, their_row in enumerate(their_data.rows):
            if (index := pairs.get(their_index)) is None:
                done.unmatched += has_added and (their_row.labels is not None or their_index in there.histories)
            elif their_index in new_in_files or index in here.histories or their_index in there.histories:
                row, mine, other = dataset.rows[index], here.state(index), there.state(their_index)
                was_imported = any(edit.origin == FILE and edit.labels == other.from_file for edit in mine.history)
                if their_index in new_in_files and not (other.in_force or was_imported):
                    other = other._replace(in_force=[Edit("", other.from_file, time=now, origin=FILE)])
                for edit in _merge_row(mine, other, by, now, done):
                    new.append(replace(edit, text=row.text, id=row.id, key=row.key, guess=None, imported=True))
        check_one_label(dataset, (edit for edit in new if edit.labels is not None))
        done.names, values = _merge_names(edits, theirs, done.renames, translate), newer_values(edits, theirs)
        answers = new_answers(edits, theirs, dataset.rows, target.table, translate)
        add_to_step(edits, edits.save(new, done.renames, done.names, values, teachers(answers)), answers)
    done.policy_changes, done.removed_rows = len(policy_values(values)), _removed_from(copy, dataset.source)
    known = apply_renames(tuple(in_use), done.renames) or ()
    done.new_labels = sorted({label for edit in new for label in edit.labels or ()}.difference(known))
    return done


class _RowState(NamedTuple):
    """One row in one of the two, with its labels under the names that the merge gives them."""

    from_file: Labels
    history: list[Edit]
    in_force: list[Edit]
    """The edits that give it its labels, or else the one that took them away."""
    undone: set[float]

    def has_seen(self, edit: Edit) -> bool:
        return edit.time in self.undone or any(edit.time == each.time for each in self.history)


class _Side:
    def __init__(self, edits: LabelEdits, dataset: Dataset, translate: _Translate) -> None:
        self._rows, self._translate = dataset.rows, cache(translate)
        self.histories, self._from_file = edits.histories(dataset.rows), edits.file_labels(dataset)
        self._undone: dict[int | None, set[float]] = defaultdict(set)
        with edits.history() as history:
            for edit in (edit for change in history.undone.values() for edit in change.edits):
                if not edit.imported:  # An import that was undone may be made again.
                    self._undone[edit.key].add(edit.time)

    def state(self, index: int) -> _RowState:
        row = self._rows[index]
        history = [replace(edit, labels=self._translate(edit.labels)) for edit in self.histories.get(index, ())]
        in_force = sorted(standing_labels(history).values(), key=history.index) or history[-1:]
        return _RowState(self._translate(self._from_file[row.labels]), history, in_force, self._undone[row.key])


def _merge_row(mine: _RowState, theirs: _RowState, by: str, now: float, done: Imported) -> list[Edit]:
    offered = [edit for edit in theirs.in_force if not mine.has_seen(edit)]
    if not offered and mine.in_force and all(edit.time in theirs.undone for edit in mine.in_force):
        # They undid what stands here, so the row goes back to what they have.
        before = theirs.in_force[-1] if theirs.in_force else Edit("", theirs.from_file, origin=FILE)
        offered = [Edit("", before.labels, time=now, origin=before.origin)]
    if not offered:
        done.unchanged += bool(theirs.in_force)
        return []
    if mine.in_force:
        is_unchanged_here = all(map(theirs.has_seen, mine.in_force))
    else:
        is_unchanged_here = mine.from_file is None or labels_key(mine.from_file) == labels_key(theirs.from_file)
    has_label = (mine.in_force[-1].labels if mine.in_force else mine.from_file) is not None
    if offered[-1].labels is not None:
        done.imported += 1
    elif has_label and is_unchanged_here:
        done.unlabelled += 1
    else:
        done.removals_left += has_label
        return []
    beside = [] if is_unchanged_here or mine.in_force else [Edit("", mine.from_file, time=now, origin=FILE, by=FILE)]
    is_disputed_there = not {edit.time for edit in mine.in_force}.isdisjoint(edit.time for edit in theirs.in_force)
    for edit in offered:
        # What they imported in their turn keeps its author, and stands beside the others here as it does there.
        replaces = has_label and is_unchanged_here and not is_disputed_there and (edit.replaces or not edit.imported)
        beside.append(replace(edit, by=edit.by if edit.imported else by, replaces=replaces))
    return beside


def _pair_rows(theirs: Dataset, ours: Dataset) -> dict[int, int]:
    """One to one, by index. Both copies number the rows that they add from the same number on, so a key alone does
    not do. A text that only one of them has corrected is paired by its key and its id."""

    def same_text(row: Row) -> tuple[object, ...]:
        return id_key(row.id), plain_form(row.text)

    pairs: dict[int, int] = {}
    for key_of in (lambda row: (row.key, *same_text(row)), same_text, lambda row: (row.key, id_key(row.id))):
        taken, free = {*pairs.values()}, dict[object, list[int]]()
        for index in reversed(range(len(ours.rows))):
            if index not in taken:
                free.setdefault(key_of(ours.rows[index]), []).append(index)
        for index, row in enumerate(theirs.rows):
            found = index not in pairs and free.get(key_of(row))
            if found and (same_text(row) == same_text(ours.rows[found[-1]]) or _came_alike(ours, theirs, row.line)):
                pairs[index] = found.pop()
    return pairs


def _came_alike(ours: Dataset, theirs: Dataset, number: int) -> bool:
    return arrivals(Path(ours.source), number)[0] == arrivals(Path(theirs.source), number)[0]


def _removed_from(copy: str, source: str) -> list[int]:
    """The numbers of our rows that were removed from the copy."""
    with opened(Path(copy)) as (database, _):
        is_recorded = format_of(database, Path(copy)) == FORMAT
        removed = database.execute("SELECT row, text_hash FROM removed_rows").fetchall() if is_recorded else []
    with opened(Path(source)) as (database, _):
        query = "SELECT 1 FROM rows WHERE number = ? AND text_hash = ?"
        return sorted({each[0] for each in removed if database.execute(query, each).fetchone()})


def _is_new_label(dataset: Dataset, layout: Layout, row: Row, labels: Labels) -> bool:
    """Whether none of our files has given the row these labels."""
    if labels in (None, row.labels):
        return False
    cells = (each.cells.get(layout.label_column) for each in arrivals(Path(dataset.source), row.line))
    return labels_key(labels) not in map(labels_key, map(cell_labels, cells))


def merge_renames(
    edits: LabelEdits, theirs: LabelEdits, in_use: Iterable[str], now: float
) -> tuple[list[Rename], list[Rename], _Translate]:
    """Their renames to make here, those left out since the label has another new name here, and a translation of
    their labels into the names that result."""

    def made(rename: Rename) -> float:
        return rename.made or rename.time

    ours, their_renames = edits.renames(), theirs.renames()
    with edits.history() as history:
        undone = {each.time for change in history.undone.values() for each in change.renames if not each.made}
    made_here, made_there = {*map(made, ours)}, {*map(made, their_renames)}
    only_ours, known = [each for each in ours if made(each) not in made_there], {*map(label_key, in_use)}
    aliases: dict[str, str] = {}

    def translate(labels: Labels) -> Labels:
        def here(label: str) -> str:
            return aliases.get(label_key(label)) or (apply_renames((label,), only_ours) or (label,))[0]

        return labels and tuple(sorted({*map(here, labels)}))

    taken, left = [], []
    for rename in (each for each in their_renames if made(each) not in made_here):
        [old], [new] = translate((rename.old,)) or (), translate((rename.new,)) or ()
        if old == rename.old and made(rename) not in undone:
            taken.append(Rename(old, new, now, made(rename)))
            known = known - {label_key(old)} | {label_key(new)}
        elif old != new:
            left.append(rename)
            if label_key(new) not in known:
                aliases[label_key(rename.new)] = old
    return taken, left, translate


def _merge_names(
    edits: LabelEdits, theirs: LabelEdits, renames: Sequence[Rename], translate: _Translate
) -> dict[str, str | None]:
    """The names that they gave, described or withdrew, unless we have changed them too."""
    with edits.history() as ours, theirs.history() as other:
        our_changes, their_changes = _names_changed(ours, other), _names_changed(other, ours)
        names, their_names = ours.names(), other.names()
        their_words = {text for _, change in other.changes.values() for text in change.names.values()}

    def key(name: str) -> str:
        return label_key((apply_renames((name,), renames) or (name,))[0])

    names, our_changes = {key(name): text for name, text in names.items()}, {*map(key, our_changes)}
    merged: dict[str, str | None] = {}
    for their_name in sorted(their_changes):
        [name], text = translate((their_name,)) or (), their_names.get(their_name)
        # What an earlier import brought is theirs, though the step is ours.
        is_ours = label_key(name) in our_changes and names.get(label_key(name)) not in their_words
        if names.get(label_key(name)) != text and not is_ours:
            merged[name] = text
    return merged


def _names_changed(history: EditHistory, other: EditHistory) -> set[str]:
    """By steps that the other does not have."""
    own = (each for key, each in history.changes.items() if key not in other.changes and key not in other.undone)
    return {name for step, change in own for name in history.renamed(tuple(change.names), step) or ()}
