"""Taking many items a few at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from topotext.engine.records.events import Report

Item = TypeVar("Item")


def chunks(items: Sequence[Item], size: int, report: Report | None = None, task: str = "") -> Iterator[Sequence[Item]]:
    """Before each, `report` is told how many texts are done."""
    for start in range(0, len(items), size):
        if report:
            report(task, start, len(items), "texts")
        yield items[start : start + size]


def bounded_chunks(
    items: Iterable[Item], size: int, characters: int, length: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Each has at most `size` items and, unless it has only one, at most so many `characters` by their `length`."""
    chunk: list[Item] = []
    filled = 0
    for item in items:
        if chunk and filled + length(item) > characters:
            yield chunk
            chunk, filled = [], 0
        chunk.append(item)
        filled += length(item)
        if len(chunk) == size:  # Without waiting for the next, which may be slow to come.
            yield chunk
            chunk, filled = [], 0
    if chunk:
        yield chunk
