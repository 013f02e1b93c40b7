"""The one training loop. It imports torch only for a stage that needs it."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import psutil

from topotext.engine.devices import sparing_a_core
from topotext.engine.errors import TopotextError
from topotext.engine.records import events
from topotext.engine.scoring import metrics
from topotext.engine.training.checkpoints import Checkpoint, StageProgress, snapshot
from topotext.engine.training.distributed import ProcessGroup
from topotext.engine.training.learning_curve import CurvePoint
from topotext.engine.training.map_recorder import MapRecorder
from topotext.engine.training.notices import chance_notices, curve_notices
from topotext.engine.training.reporter import Reporter, Stopped, Throttle
from topotext.engine.training.stage import Stage, Validation

_MOST_CURVE_POINTS = 11
TUNED_WEIGHTS = "tuned weights"
"""In what a fit chose: its number of training rows and its tuned weights, from which the final fit carries on."""


class Later(NamedTuple):
    """What the run will do after a fit, if that fit tunes an encoder."""

    folds: int = 0
    final_fit: bool = False
    encodings: int = 0
    """How many times a text goes through an encoder, for the run's scores and stored answers."""


@dataclass
class Trainer:
    """Runs the stages of one fit. A model also reports its other work, and its notices, through it."""

    reporter: Reporter = field(default_factory=Reporter)
    seed: int = 0
    targets: np.ndarray | None = None
    """The validation targets, or None in a fit that has none."""
    fit: str = ""
    planned: Mapping[str, Any] = field(default_factory=dict)
    """In a fit with no validation, what earlier fits chose."""
    save_best: Callable[[], object] | None = None
    group: ProcessGroup | None = None
    chosen: dict[str, Any] = field(default_factory=dict)
    """What validation chose: each stage's epoch, and any number that a model adds. A final fit gets the median."""
    scored: bool = False
    """Whether the fit is a fold that is scored on its validation rows."""
    rows: Sequence[int] = ()
    """The validation texts' positions among the run's rows."""
    curve: list[events.Epoch] = field(default_factory=list)
    """The points of its learning curve, if it drew one."""
    later: Later = field(default_factory=Later)

    def report(self, task: str, done: int, total: int, unit: str = "texts") -> None:
        """Progress of work that has no curve. It raises `Stopped` when asked to stop."""
        self.reporter.progress(task, done, total, unit)

    def notice(self, kind: str, message: str) -> None:
        self.reporter.notice(kind, message)

    def save(self) -> None:
        """Put the model, as it stands, in the run folder, unless that has a later one from before a stop."""
        if self.save_best and not self.reporter.catching_up:
            with self.reporter.uninterrupted(quiet=True):
                self.save_best()

    def iterate(self, name: str, epochs: int, size: int, steps: Iterable[tuple[dict[str, float], Validation]]) -> None:
        """A stage that needs no torch, and is quick enough to begin again on resuming.

        Each item of `steps` trains an epoch over `size` texts, and gives its losses and validation. The last is kept.
        """
        if epochs:
            self.reporter.emit(events.Stage(name, epochs, 0, self.fit))
        progress, began = StageProgress(), time.perf_counter()
        for losses, validation in steps:
            rate = size / (time.perf_counter() - began)
            self._end_epoch(progress, epochs, 0, losses, validation, self.targets, rate, began)
            self.reporter.weights_from = self.fit, name, progress.epoch
            self.reporter.check_stop()
            began = time.perf_counter()
            if progress.done:
                break

    def learning_curve(self, points: Iterable[CurvePoint], validated: np.ndarray) -> None:
        """A fit that adds labelled texts, then further steps. It answers the validation rows in `validated`."""
        targets, began = None if self.targets is None else self.targets[validated], time.perf_counter()
        if targets is None:
            deque(points, maxlen=0)
            return
        chance = None if targets.ndim > 1 else float(np.bincount(targets).max() / len(targets))
        self.reporter.emit(events.Stage("learning curve", _MOST_CURVE_POINTS, 0, self.fit, chance))
        for number, (rows, step, validation) in enumerate(points, 1):
            (loss, accuracy, branches), memory = _measure(validation, targets), psutil.Process().memory_info().rss
            seconds, began = time.perf_counter() - began, time.perf_counter()
            point = events.Epoch(number, None, {}, loss, accuracy, branches, number, 0, 0, seconds, memory, rows, step)
            self.curve.append(point)
            self.reporter.emit(point)
            self.reporter.check_stop()
        if not self.scored:  # The folds are judged together, since one has too few rows.
            for kind, message in chance_notices(validation.probabilities, targets, done=True):
                self.reporter.notice(kind, message, self.fit)

    @sparing_a_core()
    def run(self, stage: Stage) -> None:
        """Train, and leave the stage's module in eval mode with the weights to keep."""
        from topotext.engine.training import descent

        number, rates = self.reporter.next_stage(), [group["lr"] for group in stage.optimizer.param_groups]
        validates = stage.validate is not None and self.targets is not None
        patience = stage.patience if validates else 0
        # A final fit on more rows may have fewer epochs, past which a decaying rate would turn negative.
        epochs = stage.epochs if validates else min(self.planned.get(stage.name, stage.epochs), stage.epochs)
        checkpoint = self.reporter.restore(number, stage)
        if checkpoint is None:
            checkpoint = Checkpoint()
            self.reporter.emit(events.Stage(stage.name, epochs, patience, self.fit, None, stage.followed_by))
        progress, checkpointing, saving = checkpoint.progress, Throttle(5), Throttle(4)
        unsaved = False
        recorder = MapRecorder(self.reporter, self.fit, stage.name, self.rows, self.targets)
        try:
            while not progress.done:
                began = time.perf_counter()
                descent.seed_epoch(self.seed, number, progress.epoch + 1)
                losses = descent.train_epoch(stage, progress.epoch, rates, self.reporter)
                rate = stage.size / (time.perf_counter() - began)
                validation = descent.validate(stage) if validates else Validation()
                self._end_epoch(
                    progress, epochs, patience, losses, validation, self.targets, rate, began, stage.answers
                )
                recorder.record(progress.epoch, validation, progress.done)
                if progress.best_epoch == progress.epoch:
                    checkpoint.best, unsaved = snapshot(stage.module), True
                if progress.done or checkpointing.due:
                    with checkpointing:
                        self.reporter.checkpoint(number, stage, checkpoint)
                if unsaved and saving.due and not progress.done:
                    with saving:
                        self._save(stage, checkpoint)
                    unsaved = False
        except Stopped:
            if unsaved:
                self._save(stage, checkpoint)
            raise
        stage.module.load_state_dict(checkpoint.best)
        stage.module.eval()
        stage.optimizer.zero_grad()
        self.chosen[stage.name] = progress.best_epoch
        self.reporter.weights_from = self.fit, stage.name, progress.best_epoch
        descent.seed_epoch(self.seed, number, 0)

    def _end_epoch(
        self,
        progress: StageProgress,
        epochs: int,
        patience: int,
        losses: dict[str, float],
        validation: Validation,
        targets: np.ndarray | None,
        rate: float,
        began: float,
        answers: bool = True,
    ) -> None:
        """Bring `progress` up to date, and emit the epoch and its notices."""
        loss, accuracy, branches = _measure(validation, targets)
        progress.epoch += 1
        finite = math.isfinite(sum(losses.values()) + (loss or 0))
        if finite and progress.record(patience, loss, accuracy):
            progress.best_epoch = progress.epoch
        progress.done = not finite or progress.epoch >= epochs or 0 < patience <= progress.stale
        epoch = events.Epoch(
            progress.epoch,
            sum(losses.values()),
            dict(losses),
            loss,
            accuracy,
            branches,
            progress.best_epoch,
            progress.stale,
            rate,
            time.perf_counter() - began,
            psutil.Process().memory_info().rss,
            agreement=validation.agreement,
        )
        self.reporter.emit(epoch)
        judged = targets if answers else None  # A temporary head's accuracy is not the model's.
        for kind, message in curve_notices(patience, epoch, progress, validation, judged, finite):
            self.reporter.notice(kind, message, self.fit)
        if not progress.best_epoch:
            advice = "Lower learning_rate and train again."
            raise TopotextError("Training failed", "The loss was not finite in the first epoch.", advice)

    def _save(self, stage: Stage, checkpoint: Checkpoint) -> None:
        if self.save_best and stage.answers:
            current = snapshot(stage.module)
            stage.module.load_state_dict(checkpoint.best)
            stage.module.eval()
            self.reporter.weights_from = self.fit, stage.name, checkpoint.progress.best_epoch
            self.save()
            stage.module.load_state_dict(current)


def _measure(validation: Validation, targets: np.ndarray | None) -> tuple[float | None, float | None, dict[str, float]]:
    if validation.probabilities is None or targets is None:
        return validation.loss, None, {}
    branches = {name: metrics.curve_accuracy(each, targets) for name, each in validation.branches.items()}
    loss = metrics.log_loss(validation.probabilities, targets)
    return loss, metrics.curve_accuracy(validation.probabilities, targets), branches
