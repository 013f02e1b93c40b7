"""A project's rows: recognising a file's rows among them, storing them and removing them."""

import sqlite3
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from topotext.engine.labels.row_matching import is_same_text
from topotext.engine.reading.cells import cell_text, storable
from topotext.engine.reading.copies import plain_form
from topotext.engine.reading.formats.project import Layout
from topotext.engine.records.datasets import Row

_MOST_COMPARED = 100
_DECODE, _ENCODE = msgspec.json.Decoder(list[Any]).decode, msgspec.json.Encoder().encode

Cells = dict[str, Any]
"""By the project's names of the columns. A cell that is empty is left out."""
_Content = tuple[str, ...]


class Stored(NamedTuple):
    number: int
    id: str | None
    """It stays when a later row takes the id over, though the row's own cell is then emptied."""
    cells: Cells


class ProjectRows:
    """For use within one transaction. Each query goes through an index, so none grows with the project."""

    def __init__(self, database: sqlite3.Connection, layout: Layout) -> None:
        self._database, self.layout = database, layout
        self._has_removed = bool(database.execute("SELECT 1 FROM removed LIMIT 1").fetchone())
        self.begin_file(())

    def begin_file(self, content_columns: Sequence[str]) -> None:
        """A row with no id is a known one where these columns agree. Each known row is matched once for each file."""
        [self._last] = self._database.execute("SELECT coalesce(max(number), 0) FROM rows").fetchone()
        self._content_columns = content_columns
        self._matched: set[int] = set()
        self._copies: dict[tuple[int, bool], dict[_Content, deque[Stored]]] = {}

    def count(self) -> int:
        return self._database.execute("SELECT count(*) FROM rows").fetchone()[0]

    def main_text(self, cells: Cells) -> str:
        return cell_text(cells.get(self.layout.main_column))

    def as_row(self, stored: Stored) -> Row:
        parts = (cell_text(stored.cells.get(column)).strip() for column in self.layout.text_columns)
        text = "\n".join(filter(None, parts)).replace("\r\n", "\n").replace("\r", "\n")
        row_id = stored.id if self.layout.id_column in stored.cells else None
        return Row(text, None, row_id, stored.number, key=self.layout.first_key + stored.number)

    def with_id(self, row_id: str | None) -> list[Stored]:
        return self._select("id = ?", row_id) if row_id is not None else []

    def with_number(self, number: int) -> list[Stored]:
        return self._select("number = ?", number)

    def with_text(self, text: str, row_id: str | None) -> list[Stored]:
        """The rows that an edit was made for. Its text may have had a line from another column before or after."""
        if same_id := [each for each in self.with_id(row_id) if is_same_text(text, self.as_row(each).text)]:
            return same_id
        start, _, rest = text.partition("\n")
        found = self._select("text_hash = ?", _hash(text))
        for main, other in [(rest, start), (start, rest)] if rest else []:
            candidates = self._select("text_hash = ?", _hash(main))
            found += [each for each in candidates if plain_form(other) in map(_form, each.cells.values())]
        return found

    def recognise(self, row_id: str | None, cells: Cells) -> tuple[Stored | None, list[Stored]]:
        """The known row that this is, if any, and otherwise the rows that have its id and quite another text."""
        text, same_id = self.main_text(cells), self.with_id(row_id)
        for each in same_id:
            known = self.main_text(each.cells)
            if not (text and known) or is_same_text(text, known):
                self._matched.add(each.number)
                return each, []
        return self._same_content(cells, row_id is not None) if self._last else None, same_id

    def insert(self, row_id: str | None, cells: Cells) -> Stored:
        values = row_id, _hash(self.main_text(cells)), self._encode(cells)
        number = self._database.execute("INSERT INTO rows (id, text_hash, cells) VALUES (?, ?, ?)", values).lastrowid
        assert number
        return Stored(number, row_id, cells)

    def update(self, row: Stored) -> None:
        values = row.id, _hash(self.main_text(row.cells)), self._encode(row.cells), row.number
        self._database.execute("UPDATE rows SET id = ?, text_hash = ?, cells = ? WHERE number = ?", values)

    def remove(self, rows: Iterable[Stored]) -> None:
        """Only hashes remain, by which a later export of the row is kept out."""
        for row in rows:
            text = self.main_text(row.cells)
            marks = [_hash(text, "text"), _hash(text, "no id") if row.id is None else _hash(row.id, "id")]
            self._database.executemany("INSERT OR IGNORE INTO removed VALUES (?)", [[mark] for mark in marks])
            self._database.execute("DELETE FROM rows WHERE number = ?", [row.number])

    def was_removed(self, row_id: str | None, text: str) -> bool:
        if not self._has_removed:
            return False
        marks = [_hash(text, "text")] * 2 if row_id is None else [_hash(text, "no id"), _hash(row_id, "id")]
        return bool(self._database.execute("SELECT 1 FROM removed WHERE hash IN (?, ?)", marks).fetchone())

    def _same_content(self, cells: Cells, has_id: bool) -> Stored | None:
        """An empty cell agrees with any other, since a column may be new. Rows with two different ids are two rows."""
        text_hash, wanted = _hash(self.main_text(cells)), self._content(cells)
        if (copies := self._copies.get((text_hash, has_id))) is None:
            copies = defaultdict(deque)
            found = self._select(f"text_hash = ? AND number <= ?{' AND +id IS NULL' * has_id}", text_hash, self._last)
            for each in found:
                copies[self._content(each.cells)].append(each)
            if len(found) > 1 or has_id:
                self._copies[text_hash, has_id] = copies
        for content in [wanted] * (wanted in copies) or list(islice(copies, _MOST_COMPARED)):
            if all(ours == theirs or not (ours and theirs) for ours, theirs in zip(content, wanted, strict=True)):
                while copies[content]:
                    if (row := copies[content].popleft()).number not in self._matched:
                        self._matched.add(row.number)
                        if not copies[content]:
                            del copies[content]
                        return row
                del copies[content]
        return None

    def _content(self, cells: Cells) -> _Content:
        return tuple(_form(cells.get(column)) for column in self._content_columns)

    def _select(self, condition: str, *values: object) -> list[Stored]:
        query = f"SELECT number, id, cells FROM rows WHERE {condition} ORDER BY number"
        found = self._database.execute(query, values).fetchall()
        return [Stored(number, row_id, self._decode(cells)) for number, row_id, cells in found]

    def _decode(self, stored: str) -> Cells:
        return {
            name: cell for name, cell in zip(self.layout.columns, _DECODE(stored), strict=False) if cell is not None
        }

    def _encode(self, cells: Cells) -> str:
        return _ENCODE([*map(cells.get, self.layout.columns)]).decode()


def storable_cell(cell: Any) -> Any:
    """As JSON can hold it, and None where it is empty. A date, a list or an object becomes its text."""
    if isinstance(cell, bool | int) or (isinstance(cell, float) and abs(cell) < 1e300):
        return cell
    return text if (text := storable(cell_text(cell))).strip() else None


def _form(cell: Any) -> str:
    return plain_form(cell_text(cell))


def _hash(text: str, kind: str = "") -> int:
    """Of 63 bits, since SQLite's integers are signed."""
    return xxh3_64_intdigest(f"{kind}:{text if kind == 'id' else plain_form(text)}".encode(errors="replace")) >> 1
