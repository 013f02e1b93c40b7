"""Counts and lists as they read in a message."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(items: Sequence[object], most: int = 8, conjunction: str = "and") -> str:
    """`a, b and c`, cut short after `most` items."""
    shown = [str(item) for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return f" {conjunction} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(text: str, most: int = 40) -> str:
    """The start of someone's text, on one line."""
    text = " ".join(text[: 10 * most].split())
    return f"“{text}”" if len(text) <= most else f"“{text[: most - 1]}…”"


def at_rows(lines: Sequence[int]) -> str:
    return f"{'row' if len(lines) == 1 else 'rows'} {listing(lines, 6)}"


def counted_rows(lines: Sequence[int]) -> str:
    """`row 4`, or `2 rows (4 and 9)`."""
    return at_rows(lines) if len(lines) == 1 else f"{counted(len(lines), 'row')} ({listing(lines, 6)})"
