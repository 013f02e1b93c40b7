"""`topotext train`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from msgspec.structs import asdict

from topotext.app.cli import options
from topotext.app.cli.output import answer, say, warn
from topotext.app.cli.progress import reporting, watch
from topotext.app.drawing.scores import run_summary
from topotext.engine import presets
from topotext.engine.errors import InputError
from topotext.engine.projects.names import read_names
from topotext.engine.runs.folder import SETTINGS, Run
from topotext.engine.runs.summary import summarise_run
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import source_of
from topotext.engine.workers.launch import start_training

INTERRUPTED = 130


@options.with_reading_flags
def train(
    reading: ReadOptions,
    data: Annotated[
        list[str] | None, typer.Argument(metavar="DATA", help=f"{options.DATA_HELP} Several train together.")
    ] = None,
    label: options.Label = None,
    label_file: options.LabelFile = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="cscn (the default), scn, gowtopgcn, textgcn, encoder or tfidf.",
            rich_help_panel="Training",
        ),
    ] = None,
    preset: options.Preset = None,
    encoder: options.Encoder = None,
    shots: options.Shots = None,
    hide_labels: options.HideLabels = None,
    unlabelled: options.Unlabelled = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="0 unless given.", rich_help_panel="Training")] = None,
    config: options.Config = None,
    assignments: options.Set = None,
    no_test: options.NoTest = False,
    no_edits: options.NoEdits = False,
    prepare: options.Prepare = None,
    device: options.Device = None,
    name: options.NewRunName = None,
    out: options.RunFolder = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Train a model, then score it on the test split."""
    values = options.setting_values(
        None,
        assignments,
        **reading.given(),
        data=data[0] if data else None,
        more_data=[source_of(each) for each in data[1:]] if data else None,  # Even empty, it overrides --config.
        label=(*(read_names(label_file) if label_file else ()), *(label or ())),
        model=model,
        preset=preset,
        encoder=encoder,
        shots=shots,
        hide_labels=hide_labels,
        unlabelled=unlabelled,
        seed=seed,
        test=False if no_test else None,
        edits=False if no_edits else None,
        prepare=prepare,
        device=device,
    )
    settings = presets.resolve(overridden(_configured(config) if config else {}, values), warn)
    if not settings.data:
        raise InputError("No data", "train needs DATA.", "Give a file, or try `topotext train sample`.")
    with reporting() as report:
        run = start_training(settings, name, out, report)
    attend(run, detach, json)


def _configured(config: Path) -> dict[str, Any]:
    """A run's own settings file repeats the run, and so has the routing policy as it stands today."""
    from topotext.engine.runs.kept_policy import settings_to_repeat

    values, run = presets.read_config(config), Run(config.resolve().parent)
    if config.name == SETTINGS and run.exists:
        today = settings_to_repeat(run)
        values |= {key: getattr(today, key) for key in ("rules", "precision", "min_confidence")}
    return values


def overridden(earlier: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A confidence that is given takes the place of an earlier precision target."""
    return earlier | ({"precision": None} if "min_confidence" in given else {}) | given


def attend(run: Run, detach: bool, json: bool, more: Callable[[], dict[str, object]] = dict) -> None:
    """Watch a training to its end and report it. ctrl+c stops it and keeps the best weights.

    `more` gives further keys for the JSON.
    """
    interrupted = False
    if not detach:
        try:
            watch(run)
        except KeyboardInterrupt:
            interrupted = True
            run.request_stop()
            say("Stopping, and keeping the best weights so far …")
            watch(run, quiet=True)
    summary = summarise_run(run)
    answer(json, asdict(summary) | (more() if json else {}), run_summary(summary), f"It is in {summary.run}")
    if interrupted:
        raise typer.Exit(INTERRUPTED)
