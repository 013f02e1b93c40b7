"""`topotext distill`."""

from typing import Annotated, Literal

import typer

from topotext.app.cli import options
from topotext.app.cli.output import show, warn
from topotext.app.cli.progress import reporting
from topotext.app.cli.train import attend
from topotext.app.drawing.figures import percent
from topotext.engine.errors import InputError
from topotext.engine.runs.store import find_run
from topotext.engine.settings import DATA_SETTINGS, ReadOptions
from topotext.engine.wording import counted
from topotext.engine.workers.launch import start_worker

_LOW_AGREEMENT = 0.93
_OTHER_KIND = {
    "linear": "--student transformer usually stays closer to its teacher. It is slower, and takes minutes to train.",
    "transformer": "More unlabelled texts would help. --student linear is far faster, and may do as well here.",
}


@options.with_reading_flags
def distill(
    run: options.RunName,
    reading: ReadOptions,
    unlabelled: options.Unlabelled = None,
    student: Annotated[
        Literal["linear", "transformer"] | None,
        typer.Option(help="linear (the default) is the fastest; transformer stays closer to RUN."),
    ] = None,
    assignments: options.Set = None,
    no_test: options.NoTest = False,
    device: options.Device = None,
    name: options.NewRunName = None,
    out: options.RunFolder = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Make a small, fast run, trained on RUN's answers for the unlabelled texts."""
    from topotext.engine.jobs.distill import comparable_scores, create_student, teacher_agreement

    values = options.setting_values(None, assignments, device=device, network=student)
    for key in values.keys() & {*DATA_SETTINGS, "model"}:
        raise InputError("Invalid setting", f"A distilled run cannot change {key}.", "Train a new teacher instead.")
    teacher = find_run(run, needs_weights=True)
    with reporting() as report:
        made = create_student(teacher, values | {"test": not no_test}, unlabelled, reading, name, out, report, warn)
    start_worker(made)
    attend(made, detach, json, lambda: {"agreement": (found := teacher_agreement(teacher, made)) and found[0]})
    said, teachers_name = [], teacher.manifest().name
    if scores := comparable_scores(teacher, made):
        said.append(f"On the same rows, {teachers_name} has an accuracy of {percent(scores.accuracy)}.")
    if found := teacher_agreement(teacher, made):
        said.append(f"It agrees with {teachers_name} on {percent(found[0])} of {counted(found[1], 'held-out text')}.")
        if found[0] < _LOW_AGREEMENT:
            said.append(_OTHER_KIND.get(made.manifest().network, _OTHER_KIND["linear"]))
    if not json:
        show(*said)
