"""What a teacher is asked, and what it replies."""

from collections.abc import Sequence

from msgspec import Struct


class Question(Struct, frozen=True):
    text: str
    labels: dict[str, str]
    """With their descriptions or "". The likeliest are first, since a server may take only some."""
    examples: Sequence[tuple[str, tuple[str, ...]]] = ()
    """Texts with their labels, the most similar first."""
    multi_label: bool = False


class Reply(Struct, frozen=True):
    labels: tuple[str, ...] | None
    """None where it gave no label, for the reason in `problem`."""
    problem: str = ""
    probabilities: dict[str, float] = {}
    """Of the options that were sent, where the protocol has them."""
    tokens_in: int = 0
    tokens_out: int = 0
