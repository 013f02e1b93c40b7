"""A dataset's groups after what a person has split, merged, dropped and chosen to ignore."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from topotext.engine.errors import TopotextError
from topotext.engine.labelling.groups import Grouping, as_records, distinct_texts, group_texts
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.records.groups import Group
from topotext.engine.records.label_queue import GroupChange
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.tables.cells import cell_text
from topotext.engine.tables.columns import column_index, find_text_columns
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.datasets import locate
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.row_parser import row_text

ReadColumn = Callable[[str, Sequence[str]], list[str]]
"""From a column's name and some texts to its value for each."""


def group_rows(
    rows: Sequence[Row],
    settings: Settings,
    count: int | None = None,
    report: Report | None = None,
    changes: Sequence[GroupChange] = (),
) -> tuple[list[Group], list[str]]:
    """The groups of a file's rows as the Label screen lists them, and any notices. Blank rows are in none."""
    copies = distinct_texts(rows)
    texts = [rows[indices[0]].text for indices in copies]
    grouping, notices = group_texts(texts, settings, count, report)
    read_column = partial(column_values, settings.data, settings.read_options())
    for change in standing(changes):
        grouping = changed(grouping, change, texts, read_column)
    return as_records(grouping, rows, copies), notices


def standing(changes: Sequence[GroupChange]) -> Sequence[GroupChange]:
    """From the last that made the groups afresh."""
    return changes[max((at for at, change in enumerate(changes) if change.action == "ignore"), default=0) :]


def ignoring(changes: Sequence[GroupChange]) -> GroupChange:
    """What is ignored after these."""
    return next((change for change in reversed(changes) if change.action == "ignore"), GroupChange("ignore"))


def changed(grouping: Grouping, change: GroupChange, texts: Sequence[str], read_column: ReadColumn) -> Grouping:
    """A change is passed over where its text or column has left the file, or its text is in a dropped group."""
    grouping = grouping.copy()
    if change.action == "ignore":
        columns = []
        for name in change.columns:
            with suppress(TopotextError, OSError):
                columns.append(read_column(name, texts[: grouping.encoded]))
        grouping.ignore(change.words, columns)
        return grouping
    indices = {plain_form(text): index for index, text in enumerate(texts)}
    found = [grouping.group_of(indices.get(plain_form(text), -1)) for text in change.texts]
    if None not in found:
        getattr(grouping, change.action)(*found)
    return grouping


def column_values(data: str, options: ReadOptions, column: str, texts: Sequence[str]) -> list[str]:
    """A text has the value of its first row."""
    table, values = open_table(locate(data), options), dict.fromkeys(texts, "")
    index, text_columns, wanted = (
        column_index(table, column, "--ignore-column"),
        find_text_columns(table, options),
        set(texts),
    )
    for line, cells in table.scan() if wanted else ():
        if (text := row_text(table, line, cells, text_columns).strip()) in wanted:
            values[text] = cell_text(cells[index]).strip()
            wanted.remove(text)
    return list(values.values())
