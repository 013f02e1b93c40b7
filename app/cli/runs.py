"""`topotext runs`."""

import sys
import time
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from topotext.app.cli import options, routing
from topotext.app.cli.compare import compare
from topotext.app.cli.output import answer, print_json, say, show, warn
from topotext.app.cli.progress import watch
from topotext.app.cli.train import attend, overridden
from topotext.app.drawing.figures import duration, percent
from topotext.app.drawing.scores import run_summary
from topotext.app.drawing.tables import fact_table, list_table
from topotext.app.drawing.text import visible
from topotext.engine import presets
from topotext.engine.errors import InputError
from topotext.engine.records.runs import LIVE, kind_of_run
from topotext.engine.runs import store
from topotext.engine.runs.history import History
from topotext.engine.runs.summary import summarise_run, summarise_runs
from topotext.engine.workers.launch import failure_of, resume_training, start_training

commands = typer.Typer(help="The stored runs.", no_args_is_help=True)


@commands.command("list")
def list_runs(json: options.Json = False) -> None:
    """Every run, newest first."""
    summaries = summarise_runs(on_unreadable=lambda error: warn(str(error)))
    if json:
        detailed = ("test", "validation", "labels", "details")
        brief = [{k: v for k, v in msgspec.structs.asdict(each).items() if k not in detailed} for each in summaries]
        print_json([each | {"accuracy": s.test and s.test.accuracy} for each, s in zip(brief, summaries, strict=True)])
        return
    if not summaries:
        say("There are no runs yet. Try `topotext train sample`.")
        return
    rows = []
    for each in summaries:
        started = time.strftime("%m-%d %H:%M", time.localtime(each.created))
        accuracy = percent(each.test.accuracy if each.test else None)
        kind = kind_of_run(each.model, each.preset, each.network)
        rows.append((each.name, each.status, kind, each.data, accuracy, duration(each.seconds), started))
    show(list_table(("name", "status", "model", "data", "accuracy", "took", "started"), rows, ("accuracy", "took")))


@commands.command("show")
def show_run(run: options.RunName, json: options.Json = False) -> None:
    """A run's scores, notices and settings."""
    found = store.find_run(run)
    summary, settings, history = summarise_run(found), presets.applicable_values(found.settings()), History(found)
    notices = [notice.message for notice in history.notices]
    if summary.status in ("failed", "interrupted"):
        notices.append(str(failure_of(history)))
    facts = fact_table([("folder", summary.run), *(("note", each) for each in notices)])
    listed = fact_table((key, msgspec.json.encode(value).decode()) for key, value in settings.items())
    curve = [
        {"rows": point.rows, "step": point.step, "loss": point.validation_loss, "accuracy": point.accuracy}
        for each in history.averaged_curves
        if each.is_learning_curve
        for point in each.epochs
    ]
    record = msgspec.structs.asdict(summary) | {"settings": settings, "notices": notices, "learning_curve": curve}
    answer(json, record, run_summary(summary, detailed=True), facts, listed)


commands.command()(compare)


@commands.command()
def stop(run: options.RunName, json: options.Json = False) -> None:
    """Stop a training and keep its best weights."""
    found = store.find_run(run)
    if (status := found.status()) not in LIVE:
        cause = f"{found.manifest().name} has already ended: {status}."
        raise InputError("Nothing to stop", cause, "See `topotext runs list`.")
    found.request_stop()
    watch(found, quiet=True)
    attend(found, detach=True, json=json)


@commands.command()
def resume(run: options.RunName, detach: options.Detach = False, json: options.Json = False) -> None:
    """Continue a stopped, interrupted or failed training."""
    found = store.find_run(run)
    resume_training(found)
    attend(found, detach, json)


@commands.command()
def repeat(
    run: options.RunName,
    assignments: options.Set = None,
    name: options.NewRunName = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Train again with a run's settings, today's data, labels and routing policy, and any change given with --set."""
    from topotext.engine.runs.kept_policy import settings_to_repeat

    values = presets.changed_values(settings := settings_to_repeat(store.find_run(run)))
    values |= {"model": settings.model, "preset": settings.preset}
    values = overridden(values, presets.parse_assignments(assignments or ()))
    if not values.get("data"):
        cause = "This run was trained from Python, or exported without its texts."
        raise InputError("No data to read again", cause, "Name some with --set data=FILE.")
    attend(start_training(presets.resolve(values, warn), name), detach, json)


@commands.command()
def rename(run: options.RunName, name: str, json: options.Json = False) -> None:
    """Give a run a new name. Its folder stays where it is."""
    found = store.find_run(run)
    store.rename_run(found, name)
    answer(json, {"name": name, "run": str(found.path)}, f"Renamed to {name}.")


for command in (routing.threshold, routing.rule, routing.report):
    commands.command()(command)


@commands.command()
def delete(
    run: options.RunName,
    yes: Annotated[bool, options.switch("--yes", "-y", help="Do not ask. Off a terminal it never asks.")] = False,
    json: options.Json = False,
) -> None:
    """Delete a run."""
    found, name = store.find_for_deletion(run)
    if not yes and sys.stdin.isatty():
        typer.confirm(f"Delete {visible(name)}?", abort=True, err=True)
    store.delete_run(found)
    answer(json, {"name": name, "run": str(found.path)}, f"Deleted {name}.")


@commands.command()
def export(
    run: options.RunName,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    with_texts: Annotated[bool, options.switch("--with-texts", help="Include the texts that it trained on.")] = False,
    fallback: Annotated[
        str | None, typer.Option(metavar="RUN", help="Include this run, to answer the texts that RUN is unsure of.")
    ] = None,
    fallback_share: options.FallbackShare = None,
    json: options.Json = False,
) -> None:
    """Copy a run with its encoder and a model card, for a machine with no network."""
    from topotext.engine.inference.fallback import FallbackChoice, storable
    from topotext.engine.jobs.export import export_run
    from topotext.engine.jobs.model_card import privacy_notice

    found = store.find_run(run, needs_weights=True)
    second = FallbackChoice(storable(fallback), fallback_share, warn=warn).open(found)
    copy = export_run(found, folder, with_texts, second.held if second else None)
    if not with_texts:
        warn(privacy_notice(copy))
    answer(json, {"run": str(copy.path), "with_texts": with_texts}, f"Exported to {copy.path}.")
