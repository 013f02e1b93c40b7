"""For offering a project without naming one: finding the data that a file may belong with, and joining the two."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict, replace

from topotext.engine import preferences
from topotext.engine.errors import TopotextError
from topotext.engine.labelling.editing import as_seen
from topotext.engine.projects.adding import add_files
from topotext.engine.projects.additions import Added, Undone, undo_add
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.lookup import (
    file_stamp,
    free_name,
    layout_of,
    layouts,
    project_path,
    project_with,
)
from topotext.engine.records.events import Report
from topotext.engine.runs.store import list_runs
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.tables.columns import find_text_columns, has_columns, is_label_name
from topotext.engine.tables.datasets import locate
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.project_table import is_project


def find_related_data(file: str, asked: bool = False) -> str | None:
    """The project that has this file, or else the latest data with edits or runs whose columns are the same.

    Either may have further columns. Where the user has `asked`, it is enough that they share half.
    """
    if home := project_with(file):
        return str(home)
    trained = set()
    for run, _ in list_runs():
        with suppress(TopotextError):
            trained.add(run.settings().data)
    for source in dict.fromkeys([*preferences.load_preferences().files, *(str(path) for path, _ in layouts())]):
        with suppress(TopotextError, OSError):
            if source != file and (is_project(source) or source in trained or not LabelEdits(source).is_empty):
                earlier = open_table(locate(source), options := as_seen(source))
                columns = [earlier.columns[index] for index in find_text_columns(earlier, options)]
                table = open_table(locate(file), as_seen(file))
                shared = {column for column in earlier.columns if has_columns(table, [column])}
                lacking = {*earlier.columns} - shared - {*options.label_columns}
                is_nested = len(shared) == len(table.columns) or all(map(is_label_name, lacking))
                shares_half = 2 * len(shared) >= min(len(earlier.columns), len(table.columns))
                if {*columns} & shared and (is_nested or (asked and shares_half)):
                    return str(project_with(source) or source)
    return None


def is_added(file: str, source: str) -> bool:
    """Whether the source is a project that has the file as it is now."""
    added = (layout := layout_of(source)) and layout.files.get(file)
    return bool(added and added.stamp == file_stamp(file))


def join(
    source: str, files: Sequence[str], options: ReadOptions | None, report: Report | None = None, dry_run: bool = False
) -> Added:
    """Add files to some data. Where that is no project yet, it becomes one, and is listed in its files' place.

    `options` say how `source` is read.
    """
    home = Path(source) if is_project(source) else project_with(source)
    added = [*[source] * (not is_project(source) and not (home and is_added(source, str(home)))), *files]
    path = home or project_path(free_name(Path(source).stem))

    def usual(file: str) -> ReadOptions:
        return as_seen(file, options) if options and file == source else as_seen(file)

    done = add_files(path, list(dict.fromkeys(added)), ReadOptions(), usual, report, dry_run)
    if not dry_run:
        for file in added:
            preferences.forget_file(file)
        preferences.remember_file(done.project)
    return done


def undo_join(project: str) -> Undone:
    """Take back the last add. Its files are listed on their own again, unless an earlier add has them too."""
    done, layout = undo_add(Path(project)), layout_of(project)
    if not layout:
        preferences.forget_file(project)
    for file in done.files:
        if not (layout and file in layout.files) and Path(file).is_absolute() and Path(file).exists():
            preferences.remember_file(file)
    return done


def on_project(settings: Settings, project: str) -> Settings:
    """The same training, on the project that has its files. That knows how they were read."""
    if settings.data == project:
        return settings
    reading = asdict(ReadOptions(multi_label=settings.multi_label))
    return replace(settings, data=project, more_data=(), **reading)
