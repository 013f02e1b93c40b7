"""Projects: named, growing sets of rows with their labels. Here they are named, found and checked."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import typed_path
from topotext.engine.projects.database import SUFFIX, InUse, Layout, check_structure, damaged, opened, read_rows
from topotext.engine.tables import catalogue, project_table
from topotext.engine.tables.datasets import SAMPLE

_NAME = re.compile(r"\w(?:[\w .-]{0,58}\w)?")
_last_read: dict[str, Layout] = {}


def project_path(name: str) -> Path:
    """The file of the project with this name or path, which need not exist yet."""
    if project_table.is_project(name):
        return typed_path(name).resolve()
    if not _NAME.fullmatch(name) or name == SAMPLE or name in catalogue.names():
        advice = "Use up to 60 letters, digits, spaces, dots and dashes, and not `sample` or a name in the catalogue."
        raise InputError("Invalid project name", f"{name!r} cannot name a project.", advice)
    if name not in project_table.project_paths() and Path(name).exists():
        cause = f"{name} is a file or a folder here, which would win over a project of that name."
        raise InputError("Invalid project name", cause, "Give the project's name first, and choose another.")
    return (project_table.projects_home() / f"{name}{SUFFIX}").resolve()


def free_name(stem: str) -> str:
    """For a new project: that of its first file, less the date or number that the next will not have."""
    stem = re.sub(r"[\W_]+", "-", stem)[:50].rstrip("-0123456789").lstrip("-") or "project"
    taken = {SAMPLE, *catalogue.names(), *map(str.casefold, project_table.project_paths())}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name.casefold() not in taken and not Path(name).exists())


def newest_first() -> list[Path]:
    """Every project's file, even an empty one, the most recently changed first."""
    paths = (path.resolve() for path in project_table.projects_home().glob(f"*{SUFFIX}"))
    return sorted(paths, key=lambda path: -path.stat().st_mtime)


def layouts() -> Iterator[tuple[Path, Layout]]:
    """Of every project that can be read, the most recently changed first."""
    return ((path, layout) for path in newest_first() if (layout := layout_of(str(path))))


def layout_of(source: str) -> Layout | None:
    """None for data that is no project, or cannot be read. While it is locked, the one that was last read."""
    if not project_table.is_project(source):
        return None
    try:
        with opened(Path(source)) as (_, layout):
            _last_read[source] = layout
    except InUse:
        pass
    except TopotextError:
        _last_read.pop(source, None)
    return _last_read.get(source)


def read_whole(path: Path) -> tuple[Layout, int]:
    """Its layout and how many rows it has, once every page and row has been found sound."""
    if path.is_file() and not path.stat().st_size:
        raise damaged(path, "it is empty, since its first add or its copying was cut short")
    with opened(path) as (database, _):
        check_structure(database, path)
    layout, rows, scan = read_rows(path)
    deque(scan(), maxlen=0)
    return layout, rows


def project_with(source: str) -> Path | None:
    """The project that this data has been added to."""
    return next((path for path, layout in layouts() if source in layout.files), None)


def file_stamp(source: str) -> tuple[int, int] | None:
    with suppress(OSError):
        return Path(source).stat().st_size, Path(source).stat().st_mtime_ns
    return None
