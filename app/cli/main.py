"""`topotext`: the commands, and the one place where an error is shown."""

import io
import os
import sys
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from topotext.engine.errors import InputError, as_topotext_error

# Each is a module of this package, with a function of its own name or a group called `commands`.
COMMANDS = (
    *("tui", "train", "predict", "evaluate", "inspect", "map", "topics", "distill", "serve", "drift", "count"),
    *("bench", "papers", "data", "runs", "labels", "project"),
)


class StrictGroup(TyperGroup):
    """Refuses a repeated option that takes one value. Typer would silently keep the last."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            lenient = command.context_class(command, parent=ctx, resilient_parsing=True)
            _, _, given = command.make_parser(lenient).parse_args(list(arguments))
            for option, times in Counter(given).items():
                if times > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                    cause = f"{max(option.opts, key=len)} takes one value, and was given {times} times."
                    raise InputError("Repeated option", cause, "Give it once.")
        return name, command, arguments


def command_line(names: Sequence[str] = COMMANDS) -> typer.Typer:
    cli = typer.Typer(
        cls=StrictGroup, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    cli.callback(invoke_without_command=True)(topotext)
    for name in names:
        module = import_module(f"topotext.app.cli.{name}")
        if hasattr(module, "commands"):
            cli.add_typer(module.commands, name=name, cls=StrictGroup)
        else:
            cli.command()(getattr(module, name))
    return cli


def topotext(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", metavar="", help="Print the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", metavar="", help="Show tracebacks. It may stand anywhere.")] = False,
) -> None:
    """Train a text classifier from a few labelled examples, and see why it answers as it does."""
    if version:
        from importlib import metadata

        print(f"topotext {metadata.version('topotext')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Users' text is in any script, whatever the locale.
            stream.reconfigure(encoding="utf-8", errors="replace")
    arguments = sys.argv[1:]
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    debug = "--debug" in options
    for _ in range(options.count("--debug")):
        arguments.remove("--debug")
    if not arguments and sys.stdin.isatty() and sys.stdout.isatty():
        arguments = ["tui"]
    # Only the command that was asked for is imported, so that it starts sooner.
    asked = [name for name in arguments[:1] if name in COMMANDS]
    try:
        command_line(asked or COMMANDS)(arguments, prog_name="topotext")
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        if debug:
            raise
        from topotext.app.cli.output import print_error

        shown = as_topotext_error(error)
        print_error(shown)
        sys.exit(shown.exit_code)


if __name__ == "__main__":
    main()
