"""When an id names the same row in two files, and which rows an edit from other data was made for."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from topotext.engine.projects.edit_log import Edit
from topotext.engine.records.datasets import Row
from topotext.engine.tables.cells import cell_text
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.row_parser import row_text
from topotext.engine.tables.table import Table

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces, so there each character counts as a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{UNSPACED}]|[^\\W_{UNSPACED}]+")
_MOST_RESPELT = 10
_MOST_READINGS = 4
_MOST_COLUMNS = 4
_WHOLE_NUMBER = re.compile(r"([0-9]+)[.,]00?")
_LONG_TEXT_BYTES = 16
_LEAST_SUPPORT = 2.5
_ENOUGH_DIFFERENT = 1_000


def id_key(row_id: str | None) -> str | None:
    """Equal for `1001` and the `1001.0` that pandas or a spreadsheet makes of it."""
    if not (row_id := row_id and row_id.strip()):
        return None
    return found[1] if row_id[-1] == "0" and (found := _WHOLE_NUMBER.fullmatch(row_id)) else row_id


def is_long(text: str) -> bool:
    """Many people write the same short text, such as `too expensive`."""
    return len(text.encode(errors="replace")) >= _LONG_TEXT_BYTES


class IdEvidence(Struct):
    """Whether two files' ids are the same ones, by the texts that the ids in both come with."""

    support: float = 0.0
    different: int = 0

    def add_same(self, text: str, copies: int) -> None:
        """A text that is short, or that many rows have, may meet its id by chance."""
        self.support += (1 if is_long(text) else 0.5) / copies

    def add_other(self, one: str, other: str) -> None:
        """A text within the other counts half. One with a few words replaced counts neither way, as a template does."""
        if one.strip() and other.strip():
            is_settled = self.different > _ENOUGH_DIFFERENT + 10 * self.support  # Comparing words is slow.
            if is_settled or not is_same_text(one, other):
                self.different += 1
            elif is_same_text(one, other, replacements=False):
                self.support += 0.5

    def __add__(self, other: "IdEvidence") -> "IdEvidence":
        return IdEvidence(self.support + other.support, self.different + other.different)

    @property
    def holds(self) -> bool:
        """Whether the same id with the same text is the same row."""
        return self.support >= self.different

    @property
    def allows_corrections(self) -> bool:
        """Whether the same id with a version of the text is the same row too."""
        return self.support >= max(_LEAST_SUPPORT, 4 * self.different)


def is_same_text(one: str, other: str, replacements: bool = True) -> bool:
    """Whether two texts with one id may be versions of one: nearly all the words of either are in the other.

    That holds when a subject is added, markup or a signature is cleaned away, or a typing error is fixed. It does not
    hold for two messages that only share a template, since each then has words of its own. Without `replacements`,
    all of the words must be, apart from their spelling.
    """
    if plain_form(one) == plain_form(other):
        return True
    first, second = (set(_WORD.findall(plain_form(text))) for text in (one, other))
    return _is_within(first, second, replacements) or _is_within(second, first, replacements)


def _is_within(words: set[str], others: set[str], replacements: bool) -> bool:
    if not words or (len(words) < 3 and len(others) > 2 * len(words)):
        return False
    missing = words - others
    if len(missing) <= _MOST_RESPELT:
        unused = list(others - words)
        missing = {
            word
            for word in missing
            if any(map(str.isdigit, word)) or not difflib.get_close_matches(word, unused, 1, 0.8)
        }
    return len(missing) <= replacements * min(len(words) / 5, 2 + len(words) / 100)


def match_edits(edits: Sequence[Edit], rows: Sequence[Row], table: Table) -> list[list[int]]:
    """For each edit, the indices of its rows. `rows` were read from `table`. An edit with no text goes by id alone."""
    if not edits:
        return []
    wanted_ids = {id_key(edit.id) for edit in edits} - {None}
    wanted_texts, wanted_keys = {plain_form(edit.text) for edit in edits} - {""}, {edit.key for edit in edits} - {None}
    by_key, by_id, by_text = {}, defaultdict(list), defaultdict(list)
    for index, row in enumerate(rows):
        if row.key in wanted_keys:
            by_key[row.key] = index
        if (row_id := id_key(row.id)) in wanted_ids:
            by_id[row_id].append(index)
        if (text := plain_form(row.text)) in wanted_texts:
            by_text[text].append(index)

    def named_by(edit: Edit) -> tuple[list[int], list[int]]:
        """The rows with its key or id, and those of them that have its text."""
        named = [by_key[edit.key]] if edit.key in by_key else []
        named = [at for at in named if id_key(rows[at].id) == id_key(edit.id)] or by_id.get(id_key(edit.id), [])
        return named, [at for at in named if plain_form(rows[at].text) == plain_form(edit.text)]

    evidence = IdEvidence()
    for edit in {(edit.id, edit.key, edit.text): edit for edit in edits if edit.text}.values():
        named, same = named_by(edit)
        if same:
            evidence.add_same(edit.text, len(by_text.get(plain_form(edit.text), same)))
        elif named:
            evidence.add_other(edit.text, rows[named[0]].text)

    def find(edit: Edit) -> list[int]:
        named, same = named_by(edit)
        if not edit.text:  # An id that several texts have names none of them.
            return named if len({plain_form(rows[at].text) for at in named}) == 1 else []
        if not same and evidence.allows_corrections:
            same = [at for at in named if is_same_text(edit.text, rows[at].text)]
        return same or by_text.get(plain_form(edit.text), [])

    found = [*map(find, edits)]
    if unmatched := {plain_form(edit.text) for edit, its in zip(edits, found, strict=True) if edit.text and not its}:
        elsewhere = _find_in_other_columns(edits, unmatched, table)
        for number, edit in enumerate(edits):
            if (indices := elsewhere.get(plain_form(edit.text))) and not (found[number] and (edit.id or edit.key)):
                own = [at for at in indices if edit.id and id_key(rows[at].id) == id_key(edit.id)]
                found[number] = own or sorted({*found[number], *indices})
    return found


def edit_for(edit: Edit, row: Row) -> Edit:
    """The edit as one of this row. Outside a project, one of every copy of a text remains that."""
    of_every_copy = edit.id is None and not row.key and plain_form(edit.text) == plain_form(row.text)
    return replace(edit, text=row.text, id=None if of_every_copy else row.id, key=row.key)


def _find_in_other_columns(edits: Sequence[Edit], unmatched: set[str], table: Table) -> dict[str, list[int]]:
    """The rows whose cells make up each edit's text, in the columns that the unmatched edits were evidently read from.

    A few texts may equal other cells by chance, so rare choices of columns do not count.
    """
    hits = _hits_by_columns(edits, table)
    votes = Counter({columns: len({text for text, _ in found} & unmatched) for columns, found in hits.items()})
    rows: dict[str, list[int]] = defaultdict(list)
    for columns, count in votes.most_common():
        if count and 10 * count >= max(votes.values()):
            earlier = set(rows)
            for text, index in hits[columns]:
                if text not in earlier:
                    rows[text].append(index)
    return rows


def texts_as_edited(edits: Sequence[Edit], table: Table) -> Iterator[Iterator[str]]:
    """The table's texts, under each choice of columns that some of the edits were made with, the commonest first."""
    hits = _hits_by_columns(edits, table)
    for columns in sorted(hits, key=lambda each: -len(hits[each]))[:_MOST_READINGS]:
        yield (row_text(table, line, cells, columns) for line, cells in table.scan())


def _hits_by_columns(edits: Sequence[Edit], table: Table) -> dict[tuple[int, ...], list[tuple[str, int]]]:
    """An edit does not record its columns. For each choice of them, the edits' texts that it gives, with their rows."""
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
    return hits


def _joining(text: str, forms: list[str], used: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    """Each sequence of columns whose cells, joined, are the text."""
    for column, form in enumerate(forms):
        if form and column not in used:
            if text == form:
                yield (*used, column)
            elif len(used) + 1 < _MOST_COLUMNS and text.startswith(f"{form} "):
                yield from _joining(text[len(form) + 1 :], forms, (*used, column))
