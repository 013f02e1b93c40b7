"""Adding files to a project. It only grows: no row is replaced, and each keeps the forms in which it came."""

import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.projects import notes
from topotext.engine.projects.additions import Added, Addition, record_addition, record_file
from topotext.engine.projects.answers import add_to_step, new_answers, teachers
from topotext.engine.projects.database import AddedFile, read_layout
from topotext.engine.projects.edit_log import DRAW, FILE, with_edits
from topotext.engine.projects.edit_requests import labels_in_use, stored_edits
from topotext.engine.projects.edits import ADDING, Edit, LabelEdits, Labels
from topotext.engine.projects.importing import newer_edits, unknown_names
from topotext.engine.projects.lookup import file_stamp, layout_of, read_whole
from topotext.engine.projects.merging import merge_renames
from topotext.engine.projects.project_columns import first_layout, map_columns
from topotext.engine.projects.project_rows import (
    Cells,
    ProjectRows,
    Stored,
    cell_hash,
    storable_cell,
)
from topotext.engine.projects.renames import apply_renames, before_renames, rename_file_labels
from topotext.engine.projects.row_identity import Recognised, Recogniser
from topotext.engine.projects.row_matching import edit_for, id_key, match_edits, texts_as_edited
from topotext.engine.projects.row_updates import RowUpdates, with_row
from topotext.engine.projects.sample import with_keys
from topotext.engine.projects.stored_values import newer_values
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import cell_text, storable
from topotext.engine.tables.columns import has_columns, options_that_fit, plain_name
from topotext.engine.tables.contents import first_values
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.datasets import REPORT_EVERY, Source, dataset_of, locate, source_of
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.project_table import is_project
from topotext.engine.tables.writers import labels_cell

_QUICK_TO_CHECK = 10_000_000
"""The bytes of a project that is read whole in a fraction of a second."""


def add_files(
    path: Path,
    files: Sequence[str],
    given: ReadOptions,
    usual: Callable[[str], ReadOptions] = lambda file: ReadOptions(),
    report: Report | None = None,
    dry_run: bool = False,
) -> Added:
    """Make or extend a project, with the files' rows and their label edits, wholly or not at all.

    What is not `given` is read as the project's first file was, or else as `usual` says for that file. Text columns
    that are given become the project's. A file that is gone brings only its edits. A dry run does it all, and then
    rolls it back.
    """
    is_new = not (path.is_file() and path.stat().st_size)
    if is_new and not files:
        raise InputError("No files", f"There is no project {path.stem} yet.", "Name a file to begin it with.")

    if files and not is_new and path.stat().st_size < _QUICK_TO_CHECK:
        read_whole(path)  # Otherwise damage shows only when the rows are next read.

    def add_to(file_path: Path) -> Added:
        edits = LabelEdits(str(file_path), author=ADDING)
        with edits.changing(new_project=True) as database:
            adding = _Adding(database, edits, report)
            for file in files:
                adding.add(file, given, usual(file))
            done = adding.finish(given)
            if dry_run:
                database.rollback()
        return replace(done, project=str(path))

    if not (dry_run and is_new):
        existed = path.exists()
        try:
            return add_to(path)
        except BaseException:
            with suppress(OSError):  # An empty file would be listed as a damaged project.
                if not existed and not path.stat().st_size:
                    path.unlink()
            raise
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return add_to(Path(folder) / path.name)


class _Adding:
    """The rows of every file come first and the edits last, since one file's edits may be of another's rows."""

    def __init__(self, database: sqlite3.Connection, edits: LabelEdits, report: Report | None) -> None:
        self._database, self._edits, self._report = database, edits, report
        layout = read_layout(database)
        self._before, self._stored = deepcopy(layout), layout and ProjectRows(database, layout)
        [self._last_step] = database.execute("SELECT coalesce(max(step), 0) FROM changes").fetchone()
        self._done = Added(project=edits.source)
        self._file = 0
        """The number of the file that is being added."""
        self._matched: list[Edit] = []
        self._unmatched: list[Edit] = []
        self._names: dict[str, str] = {}

    def add(self, file: str, given: ReadOptions, usual: ReadOptions) -> None:
        theirs, began = stored_edits(file), time.time()
        if theirs.source == self._edits.source:
            raise InputError("Same data twice", f"{file} is the project itself.", "Name the files to add to it.")
        first_key = self._stored.layout.first_key if self._stored else None
        if self._stored and not self._stored.layout.files and self._stored.is_blank():  # Its first add was undone.
            self._stored = None
        is_gone = Path(theirs.source).is_absolute() and not Path(theirs.source).exists() and not theirs.is_empty
        source = None if is_gone else self._read(file, given, usual)
        if not self._stored:
            self._stored = ProjectRows(self._database, first_layout(source, usual.overridden_by(given), first_key))
            self._edits.save(renames=theirs.renames())
            notes.copy_exports(self._edits, theirs)
            notes.set_group_changes(self._edits, notes.group_changes(theirs))
        values = newer_values(self._edits, theirs)
        draws = [each for each in values if each.name.startswith(DRAW)]
        for value in values:
            if not value.name.startswith(DRAW):
                self._edits.append(value)
        self._file = record_file(self._database, name := storable(theirs.source), began)
        self._done.files.append(name)
        translate, meant = self._present_names(theirs, source)
        edits = [replace(edit, labels=translate(edit.labels)) for edit in self._not_yet_taken(theirs)]
        self._names |= {(translate((name,)) or ())[0]: text for name, text in theirs.names().items()}
        matches: list[list[int]] = [[]] * len(edits)
        numbers: list[int] = []
        if source:
            numbers, matches = self._add_rows(source, meant), match_edits(edits, source.dataset.rows, source.table)
            answers = new_answers(
                self._edits, theirs, source.dataset.rows, source.table, translate, partial(self._row_now, numbers)
            )
            add_to_step(self._edits, self._edits.save(teacher=teachers(answers)), answers)
            readings = chain([(row.text for row in source.dataset.rows)], texts_as_edited(edits, source.table))
            draws = with_keys(draws, readings, partial(self._row_now, numbers))
        for draw in draws:
            self._edits.append(draw)
        for edit, indices in zip(edits, matches, strict=True):
            rows = [each for index in indices for each in self._stored.with_number(numbers[index])]
            self._matched += [edit_for(edit, self._stored.as_row(each)) for each in rows]
            self._unmatched += [] if indices else [edit]
        self._stored.layout.files[name] = AddedFile(file_stamp(theirs.source), began)

    def _row_now(self, numbers: Sequence[int], index: int) -> Row | None:
        """What a row of the file has become. None where it had been removed."""
        assert self._stored
        return next(map(self._stored.as_row, self._stored.with_number(numbers[index])), None)

    def finish(self, given: ReadOptions) -> Added:
        assert self._stored
        layout, edits, done = self._stored.layout, self._edits, self._done
        remembered = ReadOptions(multi_label=given.multi_label, parent_column=given.parent_column)
        layout.reading = layout.reading.overridden_by(remembered)
        ours = {plain_name(column): column for column in layout.columns}
        columns = tuple(ours.get(plain_name(column), "") for column in given.text_column)
        if columns and all(columns):
            layout.text_columns = columns
        elif columns and not done.added + done.known + done.changed:
            cause = f"{Path(edits.source).stem} has the columns {', '.join(layout.columns)}."
            raise InputError("No such column", cause, "Give one of them to --text-column.")
        # The project's own edits of texts that were not its rows, such as those of a run's --unlabelled file.
        if loose := {(edit.text, edit.time) for edit in edits.every_edit() if edit.key is None}:

            def placed(edit: Edit) -> list[Edit]:
                return (edit.key is None and (edit.text, edit.time) in loose and self._rows_of(edit)) or [edit]

            edits.rewrite(lambda entry, _: with_edits(entry, placed))
        found = [each for edit in self._unmatched for each in self._rows_of(edit)]
        newer, copied = newer_edits(edits, sorted(self._matched + found, key=lambda edit: edit.time))
        edits.save(newer, names=unknown_names(edits, self._names))
        self._stored.save()
        done.edits, done.overrode, done.rows = copied.copied, copied.overrode, self._stored.count()
        limits.check_row_count(done.rows, Path(edits.source).stem)
        limits.check_column_count(len(layout.columns), Path(edits.source).stem)
        if done.files:
            record_addition(self._database, Addition(done.counts(), self._before, layout), self._last_step)
        return done

    def _read(self, file: str, given: ReadOptions, usual: ReadOptions) -> Source:
        path, layout = locate(file, self._report), self._stored and self._stored.layout
        table = open_table(path, replace(given, encoding=given.encoding or usual.encoding))
        if layout and not is_project(path):
            named = given.label_columns
            if named and named == layout.reading.label_columns and not has_columns(table, named):
                given = replace(given, label_column=None)  # It names an earlier file's, and this one has no labels yet.
            texts = tuple(name for name in layout.text_columns if has_columns(table, [name]))
            usual = usual.overridden_by(options_that_fit(replace(layout.reading, text_column=texts), table))
            if layout.id_column and has_columns(table, [layout.id_column]):
                usual, table.ids_may_repeat = replace(usual, id_column=layout.id_column), True
        options = options_that_fit(usual, table).overridden_by(given)
        dataset = dataset_of(table, path, source_of(file), options, self._report)
        others = {*layout.columns} - {layout.label_column} if layout else set()
        if options.label_column is None and dataset.label_column in others:  # It was no label in the earlier files.
            dataset = dataset_of(table, path, source_of(file), replace(options, label_column=""), self._report)
        self._done.notices += [f"In {table.name}: {finding.message}" for finding in dataset.findings]
        return Source(table, dataset)

    def _present_names(
        self, theirs: LabelEdits, source: Source | None
    ) -> tuple[Callable[[Labels], Labels], dict[Labels, Labels]]:
        """What the labels of the file's edits, and those of its rows, are called here. A copy's renames are merged."""
        assert self._stored
        ours, rows = self._edits, source.dataset.rows if source else []
        shared = {(rename.old, rename.new) for rename in theirs.renames()}
        renames = [rename for rename in ours.renames() if (rename.old, rename.new) not in shared]
        translate: Callable[[Labels], Labels] = partial(apply_renames, renames=renames)
        if source and (layout := layout_of(theirs.source)) and layout.first_key == self._stored.layout.first_key:
            in_use = labels_in_use(ours.apply(source.dataset)[0], ours)
            taken, _, translate = merge_renames(ours, theirs, in_use, time.time())
            ours.save(renames=taken)
        if source and shared:
            return translate, {own: translate(now) for own, now in theirs.file_labels(source.dataset).items()}
        return translate, rename_file_labels(rows, renames, notes.exports(ours))

    def _not_yet_taken(self, theirs: LabelEdits) -> list[Edit]:
        """An edit that came before stays with its row, and does not also go to a later row that repeats the text."""
        assert self._stored
        if not (edits := theirs.every_edit()) or storable(theirs.source) not in self._stored.layout.files:
            return edits
        taken = {(edit.time, edit.by, plain_form(edit.text)) for edit in self._edits.every_edit()}
        return [edit for edit in edits if (edit.time, edit.by, plain_form(edit.text)) not in taken]

    def _add_rows(self, source: Source, meant: dict[Labels, Labels]) -> list[int]:
        """Returns each row's number in the project. `meant` has the present names of the file's labels."""
        assert self._stored
        stored, done, (table, dataset), renames = self._stored, self._done, source, self._edits.renames()
        layout, id_column = stored.layout, stored.layout.id_column
        names = map_columns(source, layout)
        if layout.id_column != id_column:
            stored.index_ids()
        done.id_column = layout.id_column if layout.id_column in names.values() else None
        # The project's renames apply to its cells, so a cell holds a name that they turn into the one that is meant.
        spelt = {
            own: own if apply_renames(own, renames) == now else before_renames(now, renames)
            for own, now in meant.items()
        }
        needs_edit = {own for own, now in meant.items() if apply_renames(spelt[own], renames) != now}
        label_cells = {
            own: labels_cell(now, dataset.multi_label, None) for own, now in spelt.items() if own is not None
        }
        updates = RowUpdates(stored, self._file, dataset.source, renames, done)

        def scan(task: str = "match") -> Iterator[Cells]:
            for index, ((_, values), row) in enumerate(zip(table.scan(), dataset.rows, strict=True)):
                if self._report and index and index % REPORT_EVERY == 0:
                    self._report(task, index, len(dataset.rows), "rows")
                cells = {name: cell for at, name in names.items() if (cell := storable_cell(values[at])) is not None}
                if row.labels is not None:
                    cells[layout.label_column] = label_cells[row.labels]
                yield cells

        if stored.is_blank():
            found = Recognised(["new"] * len(dataset.rows), [0] * len(dataset.rows), 0, [])
        else:
            values = first_values(table)
            by_name = {name: values[at] for at, name in names.items()}
            earlier, stamp = layout.files.get(storable(dataset.source)), file_stamp(dataset.source)
            recogniser = Recogniser(stored, by_name, updates.label_hash)
            found = recogniser.recognise(scan, came_before=bool(earlier and stamp and earlier.stamp == stamp))
            if any(found.numbers):
                updates.survey(zip(found.numbers, scan(), strict=True))
        done.changing_columns += [name for name in found.changing_columns if name not in done.changing_columns]
        repeated_ids = {row_id for row_id, count in Counter(row.id for row in dataset.rows).items() if count > 1}
        repeats: dict[str, int] = {}
        content = 0
        for index, (cells, row, outcome) in enumerate(zip(scan("add"), dataset.rows, found.outcomes, strict=True)):
            number, is_new_label, content = found.numbers[index], True, with_row(content, cells)
            whole = repr(cells) if row.id and row.id in repeated_ids else ""
            if whole in repeats:  # The file has one row twice, id and all.
                number, done.known = repeats[whole], done.known + 1
            elif outcome == "removed":
                done.removed += 1
            elif number:
                [known] = stored.with_number(number)
                is_new_label = layout.label_column in updates.take(known, cells, found.newest_file)
                done.known += 1
                done.corrected_ids += [stored.id_of(cells) or ""] * (outcome == "corrected")
            elif stored.removed_in_format_3(stored.id_of(cells), stored.main_text(cells)):
                done.removed += 1
            else:
                number = stored.insert(cells, self._file)
                if outcome == "same id":
                    done.changed_ids.append(stored.id_of(cells) or "")
                else:
                    done.added += 1
                    done.repeated += outcome == "same text"
            if whole:
                repeats[whole] = number
            found.numbers[index] = number
            for each in stored.with_number(number) if is_new_label and row.labels in needs_edit else ():
                edit = Edit("", meant[row.labels], origin=row.origin, by=FILE)
                self._matched.append(edit_for(edit, stored.as_row(each)))
        layout.contents += (content,) * (content not in layout.contents)
        done.changed, done.corrected = len(done.changed_ids), len(done.corrected_ids)
        done.outdated = len(done.outdated_rows)
        return found.numbers

    def _rows_of(self, edit: Edit) -> list[Edit]:
        """The edit as one of each row that has its text. Where there is none, a row is made to keep the label."""
        assert self._stored
        stored, layout, row_id = self._stored, self._stored.layout, id_key(edit.id)
        start, _, rest = edit.text.partition("\n")  # It may have had a line from another column before or after.

        def has_cell(row: Stored, text: str) -> bool:
            return any(plain_form(cell_text(cell)) == plain_form(text) for cell in row.cells.values())

        found = stored.with_text(edit.text)
        for main, other in [(rest, start), (start, rest)] if rest else []:
            found += [each for each in stored.with_text(main) if has_cell(each, other)]
        found += [each for each in stored.with_id(row_id) if has_cell(each, edit.text)]
        found = [each for each in found if row_id and each.id == row_id] or [
            each for each in found if not (row_id and each.id)
        ]
        numbers = sorted({each.number for each in found})
        if not numbers and edit.labels is not None and not self._was_removed(row_id, {edit.text, rest or edit.text}):
            ids = {layout.id_column: edit.id} if layout.id_column and edit.id else {}
            numbers = [stored.insert({layout.main_column: edit.text, **ids}, self._file)]
            self._done.recovered += 1
        return [edit_for(edit, stored.as_row(each)) for number in numbers for each in stored.with_number(number)]

    def _was_removed(self, row_id: str | None, texts: set[str]) -> bool:
        assert self._stored
        stored, column = self._stored, self._stored.layout.id_column or ""
        ids = {each.hashes.get(column) for text in texts for each in stored.removed_with_text(text)}
        if ids and (not row_id or ids & {None, cell_hash(row_id)}):
            return True
        return any(stored.removed_in_format_3(row_id, text) for text in texts)
