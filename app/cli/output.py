"""Results go to standard output; progress, warnings and errors go to standard error."""

import sys
from typing import Any

import msgspec
from rich.console import Console, RenderableType
from rich.text import Text

from topotext.app.drawing.palette import ANSI
from topotext.app.drawing.text import plain, visible
from topotext.engine.errors import TopotextError

# With markup off, no label or text is read as a style.
results = Console(markup=False, highlight=False, emoji=False)
remarks = Console(stderr=True, markup=False, highlight=False, emoji=False)

_C1_ESCAPES = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)} | {0x2028: "\\u2028", 0x2029: "\\u2029"}


def print_json(value: Any) -> None:
    """One line. Records are written as objects."""
    sys.stdout.write(msgspec.json.encode(value).decode().translate(_C1_ESCAPES) + "\n")


def show(*parts: RenderableType) -> None:
    """Results. A string is one line of plain text, which is left whole so that a path in it can be copied."""
    for part in parts:
        results.print(plain(part) if isinstance(part, str) else part, soft_wrap=isinstance(part, str))


def answer(json: bool, record: Any, *parts: RenderableType) -> None:
    """A command's result: the record with --json, and otherwise the parts."""
    if json:
        print_json(record)
    else:
        show(*parts)


def say(message: str) -> None:
    remarks.print(plain(message), soft_wrap=True)


def warn(*messages: str) -> None:
    for message in messages:
        remarks.print(Text.assemble(("Note: ", ANSI.warning), visible(message)), soft_wrap=True)


def print_error(error: TopotextError) -> None:
    title = plain(f"{error.title}: ", f"bold {ANSI.error}")
    remarks.print(Text.assemble(title, visible(error.cause)), soft_wrap=True)
    if error.advice:
        say(error.advice)
