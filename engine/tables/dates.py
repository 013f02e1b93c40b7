"""Dates in a table's cells, as they are written there: a time zone moves none to another day."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

from topotext.engine.records.counts import Period
from topotext.engine.tables.cells import cell_text

UNIX = "unix"
ORDERS = DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_LONGEST = 60
_TIME = re.compile(
    r"(?:T|\b)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:\s*([AaPp])\.?[Mm]\.?)?"
    r"\s*(?:Z|[A-Z]{3,4}\b)?\s*(?:[+-]\d\d?(?::?\d\d)?\b)?"
)
_FILLER = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bat\b", re.IGNORECASE)
_DOTTED = re.compile(r"\d\. ?\d\d?\. ?\d")
"""Wherever dates are written so, the day comes first."""
_FORMATS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")


class DateReader(NamedTuple):
    day_first: bool = True
    is_ambiguous: bool = False
    """Whether day and month could change places throughout the column."""
    format: str | None = None
    """That of `strptime`, or `UNIX`. Without one, the usual forms are read."""

    @classmethod
    def fit(cls, cells: Iterable[Any], format: str | None = None) -> Self:
        """With the order of day and month that reads more of the cells. `format` may also be one of `ORDERS`."""
        if format:
            return cls(format == DAY_FIRST) if format in ORDERS else cls(format=format)
        days = {_TIME.sub(" ", cell) for cell in cells if isinstance(cell, str) and len(cell) <= _LONGEST}
        one, other = ([each for day in days if (each := _day(day, first))] for first in (True, False))
        if len(one) != len(other) or one == other:
            return cls(len(one) >= len(other))
        return cls(is_ambiguous=not all(map(_DOTTED.search, filter(partial(_day, day_first=True), days))))

    def __call__(self, cell: Any) -> date | None:
        """A `datetime` where the cell has a time of day."""
        if isinstance(cell, date):
            return cell.replace(tzinfo=None) if isinstance(cell, datetime) else cell
        if len(text := cell_text(cell).strip()) > _LONGEST:
            return None
        with suppress(ValueError, OverflowError, OSError, re.error):
            if self.format == UNIX:
                seconds = float(text)
                return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC).replace(tzinfo=None)
            if self.format:
                return datetime.strptime(text, self.format).replace(tzinfo=None)
            day, clock = _day(_TIME.sub(" ", text), self.day_first), _TIME.search(text)
            return datetime.combine(day, _time(clock)) if day and clock else day
        return None


def are_dates(cells: Sequence[Any]) -> bool:
    """Whether most of those that are not blank are."""
    filled, read = [cell for cell in cells if cell_text(cell).strip()], DateReader.fit(cells)
    return 2 * sum(read(cell) is not None for cell in filled) > len(filled)


def period_start(moment: date, every: Period) -> date:
    """A week starts on Monday."""
    day = date(moment.year, moment.month, 1 if every == "month" else moment.day)
    return day - timedelta(day.weekday() * (every == "week"))


@lru_cache(maxsize=20_000)
def _day(text: str, day_first: bool) -> date | None:
    parts = re.findall(r"[^\W_]+", _FILLER.sub(" ", text))
    if len(parts) != 3:
        return None
    # `1.2.10` is more often a version than a date, so a short year needs slashes or the month's name.
    order = "%d %m" if day_first else "%m %d"
    formats = (*_FORMATS, f"{order} %Y", *[f"{order} %y"] * ("/" in text))
    for format in formats:
        for spelt in (format, format.replace("%b", "%B"))[: 1 + ("%b" in format)]:
            with suppress(ValueError):
                return datetime.strptime(" ".join(parts).replace("Sept ", "Sep "), spelt).date()
    return None


def _time(clock: re.Match[str]) -> time:
    hour, minute, second = (int(each or 0) for each in clock.groups()[:3])
    hour = hour % 12 + 12 * (clock[5] in "Pp") if clock[5] else hour
    return time(hour, minute, second, int((clock[4] or "")[:6].ljust(6, "0")))
