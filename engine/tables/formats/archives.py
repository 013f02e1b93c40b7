"""A zip archive that holds one file of data, a folder of labels, or mail."""

import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile, is_zipfile

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.tables.formats.folders import TEXT_SUFFIXES, visible_files
from topotext.engine.tables.formats.grids import empty_file
from topotext.engine.tables.formats.mail_folders import find_mail
from topotext.engine.wording import listing, quoted

_OFFICE_MEMBERS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml"}


def is_archive(path: Path) -> bool:
    """A workbook is a zip file too."""
    try:
        with ZipFile(path) as archive:
            return _OFFICE_MEMBERS.isdisjoint(archive.namelist())
    except BadZipFile:
        return path.suffix.lower() == ".zip"


def unpack(path: Path) -> tuple[Path, TemporaryDirectory[str]]:
    """The file or folder to read, and the private folder that holds it for as long as that is referred to."""
    scratch = TemporaryDirectory(prefix="topotext-")
    try:
        with ZipFile(path) as archive:
            limits.check_document_size(sum(member.file_size for member in archive.infolist()), path.name)
            archive.extractall(scratch.name)
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        cause = f"{path.name} cannot be unpacked: {error}."
        raise InputError("Broken zip file", cause, "Download it again, or unpack it yourself.") from error
    files = list(visible_files(root := Path(scratch.name)))
    if not files:
        raise empty_file(path.name)
    files = [file for file in files if file.stem.upper() not in ("README", "LICENSE")] or files
    if len(files) == 1 and not (is_zipfile(files[0]) and is_archive(files[0])):
        return files[0], scratch
    if len({file.parent for file in files if file.suffix.lower() in TEXT_SUFFIXES}) > 1 or find_mail(files):
        tops = {file.relative_to(root).parts[0] for file in files}
        return root / tops.pop() if len(tops) == 1 else root, scratch
    cause = f"{path.name} holds {listing([quoted(file.name) for file in files])}."
    raise InputError("Which file holds the data?", cause, "Unpack it, and name the file. `train` takes several.")
