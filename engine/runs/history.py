"""A run's events folded into what a display needs. A finished run and a live one read alike."""

from topotext.engine.records.events import Ended, Epoch, Event, Failed, Notice, Progress, Saved, Stage, Started
from topotext.engine.runs.curves import Curve, averaged
from topotext.engine.runs.eventlog import Follower
from topotext.engine.runs.folder import Run


class History:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._follower = Follower(run.events.path)
        self._clear()
        self.update()

    def _clear(self) -> None:
        self.device: str | None = None
        self.curves: list[Curve] = []
        self.averaged_curves: list[Curve] = []
        """Those to draw, in which the folds' learning curves are one."""
        self.notices: list[Notice] = []
        self.progress: Progress | None = None
        """The work without a curve that is going on now, if any."""
        self.saved: Saved | None = None
        self.ending: Ended | Failed | None = None
        self._progress_began: Progress | None = None

    def update(self) -> bool:
        """Take in what the log has gained, and say whether there was anything."""
        events, restarted = self._follower.poll()
        if restarted:
            self._clear()
        for event in events:
            self._add(event)
        if events:
            self.averaged_curves = averaged(self.curves)
        return bool(events) or restarted

    @property
    def task(self) -> Progress | None:
        """`progress`, unless that is of the present epoch."""
        return self.progress if self.progress and self.progress.unit != "batches" else None

    @property
    def epochs_done(self) -> float:
        """Of the newest curve, with the part of the present epoch."""
        part = self.progress.done / self.progress.total if self.progress and not self.task else 0
        return len(self.curves[-1].epochs) + part

    @property
    def seconds_left(self) -> float | None:
        """For the task that is going on now or, during a stage, for that stage and the work that follows it."""
        if self.task and self._progress_began:
            return self.task.seconds_left(self._progress_began)
        return self.curves[-1].seconds_left(self.progress) if self.curves and not self.ending else None

    @property
    def unfinished_weights(self) -> str:
        """Where the saved weights come from, as in "fold 1, tune, epoch 3". It is empty once the run has finished."""
        if not self.saved or (isinstance(self.ending, Ended) and self.ending.status == "finished"):
            return ""
        has_epochs = any(not curve.is_learning_curve for curve in self.curves)
        epoch = f"epoch {self.saved.epoch}" if self.saved.epoch else "before the first epoch" * has_epochs
        return ", ".join(filter(None, [self.saved.fit, self.saved.stage, epoch]))

    def _add(self, event: Event) -> None:
        match event:
            case Epoch() if self.curves:
                self.curves[-1].epochs.append(event)
                self.progress = None
            case Progress():
                if not (self.progress and event.continues(self.progress)):
                    self._progress_began = event
                self.progress = event
            case Stage():
                self.curves.append(Curve(event))
                self.progress = None
            case Saved():
                self.saved = event
            case Started():
                self.device = event.device
            case Notice() if all(known.message != event.message for known in self.notices):
                self.notices.append(event)
            case Ended() | Failed():
                self.ending, self.progress = event, None
