"""`topotext`: the commands, and the one place where an error is shown."""

import io
import os
import sys
from typing import Annotated

import typer

from topotext.app.cli import bench, data, evaluate, inspect, labels, predict, runs, topics, train, tui
from topotext.app.cli.output import print_error
from topotext.engine.errors import as_topotext_error

cli = typer.Typer(pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]})
for command in (tui.tui, train.train, predict.predict, evaluate.evaluate, inspect.inspect, topics.topics, bench.bench):
    cli.command()(command)
cli.add_typer(data.commands, name="data")
cli.add_typer(runs.commands, name="runs")
cli.add_typer(labels.commands, name="labels")


@cli.callback(invoke_without_command=True)
def topotext(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks. It may stand anywhere.")] = False,
) -> None:
    """Train a text classifier from a few labelled examples, and see why it answers as it does."""
    if version:
        from importlib import metadata

        print(f"topotext {metadata.version('topotext')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        if sys.stdin.isatty() and sys.stdout.isatty():
            tui.tui()
        else:
            typer.echo(context.get_help())


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Users' text is in any script, whatever the locale.
            stream.reconfigure(encoding="utf-8", errors="replace")
    arguments = sys.argv[1:]
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    debug = "--debug" in options
    if debug:
        arguments.remove("--debug")
    try:
        cli(arguments, prog_name="topotext")
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        if debug:
            raise
        shown = as_topotext_error(error)
        print_error(shown)
        sys.exit(shown.exit_code)


if __name__ == "__main__":
    main()
