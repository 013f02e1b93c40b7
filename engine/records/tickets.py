"""A text as a person reads it: its lines, and which of them the model is not given."""

from typing import Literal

from msgspec import Struct

Aside = Literal["quoted", "header", "greeting", "signature", "recurring"]
"""Why a line is set aside."""


class Line(Struct, frozen=True, gc=False):
    text: str
    aside: Aside | None = None


class Ticket(Struct, frozen=True):
    lines: list[Line]
    """HTML has become text. Those that are not set aside, joined by line breaks, are what the model is given."""
    has_subject: bool = False
    """Whether the first line is a subject."""
    marked: tuple[int, int] | None = None
    """The span of the sentence with most attention, in the text that the model is given."""
