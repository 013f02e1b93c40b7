"""The files that an output must not replace by accident."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import replacing
from topotext.engine.presets import read_config
from topotext.engine.projects.edit_log import edited_sources
from topotext.engine.runs.folder import CONTENTS, MANIFEST, SETTINGS, Run
from topotext.engine.runs.store import list_runs
from topotext.engine.tables.project_table import is_project


def why_protected(out: Path, run: Run | None = None) -> str | None:
    """Why `out` should not be replaced, as a sentence. None for a new file, or one such as an earlier output.

    `run` is one that may not be listed, such as an export.
    """
    if not out.is_file():
        return None
    # The mode is looked at too, since the administrator has access to any file.
    if not os.access(out, os.W_OK) or not out.stat().st_mode & stat.S_IWUSR:
        return f"{out} is read-only."
    if is_project(out):
        return f"{out} is a project."
    if out.name in (MANIFEST, *CONTENTS) and Run(out.parent).exists:
        return f"{out} is part of a run."
    for source, use in _sources(run):
        with suppress(OSError):  # It has been moved or deleted since.
            if Path(source).is_absolute() and (out.samefile(source) or _is_example_in(Path(source), out)):
                return f"{out} {use}."
    return None


def check_replaceable(out: Path, force: bool = False, run: Run | None = None) -> None:
    """Refuse to replace a read-only file, or one that a run or a label edit came from."""
    if not force and (cause := why_protected(out, run)):
        raise InputError("Will not replace the file", cause, "Give another path, or --force to replace it.")


def write_output(out: Path, content: bytes, force: bool = False) -> None:
    """Write a file that the user named."""
    if out.is_dir() or not out.parent.is_dir():
        cause = f"{out} is a folder." if out.is_dir() else f"There is no folder {out.parent}."
        raise InputError("Cannot write there", cause, "Give another path.")
    check_replaceable(out, force)
    with replacing(out, is_output=True) as draft:
        draft.write_bytes(content)


def _sources(also: Run | None) -> Iterator[tuple[str, str]]:
    for run, manifest in [*list_runs(), *([(also, also.manifest())] if also else [])]:
        with suppress(TopotextError):
            # As plain values, since the package with the run's model may not be installed.
            values = read_config(run.file(SETTINGS))
            for source in (values.get("data", ""), *values.get("more_data", ()), values.get("unlabelled", "")):
                yield source, f"is data that the run {manifest.name} was trained on"
    for source in edited_sources():
        yield source, "is data that has label edits"


def _is_example_in(folder: Path, out: Path) -> bool:
    """A folder's data is in its subfolders."""
    return folder.resolve() in out.resolve().parent.parents
