"""Projects and label edits of format 3, which did not record where a row came from, and had no checksums."""

import sqlite3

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


def removed_in_format_3(database: sqlite3.Connection, row_id: str | None, plain_text: str) -> bool:
    """It kept a hash of a removed row's text, and another of its id or, with no id, of its text again."""

    def has(kind: str, value: str) -> bool:
        mark = xxh3_64_intdigest(f"{kind}:{value}".encode(errors="replace")) >> 1
        return bool(database.execute("SELECT 1 FROM removed WHERE hash = ?", [mark]).fetchone())

    if not has("text", plain_text):
        return False
    return row_id is None or has("no id", plain_text) or has("id", row_id) or has("id", f"{row_id}.0")
