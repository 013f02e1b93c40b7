"""Advice on how well a model suits a user's texts, which is the same wherever it is shown."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from topotext.engine.records.topics import Topic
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


def topic_advice(topics: Sequence[Topic]) -> list[str]:
    """Nothing, or a notice that some topics should not be read as themes."""
    if not (count := sum(topic.incoherent for topic in topics)):
        return []
    which = f"{count} of the {len(topics)} topics {'is' if count == 1 else 'are'} incoherent"
    cause = "on average, the top words share a text no more often than by chance"
    return [f"{which}: {cause}. Topics need many texts, or long ones."]
