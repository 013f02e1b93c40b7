"""Bars and histograms in eighths of a cell."""

import math
from collections.abc import Sequence

from rich.text import Text

from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain

_EIGHTHS = " ▏▎▍▌▋▊▉"
_RISING = " ▁▂▃▄▅▆▇█"


def bar(fraction: float, width: int) -> str:
    """Exactly `width` cells, filled from the left."""
    width = max(width, 0)
    filled = 0.0 if math.isnan(fraction) else min(max(fraction, 0.0), 1.0)
    whole, part = divmod(round(filled * width * 8), 8)
    return ("█" * whole + _EIGHTHS[part].strip()).ljust(width)


def slab(fraction: float, width: int) -> str:
    """A bar for a stack of them, low enough to leave a gap between neighbours. Any share above zero shows."""
    return ("▆" * math.ceil(fraction * width)).ljust(width)


def track(fraction: float, width: int, palette: Palette) -> Text:
    """A thin progress bar on its track."""
    done = len(bar(fraction, width).rstrip())
    return Text.assemble(("━" * done, palette.primary), ("━" * (width - done), palette.faint))


def columns(counts: Sequence[int], height: int) -> list[str]:
    """A column for each count, as rows from the top. Any count above zero shows."""
    tallest = max(counts, default=0) or 1
    eighths = [math.ceil(8 * height * count / tallest) for count in counts]
    return ["".join(_RISING[min(max(each - 8 * row, 0), 8)] for each in eighths) for row in reversed(range(height))]


def padded(text: str, width: int, style: str = "") -> Text:
    """A user's text in exactly `width` cells, to stand beside a bar."""
    shown = plain(text, style, width)
    shown.pad_right(width - shown.cell_len)
    return shown
