"""Progress on standard error: live bars on a terminal, and a line for each step elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.progress import BarColumn, Progress, TextColumn

from topotext.app.cli.output import remarks, say, warn
from topotext.app.drawing.figures import amount, duration, percent
from topotext.app.drawing.learning_curve import point_name
from topotext.engine.records import events
from topotext.engine.runs.folder import Run
from topotext.engine.runs.history import History
from topotext.engine.workers.launch import follow

if TYPE_CHECKING:
    from topotext.engine.teacher.asking import Asked


@contextmanager
def _bar() -> Iterator[Callable[[str, float, float | None, str], None]]:
    """One bar that vanishes afterwards. Its function takes a title, how much is done, the total and a detail."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(20), TextColumn("{task.fields[detail]}"))
    live = remarks.is_terminal
    with Progress(*columns, console=remarks, transient=True, disable=not live, redirect_stdout=False) as progress:
        shown = None

        def show(title: str, done: float, total: float | None, detail: str) -> None:
            nonlocal shown
            if title != shown:
                shown = title
                for task in progress.task_ids:
                    progress.remove_task(task)
                progress.add_task(title, total=total, detail=detail)
            progress.update(progress.task_ids[0], completed=done, total=total, detail=detail)

        yield show


@contextmanager
def reporting() -> Iterator[events.Report]:
    """A bar for the engine to report to. A total of 0 means that it is not known."""
    with _bar() as show:

        def report(task: str, done: int, total: int, unit: str) -> None:
            show(task, done, total or None, amount(events.Progress(task, done, total, unit)))

        yield report


@contextmanager
def asking_progress(total: int) -> Iterator[Callable[["Asked"], None]]:
    """A teacher's answers and tokens so far. Off a terminal, a line for each tenth."""
    from topotext.app.drawing.teacher import tokens

    tenths = 0
    with _bar() as show:

        def on_progress(done: "Asked") -> None:
            nonlocal tenths
            facts = [f"{done.asked:,} of {total:,}", tokens(done), f"{done.failed:,} with no label" * bool(done.failed)]
            show("ask", done.asked, total, detail := "; ".join(filter(None, facts)))
            if not remarks.is_terminal and tenths < (tenths := 10 * done.asked // (total or 1)):
                say(f"Asked {detail}")

        yield on_progress


def watch(run: Run, quiet: bool = False) -> None:
    """Show a training until its worker ends, and raise its failure. `quiet` leaves out the notices."""
    noticed: set[str] = set()
    announced = None
    with _bar() as show:
        for history in follow(run):
            for notice in history.notices:
                if notice.message not in noticed and not quiet:
                    noticed.add(notice.message)
                    warn(notice.message)
            title, done, total, detail = _current_step(history)
            show(title, done, total, detail)
            if title != announced and not (remarks.is_terminal or quiet or history.ending):
                announced = title
                say(f"{title} …")


def _current_step(history: History) -> tuple[str, float, float | None, str]:
    left = "" if history.seconds_left is None else f"  {duration(history.seconds_left)} left"
    if progress := history.task:
        return progress.task, progress.done, progress.total, amount(progress) + left
    if not history.curves:
        return "starting" if history.device else "waiting for the worker", 0, None, ""
    stage, epochs = history.curves[-1].stage, history.curves[-1].epochs
    title = f"{stage.name}, {stage.fit}" if stage.fit else stage.name
    if not epochs:
        return title, history.epochs_done, stage.epochs, amount(history.progress) + left if history.progress else ""
    last = epochs[-1]
    loss = "" if last.loss is None else f"  {last.loss_name} loss {last.loss:.3f}"
    accuracy = "" if last.accuracy is None else f"  validation {percent(last.accuracy)}"
    point = point_name(last) if history.curves[-1].is_learning_curve else f"epoch {last.epoch}/{stage.epochs}"
    return title, history.epochs_done, stage.epochs, f"{point}{loss}{accuracy}{left}"
