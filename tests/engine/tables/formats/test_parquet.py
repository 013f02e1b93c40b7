"""Parquet's times are read alike with and without pandas, which pyarrow would otherwise call on."""

from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest

from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import cell_text
from topotext.engine.tables.open_table import open_table

NOON = 1_740_830_400
LATEST = 2**63 - 1
CASES = [
    (pa.timestamp("ns"), NOON * 10**9, "2025-03-01 12:00:00"),
    (pa.timestamp("ns"), NOON * 10**9 + 123_456_789, "2025-03-01 12:00:00.123456789"),
    (pa.timestamp("ns"), -1, "1969-12-31 23:59:59.999999999"),
    (pa.timestamp("ns", "+05:30"), NOON * 10**9 + 7, "2025-03-01 17:30:00.000000007+05:30"),
    (pa.timestamp("ms", "UTC"), NOON * 10**3, "2025-03-01 12:00:00+00:00"),
    (pa.timestamp("us", "Mars/Olympus"), NOON * 10**6, "2025-03-01 12:00:00+00:00"),
    (pa.timestamp("us", "UTC"), LATEST, "infinity"),
    (pa.timestamp("ns"), -LATEST, "-infinity"),
    (pa.timestamp("us"), 2**62, f"{2**62} (timestamp[us])"),
    (pa.date32(), 2**31 - 1, "infinity"),
    (pa.date32(), 20_148, "2025-03-01"),
    (pa.time64("ns"), 3_600 * 10**9 + 5, "01:00:00.000000005"),
    (pa.duration("ns"), 90 * 10**9 + 5, "0:01:30.000000005"),
    (pa.list_(pa.timestamp("ns")), [1, None], '["1970-01-01 00:00:00.000000001", null]'),
    (
        pa.struct({"at": pa.timestamp("us"), "by": pa.string()}),
        {"at": LATEST, "by": "x"},
        '{"at": "infinity", "by": "x"}',
    ),
    (pa.map_(pa.string(), pa.timestamp("us")), [("due", LATEST)], '[["due", "infinity"]]'),
]


def second_column(tmp_path, column, **written):
    pyarrow.parquet.write_table(
        pa.table({"text": ["a"] * len(column), "at": column}), tmp_path / "a.parquet", **written
    )
    return [cells[1] for _, cells in open_table(tmp_path / "a.parquet", ReadOptions()).scan()]


@pytest.mark.parametrize(("kind", "stored", "text"), CASES, ids=[str(case[0]) for case in CASES])
def test_a_time_reads_as_it_was_stored(tmp_path, kind, stored, text):
    cells = second_column(tmp_path, pa.array([stored, None] * 20, kind))
    assert list(map(cell_text, cells)) == [text, ""] * 20
    assert not type(cells[0]).__module__.startswith("pandas")


@pytest.mark.parametrize("value", [datetime(2025, 3, 1, 9, 5), date(2025, 3, 1), Decimal("1.50"), [{"a": [1]}]])
def test_what_python_can_hold_keeps_its_type(tmp_path, value):
    assert second_column(tmp_path, pa.array([value])) == [value]


def test_sparks_end_of_time(tmp_path):
    column = pa.array([datetime(9999, 12, 31)])
    assert second_column(tmp_path, column, use_deprecated_int96_timestamps=True) == [datetime(9999, 12, 31)]
