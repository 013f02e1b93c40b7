"""Arrow's columns as Python's values.

pyarrow converts nanoseconds only through pandas, and raises on an infinite date or an unknown zone. So times are taken
as the integers that they are stored as, and converted here. One that Python cannot hold becomes text.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache, partial
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow
from pyarrow import DataType, types

Convert = Callable[[Any], Any]

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH = datetime(1970, 1, 1)


def python_values(column: pyarrow.Array) -> list[Any]:
    stored, convert = _conversion(column.type)
    return column.to_pylist() if stored == column.type else list(map(convert, column.view(stored).to_pylist()))


@cache
def _conversion(kind: DataType) -> tuple[DataType, Convert]:
    """The type with integers in place of its times, and what turns a value of that type into the cell."""
    stored, convert = kind, lambda value: value
    if types.is_temporal(kind) and not types.is_interval(kind):
        stored, convert = pyarrow.int32() if kind.bit_width == 32 else pyarrow.int64(), partial(_time, kind)
    elif types.is_struct(kind):
        fields = {field: _conversion(field.type) for field in kind}
        stored = pyarrow.struct([field.with_type(inner) for field, (inner, _) in fields.items()])

        def convert(value: Any) -> Any:
            return {field.name: each(value[field.name]) for field, (_, each) in fields.items()}

    elif types.is_map(kind):
        (key_type, key), (item_type, item) = _conversion(kind.key_type), _conversion(kind.item_type)
        stored = pyarrow.map_(kind.key_field.with_type(key_type), kind.item_field.with_type(item_type))

        def convert(value: Any) -> Any:
            return [(key(name), item(each)) for name, each in value]

    elif types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        item_type, item = _conversion(kind.value_type)
        field = kind.value_field.with_type(item_type)
        size = getattr(kind, "list_size", -1)
        stored = pyarrow.large_list(field) if types.is_large_list(kind) else pyarrow.list_(field, size)

        def convert(value: Any) -> Any:
            return list(map(item, value))

    return stored, lambda value: None if value is None else convert(value)


def _time(kind: DataType, count: int) -> Any:
    if abs(count) >= (1 << kind.bit_width - 1) - 1:  # As DuckDB and PostgreSQL store it.
        return "infinity" if count > 0 else "-infinity"
    unit = 86_400 * 10**9 if types.is_date32(kind) else _NANOSECONDS[getattr(kind, "unit", "ms")]
    microseconds, nanoseconds = divmod(count * unit, 1_000)
    try:
        span = timedelta(microseconds=microseconds)
        moment = _EPOCH if types.is_duration(kind) else _EPOCH + span
        if getattr(kind, "tz", None):
            moment = moment.replace(tzinfo=UTC).astimezone(_zone(kind.tz))
    except OverflowError:
        return f"{count} ({kind})"
    if types.is_date(kind):
        return date(moment.year, moment.month, moment.day)
    value: Any = span if types.is_duration(kind) else moment.time() if types.is_time(kind) else moment
    if not nanoseconds:
        return value
    # With one microsecond or more, the fraction is printed, and has six digits.
    whole, _, rest = str(value if microseconds % 10**6 else _with_fraction(value)).partition(".")
    return f"{whole}.{microseconds % 10**6:06}{nanoseconds:03}{rest[6:]}"


def _with_fraction(value: Any) -> Any:
    return value + timedelta(microseconds=1) if isinstance(value, timedelta) else value.replace(microsecond=1)


@cache
def _zone(name: str) -> tzinfo:
    """An offset or a name. In a zone that this machine does not know, the same instant is given in UTC."""
    with suppress(ValueError):
        return datetime.strptime(name, "%z").tzinfo or UTC
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(name)
    return UTC
