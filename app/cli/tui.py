"""`topotext tui`."""

import gc
import sys
from typing import Annotated

import typer

from topotext.app.cli.options import DATA_HELP


def tui(data: Annotated[str | None, typer.Argument(metavar="DATA", help=DATA_HELP)] = None) -> None:
    """Open the explorer."""
    gc.disable()  # Until the app has its first frame.
    from topotext.app.tui.app import TopotextApp

    app = TopotextApp(data)
    app.run()
    if app.fault and (app.return_code or "--debug" in sys.argv):
        raise app.fault
