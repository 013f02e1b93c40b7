"""What the explorer and the inspection worker send each other, a JSON line at a time."""

from typing import Any

from msgspec import Struct

from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import Explanation


class Question(Struct, frozen=True):
    text: str
    label: str | None = None
    """The label to explain, or None for the predicted one."""
    off: tuple[Piece, ...] = ()
    token_attention: bool = False
    """Whether to include the transformer's own attention."""
    effects: bool = True
    """Without them, the worker sends only its first answer."""
    layers: bool = False
    """Whether to include each layer's messages and the two views, where the model has them."""


class Ready(Struct, frozen=True, tag_field="event", tag=True):
    """The model is loaded."""

    preparation: dict[str, Any] = {}
    """As a run stores it."""


class Answer(Struct, frozen=True, tag_field="event", tag=True):
    """Each question gets two: at once with the prediction and attention, and then with the effects as well."""

    question: Question
    explanation: Explanation
    final: bool
