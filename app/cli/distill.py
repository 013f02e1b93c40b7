"""`topotext distill`."""

import shlex
from typing import Annotated, Literal

import typer

from topotext.app.cli import options
from topotext.app.cli.output import show, warn
from topotext.app.cli.progress import reporting
from topotext.app.cli.train import attend
from topotext.app.drawing.figures import percent
from topotext.engine.errors import InputError
from topotext.engine.records.routing import FallbackPlan
from topotext.engine.runs.folder import Run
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
    from topotext.engine.jobs.distill import comparable_scores, create_student

    values = options.setting_values(None, assignments, device=device, network=student)
    for key in values.keys() & {*DATA_SETTINGS, "model"}:
        raise InputError("Invalid setting", f"A distilled run cannot change {key}.", "Train a new teacher instead.")
    teacher = find_run(run, needs_weights=True)
    with reporting() as report:
        made = create_student(teacher, values | {"test": not no_test}, unlabelled, reading, name, out, report, warn)
    start_worker(made)
    attend(made, detach, json, lambda: {"agreement": (plan := _plan(made)) and plan.agreement_alone})
    said, teachers_name = [], teacher.manifest().name
    if scores := comparable_scores(teacher, made):
        said.append(f"On the same rows, {teachers_name} has an accuracy of {percent(scores.accuracy)}.")
    if plan := _plan(made):
        texts, rate = counted(plan.texts, "held-out text"), f"{float(f'{plan.rate:.2g}'):,g}"
        said.append(f"It agrees with {teachers_name} on {percent(plan.agreement_alone)} of {texts}.")
        said.append(
            f"With --fallback {shlex.quote(teachers_name)}, {percent(plan.share)} of them go on, and the pair agrees "
            f"on {percent(plan.agreement)}. It answers about {rate} texts a second on one core, "
            f"{plan.rate / plan.teacher_rate:.1f} times the rate of {teachers_name}."
        )
        if plan.agreement_alone < _LOW_AGREEMENT:
            said.append(_OTHER_KIND.get(made.manifest().network, _OTHER_KIND["linear"]))
    if not json:
        show(*said)


def _plan(student: Run) -> FallbackPlan | None:
    return metrics.fallback if (metrics := student.metrics()) else None
