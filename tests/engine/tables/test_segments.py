from datetime import date, datetime

import pytest

from topotext.engine.errors import InputError
from topotext.engine.records.counts import By
from topotext.engine.tables.dates import DateReader
from topotext.engine.tables.segments import divide


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2018-07-31", date(2018, 7, 31)),
        ("31-Jul-18", date(2018, 7, 31)),
        ("July 31st, 2018", date(2018, 7, 31)),
        ("31.07.2018 08:05", datetime(2018, 7, 31, 8, 5)),
        ("2018-07-31T23:30:05.25-07:00", datetime(2018, 7, 31, 23, 30, 5, 250_000)),
        ("2018-07-31T23:30:05Z", datetime(2018, 7, 31, 23, 30, 5)),
        ("31/Jul/18 12:45 AM", datetime(2018, 7, 31, 0, 45)),
        ("Tue, 31 Jul 2018 20:19:24 +0000", datetime(2018, 7, 31, 20, 19, 24)),
        ("Tue Jul 31 20:19:24 +0000 2018", datetime(2018, 7, 31, 20, 19, 24)),
        *((cell, None) for cell in ("", None, 5, "20180731", "1.2.10", "2018-02-30", "2018-07-31 25:00", "next week")),
    ],
)
def test_the_usual_forms_of_a_date_are_read_as_they_are_written(cell, expected):
    assert DateReader()(cell) == expected


def test_the_column_decides_whether_the_day_comes_first_and_nothing_is_guessed():
    def months(*cells, format=None):
        segments = divide(cells, By("sent", "month", format))
        return segments.names, len(segments.notices)

    assert months("01/02/2024", "13/02/2024") == (["2024-02"], 0)
    assert months("01/02/2024", "01/13/2024") == (["2024-01"], 0)
    with pytest.raises(InputError, match="day or the month first"):
        months("01/02/2024", "01/03/2024")
    assert months("01/02/2024 9:30", "01/03/2024", format="month-first") == (["2024-01"], 0)
    assert months("01.02.2024", "01.03.2024") == (["2024-02", "2024-03"], 0)
    assert months("01/02/2024", "01/03/2024", format="%d/%m/%Y") == (["2024-02", "2024-03"], 0)
    assert months(1533000000, "1533000000000", format="unix") == (["2018-07"], 0)


def test_rows_with_no_date_are_a_segment_of_their_own_and_weeks_start_on_monday():
    segments = divide(["2024-01-07", "", "2024-01-08", "soon", date(2024, 1, 1)], By("sent", "week"))
    assert (segments.names, segments.of_rows) == (["2024-01-01", "2024-01-08", "(no date)"], [0, 2, 1, 2, 0])
    assert "2 rows (1 cannot be read, such as “soon”)" in segments.notices[0]
    with pytest.raises(InputError, match="No cell"):
        divide(["soon"], By("sent", "day"))


def test_numbers_are_in_their_order_and_very_many_values_end_in_one_segment():
    assert divide([10, "2", 2.0, " ", 1], By("stars")).names == ["1", "2", "10", "(blank)"]
    segments = divide([f"id {number}" for number in range(500)] + ["id 499"], By("id"))
    assert (segments.names[0], segments.names[-1], segments.of_rows.count(59)) == ("id 499", "(441 other values)", 441)
