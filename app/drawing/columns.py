"""A table drawn line by line, so that a long one costs only the lines in view."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from rich.cells import cell_len
from rich.text import Text

from topotext.app.drawing.text import visible

Item = TypeVar("Item")
_GAP = 2


@dataclass(frozen=True)
class Column(Generic[Item]):
    title: str
    width: int
    """0 takes a share of what the other columns leave."""
    draw: Callable[[Item, int], Text]
    """From an item and the column's width."""
    right: bool = False
    needs: int = 0
    """The narrowest table that has room for it."""


class Columns(Generic[Item]):
    def __init__(self, columns: Sequence[Column[Item]], width: int) -> None:
        kept = [column for column in columns if column.needs <= width]
        spare = width - sum(column.width for column in kept) - _GAP * (len(kept) - 1)
        share = max(spare // max(sum(not column.width for column in kept), 1), 1)
        self._columns = [(column, column.width or share) for column in kept]

    def heading(self, style: str) -> Text:
        return self._joined(Text(column.title, style) for column, _ in self._columns)

    def line(self, item: Item) -> Text:
        return self._joined(column.draw(item, width) for column, width in self._columns)

    def _joined(self, cells: Iterable[Text]) -> Text:
        line = Text(no_wrap=True, overflow="crop")
        for cell, (column, width) in zip(cells, self._columns, strict=True):
            cell.truncate(width, overflow="ellipsis")
            padding = " " * (width - cell.cell_len)
            line.append(" " * _GAP if line else "")
            line.append_text(Text.assemble(padding, cell) if column.right else Text.assemble(cell, padding))
        return line


def both_ends(items: Sequence[Item], height: int) -> tuple[Sequence[Item], int, Sequence[Item]]:
    """The first, how many are left out, and the last. Where not all fit, a line stands in for those in the middle."""
    if len(items) <= height or height < 3:
        return items[:height], 0, ()
    return items[: height // 2], len(items) - height + 1, items[-((height - 1) // 2) :]


def widest(names: Iterable[str], least: int, most: int) -> int:
    return max(least, min(most, max((cell_len(visible(name[:most])) for name in names), default=0)))
