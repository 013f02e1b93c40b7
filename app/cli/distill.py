"""`topotext distill`."""

from pathlib import Path
from typing import Annotated

import typer

from topotext.app.cli import options
from topotext.app.cli.output import results, warn
from topotext.app.cli.progress import reporting
from topotext.app.cli.train import attend
from topotext.app.drawing.figures import percent
from topotext.app.drawing.text import plain
from topotext.engine.errors import InputError
from topotext.engine.runs.store import find_run
from topotext.engine.settings import DATA_SETTINGS, ReadOptions
from topotext.engine.workers.launch import start_worker


def distill(
    run: options.RunName,
    unlabelled: options.Unlabelled = None,
    assignments: options.Set = None,
    no_test: options.NoTest = False,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    name: Annotated[str | None, typer.Option(metavar="NAME", help="The new run's name.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="A new or empty folder for the run.")] = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Make a run that needs no transformer: a linear SCN, trained on RUN's answers for the unlabelled texts."""
    from topotext.engine.jobs.distill import comparable_scores, create_student

    values = options.setting_values(None, assignments, ReadOptions(), device=device)
    for key in values.keys() & {*DATA_SETTINGS, "model"}:
        raise InputError("Invalid setting", f"A distilled run cannot change {key}.", "Train a new teacher instead.")
    reading = options.read_options(text_column, None, None, None, encoding)
    teacher = find_run(run, needs_weights=True)
    with reporting() as report:
        student = create_student(teacher, values | {"test": not no_test}, unlabelled, reading, name, out, report, warn)
    start_worker(student)
    attend(student, detach, json)
    if not json and (scores := comparable_scores(teacher, student)):
        said = f"On the same rows, {teacher.manifest().name} has an accuracy of {percent(scores.accuracy)}."
        results.print(plain(said), soft_wrap=True)
