"""`topotext tui`."""

import gc
import sys
from typing import Annotated

import typer


def tui(
    data: Annotated[
        str | None, typer.Argument(help="A file, a folder of labels, a catalogue name or `sample`.")
    ] = None,
) -> None:
    """Open the explorer."""
    # Widgets and events are many small objects that live long, so frequent collections only cost time.
    gc.set_threshold(100_000)
    from topotext.app.tui.app import TopotextApp

    app = TopotextApp(data)
    app.run()
    if app.fault and (app.return_code or "--debug" in sys.argv):
        raise app.fault
