"""Where topotext keeps things, and how it replaces, locks and versions a file."""

import errno
import glob
import os
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path

import platformdirs
from msgspec import Struct

from topotext.engine.errors import InputError, TopotextError, as_os_error

ASSETS = Path(__file__).resolve().parent.parent / "assets"

_RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 0.6) if sys.platform == "win32" else ()


def data_home() -> Path:
    """The folder for what cannot be made again: runs, label edits and remembered files."""
    home = os.environ.get("TOPOTEXT_HOME")
    return Path(home).expanduser().absolute() if home else platformdirs.user_data_path("topotext", appauthor=False)


def cache_home() -> Path:
    """The folder for what can be deleted at any time: downloaded data and encoded texts."""
    if os.environ.get("TOPOTEXT_HOME"):
        return data_home() / "cache"
    return platformdirs.user_cache_path("topotext", appauthor=False)


def typed_path(typed: str) -> Path:
    """With `~` expanded. An unknown `~user` stays as it is, where pathlib would raise."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


@contextmanager
def replacing(path: Path, is_output: bool = False) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` whole, or not at all, and keeps its mode.

    An output is a file that the user named. It is written through a link, and where it cannot be replaced, the
    finished work is kept beside it and the error says where.
    """
    if is_output and path.is_symlink():
        path = path.resolve()
    draft = path.with_name(f".{path.name[:48]}.{os.getpid()}-{secrets.token_hex(4)}.part")
    try:
        with _naming(path) if is_output else nullcontext():
            if path.is_file():
                draft.touch(0o600)  # A private file's new content is private while it is written, too.
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        try:
            _replace(draft, path)
        except PermissionError as error:
            if not is_output:
                raise
            names = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
            kept = next(name for name in names if not name.exists())
            draft.rename(kept)
            cause = f"{path} is open in another program, or may not be replaced. The result is in {kept} instead."
            raise TopotextError("Saved under another name", cause, "Close the old file, and rename the new.") from error
    finally:
        draft.unlink(missing_ok=True)


def discard_output_drafts(path: Path, pid: int) -> None:
    """Delete what `replacing` left for this output in a process that was killed."""
    path = path.resolve()
    for draft in path.parent.glob(f".{glob.escape(path.name[:48])}.{pid}-*.part"):
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _naming(destination: Path) -> Iterator[None]:
    """The system's error for a full disk names no file, or the draft, or even the source of a copy."""
    try:
        yield
    except Exception as error:
        if (system := as_os_error(error)) and system.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG):
            cause = f"{destination} cannot be written: {system.strerror}."
            raise TopotextError("Cannot write there", cause, "Free some space, or give another path.") from error
        raise


def _replace(draft: Path, path: Path) -> None:
    with suppress(OSError):  # There is no old file, or its file system has no modes.
        old = path.stat()
        if sys.platform == "win32":
            path.chmod(stat.S_IWRITE)  # Windows does not replace a read-only file.
        draft.chmod(stat.S_IMODE(old.st_mode))
        if sys.platform != "win32":
            os.chown(draft, -1, old.st_gid)
    # Windows refuses while any program has the file open, which a reader or a virus scanner does only for a moment.
    for pause in _RETRY_SECONDS:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


@contextmanager
def new_folder(path: Path, last: str) -> Iterator[Path]:
    """Yield a folder to fill, which then becomes `path` in one step.

    A `path` that exists, empty, may be a mount point or someone's working directory. So it is kept, and the finished
    files are moved into it, with the one called `last` at the end.
    """
    from filelock import FileLock

    path = path.resolve()
    existed = path.exists()
    scratch = (path if existed else path.parent) / f".{path.name[:48]}.{secrets.token_hex(4)}.part"
    try:
        with _naming(path):
            (draft := scratch / "draft").mkdir(parents=True)
        with _naming(path), FileLock(scratch / "lock"):
            yield draft
            for file in filter(Path.is_file, draft.rglob("*")):
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
            if existed:
                for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == last):
                    entry.rename(path / entry.name)
            else:
                draft.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def discard_drafts(path: Path) -> None:
    """Delete what `new_folder` left for this path when its process was killed."""
    path = path.resolve()
    pattern = f".{glob.escape(path.name[:48])}.{'[0-9a-f]' * 8}.part"
    for scratch in [*path.glob(pattern), *path.parent.glob(pattern)]:
        if not is_locked(scratch / "lock"):
            shutil.rmtree(scratch, ignore_errors=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def read_files(path: Path) -> dict[str, bytes]:
    """A folder's contents by relative path. A single file is its own only entry, named "."."""
    found = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
    return {each.relative_to(path).as_posix(): each.read_bytes() for each in found}


def copy_files(paths: Iterable[Path], source: Path, destination: Path) -> None:
    """Each to the same place under `destination` that it has under `source`."""
    for path in paths:
        target = destination / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)


class Versioned(Struct):
    """The one field of a stored file that every format has."""

    format: int


def check_format(stored: Versioned, newest: int, what: str, path: Path, advice: str = "Upgrade topotext.") -> None:
    if stored.format > newest:
        cause = f"{path} has format {stored.format}, and this topotext reads up to format {newest}."
        raise InputError(f"{what} from a newer topotext", cause, advice)


@contextmanager
def holding(path: Path, seconds: float, in_use: InputError) -> Iterator[None]:
    """Hold a lock file, or raise `in_use` after this long. The system releases it when the process dies."""
    from filelock import FileLock, Timeout

    try:
        held = FileLock(path).acquire(seconds)
    except Timeout:
        raise in_use from None
    with held:
        yield


def is_locked(path: Path) -> bool:
    """Whether a living process holds this lock file."""
    from filelock import FileLock

    if not path.exists():
        return False
    try:
        # Another reader holds the lock for an instant. The short wait keeps it from counting as a writer.
        with FileLock(path, timeout=0.01, poll_interval=0.004):
            return False
    except TimeoutError:
        return True
    except OSError:
        return False
