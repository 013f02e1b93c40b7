"""A chat log as WhatsApp exports it: a time and a sender before each message, which may have several lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from topotext.engine import limits
from topotext.engine.records.datasets import Finding
from topotext.engine.tables.decoding import count_lines, lines_of
from topotext.engine.tables.findings import ROWS_NAMED
from topotext.engine.tables.table import Record, Table
from topotext.engine.wording import counted_rows

_MARKS = "\u200e\u200f"
"""They set the direction of writing, and phones scatter them through a date."""
_DAY = rf"\d{{1,4}}(?:[{_MARKS}]?[-/.] ?\d{{1,4}}){{2}}\.?"
_HALF_DAY = r"(?:[^\W\d]{1,6}\.?\s?){1,2}"
_CLOCK = rf"(?:{_HALF_DAY})?\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?{_HALF_DAY})?"
_TIME = rf"{_DAY}[,،]?\s(?:à\s)?{_CLOCK}|{_CLOCK},\s{_DAY}"
_START = re.compile(
    rf"[{_MARKS}]*(?P<bracket>\[)?(?P<date>{_TIME})(?(bracket)\]:?|\s[-–])\s(?:(?P<sender>[^:\n\"“]{{1,60}}):(?:\s|$))?"
)
_PLACEHOLDER = re.compile(r"<[^<>\n]{1,60}>|\u200e.{1,200}")
"""The app's own words in any language, as Android and iOS mark them: `<Media omitted>`."""


def is_chat(start: str) -> bool:
    """Whether the file starts with a time, and most lines that do so go on with a sender."""
    lines = list(map(_START.match, start.split("\n")))
    senders = [bool(line["sender"]) for line in lines if line]
    return bool(lines[0]) and 2 * sum(senders) >= len(senders)


def read_chat(path: Path, encoding: str) -> Table:
    notices: set[int] = set()

    def entries() -> Iterator[tuple[int, re.Match[str], list[str]]]:
        entry, length = None, 0
        for number, line in enumerate(lines_of(path, encoding), 1):
            if start := _START.match(line if entry else line.lstrip()):
                if entry:
                    yield entry
                entry, length = (number, start, [start.string[start.end() :]]), len(line)
            elif entry:
                entry[2].append(line)
                if (length := length + len(line)) > limits.TEXT_CHARACTERS:
                    raise limits.text_too_long(f"The message at line {entry[0]:,} of {path.name}")
        if entry:
            yield entry

    def scan() -> Iterator[Record]:
        for number, start, lines in entries():
            text = "".join(lines).strip()
            if "\n" in text or (start["sender"] and not _PLACEHOLDER.fullmatch(text)):
                yield number, [start["date"], (start["sender"] or "").strip(_MARKS), text]
            else:
                notices.add(number)

    def findings() -> tuple[Finding, ...]:
        lines = sorted(notices)
        message = f"{path.name} is read as a chat log, with a row for each message."
        message += f" The app's notices, and its placeholders for media, are left out: {counted_rows(lines)}." * bool(
            lines
        )
        return (Finding("chat", message, tuple(lines[:ROWS_NAMED])),)

    return Table(
        name=path.name,
        columns=("date", "sender", "text"),
        scan=scan,
        rows_at_most=count_lines(path),
        text_columns=("text",),
        states_labels=True,
        scan_findings=findings,
    )
