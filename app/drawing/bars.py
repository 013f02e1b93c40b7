"""Bars and histograms in eighths of a cell."""

import math

_EIGHTHS = " ▏▎▍▌▋▊▉"


def bar(fraction: float, width: int) -> str:
    """Exactly `width` cells, filled from the left."""
    width = max(width, 0)
    filled = 0.0 if math.isnan(fraction) else min(max(fraction, 0.0), 1.0)
    whole, part = divmod(round(filled * width * 8), 8)
    return ("█" * whole + _EIGHTHS[part].strip()).ljust(width)
