"""Which values a known row takes from a file: those that are newer than its own."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

import msgspec
from xxhash import xxh3_64_intdigest

from topotext.engine.projects.additions import Added
from topotext.engine.projects.edit_history import labels_key
from topotext.engine.projects.edit_log import Rename
from topotext.engine.projects.lookup import file_stamp
from topotext.engine.projects.project_rows import Cells, ProjectRows, Stored, Version, cell_hash, cell_labels
from topotext.engine.projects.renames import apply_renames
from topotext.engine.tables.copies import composed
from topotext.engine.tables.dates import DateReader
from topotext.engine.tables.project_table import is_project

_COPYING_SECONDS = 60
"""Files that were saved so close together were copied or unpacked together, in any order."""
_TIME_OF_CHANGE = re.compile("(?<![a-z])(?i:(?:last|date|time)?(?:updat|modif|changed|edited|activity))|Updat|Modif")
"""In a column's name. Another date, such as a deadline, may move either way."""


class RowUpdates:
    """For one file, which has the number `file`. It counts what it does in `done`."""

    def __init__(self, stored: ProjectRows, file: int, source: str, renames: Sequence[Rename], done: Added) -> None:
        self._stored, self._file, self._done = stored, file, done
        self._hash = cache(lambda labels: hash(labels_key(apply_renames(labels, renames))))
        stamp = None if is_project(source) else file_stamp(source)
        self._saved_later = stored.files_saved_after(stamp[1] / 1e9 + _COPYING_SECONDS) if stamp else set()
        self._came_before = False
        self._newest: dict[str, int] = {}
        """By column, the latest file that first gave a row the value that it has in this one."""

    def label_hash(self, cell: object) -> int:
        """Equal for two cells that mean the same labels."""
        return self._hash(cell_labels(cell))

    def survey(self, rows: Iterable[tuple[int, Cells]]) -> None:
        """Learn how new the file is from all its rows, each with its known row's number or 0, before any is taken."""
        content = 0
        for number, cells in rows:
            content = with_row(content, cells)
            versions = [each for row in self._stored.with_number(number) for each in self._stored.versions(row)]
            for name, cell in cells.items() if versions[1:] else ():
                first = next((each for each in versions if each.cells.get(name) == cell), None)
                if first and name not in first.outdated:
                    self._newest[name] = max(self._newest.get(name, 0), first.file)
        self._came_before = content in self._stored.layout.contents

    def take(self, row: Stored, cells: Cells, newest_file: int) -> set[str]:
        """Keep this form of a known row, and return the columns that take its values.

        The row's own time of change says which form is the newer. Without one, a value is outdated if the file
        has the very rows of an earlier one, or was saved before the one that gave the present value, or if the row had
        it until a file replaced it that is newer than `newest_file` and than all that this one has in that column.
        """
        layout, done = self._stored.layout, self._done
        cells = {name: _as_spelt(cell, row.cells.get(name)) for name, cell in cells.items()}
        other = [name for name, cell in cells.items() if row.cells.get(name) != cell]
        if not (other := [name for name in other if name != layout.id_column or name not in row.cells]):
            return set()
        versions, changed, outdated = self._stored.versions(row), {*other} - row.cells.keys(), []
        dated = filter(_TIME_OF_CHANGE.search, other)
        are_earlier = {each for name in dated for each in _is_earlier(cells[name], row.cells.get(name))}
        for name in filter(row.cells.__contains__, other):
            value_of = self.label_hash if name == layout.label_column else cell_hash
            if (value := value_of(cells[name])) == value_of(row.cells[name]):
                continue
            had = [each for each in versions if name in each.cells and name not in each.outdated]
            same = [at for at, each in enumerate(had) if value_of(each.cells[name]) == value]
            was_replaced = same and had[same[-1] + 1].file > max(newest_file, self._newest.get(name, 0))
            is_older = self._came_before or had[-1].file in self._saved_later or was_replaced
            if all(are_earlier) if len(are_earlier) == 1 else is_older:
                outdated.append(name)
            else:
                changed.add(name)
        if changed or all(each.cells != cells for each in versions):
            self._stored.add_version(row, versions, Version(self._file, cells, outdated))
        done.updated += bool(changed)
        done.relabelled += layout.label_column in changed and layout.label_column in row.cells
        done.outdated_rows += [row.number] * bool(outdated)
        return changed


def with_row(content: int, cells: Cells) -> int:
    """The hash of a file's rows, with one more. The order of rows and columns makes no difference."""
    return (content + xxh3_64_intdigest(msgspec.json.encode(cells, order="sorted"))) % 2**64


def _as_spelt(new: object, old: object) -> object:
    """A text keeps the normal form that it first came in, which its place in a split depends on."""
    return old if isinstance(new, str) and isinstance(old, str) and composed(new) == composed(old) else new


def _is_earlier(new: object, old: object) -> set[bool]:
    """Under each order of day and month that reads the two cells as different dates."""
    found = set()
    for read in (DateReader(day_first=True), DateReader(day_first=False)):
        times = [moment.timetuple()[:6] for cell in (new, old) if (moment := read(cell))]
        if len({*times}) == 2:
            found.add(times[0] < times[1])
    return found
