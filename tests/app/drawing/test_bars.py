import math

import pytest

from topotext.app.drawing.bars import bar, columns
from topotext.app.drawing.text import padded


@pytest.mark.parametrize(
    ("fraction", "drawn"), [(0, "    "), (3 / 8, "█▌  "), (1, "████"), (7, "████"), (-1, "    "), (math.nan, "    ")]
)
def test_a_bar_fills_eighths_of_its_width(fraction, drawn):
    assert bar(fraction, 4) == drawn


def test_the_smallest_column_still_shows():
    assert columns([1000, 750, 1, 0], 2) == ["█▄  ", "██▁ "]


def test_padding_counts_cells_and_not_characters():
    assert [padded(text, 5).plain for text in ("表a", "abcdefg")] == ["表a  ", "abcd…"]
