"""A text as a person reads it: its lines, and which of them weigh less than the sender's own words."""

from typing import Literal

from msgspec import Struct

Aside = Literal["quoted", "header", "greeting", "signature", "recurring"]
"""Why a line weighs less."""


class Line(Struct, frozen=True, gc=False):
    text: str
    aside: Aside | None = None


class Ticket(Struct, frozen=True):
    lines: list[Line]
    """All of the text's lines. HTML has become text."""
    has_subject: bool = False
    """Whether the first line is a subject."""
    marked: tuple[int, int] | None = None
    """The span, in `text`, of the sentence with most attention."""

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)
