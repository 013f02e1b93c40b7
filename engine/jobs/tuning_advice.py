"""Whether a run on a frozen encoder would be likely to gain from tuning it, and at what cost."""

from collections.abc import Sequence

from topotext.engine.jobs.time_estimate import SLOWEST, DataSize, tuning_seconds
from topotext.engine.records.scores import Scores
from topotext.engine.settings import Settings

_FEWEST_ROWS, _FEWEST_ROWS_A_LABEL = 100, 30
_HIGH_SCORE = 0.85
_CHARACTERS_A_TOKEN, _MOST_TOKENS = 4, 128


def tuning_advice(settings: Settings, scores: Scores | None, texts: Sequence[str]) -> str | None:
    """Tuning pays where there are labels to learn from, and the frozen encoder leaves many mistakes."""
    if (settings.model, settings.preset, getattr(settings, "network", "")) != (
        "cscn",
        "fast",
        "matching",
    ) or not scores:
        return None
    if scores.macro_f1 >= _HIGH_SCORE or len(texts) < max(_FEWEST_ROWS, _FEWEST_ROWS_A_LABEL * len(scores.per_label)):
        return None
    tokens = sum(min(_MOST_TOKENS, 4 + len(text) / _CHARACTERS_A_TOKEN) for text in texts) / len(texts)
    minutes = 1 + round(
        tuning_seconds(DataSize(len(texts), len(texts), tokens, scores.scored_by == "out of fold")) / 60
    )
    return (
        "With this many labels and mistakes, tuning the encoder is likely to pay. --preset accurate does it, in about "
        f"{minutes} to {SLOWEST * minutes} minutes on a CPU, depending on its age, with a download of 440 MB."
    )
