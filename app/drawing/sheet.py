"""A drawing in three parts, so that a small pane can scroll its middle."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from io import StringIO
from typing import Any

from rich.console import Console
from rich.text import Text

_MEASURER = Console(file=StringIO())


@dataclass(frozen=True, eq=False)
class Sheet:
    """Its rows are drawn when they are asked for, so a page of text costs only what is in view."""

    head: Sequence[Text] = ()
    keys: Sequence[Any] = ()
    """What each row stands for."""
    row: Callable[[int], Text] = lambda number: Text()
    foot: Sequence[Text] = ()

    def lines(self, most_rows: int | None = None) -> Iterator[Text]:
        yield from self.head
        yield from map(self.row, range(len(self.keys))[:most_rows])
        yield from self.foot


def paragraph(words: Text, width: int, most_lines: int | None = None) -> list[Text]:
    """Wrapped lines. Where there are too many, the last ends in an ellipsis."""
    lines = list(words.wrap(_MEASURER, max(width, 2), overflow="fold"))
    for line in lines:
        line.rstrip()
    if most_lines and len(lines) > most_lines:
        lines[most_lines - 1 :] = [Text(" ").join(lines[most_lines - 1 : most_lines + 1]).append("…")]
    return [cut(line, width) for line in lines]


def remark(words: str, width: int, style: str) -> Sheet:
    """A sheet that only says something."""
    return Sheet(paragraph(Text(words, style), width))


def cut(line: Text, width: int, pad: bool = False) -> Text:
    if width < 1:
        return Text()
    line.truncate(width, overflow="ellipsis", pad=pad)
    return line
