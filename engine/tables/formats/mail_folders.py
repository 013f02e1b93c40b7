"""Mail in folders, as people and mail programs keep it. A message's folder is its label."""

import re
from itertools import takewhile
from pathlib import Path

from topotext.engine.tables.cells import storable
from topotext.engine.tables.columns import SPLIT_NAMES
from topotext.engine.tables.formats.mailboxes import MBOX_SUFFIXES, Kind, MailFile, mail_kind
from topotext.engine.tables.label_cells import PARENT_MARK

_INDEX_FILE = re.compile(r".*\.msf|table_of_contents|Info\.plist|dovecot.*|courier.*|maildir\w+|subscriptions")


def is_maildir(folder: Path) -> bool:
    """An archive may have dropped its empty folders, but `new` alone may be a label."""
    names = {path.name for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")}
    return "cur" in names or (names in ({"new"}, {"new", "tmp"}))


def find_mail(files: list[Path]) -> dict[Path, Kind]:
    """Those that hold mail. What is under a Maildir's `tmp` is still being delivered."""
    folders = {file.parent for file in files}
    maildirs = {folder for folder in folders if folder.name in ("cur", "new", "tmp") and is_maildir(folder.parent)}
    kinds = {file: mail_kind(file) for file in files if not (file.parent in maildirs and file.parent.name == "tmp")}
    in_maildir = [file for file in kinds if file.parent in maildirs and file.suffix.lower() != ".txt"]
    for file in in_maildir:
        kinds[file] = "message"
    return {file: kind for file, kind in kinds.items() if kind}


def is_index_file(file: Path) -> bool:
    """What a mail program keeps beside its messages, an empty mailbox included."""
    return bool(_INDEX_FILE.fullmatch(file.name)) or not file.stat().st_size


def with_labels(root: Path, kinds: dict[Path, Kind]) -> tuple[list[MailFile], tuple[str, ...]]:
    """The files with their label and split, where the folders give those, and the names of these columns.

    The folders that all share are passed over, and the mail that lies directly in them is unlabelled.
    """
    maildirs = {each for each in {file.parent for file in kinds} if each.name in ("cur", "new")}
    maildirs = {each for each in maildirs if is_maildir(each.parent)}
    paths = {file: _folder_names(root, file, kind, file.parent in maildirs) for file, kind in kinds.items()}
    levels = map(set, zip(*(names for names, _ in paths.values()), strict=False))
    shared = len(list(takewhile(lambda level: len(level) == 1, levels)))
    tops = {names[shared].casefold() if names[shared:] else "" for names, _ in paths.values()}
    has_split = tops <= SPLIT_NAMES.keys()
    labels = {
        file: PARENT_MARK.join(names[shared + has_split :][: None if is_nested else 1])
        for file, (names, is_nested) in paths.items()
    }
    has_label = len(set(labels.values()) - {""}) > 1
    files = []
    for file, label in labels.items():
        label = "" if SPLIT_NAMES.get(label.casefold()) == "unlabelled" else label
        files.append(MailFile(file, kinds[file], (*[label] * has_label, *paths[file][0][shared:][:has_split])))
    return files, (*["label"] * has_label, *["split"] * has_split)


def _folder_names(root: Path, file: Path, kind: Kind, in_maildir: bool) -> tuple[list[str], bool]:
    """The folders that a mail program would show above a file's messages, and whether that program nested them."""
    *folders, name = map(storable, file.relative_to(root).parts)
    name = name.removesuffix(".gz")
    if in_maildir:
        folders = folders[:-1]
        if folders and folders[-1].startswith("."):  # Maildir++ writes `.Parent.Child`, in IMAP's form of UTF-7.
            return [*folders[:-1], *map(_from_imap_utf7, folders[-1][1:].split("."))], True
    elif bundles := [index for index, folder in enumerate(folders) if folder.endswith(".mbox")]:  # Apple Mail
        return [folder.removesuffix(".mbox") for folder in folders[: bundles[-1] + 1]], True
    elif kind == "mbox" and (Path(name).suffix.lower() in MBOX_SUFFIXES or ("." not in name and not name.isdigit())):
        folders.append(Path(name).stem)
    is_nested = any(folder.endswith(".sbd") for folder in folders)  # Thunderbird
    return [folder.removesuffix(".sbd") for folder in folders], is_nested


def _from_imap_utf7(name: str) -> str:
    def decoded(run: re.Match[str]) -> str:
        return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace") if run[1] else "&"

    return re.sub(r"&([A-Za-z0-9+,]*)-", decoded, name)
