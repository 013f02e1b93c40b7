"""Where topotext keeps things, and how it replaces, locks and versions a file."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from msgspec import Struct

from topotext.engine.errors import InputError

ASSETS = Path(__file__).resolve().parent.parent / "assets"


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
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` whole, or not at all."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


class Versioned(Struct):
    """The one field of a stored file that every format has."""

    format: int


def check_format(stored: Versioned, newest: int, what: str, path: Path, advice: str = "Upgrade topotext.") -> None:
    if stored.format > newest:
        cause = f"{path} has format {stored.format}, and this topotext reads up to format {newest}."
        raise InputError(f"{what} from a newer topotext", cause, advice)


def is_locked(path: Path) -> bool:
    """Whether a living process holds this lock file."""
    from filelock import FileLock

    if not path.exists():
        return False
    try:
        # The short wait outlasts another reader's look, which is not to be taken for a writer.
        with FileLock(path, timeout=0.01, poll_interval=0.004):
            return False
    except TimeoutError:
        return True
    except OSError:
        return False
