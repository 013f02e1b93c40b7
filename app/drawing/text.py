"""Users' text as it may safely be shown: never markup, never a command to the terminal, and fitted to its room."""

from collections.abc import Iterable
from io import StringIO

from rich.console import Console
from rich.text import Text

_MEASURER = Console(file=StringIO())
_CONTROLS = {code: chr(0x2400 + code) for code in range(0x20)} | {0x7F: "␡", ord("\n"): "↵", ord("\t"): " "}
# C1 controls, line separators, direction overrides, and what XML forbids: lone surrogates, U+FFFE and U+FFFF.
_UNSHOWABLE = [
    *range(0x80, 0xA0),
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
    *range(0xD800, 0xE000),
    0xFFFE,
    0xFFFF,
]
_VISIBLE = _CONTROLS | dict.fromkeys(_UNSHOWABLE, "�")


def visible(text: str) -> str:
    """One line, with a visible sign for each control character."""
    return text.translate(_VISIBLE)


def plain(text: str, style: str = "", width: int | None = None) -> Text:
    """`visible` as Rich text, cut to `width` cells with an ellipsis."""
    shown = Text(visible(text if width is None else text[: 8 * width + 8]), style)
    if width is not None:
        shown.truncate(width, overflow="ellipsis")
    return shown


def spread(left: Text, right: Text, width: int) -> Text:
    """One line with a part at each end. The left one gives way."""
    left = left.copy()
    left.truncate(max(1, width - right.cell_len - 2), overflow="ellipsis")
    return Text.assemble(left, " " * max(2, width - left.cell_len - right.cell_len), right)


def padded(text: str, width: int, style: str = "") -> Text:
    """A user's text in exactly `width` cells."""
    shown = plain(text, style, width)
    shown.pad_right(width - shown.cell_len)
    return shown


def paragraph(words: Text, width: int, most_lines: int | None = None) -> list[Text]:
    """Wrapped lines. Where there are too many, the last ends in an ellipsis."""
    lines = list(words.wrap(_MEASURER, max(width, 2), overflow="fold"))
    for line in lines:
        line.rstrip()
    if most_lines and len(lines) > most_lines:
        lines[most_lines - 1 :] = [Text(" ").join(lines[most_lines - 1 : most_lines + 1]).append("…")]
    return [cut(line, width) for line in lines]


def flow(entries: Iterable[Text], width: int) -> list[Text]:
    """Side by side, with a new line for one that does not fit."""
    lines = [Text()]
    for entry in entries:
        if lines[-1] and lines[-1].cell_len + 2 + entry.cell_len > width:
            lines.append(Text())
        lines[-1].append("  " * bool(lines[-1])).append(entry)
    return lines


def cut(line: Text, width: int, pad: bool = False) -> Text:
    if width < 1:
        return Text()
    line.truncate(width, overflow="ellipsis", pad=pad)
    return line
