"""Projects and label edits of format 3, which did not record where a row came from, and had no checksums."""

import json
import sqlite3
from unicodedata import is_normalized, normalize

from xxhash import xxh3_64_intdigest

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
        texts = ((number, json.loads(cells)[main]) for number, cells in found if not is_normalized("NFC", cells))
        hashes = [(_hash("", normalize("NFC", text)), number) for number, text in texts if isinstance(text, str)]
        database.executemany("UPDATE rows SET text_hash = ? WHERE number = ?", hashes)


def removed_in_format_3(database: sqlite3.Connection, row_id: str | None, text: str) -> bool:
    """It kept a hash of a removed row's text, and another of its id or, with no id, of its text again."""

    def has(kind: str, value: str) -> bool:
        return bool(database.execute("SELECT 1 FROM removed WHERE hash = ?", [_hash(kind, value)]).fetchone())

    return any(
        row_id is None or has("no id", spelt) or has("id", row_id) or has("id", f"{row_id}.0")
        for spelt in {text, normalize("NFC", text), normalize("NFD", text)}
        if has("text", spelt)
    )


def _hash(kind: str, value: str) -> int:
    plain = value if kind == "id" else " ".join(value.casefold().split())
    return xxh3_64_intdigest(f"{kind}:{plain}".encode(errors="replace")) >> 1
