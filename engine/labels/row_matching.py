"""Which rows an edit was made for, when it comes from other data or the rows' texts have changed since."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from topotext.engine.labels.edit_log import Edit
from topotext.engine.reading.cells import cell_text
from topotext.engine.reading.copies import plain_form
from topotext.engine.reading.tables import Table
from topotext.engine.records.datasets import Row

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces, so there each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_MOST_RESPELT = 10
_MOST_COLUMNS = 4


def is_same_text(one: str, other: str) -> bool:
    """Whether two texts with one id may be versions of one: nearly all the words of either are in the other.

    That holds when a subject is added, markup or a signature is cleaned away, or a typing error is fixed. It does not
    hold for two messages that only share a template, since each then has words of its own.
    """
    if plain_form(one) == plain_form(other):
        return True
    first, second = (set(_WORD.findall(text.casefold())) for text in (one, other))
    return _is_within(first, second) or _is_within(second, first)


def _is_within(words: set[str], others: set[str]) -> bool:
    if not words or (len(words) < 3 and len(others) > 2 * len(words)):
        return False
    missing = words - others
    if len(missing) <= _MOST_RESPELT:
        unused = list(others - words)
        missing = {word for word in missing if word.isdigit() or not difflib.get_close_matches(word, unused, 1, 0.8)}
    return len(missing) <= min(len(words) / 5, 2 + len(words) / 100)


def match_edits(edits: Sequence[Edit], rows: Sequence[Row], table: Table) -> list[list[int]]:
    """For each edit, the indices of its rows. `rows` were read from `table`. An edit with no text goes by id alone."""
    if not edits:
        return []
    wanted_ids, wanted_texts = {edit.id for edit in edits} - {None}, {plain_form(edit.text) for edit in edits} - {""}
    wanted_keys = {edit.key for edit in edits} - {None}
    by_key, by_id, by_text = {}, defaultdict(list), defaultdict(list)
    for index, row in enumerate(rows):
        if row.key in wanted_keys:
            by_key[row.key] = index
        if row.id in wanted_ids:
            by_id[row.id].append(index)
        if (text := plain_form(row.text)) in wanted_texts:
            by_text[text].append(index)

    def find(edit: Edit) -> list[int]:
        text, same_id = plain_form(edit.text), by_id.get(edit.id, [])
        if edit.key in by_key and is_same_text(edit.text, rows[by_key[edit.key]].text):
            return [by_key[edit.key]]
        similar = [at for at in same_id if not text or is_same_text(edit.text, rows[at].text)]
        return [at for at in similar if text in plain_form(rows[at].text)] or by_text.get(text) or similar

    found = [*map(find, edits)]
    if unmatched := {plain_form(edit.text) for edit, its in zip(edits, found, strict=True) if edit.text and not its}:
        elsewhere = _find_in_other_columns(edits, unmatched, table)
        for number, edit in enumerate(edits):
            if (indices := elsewhere.get(plain_form(edit.text))) and not (found[number] and (edit.id or edit.key)):
                own = [at for at in indices if edit.id and rows[at].id == edit.id]
                found[number] = own or sorted({*found[number], *indices})
    return found


def edit_for(edit: Edit, row: Row) -> Edit:
    """The edit as one of this row. Outside a project, one of every copy of a text remains that."""
    of_every_copy = edit.id is None and not row.key and plain_form(edit.text) == plain_form(row.text)
    return replace(edit, text=row.text, id=None if of_every_copy else row.id, key=row.key)


def _find_in_other_columns(edits: Sequence[Edit], unmatched: set[str], table: Table) -> dict[str, list[int]]:
    """The rows whose cells make up each edit's text, in the columns that the unmatched edits were evidently read from.

    An edit does not record its columns. A few texts may equal other cells by chance, so rare choices do not count.
    """
    by_start: dict[str, set[str]] = defaultdict(set)
    for edit in edits:
        lines, whole = edit.text.split("\n"), plain_form(edit.text)
        for end in {*range(1, min(len(lines), 50)), len(lines)}:
            by_start[plain_form(" ".join(lines[:end]))].add(whole)
    by_start.pop("", None)
    hits: dict[tuple[int, ...], list[tuple[str, int]]] = defaultdict(list)
    for index, (_, cells) in enumerate(table.scan()):
        forms = [plain_form(cell_text(cell)) for cell in cells]
        for text in {text for form in forms for text in by_start.get(form, ())}:
            for columns in _joining(text, forms):
                hits[columns].append((text, index))
    votes = Counter({columns: len({text for text, _ in found} & unmatched) for columns, found in hits.items()})
    rows: dict[str, list[int]] = defaultdict(list)
    for columns, count in votes.most_common():
        if count and 10 * count >= max(votes.values()):
            earlier = set(rows)
            for text, index in hits[columns]:
                if text not in earlier:
                    rows[text].append(index)
    return rows


def _joining(text: str, forms: list[str], used: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    """Each sequence of columns whose cells, joined, are the text."""
    for column, form in enumerate(forms):
        if form and column not in used:
            if text == form:
                yield (*used, column)
            elif len(used) + 1 < _MOST_COLUMNS and text.startswith(f"{form} "):
                yield from _joining(text[len(form) + 1 :], forms, (*used, column))
