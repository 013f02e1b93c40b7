"""A training's line to its run folder: events go out, and stop requests and checkpoints come in."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from topotext.engine.records import events
from topotext.engine.records.events import Event, Notice, Progress
from topotext.engine.runs.folder import CHECKPOINTS, Run
from topotext.engine.training.checkpoints import Checkpoint, Checkpoints
from topotext.engine.training.stage import Stage


class Stopped(BaseException):
    """The user asked the training to stop. Like `KeyboardInterrupt`, it passes through handlers of errors."""


class Throttle:
    """Spaces out a chore, so that it waits at least `seconds` and takes at most a tenth of the time."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._next = time.monotonic() + seconds

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def __enter__(self) -> None:
        self._began = time.monotonic()

    def __exit__(self, *_: object) -> None:
        now = time.monotonic()
        self._next = now + max(self._seconds, 9 * (now - self._began))


class Reporter:
    """With no run, it only keeps the events in `kept`."""

    def __init__(self, run: Run | None = None) -> None:
        self.run = run
        self.kept: list[Event] = []
        self._checkpoints = Checkpoints(run.file(CHECKPOINTS)) if run else None
        self._stages = 0
        self._noticed: set[str] = set()
        self._last_progress = Progress("", 0, 0)
        self._stoppable, self._quiet = True, False
        self.began, self.map_seconds = time.perf_counter(), 0.0
        """When the training began, and how much of it has gone on recording its map."""
        self.weights_from = "", "", 0
        """The fit, the stage and the epoch whose weights a save would now write."""

    @property
    def catching_up(self) -> bool:
        """Whether a resumed run is repeating work that came before its last checkpoint, and so is in its log."""
        return bool(self._checkpoints and self._checkpoints.has(self._stages))

    def emit(self, event: Event) -> None:
        if isinstance(event, events.Stage | events.Epoch) and self.catching_up:
            return
        if self.run:
            self.run.events.append(event)
        else:
            self.kept.append(event)

    def progress(self, task: str, done: int, total: int, unit: str = "texts") -> None:
        if self._quiet:
            return
        self.check_stop()
        event, last = Progress(task, done, total, unit), self._last_progress
        if task != last.task or event.time - last.time > 0.2 or (done == total and last.done != last.total):
            self._last_progress = event
            self.emit(event)

    def notice(self, kind: str, message: str, fit: str | None = None) -> None:
        """Each is said once, however many epochs or fits meet it, and names the first such `fit`."""
        if message not in self._noticed:
            self._noticed.add(message)
            self.emit(Notice(kind, f"{fit.capitalize()}: {message}" if fit else message))

    def check_stop(self) -> None:
        if self._stoppable and self.run and self.run.stop_requested:
            raise Stopped

    @contextmanager
    def uninterrupted(self, quiet: bool = False) -> Iterator[None]:
        """For saving, which a stop request must not cut short. `quiet` also holds back its progress."""
        self._stoppable, self._quiet = False, quiet
        try:
            yield
        finally:
            self._stoppable, self._quiet = True, False

    def next_stage(self) -> int:
        self._stages += 1
        return self._stages - 1

    def restore(self, number: int, stage: Stage) -> Checkpoint | None:
        return self._checkpoints.restore(number, stage) if self._checkpoints else None

    def checkpoint(self, number: int, stage: Stage, checkpoint: Checkpoint) -> None:
        if self.run and self._checkpoints:
            checkpoint.progress.log_size = self.run.events.size()
            self._checkpoints.save(number, stage, checkpoint)
