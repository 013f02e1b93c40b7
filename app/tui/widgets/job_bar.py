"""Long work off the interface's thread, with its progress and time left."""

import asyncio
import threading
from collections.abc import Callable
from typing import TypeVar

from topotext.app.drawing.run_status import job_line
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.engine.records.events import Progress, Report

Result = TypeVar("Result")

_DELAY = 0.3
"""Work that ends within this many seconds shows no bar, which would only flicker."""


class _Cancelled(Exception):
    pass


class JobBar(DrawingView):
    """One job at a time: a new one cancels the last. A cancelled job ends at its next report."""

    _cancelled: threading.Event | None = None

    @property
    def busy(self) -> bool:
        return self._cancelled is not None

    def cancel(self) -> None:
        if self._cancelled:
            self._cancelled.set()

    async def run(self, title: str, job: Callable[[Report], Result]) -> Result | None:
        """The job's result, or None where it was cancelled."""
        self.cancel()
        cancelled = self._cancelled = threading.Event()
        began = now = Progress(title, 0, 0, "")

        def report(task: str, done: int, total: int, unit: str) -> None:
            nonlocal began, now
            if cancelled.is_set():
                raise _Cancelled
            now = Progress(task, done, total, unit)
            if not now.continues(began):
                began = now

        timer = self.set_interval(_DELAY, lambda: self._show(began, now))
        try:
            return await asyncio.to_thread(job, report)
        except _Cancelled:
            return None
        finally:
            cancelled.set()
            timer.stop()
            if self._cancelled is cancelled:
                self._cancelled, self.display = None, False

    def _show(self, began: Progress, now: Progress) -> None:
        self.show(lambda width, _, palette: job_line(began, now, width, palette))
        self.display = True
