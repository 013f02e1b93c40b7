"""A folder with a subfolder for each label, and a file for each text."""

from collections.abc import Iterator
from pathlib import Path

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Finding
from topotext.engine.tables.cells import storable
from topotext.engine.tables.columns import SPLIT_NAMES
from topotext.engine.tables.decoding import encoding_of, guessed_encoding, text_of, unpacked_size
from topotext.engine.tables.formats.mail_folders import find_mail, is_index_file, with_labels
from topotext.engine.tables.formats.mailboxes import Kind, read_mail
from topotext.engine.tables.table import Record, Table
from topotext.engine.wording import counted, listing

TEXT_SUFFIXES = {"", ".txt", ".text", ".md", ".rst", ".log", ".htm", ".html"}


def read_folder(folder: Path, encoding: str | None) -> Table:
    """Labels may lie under `train` and `test`. A folder `unlabelled`, or one with no subfolders, gives no labels."""
    everything = list(visible_files(folder))
    texts = [file for file in everything if file.suffix.lower() in TEXT_SUFFIXES or file.suffix[1:].isdigit()]
    if mail := find_mail(everything):
        return _mail_table(folder, everything, mail, texts, encoding)
    texts = [file for file in texts if file.parent != folder] or texts
    if not texts:
        advice = "Give it a subfolder for each label, with a .txt or .eml file for each text, or name one file in it."
        raise InputError("No texts in the folder", f"{folder} holds no text files.", advice)
    indices = {file: [storable(part) for part in file.relative_to(folder).parts] for file in texts}
    tops = {parts[0].casefold() for parts in indices.values()}
    has_split = tops <= SPLIT_NAMES.keys() and any(len(parts) > 2 for parts in indices.values())

    first_file_in: dict[str, str] = {}

    def scan() -> Iterator[Record]:
        for number, (file, parts) in enumerate(indices.items(), 1):
            label = next(iter(parts[has_split:-1]), "")
            label = "" if SPLIT_NAMES.get(label.casefold()) == "unlabelled" else label
            name, used = "/".join(parts), encoding or encoding_of(file)
            first_file_in.setdefault(used, name)
            yield number, [name, _text(file, used), label, *parts[:has_split]]

    def guesses() -> tuple[Finding, ...]:
        return () if encoding else sum((guessed_encoding(name, used) for used, name in first_file_in.items()), ())

    findings = _left_out(
        folder, [file for file in everything if file not in indices], "not text or in no label's folder"
    )
    columns = ("id", "text", "label", *["split"] * has_split)
    return Table(
        name=folder.name, columns=columns, scan=scan, rows_at_most=len(texts), findings=findings, scan_findings=guesses
    )


def _mail_table(
    folder: Path, everything: list[Path], mail: dict[Path, Kind], texts: list[Path], encoding: str | None
) -> Table:
    """Text files are rows too, except those that lie beside or above a mail program's files."""
    stores = {
        above
        for file, kind in mail.items()
        if kind == "mbox" or file.parent.name in ("cur", "new")
        for above in file.parents
    }
    others = [file for file in everything if file not in mail and not is_index_file(file)]
    plain = {file for file in {*texts} & {*others} if file.parent != folder and file.parent not in stores}
    kinds: dict[Path, Kind] = {file: mail.get(file, "text") for file in everything if file in mail or file in plain}
    table = read_mail(folder, *with_labels(folder, kinds), encoding)
    table.findings = _left_out(folder, [file for file in others if file not in plain], "not mail")
    return table


def _left_out(folder: Path, files: list[Path], reason: str) -> tuple[Finding, ...]:
    names = [storable(str(file.relative_to(folder))) for file in files]
    message = f"Left out {counted(len(names), 'file')}, {reason}: {listing(names, 4)}."
    return (Finding("skipped_files", message),) if names else ()


def visible_files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files that are not hidden, and a Maildir's subfolders. Links are followed, except to a folder above."""
    above |= {folder.resolve()}
    for path in sorted(folder.iterdir()):
        is_hidden = path.name.startswith(".") and not (path / "cur").is_dir() and not (path / "new").is_dir()
        if is_hidden or path.name == "__MACOSX":
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in above:
            yield from visible_files(path, above)


def _text(file: Path, encoding: str) -> str:
    if unpacked_size(file) > 4 * limits.TEXT_CHARACTERS + 4:
        raise limits.text_too_long(str(file))
    return text_of(file, encoding)
