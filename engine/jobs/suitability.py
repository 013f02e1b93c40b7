"""Whether the texts suit the model that reads them."""

from collections.abc import Iterator, Sequence

from topotext.engine.inference.advice import encoder_advice, topic_advice
from topotext.engine.inference.protocol import HasTopics, Model, UsesEncoder
from topotext.engine.models.tuned.model import TunedModel
from topotext.engine.settings import Settings

_SAMPLE = 200


def data_notices(model: Model, settings: Settings, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The kind and message of each notice, from a sample of the training texts."""
    if not texts:
        return
    texts = texts[:: max(1, len(texts) // _SAMPLE)]
    reader = model.frozen if isinstance(model, TunedModel) else model  # It says the same, and from the cache.
    if cut := reader.predict(texts).truncated.mean():
        reach = f" The encoder stops at max_tokens = {settings.max_tokens}." if settings.uses_encoder else ""
        yield "truncated", f"The model reads only the start of about {max(cut, 0.01):.0%} of the texts.{reach}"
    for advice in encoder_advice(model.encoder if isinstance(model, UsesEncoder) else None, texts):
        yield "language", advice
    for advice in topic_advice(model.topics() if isinstance(model, HasTopics) else ()):
        yield "topics", advice
