"""A retrain in progress, on one line."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text
from textual.message import Message
from textual.worker import get_current_worker

from topotext.app.drawing.palette import Palette
from topotext.app.drawing.run_status import activity_line
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.engine.records.review import RunComparison
from topotext.engine.runs.folder import Run
from topotext.engine.runs.history import History
from topotext.engine.runs.overview import RunSnapshot, snapshot_of
from topotext.engine.settings import Settings
from topotext.engine.workers.launch import follow, start_training

if TYPE_CHECKING:
    from topotext.engine.review.summary import Summary

_TITLE = "Retraining  "


class Retraining(DrawingView):
    """The training is an ordinary run: it is listed, it can be watched, and it outlives the app."""

    @dataclass
    class Ended(Message):
        run: Run | None
        """None unless it finished."""
        comparison: RunComparison | None

    busy = False
    run: Run | None = None
    _cancelled = False

    def start(self, summary: "Summary", settings: Settings) -> None:
        self.busy, self.run, self._cancelled, self.display = True, None, False, True
        self._say("Reading the data…")
        self.run_worker(partial(self._retrain, summary, settings), thread=True)

    def cancel(self) -> None:
        self._cancelled = True
        self._say("Stopping…")

    def on_retraining_ended(self) -> None:
        self.busy = self.display = False

    def _say(self, words: str) -> None:
        self.show(lambda width, height, palette: Text.assemble((_TITLE, palette.accent), (words, palette.muted)))

    def _retrain(self, before: "Summary", settings: Settings) -> None:
        from topotext.engine.review.comparison import compare_runs
        from topotext.engine.review.summary import read_summary

        finished = comparison = None
        try:
            self.run = run = start_training(settings)
            for history in follow(run, interval=0.25):
                if get_current_worker().is_cancelled:
                    return
                if self._cancelled:
                    run.request_stop()
                elif run.exists:
                    self.app.call_from_thread(self.show, partial(_progress, snapshot_of(run), history))
            if run.status() == "finished":
                finished, comparison = run, compare_runs(before, read_summary(run))
        finally:
            self.post_message(self.Ended(finished, comparison))


def _progress(snapshot: RunSnapshot, history: History, width: int, height: int, palette: Palette) -> Text:
    activity = activity_line(snapshot, history, max(width - len(_TITLE), 20), palette)
    return Text.assemble((_TITLE, palette.accent), activity, no_wrap=True)
