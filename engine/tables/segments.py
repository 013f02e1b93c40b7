"""Dividing a table's rows by a column's values, or by its dates."""

from collections import Counter
from collections.abc import Container, Sequence
from datetime import date
from typing import Any, NamedTuple, get_args

from topotext.engine.errors import InputError
from topotext.engine.records.counts import By, Period
from topotext.engine.tables.cells import cell_text, storable
from topotext.engine.tables.columns import column_index
from topotext.engine.tables.dates import ORDERS, UNIX, DateReader, are_dates, period_start
from topotext.engine.tables.table import Table
from topotext.engine.wording import counted, listing, quoted

MOST_VALUES = 60
MOST_PERIODS = 1_000
BLANK, NO_DATE = "(blank)", "(no date)"


class Segments(NamedTuple):
    names: list[str]
    of_rows: list[int]
    starts: list[date]
    """Of the first segments, where they are periods. The one after them has the rows with no date."""
    notices: list[str]


def date_columns(table: Table) -> list[str]:
    head = table.head()
    return [name for at, name in enumerate(table.columns) if are_dates([cells[at] for cells in head])]


def possible_divisions(table: Table, but: Container[object]) -> list[By]:
    """Where a column's dates could have the day or the month first, it is offered in both ways."""
    dated, found = date_columns(table), list[By]()
    for at, name in enumerate(table.columns):
        if name in dated and name not in but:
            parts = table.head(), (cells for _, cells in table.scan())  # The first rows usually settle it.
            is_ambiguous = all(DateReader.fit(cells[at] for cells in part).is_ambiguous for part in parts)
            orders = ORDERS if is_ambiguous else [None]
            found += [By(name, every, order) for order in orders for every in reversed(get_args(Period))]
        elif name not in but:
            found.append(By(name))
    return found


def choose_columns(table: Table, names: Sequence[str], every: Period | None, date_format: str | None) -> list[By]:
    """`every` is for those of the named columns that hold dates, or else for the table's only one that does."""
    columns = list(dict.fromkeys(table.columns[column_index(table, name, "--by")] for name in names))
    if not every:
        if date_format:
            raise InputError("No period", "--date-format says how to read the dates for --every.", "Add --every month.")
        return [By(name) for name in columns]
    head, usual = table.head(), date_columns(table)

    def fits(name: str) -> bool:
        read, at = DateReader.fit((), date_format), table.columns.index(name)
        return any(read(cells[at]) for cells in head) if date_format else name in usual

    # Any small number is a Unix time, so the last column that was named is the one.
    dated = columns[-1:] if date_format == UNIX else [name for name in columns if fits(name)]
    if not dated and len(dated := [name for name in table.columns if date_format != UNIX and fits(name)]) != 1:
        found = f"has dates in {listing([*map(quoted, dated)])}" if dated else "has no column of dates in a known form"
        how = " Say how it is written, as in --date-format %d.%m.%y." * bool(columns or not dated)
        advice = f"Name the column with --by.{how}"
        raise InputError("Which column holds the date?", f"{table.name} {found}.", advice)
    return [By(name, every, date_format) if name in dated else By(name) for name in dict.fromkeys([*columns, *dated])]


def divide(cells: Sequence[Any], by: By) -> Segments:
    return _by_period(cells, by, by.every) if by.every else _by_value(cells, by.column)


def _by_value(cells: Sequence[Any], column: str) -> Segments:
    values = [storable(cell_text(cell)).strip() or BLANK for cell in cells]
    sizes, notices = Counter(values), []
    names = [value for value, _ in sizes.most_common(MOST_VALUES - (len(sizes) > MOST_VALUES))]
    names.sort(key=lambda name: name == BLANK)
    if 2 * sum(name.lstrip("-")[:1].isdigit() for name in names) > len(names):
        names.sort(key=_natural_order)
    numbers = {name: number for number, name in enumerate(names)}
    if others := len(sizes) - len(names):
        notices.append(
            f"{quoted(column)} has {len(sizes):,} values. The {len(names)} commonest are shown, and the rest as one."
        )
        names.append(f"({others:,} other values)")
    return Segments(names, [numbers.get(value, len(numbers)) for value in values], [], notices)


def _natural_order(name: str) -> tuple[bool, float, str]:
    try:
        return False, float(name.replace(",", ".")), name
    except ValueError:
        return name == BLANK, float("inf"), name


def _by_period(cells: Sequence[Any], by: By, every: Period) -> Segments:
    read, column = DateReader.fit(cells, by.date_format), quoted(by.column)
    if read.is_ambiguous:
        cause = f"Every date of {column} could have the day or the month first."
        raise InputError("Which comes first?", cause, f"Give --date-format {' or '.join(ORDERS)}.")
    periods = [moment and period_start(moment, every) for moment in (read(cell) for cell in cells)]
    starts, notices = sorted(filter(None, set(periods))), []
    unread = [text for cell, at in zip(cells, periods, strict=True) if not at and (text := cell_text(cell).strip())]
    if not starts:
        cause = f"No cell of {column} can be read as a date" + (f", such as {quoted(unread[0])}." if unread else ".")
        raise InputError("No dates", cause, "Say how they are written, as in --date-format %d.%m.%y.")
    if len(starts) > MOST_PERIODS:
        cause = f"The dates of {column} fall in {len(starts):,} {every}s, and at most {MOST_PERIODS:,} are counted."
        raise InputError("Too many periods", cause, "Choose a longer period.")
    names = [start.isoformat()[: 7 if every == "month" else None] for start in starts]
    if missing := periods.count(None):
        example = f" ({len(unread):,} cannot be read, such as {quoted(unread[0])})" if unread else ""
        notices.append(f"{column} has no date for {counted(missing, 'row')}{example}, listed as {NO_DATE}.")
        names.append(NO_DATE)
    numbers: dict[date | None, int] = {start: number for number, start in enumerate(starts)}
    return Segments(names, [numbers.get(period, len(starts)) for period in periods], starts, notices)
