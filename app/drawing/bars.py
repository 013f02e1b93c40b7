"""Bars and histograms, in fractions of a cell."""

import math
from collections.abc import Sequence

from rich.text import Text

from topotext.app.drawing.palette import Palette

_EIGHTHS = " ▏▎▍▌▋▊▉"
RISING = " ▁▂▃▄▅▆▇█"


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
    return ["".join(RISING[min(max(each - 8 * row, 0), 8)] for each in eighths) for row in reversed(range(height))]


def thin_bar(fraction: float, width: int) -> str:
    """Exactly `width` cells, in halves. Unlike blocks, these stay apart on neighbouring rows."""
    whole, half = divmod(round(2 * width * min(max(fraction, 0), 1)), 2)
    return ("━" * whole + "╸" * half).ljust(width)


def rule(fraction: float, width: int, colour: str) -> Text:
    """A thin bar for a table's cell, which is padded by its table."""
    return Text(thin_bar(fraction, width).rstrip() if fraction > 0 else "", colour)
