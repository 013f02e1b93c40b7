"""Which reader a path needs. The content decides, since files are often misnamed."""

import codecs
import re
from pathlib import Path

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.decoding import encoding_of, guessed_encoding, named_encoding, open_bytes, open_text
from topotext.engine.tables.formats import rasa
from topotext.engine.tables.formats.archives import is_archive, unpack
from topotext.engine.tables.formats.chats import is_chat, read_chat
from topotext.engine.tables.formats.delimited import find_dialect, read_delimited
from topotext.engine.tables.formats.exports import map_export
from topotext.engine.tables.formats.folders import read_folder
from topotext.engine.tables.formats.grids import without_repeated_headers
from topotext.engine.tables.formats.lines import FASTTEXT_LINE, read_fasttext, read_lines
from topotext.engine.tables.formats.mailboxes import MailFile, mail_kind, read_mail
from topotext.engine.tables.formats.nested import with_nested_fields
from topotext.engine.tables.formats.objects import is_json, read_json
from topotext.engine.tables.project_table import is_project, read_project
from topotext.engine.tables.table import Table

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
OUTLOOK = b"!BDN"
PARQUET = b"PAR1"
OTHER_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0|PAR1|\x1f\x8b": "compressed with gzip, and what it holds is not text",
    rb".{257}ustar[\0 ]": "a tar archive",
    rb"BZh\d1AY&SY": "a bzip2 archive",
    rb"\xfd7zXZ": "an xz archive",
    rb"\x28\xb5\x2f\xfd": "a zstd archive",
    rb"\x78\x9c": "zlib data, such as a spaCy DocBin, whose docs can be saved as JSON Lines with `Doc.to_json`",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"ARROW1|\xff{4}": "an Arrow file",
    rb"%PDF-": "a PDF",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"SQLite format 3": "a database",
    rb"\{\\rtf": "rich text",
}
NOT_DATA = {
    r"(<\?xml[^>]*>\s*|<!--[^>]*>\s*)*<(!doctype html|html|head|body|meta|table)[\s>]": (
        "a web page",
        "If it was a download, sign in and export the file again. If it shows your table, save that as CSV or xlsx.",
    ),
    r"<\?xml\s": ("XML", "Export it as CSV, JSON or xlsx."),
    r"version https://git-lfs": ("a pointer to a file in Git LFS", "Fetch the file with `git lfs pull`."),
}
YAML_SUFFIXES = {".yml", ".yaml"}
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES = {".csv", ".tsv", ".tab"}


def open_table(path: Path, options: ReadOptions, any_size: bool = False) -> Table:
    """`any_size` is for prediction: every row is kept, however many, and so are a labelling tool's columns."""
    if is_project(path):  # By its name, since only SQLite may open it.
        return read_project(path)
    encoding = named_encoding(options.encoding) if options.encoding else None
    try:
        table = read_folder(path, encoding) if path.is_dir() else _read_file(path, encoding, options, any_size)
    except PermissionError as error:
        cause = f"There is no permission to read {error.filename}."
        raise InputError("Cannot read the data", cause, "Check its permissions, and close it in Excel.") from error
    limits.check_column_count(len(table.columns), table.name)
    if not any_size:
        table.check_row_count()
        table = without_repeated_headers(table)
    return with_nested_fields(map_export(table, options, keep_columns=any_size), options)


def _read_file(path: Path, encoding: str | None, options: ReadOptions, any_size: bool) -> Table:
    if not path.is_file():
        advice = "Save it to a file first. `predict --file -` reads lines from standard input."
        raise InputError("Not a file", f"{path} is a pipe or a device, which can be read only once.", advice)
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"PK") and is_archive(path):
        inner, scratch = unpack(path)
        table = read_folder(inner, encoding) if inner.is_dir() else _read_file(inner, encoding, options, any_size)
        table.name = path.name if inner.is_dir() else table.name
        scan = table.scan
        table.scan = lambda _kept=scratch: scan()  # type: ignore[misc]  # The files last as long as the table.
        return table
    if start.startswith(OUTLOOK) or (start.startswith(WORKBOOKS) and path.suffix.lower() == ".msg"):
        advice = "Save the messages as .eml files, or export the folder from Outlook as CSV."
        raise InputError("Outlook's own format", f"{path.name} is mail in a format that is not read.", advice)
    if start.startswith(WORKBOOKS):
        from topotext.engine.tables.formats.workbooks import read_workbook

        return read_workbook(path, options)
    if start.startswith(PARQUET):
        from topotext.engine.tables.formats.parquet import read_parquet

        return read_parquet(path)
    if kind_of_mail := mail_kind(path):
        return read_mail(path, [MailFile(path, kind_of_mail)], (), encoding)
    with open_bytes(path) as unpacked:
        start = unpacked.read(512)
    for signature, kind in OTHER_FORMATS.items():
        if re.match(signature, start, re.DOTALL):
            advice = "Unpack or export it as CSV, TSV, JSON, JSON Lines, xlsx, Parquet or lines of text."
            raise InputError("Not a file of texts", f"{path.name} is {kind}.", advice)

    used = encoding or encoding_of(path)
    table = _read_text(path, used, options, any_size)
    table.from_spreadsheet = used != "utf-8" or start.startswith(codecs.BOM_UTF8)
    table.findings += () if encoding else guessed_encoding(path.name, used)
    return table


def _read_text(path: Path, encoding: str, options: ReadOptions, any_size: bool) -> Table:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with open_text(path, encoding, "replace") as file:
        start = file.read(1 << 16).lstrip("\ufeff").lstrip()
    first = start.partition("\n")[0]
    for signature, (kind, advice) in NOT_DATA.items():
        # Several pages, one on each line or row, are texts.
        if re.match(signature, start, re.IGNORECASE | re.DOTALL) and start.lower().count("<html") < 2:
            raise InputError("Not a file of texts", f"{path.name} is {kind}.", advice)
    if suffix in JSON_SUFFIXES or first.strip() in ("[", "{") or (first.startswith(("{", "[{")) and is_json(first)):
        return read_json(path, encoding, options, any_size)
    if suffix in YAML_SUFFIXES:
        return rasa.read_rasa_yaml(path, encoding)
    if re.match(r'__label__\S|"__label__[^\s"]+ ', first):
        return read_fasttext(path, encoding)
    if suffix not in TABLE_SUFFIXES and is_chat(start):
        return read_chat(path, encoding)
    dialect = find_dialect(path, encoding, options)
    if suffix not in TABLE_SUFFIXES and not dialect.named:  # A table's texts may quote any of these formats.
        if rasa.YAML_START.search(start):
            return rasa.read_rasa_yaml(path, encoding)
        if rasa.MARKDOWN_START.search(start):
            return rasa.read_rasa_markdown(path, encoding)
        if FASTTEXT_LINE.search(start):
            return read_fasttext(path, encoding)
    if suffix in TABLE_SUFFIXES or dialect.delimiter == "\t" or dialect.named:
        table = read_delimited(path, encoding, dialect, options)
        table.semicolons = dialect.delimiter == ";"
        return table
    return read_lines(path, encoding)
