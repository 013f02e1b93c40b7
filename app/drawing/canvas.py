"""A grid of terminal cells that remembers what each one shows."""

from itertools import groupby
from typing import Any

from rich.cells import cell_len
from rich.text import Text

BRAILLE = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
"""The bit of each dot in a cell, by its row and its column."""


class Canvas:
    """Whatever falls outside it is left out."""

    def __init__(self, width: int, height: int) -> None:
        self.width = width
        self._glyphs = [[" "] * width for _ in range(height)]
        self._styles = [[""] * width for _ in range(height)]
        self._owners: list[list[Any]] = [[None] * width for _ in range(height)]

    def glyph(self, x: int, y: int) -> str:
        return self._glyphs[y][x] if 0 <= x < self.width else ""

    def owner(self, x: int, y: int) -> Any:
        return self._owners[y][x] if 0 <= x < self.width else None

    def stroke(self, x: int, y: int, glyphs: str, style: str, owner: Any = None) -> None:
        """Glyphs of one cell each, which later ones may cross."""
        for column, glyph in enumerate(glyphs, x):
            if 0 <= column < self.width:
                self._set(column, y, glyph, style, owner)

    def write(self, x: int, y: int, words: str, style: str, owner: Any = None) -> None:
        """Text in any script, kept in one piece."""
        width = cell_len(words)
        if x >= 0 and x + width <= self.width:
            for column in range(x, x + width):
                self._set(column, y, "", style, owner)
            if width:
                self._glyphs[y][x] = words

    def line(self, y: int) -> Text:
        line = Text()
        for style, cells in groupby(zip(self._styles[y], self._glyphs[y], strict=True), key=lambda cell: cell[0]):
            line.append("".join(glyph for _, glyph in cells), style)
        return line

    def _set(self, x: int, y: int, glyph: str, style: str, owner: Any) -> None:
        glyphs = self._glyphs[y]
        start, end = x, x + 1
        while start and not glyphs[start]:
            start -= 1
        while end < self.width and not glyphs[end]:
            end += 1
        if end - start > 1 and glyph:  # Part of a word is no use, and would shift the rest of the line.
            glyphs[start:end] = " " * (end - start)
        glyphs[x], self._styles[y][x], self._owners[y][x] = glyph, style, owner
