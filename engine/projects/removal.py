"""Taking rows out of a project for good."""

from collections.abc import Callable, Sequence
from pathlib import Path

from topotext.engine.errors import InputError
from topotext.engine.projects.database import compact, no_project, read_layout
from topotext.engine.projects.edit_log import Answered, EditLog, Entry, Grouping, with_edits
from topotext.engine.projects.edit_requests import check_one_row
from topotext.engine.projects.edits import Edit, LabelEdits
from topotext.engine.projects.project_rows import ProjectRows, Stored
from topotext.engine.projects.row_matching import id_key
from topotext.engine.records.datasets import Row
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.project_table import is_project


def remove_rows(
    path: Path, rows: Sequence[Row], ids: Sequence[str] = (), dry_run: bool = False
) -> tuple[list[Row], Callable[[Row | Edit, bool], bool]]:
    """Take out these rows, and those with these ids, with their edits. Nothing of them stays in the file, nor in the
    edits of the files that were added.

    Returns them, and a test of whether a row from elsewhere is one of them; with True, certainly one, and not just a
    copy of its text.
    """
    edits = LabelEdits(str(path))
    with edits.changing() as database:
        if not (layout := read_layout(database)):
            raise no_project(path)
        stored = ProjectRows(database, layout)
        found = [each for row in rows for each in stored.with_number(row.line)]
        for row_id in ids:
            same_id = stored.with_id(row_id)
            # Naming a removed row again completes a removal that was cut short.
            if not same_id and not stored.removed_with_id(row_id):
                raise InputError("No such row", f"No row of {path.stem} has the id {row_id!r}.", "Nothing was removed.")
            check_one_row([*map(stored.as_row, same_id)], row_id)
            found += same_id
        by_key = {layout.first_key + each.number: each for each in found}
        ids_by_text: dict[str, set[str | None]] = {}
        for row in by_key.values():
            for text in _every_text(stored, row):
                ids_by_text.setdefault(text, set()).add(row.id)
            stored.remove(row)
        # An edit with no id is one of every copy of its text, so it stays while a copy does.
        has_copies = {text for text in ids_by_text if stored.with_text(text)}

        # Earlier removals too, since a run that was training then has kept its rows.
        numbers = {number for [number] in database.execute("SELECT row FROM removed_rows")}

        def is_removed(row: Row | Edit, but_copies: bool) -> bool:
            if row.key and 0 < row.key - layout.first_key < 1 << 32:
                return row.key - layout.first_key in numbers
            texts = {*map(plain_form, (row.text, row.text.partition("\n")[2]))} & ids_by_text.keys()
            if but_copies and texts & has_copies:
                return any(row.id and id_key(row.id) in ids_by_text[text] for text in texts)
            return any(
                not row.id or text not in has_copies or ids_by_text[text] & {None, id_key(row.id)} for text in texts
            )

        if dry_run:
            database.rollback()
        else:
            stored.save()
            _erase(edits, lambda edit: is_removed(edit, but_copies=True))
    if not dry_run:
        compact(path)
        for file in layout.files:
            if not is_project(file) and _erase(theirs := LabelEdits(file), lambda edit: is_removed(edit, True)):
                EditLog(file).delete_earlier_formats()
                compact(theirs.path)
    return [*map(stored.as_row, by_key.values())], is_removed


def _every_text(stored: ProjectRows, row: Stored) -> set[str]:
    forms = [row, *(row._replace(cells=version.cells) for version in stored.versions(row))]
    texts = (text for form in forms for text in (stored.main_text(form.cells), stored.as_row(form).text))
    return {*map(plain_form, texts)} - {""}


def _erase(edits: LabelEdits, is_removed: Callable[[Edit], bool]) -> bool:
    """From undone steps too, and from the changes to the groups. Returns whether there was anything."""

    def remaining(entry: Entry, addition: int | None = None) -> Entry:
        if isinstance(entry, Grouping):
            kept = (each for each in entry.changes if not any(is_removed(Edit(text, None)) for text in each.texts))
            return Grouping(tuple(kept))
        if isinstance(entry, Answered):  # One stands for every copy of its text, under the first one's id.
            entry = with_edits(entry, lambda answer: [] if is_removed(Edit(answer.text, None)) else [answer])
        return with_edits(entry, lambda edit: [] if is_removed(edit) else [edit])

    if found := any(remaining(entry) != entry for entry in EditLog(edits.source).poll()[0]):
        edits.rewrite(remaining)
    return found
