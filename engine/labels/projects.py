"""A project: a named, growing set of rows with their labels. Here files are added to one, and rows are removed."""

import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import typed_path
from topotext.engine.labels.edit_requests import stored_edits
from topotext.engine.labels.edits import ADDING, Edit, LabelEdits, Labels, labels_key
from topotext.engine.labels.importing import FILE, Disagreement, Source, newer_edits, overriding, unknown_names
from topotext.engine.labels.project_columns import content_columns, first_layout, map_columns, options_that_fit
from topotext.engine.labels.project_rows import Cells, ProjectRows, Stored, storable_cell
from topotext.engine.labels.renames import apply_renames, rename_file_labels
from topotext.engine.labels.row_matching import edit_for, is_same_text, match_edits
from topotext.engine.reading import catalogue
from topotext.engine.reading.cells import storable
from topotext.engine.reading.columns import has_columns, plain_name
from topotext.engine.reading.copies import plain_form
from topotext.engine.reading.datasets import REPORT_EVERY, SAMPLE, dataset_of, locate, source_of
from topotext.engine.reading.formats import project
from topotext.engine.reading.formats.project import AddedFile, Layout
from topotext.engine.reading.open_table import open_table
from topotext.engine.reading.writers import labels_cell
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.settings import ReadOptions

_NAME = re.compile(r"\w(?:[\w .-]{0,58}\w)?")


class Added(Struct, kw_only=True):
    project: str
    """The path of its file."""
    added: int = 0
    known: int = 0
    changed: int = 0
    """Rows with a known id and quite another text. Each is a new row, and the earlier one keeps its label."""
    changed_ids: list[str] = []
    relabelled: int = 0
    """Known rows that this file gives another label than an earlier file did."""
    removed: int = 0
    """Rows that were left out, since they had been removed."""
    edits: int = 0
    recovered: int = 0
    """Rows that were made from label edits whose texts are in no file any more."""
    overrode: list[Disagreement] = []
    rows: int = 0
    notices: list[str] = []


def project_path(name: str) -> Path:
    """The file of the project with this name or path, which need not exist yet."""
    if project.is_project(name):
        return typed_path(name).resolve()
    if not _NAME.fullmatch(name) or name == SAMPLE or name in catalogue.names():
        advice = "Use up to 60 letters, digits, spaces, dots and dashes, and not `sample` or a name in the catalogue."
        raise InputError("Invalid project name", f"{name!r} cannot name a project.", advice)
    if name not in project.project_paths() and Path(name).exists():
        cause = f"{name} is a file or a folder here, which would win over a project of that name."
        raise InputError("Invalid project name", cause, "Give the project's name first, and choose another.")
    return (project.projects_home() / f"{name}{project.SUFFIX}").resolve()


def free_name(stem: str) -> str:
    """For a new project: that of its first file, less the date or number that the next will not have."""
    stem = re.sub(r"[\W_]+", "-", stem)[:50].rstrip("-0123456789").lstrip("-") or "project"
    taken = {SAMPLE, *catalogue.names(), *map(str.casefold, project.project_paths())}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name.casefold() not in taken and not Path(name).exists())


def layouts() -> Iterator[tuple[Path, Layout]]:
    """Of every project that can be read, the most recently changed first."""
    for path in sorted(project.project_paths().values(), key=lambda path: -path.stat().st_mtime):
        if layout := layout_of(str(path)):
            yield path, layout


def layout_of(source: str) -> Layout | None:
    """None for data that is no project, or cannot be read."""
    if project.is_project(source):
        with suppress(TopotextError), project.opened(Path(source)) as (_, layout):
            return layout
    return None


def project_with(source: str) -> Path | None:
    """The project that this data has been added to."""
    return next((path for path, layout in layouts() if source in layout.files), None)


def file_stamp(source: str) -> tuple[int, int] | None:
    with suppress(OSError):
        return Path(source).stat().st_size, Path(source).stat().st_mtime_ns
    return None


def add_files(
    path: Path,
    files: Sequence[str],
    given: ReadOptions,
    usual: Callable[[str], ReadOptions] = lambda file: ReadOptions(),
    report: Report | None = None,
) -> Added:
    """Make or extend a project, with the files' rows and their label edits, wholly or not at all.

    What is not `given` is read as the project's first file was, or else as `usual` says for that file. Text columns
    that are given become the project's. A file that is gone brings only its edits.
    """
    if not files and not (path.is_file() and path.stat().st_size):
        raise InputError("No files", f"There is no project {path.stem} yet.", "Name a file to begin it with.")
    edits = LabelEdits(str(path), author=ADDING)
    with edits.changing(new_project=True) as database:
        adding = _Adding(database, edits, report)
        for file in files:
            adding.add(file, given, usual(file))
        return adding.finish(given)


def remove_rows(
    path: Path, rows: Sequence[Row], ids: Sequence[str] = (), dry_run: bool = False
) -> tuple[list[Row], Callable[[Row | Edit], bool]]:
    """Take out these rows, and all that have or had these ids, with their edits. Nothing of them stays in the file,
    nor in the edits of the files that were added.

    Returns them, and a test of whether a row from elsewhere is one of them.
    """
    edits = LabelEdits(str(path))
    with edits.changing() as database:
        if not (layout := project.read_layout(database)):
            raise project.no_project(path)
        stored = ProjectRows(database, layout)
        found = [each for row in rows for each in stored.with_number(row.line)]
        for row_id in ids:
            if not (same_id := stored.with_id(row_id)):
                raise InputError("No such row", f"No row of {path.stem} has the id {row_id!r}.", "Nothing was removed.")
            found += same_id
        by_key = {layout.first_key + each.number: each for each in found}
        by_id = {each.id: stored.as_row(each).text for each in found if each.id is not None}
        texts = {
            plain_form(text) for each in found for text in (stored.main_text(each.cells), stored.as_row(each).text)
        }

        def is_removed(row: Row | Edit) -> bool:
            if row.key and 0 < row.key - layout.first_key < 1 << 32:
                return row.key in by_key
            if row.id in by_id and is_same_text(row.text, by_id[row.id]):
                return True
            return not texts.isdisjoint(filter(None, map(plain_form, (row.text, row.text.partition("\n")[2]))))

        if not dry_run:
            edits.erase(is_removed)
            stored.remove(by_key.values())
    for file in () if dry_run else layout.files:
        if not project.is_project(file):
            LabelEdits(file).erase(is_removed)
    return [*map(stored.as_row, by_key.values())], is_removed


class _Adding:
    """The rows of every file come first and the edits last, since one file's edits may be of another's rows."""

    def __init__(self, database: sqlite3.Connection, edits: LabelEdits, report: Report | None) -> None:
        self._database, self._edits, self._report = database, edits, report
        layout = project.read_layout(database)
        self._stored = layout and ProjectRows(database, layout)
        self._done = Added(project=edits.source)
        self._matched: list[Edit] = []
        self._unmatched: list[Edit] = []
        self._names: dict[str, str] = {}

    def add(self, file: str, given: ReadOptions, usual: ReadOptions) -> None:
        theirs, began = stored_edits(file), time.time()
        if theirs.source == self._edits.source:
            raise InputError("Same data twice", f"{file} is the project itself.", "Name the files to add to it.")
        is_gone = Path(theirs.source).is_absolute() and not Path(theirs.source).exists() and not theirs.is_empty
        source = None if is_gone else self._read(file, given, usual)
        if not self._stored:
            self._stored = ProjectRows(self._database, first_layout(source, overriding(usual, given)))
            self._edits.save(renames=theirs.renames())
            self._edits.add_exports(theirs.exports())
            self._edits.set_group_changes(theirs.group_changes())
        self._edits.add_values(theirs.values())
        shared = {(rename.old, rename.new) for rename in theirs.renames()}
        renames = [rename for rename in self._edits.renames() if (rename.old, rename.new) not in shared]
        edits = [replace(edit, labels=apply_renames(edit.labels, renames)) for edit in theirs.every_edit()]
        self._names |= {(apply_renames((name,), renames) or ())[0]: text for name, text in theirs.names().items()}
        matches: list[list[int]] = [[]] * len(edits)
        numbers: list[int] = []
        if source:
            if shared:
                meant = {own: apply_renames(now, renames) for own, now in theirs.file_labels(source.dataset).items()}
            else:
                meant = rename_file_labels(source.dataset.rows, renames, self._edits.exports())
            numbers, matches = self._add_rows(source, meant), match_edits(edits, source.dataset.rows, source.table)
        for edit, indices in zip(edits, matches, strict=True):
            rows = [each for index in indices for each in self._stored.with_number(numbers[index])]
            self._matched += [edit_for(edit, self._stored.as_row(each)) for each in rows]
            self._unmatched += [] if indices else [edit]
        self._stored.layout.files[storable(theirs.source)] = AddedFile(file_stamp(theirs.source), began)

    def finish(self, given: ReadOptions) -> Added:
        assert self._stored
        layout, edits, done = self._stored.layout, self._edits, self._done
        remembered = ReadOptions(multi_label=given.multi_label, parent_column=given.parent_column)
        layout.reading = overriding(layout.reading, remembered)
        ours = {plain_name(column): column for column in layout.columns}
        columns = tuple(ours.get(plain_name(column), "") for column in given.text_column)
        if columns and all(columns):
            layout.text_columns = columns
        elif columns and not done.added + done.known + done.changed:
            cause = f"{Path(edits.source).stem} has the columns {', '.join(layout.columns)}."
            raise InputError("No such column", cause, "Give one of them to --text-column.")
        # The project's own edits of texts that were not its rows, such as those of a run's --unlabelled file.
        if loose := {(edit.text, edit.time) for edit in edits.every_edit() if edit.key is None}:
            edits.rewrite(lambda edit: self._rows_of(edit) if (edit.text, edit.time) in loose else [edit])
        found = [each for edit in self._unmatched for each in self._rows_of(edit)]
        newer, copied = newer_edits(edits, sorted(self._matched + found, key=lambda edit: edit.time))
        edits.save(newer, names=unknown_names(edits, self._names))
        project.write_layout(self._database, layout)
        done.edits, done.overrode, done.rows = copied.copied, copied.overrode, self._stored.count()
        limits.check_row_count(done.rows, Path(edits.source).stem)
        limits.check_column_count(len(layout.columns), Path(edits.source).stem)
        return done

    def _read(self, file: str, given: ReadOptions, usual: ReadOptions) -> Source:
        path, layout = locate(file, self._report), self._stored and self._stored.layout
        table = open_table(path, replace(given, encoding=given.encoding or usual.encoding))
        if layout and not project.is_project(path):
            texts = tuple(name for name in layout.text_columns if has_columns(table, [name]))
            as_first = replace(layout.reading, text_column=texts, id_column=layout.id_column)
            usual = overriding(usual, options_that_fit(as_first, table))
        options = overriding(options_that_fit(usual, table), given)
        dataset = dataset_of(table, path, source_of(file), options, self._report)
        others = {*layout.columns} - {layout.label_column} if layout else set()
        if options.label_column is None and dataset.label_column in others:  # It was no label in the earlier files.
            dataset = dataset_of(table, path, source_of(file), replace(options, label_column=""), self._report)
        self._done.notices += [f"In {table.name}: {finding.message}" for finding in dataset.findings]
        return Source(table, dataset)

    def _add_rows(self, source: Source, meant: dict[Labels, Labels]) -> list[int]:
        """Returns each row's number in the project, or 0. `meant` has the present names of the file's labels."""
        assert self._stored
        stored, done, (table, dataset), renames = self._stored, self._done, source, self._edits.renames()
        layout, names = stored.layout, map_columns(source, stored.layout)
        stored.begin_file(content_columns(source, names, layout))
        # The project's renames apply to its cells, so a cell holds a name that they turn into the one that is meant.
        spelt = {own: own if apply_renames(own, renames) == now else now for own, now in meant.items()}
        needs_edit = {own for own, now in meant.items() if apply_renames(spelt[own], renames) != now}
        numbers = []
        for index, ((_, values), row) in enumerate(zip(table.scan(), dataset.rows, strict=True)):
            if self._report and index and index % REPORT_EVERY == 0:
                self._report("add", index, len(dataset.rows), "rows")
            cells = {name: cell for at, name in names.items() if (cell := storable_cell(values[at])) is not None}
            known, same_id = stored.recognise(row.id, cells)
            before = known and apply_renames(_cell_labels(known.cells.get(layout.label_column)), renames)
            if is_new_label := row.labels is not None and labels_key(before) != labels_key(meant[row.labels]):
                cells[layout.label_column] = labels_cell(spelt[row.labels], dataset.multi_label, None)
            if known:
                done.known += not same_id
                done.relabelled += is_new_label and before is not None
                known = self._update(known, row.id, cells)
            elif stored.was_removed(row.id, stored.main_text(cells)):
                done.removed += 1
            else:
                done.added += not same_id
                known = stored.insert(row.id, cells)
            if known and same_id:
                self._take_id(row.id, same_id)
            if known and is_new_label and row.labels in needs_edit:
                self._matched.append(edit_for(Edit("", meant[row.labels], origin=FILE, by=FILE), stored.as_row(known)))
            numbers.append(known.number if known else 0)
        return numbers

    def _update(self, known: Stored, row_id: str | None, cells: Cells) -> Stored:
        assert self._stored
        if known.id is not None:
            cells.pop(self._stored.layout.id_column or "", None)
        now = Stored(known.number, known.id or row_id, known.cells | cells)
        if now != known:
            self._stored.update(now)
        return now

    def _take_id(self, row_id: str | None, earlier: list[Stored]) -> None:
        """An id names one row, so the earlier rows go without."""
        assert self._stored
        self._done.changed += 1
        self._done.changed_ids.append(row_id or "")
        for each in earlier:
            if each.cells.pop(self._stored.layout.id_column or "", None) is not None:
                self._stored.update(each)

    def _rows_of(self, edit: Edit) -> list[Edit]:
        """The edit as one of each row that has its text. Where there is none, a row is made to keep the label."""
        assert self._stored
        stored, layout = self._stored, self._stored.layout
        found = stored.with_text(edit.text, edit.id)
        texts = edit.text, edit.text.partition("\n")[2] or edit.text
        if not found and edit.labels is not None and not any(stored.was_removed(edit.id, text) for text in texts):
            row_id = edit.id if layout.id_column and not stored.with_id(edit.id) else None
            ids = {layout.id_column: row_id} if layout.id_column and row_id else {}
            found = [stored.insert(row_id, {layout.main_column: edit.text, **ids})]
            self._done.recovered += 1
        return [edit_for(edit, stored.as_row(each)) for each in found]


def _cell_labels(cell: object) -> Labels:
    return None if cell is None else tuple(cell) if isinstance(cell, list) else (str(cell),)
