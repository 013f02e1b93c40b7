"""One of the stored runs."""

from collections.abc import Callable

from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs.choose import Choose
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import list_runs


class PickRun(Choose[Run]):
    """Offers the runs that pass `suits`, newest first; by default, those with weights."""

    def __init__(self, title: str = "Choose a run", suits: Callable[[Run], bool] = lambda run: run.has_weights) -> None:
        options = [
            (plain(its.name) + plain(f"  {its.kind} · {its.data}", "dim"), run)
            for run, its in list_runs()
            if suits(run)
        ]
        super().__init__(title, options, empty="No such run. F3 opens Train.")
