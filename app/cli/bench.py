"""`topotext bench`."""

from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from topotext.app.cli import options
from topotext.app.cli.output import print_json, results, say, show, warn
from topotext.app.cli.progress import watch
from topotext.engine.runs.folder import Run
from topotext.engine.settings import ReadOptions


@options.with_reading_flags
def bench(
    data: Annotated[list[str], typer.Argument(metavar="DATA", help=options.DATA_HELP)],
    reading: ReadOptions,
    models: Annotated[str | None, typer.Option("--models", "--model", metavar="A,B", help="Models to compare.")] = None,
    variant: Annotated[
        list[Path] | None, typer.Option(metavar="CONFIG_FILE", help="Settings to compare, in TOML. Repeatable.")
    ] = None,
    sweep: Annotated[str | None, typer.Option(metavar="KEY=A,B,C", help="A setting to vary.")] = None,
    ablation: Annotated[bool, options.switch("--ablation", help="Run the ablation of C-SCN's paper.")] = False,
    seeds: Annotated[str, typer.Option("--seeds", "--seed", metavar="SEEDS", help="As in 0-9 or 0,3,7.")] = "0-2",
    preset: options.Preset = None,
    encoder: options.Encoder = None,
    shots: options.Shots = None,
    hide_labels: options.HideLabels = None,
    unlabelled: options.Unlabelled = None,
    config: options.Config = None,
    assignments: options.Set = None,
    no_edits: options.NoEdits = False,
    prepare: options.Prepare = None,
    device: options.Device = None,
    name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The benchmark's name. A new name measures afresh.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Where each result is saved as it comes.")] = None,
    ray: options.Ray = None,
    markdown: Annotated[bool, options.switch("--markdown", help="Print Markdown.")] = False,
    json: options.Json = False,
) -> None:
    """Compare models over several seeds, on shared splits. The same command again resumes it.

    With no models, variants or sweep, it finds what edges, triangles, contrast and the corpus graph add on your data.
    """
    from topotext.app.drawing import benchmark as drawing
    from topotext.engine.experiments.findings import findings_of
    from topotext.engine.experiments.plan import make_plan
    from topotext.engine.experiments.store import Benchmark
    from topotext.engine.experiments.trials import run_benchmark
    from topotext.engine.workers.cluster import connected

    values = options.setting_values(
        config,
        assignments,
        **reading.given(),
        preset=preset,
        encoder=encoder,
        shots=shots,
        hide_labels=hide_labels,
        unlabelled=unlabelled,
        edits=False if no_edits else None,
        prepare=prepare,
        device=device,
    )
    listed = [model.strip() for model in models.split(",")] if models else []
    plan = make_plan(data, values, seeds, listed, variant or (), sweep, cache(warn), ablation)
    benchmark = Benchmark(name=name or plan.default_name, plan=plan, out=str(out.resolve()) if out else None)
    with connected(ray) as cluster:
        run_benchmark(benchmark, watch_trial, cluster)
    findings = findings_of(plan, benchmark.trials)
    if json:
        print_json(findings)
    elif markdown:
        print(drawing.markdown(findings), end="")
    else:
        show(*drawing.report(benchmark, results.width))


def watch_trial(run: Run, title: str) -> None:
    say(title)
    try:
        watch(run, quiet=True)
    except KeyboardInterrupt:
        run.request_stop()
        say("Stopped. The same command carries on from here.")
        raise
