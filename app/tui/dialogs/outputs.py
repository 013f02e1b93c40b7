"""Asking before a file is written. The functions ask through dialogs, so they are called from a worker."""

import asyncio
from pathlib import Path

from topotext.app.tui.dialogs.confirm import Confirm
from topotext.app.tui.dialogs.prompt import ask_line
from topotext.app.tui.state import ExplorerApp
from topotext.engine.errors import InputError
from topotext.engine.files import typed_path
from topotext.engine.records.counts import Counts
from topotext.engine.runs.folder import Run
from topotext.engine.runs.protected import why_protected, write_output


async def may_write(app: ExplorerApp, path: Path, run: Run | None = None, strict: bool = False) -> bool:
    """A file that exists is asked about. One that is protected is too, with the reason, or if `strict` is refused."""
    cause = await asyncio.to_thread(why_protected, path, run)
    if cause and strict:
        raise InputError("Will not replace the file", cause, "Give another name.")
    question = Confirm("Replace the file?", cause or f"{path} exists already.", "Replace")
    return not path.is_file() or await app.push_screen_wait(question)


async def ask_for_output(
    app: ExplorerApp, title: str, question: str, suggestion: str, run: Run | None = None, strict: bool = False
) -> Path | None:
    if not (typed := await ask_line(app, title, question, suggestion)):
        return None
    path = typed_path(typed).absolute()
    return path if await may_write(app, path, run, strict) else None


async def write_report(app: ExplorerApp, run: Run, path: Path, counts: Counts | None = None) -> None:
    """To a path that `may_write` has allowed."""
    from topotext.app.report.page import report_page
    from topotext.engine.review.report import read_report

    await asyncio.to_thread(lambda: write_output(path, report_page(read_report(run), counts).encode(), force=True))
    app.tell(f"Open {path} in a browser.", title="Report written", timeout=10)
