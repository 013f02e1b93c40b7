"""Projects and label edits of format 3, which did not record where a row came from, and had no checksums."""

import json
import sqlite3
from unicodedata import normalize

from xxhash import xxh3_64_intdigest

from topotext.engine.tables.cells import cell_text
from topotext.engine.tables.copies import composed, plain_form, written_form

_TO_FORMAT_4 = (
    "CREATE TABLE checksums (rows INTEGER NOT NULL, last_step INTEGER)",
    "INSERT INTO checksums SELECT 0, max(step) FROM changes",
    "ALTER TABLE changes ADD COLUMN addition INTEGER",
    "CREATE TABLE additions (number INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL)",
    "CREATE TABLE files (number INTEGER PRIMARY KEY AUTOINCREMENT, addition INTEGER, source TEXT, time REAL)",
    "ALTER TABLE rows ADD COLUMN file INTEGER NOT NULL DEFAULT 0",
    # Ids are now looked up without the decimals that a spreadsheet gives them. The cells stay as they came.
    "UPDATE rows SET id = rtrim(rtrim(id, '0'), '.,')"
    " WHERE id GLOB '[0-9]*[.,]0' AND substr(id, 1, length(id) - 2) NOT GLOB '*[^0-9]*'"
    " OR id GLOB '[0-9]*[.,]00' AND substr(id, 1, length(id) - 3) NOT GLOB '*[^0-9]*'",
    "CREATE TABLE versions (row INTEGER, file INTEGER, text_hash INTEGER, cells TEXT NOT NULL, outdated TEXT NOT NULL)",
    "CREATE INDEX versions_by_row ON versions (row)",
    "CREATE INDEX versions_by_text ON versions (text_hash)",
    "CREATE TABLE removed_rows (row INTEGER, file INTEGER, id_hash INTEGER, text_hash INTEGER, hashes TEXT NOT NULL)",
    "CREATE INDEX removed_by_id ON removed_rows (id_hash)",
    "CREATE INDEX removed_by_text ON removed_rows (text_hash)",
)


def upgrade_from_format_3(database: sqlite3.Connection) -> None:
    """Within the caller's transaction, which then sets the rows' checksum."""
    for statement in _TO_FORMAT_4:
        database.execute(statement)
    # Texts are now looked up in their composed form.
    for [stored] in database.execute("SELECT layout FROM layout").fetchall():
        layout = json.loads(stored)
        main, found = layout["columns"].index(layout["main_column"]), database.execute("SELECT number, cells FROM rows")
        texts = ((number, cell_text(json.loads(cells)[main])) for number, cells in found if cells != composed(cells))
        hashes = [(_hash("", plain_form(text)), number) for number, text in texts]
        database.executemany("UPDATE rows SET text_hash = ? WHERE number = ?", hashes)


def removed_in_format_3(database: sqlite3.Connection, row_id: str | None, text: str) -> bool:
    """It kept a hash of a removed row's text, and another of its id or, with no id, of its text again."""

    def has(kind: str, value: str) -> bool:
        return bool(database.execute("SELECT 1 FROM removed WHERE hash = ?", [_hash(kind, value)]).fetchone())

    spellings = {written_form(each) for each in {text, composed(text), normalize("NFD", text)}}
    return any(
        row_id is None or has("no id", plain_text) or has("id", row_id) or has("id", f"{row_id}.0")
        for plain_text in spellings
        if has("text", plain_text)
    )


def _hash(kind: str, value: str) -> int:
    return xxh3_64_intdigest(f"{kind}:{value}".encode(errors="replace")) >> 1
