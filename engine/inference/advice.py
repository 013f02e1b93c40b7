"""Advice that is the same wherever an encoder first meets a user's texts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from topotext.engine.settings import MULTILINGUAL_ENCODER

if TYPE_CHECKING:
    from topotext.engine.encoders.encoder import Encoder

_SAMPLE = 200


def encoder_advice(encoder: "Encoder | None", texts: Sequence[str]) -> list[str]:
    """Nothing, or a notice that the texts seem to be in a language that the encoder was not made for."""
    if encoder is None or encoder.reference["name"] == MULTILINGUAL_ENCODER:
        return []
    if encoder.subwords.suits(texts[:: max(1, len(texts) // _SAMPLE)]):
        return []
    cause = "The encoder has no subwords for much of this text, which may be in a language that it does not know."
    return [f"{cause} Try --encoder multilingual."]
