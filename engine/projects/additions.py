"""The record of a project's adds: what each decided, where each row came from, and taking the last one back."""

import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from topotext.engine.errors import InputError
from topotext.engine.projects.database import FORMAT, Layout, compact, format_of, no_project, opened, read_layout
from topotext.engine.projects.edit_log import Change, Entry, with_edits
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.importing import Disagreement
from topotext.engine.projects.project_rows import ProjectRows


class Added(Struct, kw_only=True):
    project: str
    """The path of its file."""
    files: list[str] = []
    id_column: str | None = None
    """That of the last file, if it has the project's."""
    changing_columns: list[str] = []
    """Those in which a row with no id differed from the known one that it is."""
    added: int = 0
    repeated: int = 0
    """Added rows that have the text of an earlier row."""
    known: int = 0
    updated: int = 0
    """Known rows that took another value in some column."""
    relabelled: int = 0
    """Known rows that this file gives another label than an earlier file did."""
    outdated: int = 0
    outdated_rows: list[int] = []
    """Known rows that came with a value which a newer file had replaced, by their numbers here. They keep the newer."""
    corrected: int = 0
    corrected_ids: list[str] = []
    """Known rows that came with a version of their text, and keep their labels."""
    changed: int = 0
    changed_ids: list[str] = []
    """Rows with a known id and another text. Each is a new row, and inherits no label."""
    removed: int = 0
    """Rows that were left out, since they had been removed."""
    edits: int = 0
    recovered: int = 0
    """Rows that were made from label edits whose texts are in no file any more."""
    overrode: list[Disagreement] = []
    rows: int = 0
    notices: list[str] = []

    def counts(self) -> "Added":
        """With no id or text, of which a removal must leave nothing."""
        return replace(self, project="", outdated_rows=[], corrected_ids=[], changed_ids=[], overrode=[], notices=[])


class Undone(Added, kw_only=True):
    """The counts of the add, with the `rows` that are left."""

    taken_out: int
    restored: int
    """Rows that are again as they were before it."""
    kept: int
    """Rows of the add that stay, since they were labelled in the project."""


class Addition(Struct):
    done: Added
    before: Layout | None
    after: Layout


class Arrival(NamedTuple):
    file: str | None
    time: float | None
    """Format 3 recorded neither."""
    cells: dict[str, Any]


def record_file(database: sqlite3.Connection, source: str, time: float) -> int:
    return database.execute("INSERT INTO files (source, time) VALUES (?, ?)", [source, time]).lastrowid or 0


def record_addition(database: sqlite3.Connection, addition: Addition, last_step_before: int) -> None:
    record = msgspec.json.encode(addition).decode()
    number = database.execute("INSERT INTO additions (record) VALUES (?)", [record]).lastrowid
    database.execute("UPDATE files SET addition = ? WHERE addition IS NULL", [number])
    database.execute("UPDATE changes SET addition = ? WHERE step > ?", [number, last_step_before])


def list_additions(path: Path) -> list[tuple[float, Added]]:
    """Those that can be undone, oldest first, each with its time."""
    with opened(path) as (database, _):
        query = "SELECT (SELECT min(time) FROM files WHERE addition = additions.number), record FROM additions"
        found = database.execute(query).fetchall() if format_of(database, path) == FORMAT else []
        records = ((time, msgspec.json.decode(record, type=Addition)) for time, record in found)
        return [(time, replace(each.done, project=str(path))) for time, each in records]


def arrivals(path: Path, number: int) -> list[Arrival]:
    """Each form in which a row has come, oldest first."""
    with opened(path) as (database, layout):
        query = "SELECT NULL, NULL, cells FROM rows WHERE number = ?1"
        if format_of(database, path) == FORMAT:
            query = """
                SELECT source, time, coalesce(versions.cells, rows.cells) FROM rows
                LEFT JOIN versions ON row = rows.number
                LEFT JOIN files ON files.number = coalesce(versions.file, rows.file)
                WHERE rows.number = ?1 ORDER BY versions.rowid"""
        found = database.execute(query, [number if abs(number) < 1 << 62 else 0]).fetchall()
    if not found:
        raise InputError("No such row", f"{path.stem} has no row {number}.", "Rows are numbered as `labels set` shows.")
    named = (zip(layout.columns, msgspec.json.decode(cells), strict=False) for _, _, cells in found)
    return [
        Arrival(file, time, {name: cell for name, cell in cells if cell is not None})
        for (file, time, _), cells in zip(found, named, strict=True)
    ]


def undo_add(path: Path, dry_run: bool = False) -> Undone:
    """Take back the newest add, with the edits that its files brought. A row that was labelled since stays.

    Where that leaves nothing at all, the project goes too.
    """
    edits = LabelEdits(str(path))
    with edits.changing() as database:
        if not (layout := read_layout(database)):
            raise no_project(path)
        if not (last := database.execute("SELECT number, record FROM additions ORDER BY 1 DESC LIMIT 1").fetchone()):
            advice = "Any rows that it has were labelled after their add, or came with an earlier topotext. "
            advice += "`topotext project remove` takes rows out."
            raise InputError("Nothing to undo", f"{path.stem} has no add to take back.", advice)
        number, addition = last[0], msgspec.json.decode(last[1], type=Addition)
        files = [file for [file] in database.execute("SELECT number FROM files WHERE addition = ?", [number])]
        stored = ProjectRows(database, layout)
        new, updated = stored.numbers_from(files)
        gone = {layout.first_key + row for row in new} - _labelled_apart_from(database, edits, number)
        kept = {layout.first_key + row for row in new} - gone

        def remaining(entry: Entry, brought_by: int | None) -> Entry | None:
            if brought_by != number:
                return with_edits(entry, lambda edit: [edit] * (edit.key not in gone))
            # The labels of the rows that stay go by the renames that came with them.
            if kept and isinstance(entry, Change):
                return Change(entry.key, entry.author, tuple(e for e in entry.edits if e.key in kept), entry.renames)
            return None

        edits.rewrite(remaining)
        stored.delete(key - layout.first_key for key in gone)
        for each in updated:
            stored.drop_versions(stored.with_number(each)[0], files)
        has_later_rows = database.execute("SELECT 1 FROM rows WHERE file >= ? LIMIT 1", files[:1]).fetchone()
        id_column, stored.layout = layout.id_column, _layout_before(addition, layout, bool(has_later_rows))
        if stored.layout.id_column != id_column:
            stored.index_ids()
        stored.save()
        database.execute("DELETE FROM additions WHERE number = ?", [number])
        done = asdict(replace(addition.done, project=str(path), rows=stored.count()))
        has_more = database.execute("SELECT 1 FROM changes LIMIT 1").fetchone()
        is_empty = not addition.before and stored.is_blank() and not has_more
        if dry_run:
            database.rollback()
    if is_empty and not dry_run:
        edits.close()
        path.unlink()
    elif not dry_run:
        compact(path)  # A later removal could not name these rows, so nothing of them may stay.
    return Undone(**done, taken_out=len(gone), restored=len(updated), kept=len(kept))


def _labelled_apart_from(database: sqlite3.Connection, edits: LabelEdits, addition: int) -> set[int | None]:
    """The keys of the rows that have an edit which did not come with this add."""
    query = "SELECT json_extract(entry, '$.key') FROM changes WHERE addition = ?"
    brought = {key for [key] in database.execute(query, [addition])}
    with edits.history() as history:
        return {edit.key for key, (_, change) in history.changes.items() if key not in brought for edit in change.edits}


def _layout_before(addition: Addition, now: Layout, needs_columns: bool) -> Layout:
    """What was set after the add stays, and so do the columns of rows that stay."""
    before, after = addition.before or replace(now, files={}, contents=()), addition.after
    if needs_columns or before.main_column != now.main_column:
        return replace(now, files=before.files, contents=before.contents)
    text_columns = before.text_columns if now.text_columns == after.text_columns else now.text_columns
    return replace(
        before,
        columns=before.columns if {*text_columns} <= {*before.columns} else now.columns,
        text_columns=text_columns,
        reading=before.reading if now.reading == after.reading else now.reading,
    )
