"""How long a training of C-SCN may take on a CPU. The rates come from single measurements, so it is rough."""

from typing import NamedTuple

from topotext.engine.models.tuned.schedule import plan
from topotext.engine.splits.draft import FOLDS_BELOW
from topotext.engine.splits.statistics import Summary

SLOWEST = 4
"""How many times longer an old CPU takes than the recent core that the rates are of."""

_START, _START_WITH_TORCH = 3, 5
# Seconds for a token: to encode it with the small encoder, and to train on it once.
_ENCODE, _LAYERS, _TUNE, _TUNE_BERT = 0.00015, 0.00002, 0.0013, 0.006
_RIDGE_ROW = 0.002
_BASE_ENCODER = 3
"""Its cost beside the small one's."""
_EPOCHS, _BERT_EPOCHS, _TEXT_BUDGET = 8, 20, 60_000
_WITH_FOLDS, _WITH_ONE_SPLIT = 4.5, 1.6
_TOKENS_A_WORD, _ADDED_TOKENS, _MOST_TOKENS, _MOST_TUNED_TOKENS = 1.3, 4, 256, 128


class DataSize(NamedTuple):
    texts: int
    training_rows: int
    tokens: float
    """In a typical text."""
    out_of_fold: bool

    @property
    def fits(self) -> float:
        """The work of all the run's fits, where one on the training rows is 1."""
        return _WITH_FOLDS if self.out_of_fold else _WITH_ONE_SPLIT


def size_of(summary: Summary, shots: int | None) -> DataSize:
    labelled = summary.rows - summary.unlabelled
    rows = min(labelled, shots * len(summary.labels)) if shots else labelled
    tokens = min(_MOST_TOKENS, _ADDED_TOKENS + _TOKENS_A_WORD * summary.median_words)
    return DataSize(summary.rows, rows, tokens, not shots and labelled < FOLDS_BELOW)


def tuning_seconds(size: DataSize) -> float:
    tokens = min(size.tokens, _MOST_TUNED_TOKENS)
    epochs, rows = plan(max(1, size.training_rows), tokens, _EPOCHS)
    return _WITH_ONE_SPLIT * epochs * rows * tokens * _TUNE


def least_seconds(size: DataSize, preset: str, network: str) -> float:
    """Without downloads, and with nothing in the encoder's cache."""
    encoding, rows = size.texts * size.tokens * _ENCODE, size.training_rows
    ridge = size.fits * rows * _RIDGE_ROW
    if network == "matching":
        return _START + encoding + ridge
    if network == "tuned":  # It encodes with the frozen encoder, and again with the tuned one.
        return _START_WITH_TORCH + 2 * _BASE_ENCODER * encoding + ridge + tuning_seconds(size)
    if preset == "paper":
        return _START_WITH_TORCH + _BASE_ENCODER * encoding + size.fits * _BERT_EPOCHS * rows * size.tokens * _TUNE_BERT
    return _START_WITH_TORCH + encoding + size.fits * min(_EPOCHS * rows, _TEXT_BUDGET) * size.tokens * _LAYERS
