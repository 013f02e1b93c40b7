"""What the settings and the task decide before any fitting: the encoder and the kernels."""

from topotext.engine.encoders import source
from topotext.engine.encoders.encoder import Encoder
from topotext.engine.models.matching.settings import MatchingSettings
from topotext.engine.records.events import Report

# Each kernel's first weight, by the dimension of the pieces that it compares.
_IN_CONTEXT = (
    {"words": 0.3, "middle_words": 0.2, "exact_words": 0.05},
    {"edges": 0.05, "first_edge": 0.03, "exact_edges": 0.04},
    {"triangles": 0.005},
)
_SUBJECT = {"subject_sentence": 0.4, "subject_words": 0.2, "subject_exact_words": 0.05}
_CONTEXT_FREE = (
    {"mean_word": 0.3, "words": 0.4, "exact_words": 0.2},
    {"edges": 0.1, "first_edge": 0.05, "exact_edges": 0.1},
    {"triangles": 0.005},
)


def open_encoder(settings: MatchingSettings, device: str, report: Report | None) -> Encoder:
    """Giving the token states of the last layer, and of the one two thirds of the way up."""
    if not settings.has_transformer:
        return Encoder.open(settings, device, report)
    config = source.read_json(source.find(settings.encoder, settings.max_tokens, report)[0] / "config.json")
    depth = config.get("num_hidden_layers") or config.get("n_layers") or 0
    return Encoder.open(settings, device, report, settings.pooling, (-1 - depth // 3, -1))


def first_weights(
    settings: MatchingSettings,
    has_states: bool = True,
    by_sentence: bool = False,
    has_subject: bool = False,
    attends: bool = False,
) -> dict[str, float]:
    """The kernels to use, with the weights from which training starts."""
    both = settings.has_transformer
    if both and settings.mix == "transformer":
        return {"sentence": 1.0}
    weights = {"sentence": 0.7} if both else {}
    for kernels in (_IN_CONTEXT if both else _CONTEXT_FREE)[: settings.max_dim + 1]:
        weights |= kernels
    weights |= ({"all_words": 0.1} if by_sentence else {}) | (_SUBJECT if has_subject else {})
    weights |= {"attended_words": 0.02} if attends else {}
    return weights if has_states else {name: 5 * each for name, each in weights.items() if name.startswith("exact")}
