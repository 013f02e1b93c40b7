"""Notices of how a training is going."""

from collections.abc import Iterator

import numpy as np

from topotext.engine.records.events import Epoch
from topotext.engine.scoring.metrics import wilson_interval
from topotext.engine.training.checkpoints import StageProgress
from topotext.engine.training.stage import Validation

_SETTLING_EPOCHS = 15
_FEWEST_ROWS = 10
_OVERFIT_EPOCHS = 5
_OVERFIT_RISE = 1.3


def curve_notices(
    patience: int,
    epoch: Epoch,
    progress: StageProgress,
    validation: Validation,
    targets: np.ndarray | None,
    finite: bool,
) -> Iterator[tuple[str, str]]:
    """The kind and message of each notice that this epoch calls for."""
    if not finite:
        kept = f" The weights of epoch {progress.best_epoch} are kept." if progress.best_epoch else ""
        yield "not_finite", f"The loss is no longer a finite number, so training stopped.{kept} Lower learning_rate."
        return
    if validation.probabilities is None or targets is None or len(targets) < _FEWEST_ROWS:
        return
    if progress.stale >= _OVERFIT_EPOCHS and (epoch.validation_loss or 0) > _OVERFIT_RISE * (progress.lowest_loss or 0):
        remedy = "The best epoch's weights are the ones kept." if patience else "Fewer epochs may do better."
        yield "overfit", f"The model is overfitting: its validation loss has risen well above its lowest. {remedy}"
    if epoch.epoch >= _SETTLING_EPOCHS or progress.done:
        yield from chance_notices(validation.probabilities, targets, progress.done)


def chance_notices(probabilities: np.ndarray | None, targets: np.ndarray, done: bool) -> Iterator[tuple[str, str]]:
    if probabilities is None or targets.ndim > 1 or len(targets) < _FEWEST_ROWS:
        return
    guesses = probabilities.argmax(1)
    if len(set(guesses)) == 1 < len(set(targets)):
        yield "one_label", "The model gives every validation text the same label. Check the labels, or train longer."
    elif done:
        commonest = np.bincount(targets).max() / len(targets)
        if wilson_interval(int((guesses == targets).sum()), len(targets))[0] <= commonest:
            guess = f"always guessing the commonest label scores {commonest:.0%}"
            yield "chance", f"On validation the model is not clearly better than chance: {guess}."
