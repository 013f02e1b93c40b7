"""Whether a run on a frozen encoder would be likely to gain from tuning it, and at what cost."""

from collections.abc import Sequence

from topotext.engine.models.tuned.schedule import plan
from topotext.engine.records.scores import Scores
from topotext.engine.settings import Settings

_FEWEST_ROWS, _FEWEST_ROWS_A_LABEL = 100, 30
_HIGH_SCORE = 0.85
_CHARACTERS_A_TOKEN, _MOST_TOKENS = 4, 128
_SECONDS_A_TOKEN = 0.0013
"""Of the preset `accurate`, on one core that has bfloat16."""
_WITH_FOLDS, _WITH_ONE_SPLIT = 4.5, 1.6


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
    epochs, rows = plan(len(texts), tokens, most_epochs=8)
    fits = _WITH_FOLDS if scores.scored_by == "out of fold" else _WITH_ONE_SPLIT
    minutes = 1 + round(fits * epochs * rows * tokens * _SECONDS_A_TOKEN / 60)
    return (
        "With this many labels and mistakes, tuning the encoder is likely to pay. --preset accurate does it, in about "
        f"{minutes} to {4 * minutes} minutes on a CPU, depending on its age, with a download of 440 MB."
    )
