"""Numbers as people read them."""

import time
from collections.abc import Iterable

from topotext.engine.records.events import Progress


def percent(fraction: float | None, decimals: int = 1) -> str:
    return "–" if fraction is None else f"{100 * fraction:.{decimals}f} %"


def percent_range(ends: Iterable[float], decimals: int = 0) -> str:
    """Without the sign, as it stands beside a percentage."""
    return "–".join(f"{100 * end:.{decimals}f}" for end in ends)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def rough_range(least: float, most: float) -> str:
    """Of seconds, to one significant digit."""
    unit, length = ("h", 3_600) if least >= 2_700 else ("min", 60) if least >= 45 else ("s", 1)
    low, high = (float(f"{max(1, round(end / length)):.1g}") for end in (least, most))
    return f"{low:,.0f}–{high:,.0f} {unit}"


def roughly(seconds: float) -> str:
    """To two significant digits."""
    unit, length = ("h", 3_600) if seconds >= 5_400 else ("min", 60) if seconds >= 90 else ("s", 1)
    return f"{float(f'{max(1, round(seconds / length)):.2g}'):,.0f} {unit}"


def size(count: float) -> str:
    """Bytes, in decimal units."""
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.0f} MB" if count >= 1e7 else f"{count / 1e6:.1f} MB"


def amount(progress: Progress) -> str:
    if progress.unit == "bytes":
        return f"{size(progress.done)} of {size(progress.total)}"
    return f"{progress.done:,}{f' of {progress.total:,}' if progress.total else ''} {progress.unit}"


def date_and_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def age(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"
