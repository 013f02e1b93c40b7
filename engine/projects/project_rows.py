"""Storing a project's rows. A row that comes again in another form keeps each form, and is what they add up to."""

import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from topotext.engine.migrations.projects import removed_in_format_3
from topotext.engine.projects.database import CHECKSUM_MODULUS, Layout, row_checksum, write_layout
from topotext.engine.projects.row_matching import id_key
from topotext.engine.records.datasets import Labels, Row
from topotext.engine.tables.cells import cell_text, storable
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.project_table import is_project

_DECODE, _ENCODE = msgspec.json.Decoder(list[Any]).decode, msgspec.json.Encoder().encode
_DECIMAL = re.compile(r"-?\d+\.\d+")

Cells = dict[str, Any]
"""By the project's names of the columns. A cell that is empty is left out."""


class Stored(NamedTuple):
    number: int
    id: str | None
    """As `id_key` gives it."""
    cells: Cells
    file: int
    """The number of the file that first brought it, or 0 where format 3 did not record that."""


class Version(NamedTuple):
    """A row as one file had it."""

    file: int
    cells: Cells
    outdated: Sequence[str] = ()
    """The columns in which it has a value that a newer file had replaced."""


class Removed(NamedTuple):
    number: int
    file: int
    hashes: dict[str, int]
    """Of its cells, by which a later export of the row is known."""


class ProjectRows:
    """For use within one transaction, which `save` completes. Each lookup goes through an index."""

    def __init__(self, database: sqlite3.Connection, layout: Layout) -> None:
        self._database, self.layout = database, layout
        self._checksum_change = 0
        self._has_removals = bool(database.execute("SELECT 1 FROM removed_rows LIMIT 1").fetchone())
        self._has_format_3_removals = bool(database.execute("SELECT 1 FROM removed LIMIT 1").fetchone())

    def save(self) -> None:
        [checksum] = self._database.execute("SELECT rows FROM checksums").fetchone()
        self._database.execute("UPDATE checksums SET rows = ?", [(checksum + self._checksum_change) % CHECKSUM_MODULUS])
        self._checksum_change = 0
        write_layout(self._database, self.layout)

    # Reading

    def count(self) -> int:
        return self._database.execute("SELECT count(*) FROM rows").fetchone()[0]

    def is_blank(self) -> bool:
        """Whether it has no row, and knows of none that was removed."""
        return not self._database.execute("SELECT 1 FROM rows UNION ALL SELECT 1 FROM removed_rows LIMIT 1").fetchone()

    def main_text(self, cells: Cells) -> str:
        return cell_text(cells.get(self.layout.main_column))

    def as_row(self, stored: Stored) -> Row:
        parts = (cell_text(stored.cells.get(column)).strip() for column in self.layout.text_columns)
        text = "\n".join(filter(None, parts)).replace("\r\n", "\n").replace("\r", "\n")
        row_id = cell_text(stored.cells.get(self.layout.id_column or "")).strip() or None
        return Row(text, None, row_id, stored.number, key=self.layout.first_key + stored.number)

    def id_of(self, cells: Cells) -> str | None:
        return id_key(cell_text(cells.get(self.layout.id_column or "")))

    def with_number(self, number: int) -> list[Stored]:
        return self._select("number = ?", number)

    def with_id(self, row_id: str | None, most: int = -1) -> list[Stored]:
        return self._select("id = ? ORDER BY number DESC LIMIT ?", id_key(row_id), most)[::-1] if row_id else []

    def with_text(self, text: str) -> list[Stored]:
        """The rows whose main text this is or was, each in every form that has that text, its present one last."""
        query = """
            SELECT number, id, versions.cells, rows.file, versions.file FROM versions JOIN rows ON number = row
            WHERE versions.text_hash = ?1
            UNION ALL SELECT number, id, cells, file, 1e18 FROM rows WHERE text_hash = ?1"""
        found = sorted(self._database.execute(query, [text_hash(text)]), key=lambda each: (each[0], each[4]))
        return [Stored(number, row_id, self._decode(cells), file) for number, row_id, cells, file, _ in found]

    def numbers_from(self, files: Sequence[int]) -> tuple[list[int], list[int]]:
        """The rows that these files brought first, and those that they brought in another form."""
        among = f"file IN ({', '.join('?' * len(files))})"
        new = [number for [number] in self._database.execute(f"SELECT number FROM rows WHERE {among}", files)]
        query = f"SELECT DISTINCT row FROM versions WHERE {among}"
        return new, sorted({number for [number] in self._database.execute(query, files)}.difference(new))

    def files_saved_after(self, time: float) -> set[int]:
        """A path that was added again has only its last stamp, but no file was saved after its own add."""
        files = self.layout.files
        return {
            number
            for number, source, added in self._database.execute("SELECT number, source, time FROM files")
            if source in files and (stamp := files[source].stamp) and not is_project(source)
            if min(stamp[1] / 1e9, added) > time
        }

    def versions(self, row: Stored) -> list[Version]:
        """Oldest first."""
        query = "SELECT file, cells, outdated FROM versions WHERE row = ? ORDER BY rowid"
        found = self._database.execute(query, [row.number]).fetchall()
        stored = [Version(file, self._decode(cells), _DECODE(outdated)) for file, cells, outdated in found]
        return stored or [Version(row.file, row.cells)]

    def removed_with_id(self, row_id: str, most: int = -1) -> list[Removed]:
        return self._select_removed("id_hash = ? LIMIT ?", cell_hash(row_id), most) if self._has_removals else []

    def removed_with_text(self, text: str) -> list[Removed]:
        return self._select_removed("text_hash = ?", text_hash(text)) if self._has_removals else []

    def removed_in_format_3(self, row_id: str | None, text: str) -> bool:
        return self._has_format_3_removals and removed_in_format_3(self._database, row_id, text)

    # Changing

    def insert(self, cells: Cells, file: int) -> int:
        query = "INSERT INTO rows (id, text_hash, cells, file) VALUES (?, ?, ?, ?)"
        encoded = self._encode(cells)
        values = self.id_of(cells), text_hash(self.main_text(cells)), encoded, file
        number = self._database.execute(query, values).lastrowid
        assert number
        self._checksum_change += row_checksum(number, encoded)
        return number

    def add_version(self, row: Stored, earlier: Sequence[Version], version: Version) -> None:
        for each in [version] if earlier[1:] else [*earlier, version]:
            texts = text_hash(self.main_text(each.cells)), self._encode(each.cells), _ENCODE(each.outdated).decode()
            self._database.execute("INSERT INTO versions VALUES (?, ?, ?, ?, ?)", [row.number, each.file, *texts])
        self._combine(row, [*earlier, version])

    def drop_versions(self, row: Stored, files: Sequence[int]) -> None:
        kept = [each for each in self.versions(row) if each.file not in files]
        for file in files if kept[1:] else [*files, kept[0].file]:
            self._database.execute("DELETE FROM versions WHERE row = ? AND file = ?", [row.number, file])
        self._combine(row, kept)

    def delete(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self._subtract(number)
            self._database.execute("DELETE FROM rows WHERE number = ?", [number])
            self._database.execute("DELETE FROM versions WHERE row = ?", [number])

    def remove(self, row: Stored) -> None:
        """For good. Only hashes remain, by which a later export of the row is left out."""
        for cells in [*(each.cells for each in self.versions(row) if each.cells != row.cells), row.cells]:
            hashes = self.hashes(cells, row.id)
            keys = hashes.get(self.layout.id_column or ""), text_hash(self.main_text(cells))
            values = row.number, row.file, *keys, _ENCODE(hashes).decode()
            self._database.execute("INSERT INTO removed_rows VALUES (?, ?, ?, ?, ?)", values)
        self.delete([row.number])
        self._has_removals = True

    def index_ids(self) -> None:
        """After the layout has got another id column, or none."""
        found = self._database.execute("SELECT number, cells FROM rows")
        ids = [(self.id_of(self._decode(cells)), number) for number, cells in found]
        self._database.executemany("UPDATE rows SET id = ? WHERE number = ?", ids)

    def hashes(self, cells: Mapping[str, Any], row_id: str | None) -> dict[str, int]:
        """Of every cell but the label. In format 3, a row gave up its cell when a later one came with its id."""
        hashes = {name: cell_hash(cell) for name, cell in cells.items() if name != self.layout.label_column}
        return hashes | {self.layout.id_column: cell_hash(row_id)} if row_id and self.layout.id_column else hashes

    def _combine(self, row: Stored, versions: Sequence[Version]) -> None:
        """Each column has its newest value that was not outdated when it came. An id keeps its first spelling."""
        cells: Cells = {}
        for version in versions:
            held = {*version.outdated, *{self.layout.id_column} & cells.keys()}
            cells |= {name: cell for name, cell in version.cells.items() if name not in held}
        row_id = self.id_of(cells) or (None if self.id_of(row.cells) else row.id)
        self._subtract(row.number)
        encoded = self._encode(cells)
        values = row_id, text_hash(self.main_text(cells)), encoded, row.number
        self._database.execute("UPDATE rows SET id = ?, text_hash = ?, cells = ? WHERE number = ?", values)
        self._checksum_change += row_checksum(row.number, encoded)

    def _subtract(self, number: int) -> None:
        [cells] = self._database.execute("SELECT cells FROM rows WHERE number = ?", [number]).fetchone()
        self._checksum_change -= row_checksum(number, cells)

    def _select(self, condition: str, *values: object) -> list[Stored]:
        found = self._database.execute(f"SELECT number, id, cells, file FROM rows WHERE {condition}", values)
        return [Stored(number, row_id, self._decode(cells), file) for number, row_id, cells, file in found]

    def _select_removed(self, condition: str, *values: object) -> list[Removed]:
        found = self._database.execute(f"SELECT row, file, hashes FROM removed_rows WHERE {condition}", values)
        return [Removed(number, file, msgspec.json.decode(hashes)) for number, file, hashes in found]

    def _decode(self, stored: str) -> Cells:
        return {
            name: cell for name, cell in zip(self.layout.columns, _DECODE(stored), strict=False) if cell is not None
        }

    def _encode(self, cells: Cells) -> str:
        return _ENCODE([*map(cells.get, self.layout.columns)]).decode()


def storable_cell(cell: Any) -> Any:
    """As JSON can hold it, and None where it is empty. A date, a list or an object becomes its text."""
    if isinstance(cell, str):
        return storable(cell) if cell.strip() else None
    if isinstance(cell, bool | int) or (isinstance(cell, float) and abs(cell) < 1e300):
        return cell
    return text if (text := storable(cell_text(cell))).strip() else None


def cell_labels(cell: Any) -> Labels:
    return None if cell is None else tuple(cell) if isinstance(cell, list) else (str(cell),)


def cell_hash(cell: Any) -> int:
    """Equal where case, spacing or a number's trailing zeros are all that differs."""
    if (text := cell_text(cell).strip()).endswith("0"):
        text = text.rstrip("0").rstrip(".") if _DECIMAL.fullmatch(text) else id_key(text) or ""
    return text_hash(text)


def text_hash(text: str) -> int:
    """Of 63 bits, since SQLite's integers are signed. It is stored, so it never changes."""
    return xxh3_64_intdigest(f":{plain_form(text)}".encode(errors="replace")) >> 1
