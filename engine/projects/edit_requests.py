"""What a request to change labels refers to: which rows, which label, and which earlier dataset."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.files import typed_path
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.names import clean_name
from topotext.engine.projects.row_matching import id_key
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.datasets import source_of
from topotext.engine.wording import listing, quoted


class Renamed(NamedTuple):
    old: str
    new: str
    rows: int
    merged: bool


def select_rows(
    rows: Sequence[Row],
    name: str,
    lines: Sequence[int] = (),
    ids: Sequence[str] = (),
    texts: Sequence[str] = (),
    matches: Sequence[str] = (),
) -> list[Row]:
    """The rows of the dataset `name` that have one of these numbers, ids or whole texts, or contain one of `matches`.

    Each must find a row. Texts are compared without regard to case and spacing.
    """
    if not (lines or ids or texts or matches):
        raise InputError("Which row?", "An edit needs a row.", "Give --row, --id, --text or --match.")
    if not all(map(plain_form, matches)):
        raise InputError("Nothing to match", "--match is blank, which every row would match.", "Give some text.")
    forms = [plain_form(row.text) for row in rows] if texts or matches else []
    by_line, by_id, by_text = defaultdict(list), defaultdict(list), defaultdict(list)
    for index, row in enumerate(rows):
        by_line[row.line].append(index)
        by_id[id_key(row.id)].append(index)
    for index, form in enumerate(forms):
        by_text[form].append(index)

    def require(found: list[int], what: str, advice: str) -> list[int]:
        if not found:
            raise InputError("No such row", f"No row of {name} has {what}.", advice)
        if not rows[found[0]].text.strip():
            raise InputError("Blank row", f"Row {rows[found[0]].line} of {name} has no text to label.", advice)
        return found

    chosen: dict[int, Row] = {}
    for line in lines:
        advice = "Rows are numbered as in the file; `topotext labels suspects` and `suggest` show their numbers."
        first = require(by_line[line], f"the number {line}", advice)[0]
        chosen[first] = rows[first]
    for row_id in ids:
        advice = "Check the id, or name its column with --id-column."
        found = require(by_id[id_key(row_id) or ""], f"the id {quoted(row_id)}", advice)
        check_one_row([rows[index] for index in found], row_id)
        chosen[found[0]] = rows[found[0]]
    for match in matches:
        wanted = plain_form(match)
        found = [index for index, form in enumerate(forms) if wanted in form]
        chosen |= {index: rows[index] for index in require(found, f"{quoted(match)} in its text", "Try fewer words.")}
    for text in texts:
        advice = "Give the whole text. For one from a file of unlabelled texts, name that file with --unlabelled."
        first, *copies = require(by_text[plain_form(text)], f"the text {quoted(text)}", advice)
        chosen |= zip([first, *copies], for_every_copy([rows[at] for at in (first, *copies)]), strict=False)
    return [chosen[index] for index in sorted(chosen)]


def check_one_row(same_id: Sequence[Row], row_id: str) -> None:
    """Two of a project's files may have given one id to rows that have nothing to do with each other."""
    if len({row.key for row in same_id}) > 1:
        rows = listing([f"row {row.line} ({quoted(row.text)})" for row in same_id])
        cause = f"Several rows have the id {quoted(row_id)}: {rows}."
        raise InputError("Which row?", cause, "Nothing was changed. Choose with --row.")


def for_every_copy(copies: Sequence[Row]) -> list[Row]:
    """The rows to edit so that all these copies of a text change. Outside a project, one edit with no id does it."""
    keyed, others = [row for row in copies if row.key], [row for row in copies if not row.key]
    return keyed + ([replace(others[0], id=None)] if others[1:] else others)


def rows_reached(chosen: Sequence[Row], rows: Sequence[Row]) -> list[Row]:
    """Every row that an edit of the chosen ones changes, those first: copies that no id tells apart change too."""
    ids: dict[str, set[str | None]] = defaultdict(set)
    for row in chosen:
        if not row.key:
            ids[plain_form(row.text)].add(row.id)
    named = {(row.line, row.text) for row in chosen}
    reached = [
        row
        for row in rows
        if (row.line, row.text) in named
        or (ids and (its := ids.get(plain_form(row.text))) and (row.id is None or its & {None, row.id}))
    ]
    return sorted(reached, key=lambda row: (row.line, row.text) not in named)


def labels_in_use(edited: Dataset, edits: LabelEdits) -> list[str]:
    """Those of a dataset that has its edits applied, of edits of other rows, and those that have only a name."""
    combinations = {row.labels for row in edited.rows} | {edit.labels for edit in edits.standing()}
    return sorted({*edits.names(), *(label for labels in combinations for label in labels or ())})


def rename_label(dataset: Dataset, edits: LabelEdits, old: str, new: str) -> Renamed:
    """Rename a label of a dataset, as read from its file. Where `new` is a label already, the two are merged."""
    edited = edits.apply(dataset)[0]
    known = {label_key(label): label for label in labels_in_use(edited, edits)}
    old_key, new = label_key(clean_name(old)), clean_name(new)
    if old_key not in known:
        labels = f"Its labels are {listing(list(map(quoted, known.values())), 30)}." if known else "It has no labels."
        raise InputError("No such label", f"{dataset.name} has no label {quoted(old)}.", labels)
    if new == known[old_key]:
        raise InputError("Nothing to rename", f"The label is already called {quoted(new)}.", "Give another name.")
    merged = label_key(new) != old_key and label_key(new) in known
    new = known[label_key(new)] if merged else new
    edits.rename(known[old_key], new)
    rows = sum(any(label_key(label) == old_key for label in row.labels or ()) for row in edited.rows)
    return Renamed(known[old_key], new, rows, merged)


def stored_edits(data: str) -> LabelEdits:
    """The edits of DATA, also where its file has since been moved or deleted."""
    edits, at_path = LabelEdits(source_of(data)), LabelEdits(str(typed_path(data).resolve()))
    return at_path if edits.is_empty and not at_path.is_empty else edits
