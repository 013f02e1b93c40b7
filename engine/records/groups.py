"""Groups of similar texts."""

from msgspec import Struct


class Group(Struct, frozen=True):
    words: list[str]
    """Those that set it apart from the other texts, the most distinctive first."""
    size: int
    rows: list[int]
    """The `line` of each of its rows, the most typical first."""
    examples: list[str]
    """Its most typical texts."""
    texts: int = 0
    """How many different ones its rows have."""
    name: str | None = None
    """What a teacher suggests."""
