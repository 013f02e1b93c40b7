"""`topotext tui`."""

import gc
import os
import sys
import threading
import time
from typing import Annotated

import typer

from topotext.app.cli.options import DATA_HELP

_HUNG_UP = 129  # The status of a process that SIGHUP ends.


def tui(
    data: Annotated[
        str | None, typer.Argument(metavar="DATA", help=f"{DATA_HELP} A run or export folder opens that run.")
    ] = None,
) -> None:
    """Open the explorer."""
    gc.disable()  # Until the app has its first frame.
    from topotext.app.tui.app import TopotextApp

    app = TopotextApp(data)
    if os.isatty(0):
        threading.Thread(target=exit_with_terminal, daemon=True).start()
    app.run()
    if app.fault and (app.return_code or "--debug" in sys.argv):
        raise app.fault


def exit_with_terminal() -> None:
    """End the process once its terminal has closed, as SIGHUP would.

    Under a session leader such as make no SIGHUP comes, and Textual would read end-of-file for ever. Nor can it shut
    down in the usual way, which writes to the terminal.
    """
    while os.isatty(0):
        time.sleep(0.5)
    from topotext.engine.projects import backlog

    for source in backlog.waiting_sources():
        backlog.wait_until_saved(source)
    os._exit(_HUNG_UP)
