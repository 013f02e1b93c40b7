"""Setting a run's precision target, and writing its report."""

import asyncio

from textual.app import App

from topotext.app.drawing.text import visible
from topotext.app.report.page import report_page
from topotext.app.tui.dialogs.confirm import Confirm
from topotext.app.tui.dialogs.prompt import Prompt
from topotext.engine.errors import InputError
from topotext.engine.files import typed_path
from topotext.engine.jobs.policy_changes import adopt, preview_precision
from topotext.engine.review.report import read_report
from topotext.engine.review.summary import Summary
from topotext.engine.runs.protected import why_protected, write_output
from topotext.engine.scoring.promise import doubts, promise
from topotext.engine.wording import quoted


async def set_precision(app: App[None], summary: Summary) -> bool:
    """Ask for a target, say what it comes to, and store it if that is accepted."""
    own = f"{100 * (summary.settings.precision or 0.95):g}"
    typed = await app.push_screen_wait(Prompt("Precision target", "Of 100 answers, how many must be right?", own))
    if not (typed and typed.strip()):
        return False
    precision = _fraction(typed)
    target = (await asyncio.to_thread(preview_precision, summary.run, precision)).target
    assert target
    if not await app.push_screen_wait(
        Confirm("Adopt this target?", " ".join([promise(target), *doubts(target)]), "Adopt")
    ):
        return False
    await asyncio.to_thread(adopt, summary.run, precision)
    app.notify(promise(target), title="Target adopted", markup=False)
    return True


def _fraction(typed: str) -> float:
    """From 95, 95 %, 97,5 or 0.95."""
    try:
        number = float(typed.replace("%", "").replace(",", "."))
    except ValueError:
        number = 0
    if not 0 < number < 100:
        raise InputError("Invalid precision", f"It cannot be {quoted(typed)}.", "Give a number under 100, such as 95.")
    return number if number < 1 else round(number / 100, 8)


async def write_report(app: App[None], summary: Summary) -> None:
    name = f"{summary.manifest.name}-report.html"
    typed = await app.push_screen_wait(Prompt("Write a report", "To an HTML file. It quotes no text.", name))
    if not (typed and typed.strip()):
        return
    path = typed_path(typed.strip())
    reason = await asyncio.to_thread(why_protected, path, summary.run) or f"{path} exists already."
    if path.is_file() and not await app.push_screen_wait(Confirm("Replace the file?", reason, "Replace")):
        return
    await asyncio.to_thread(lambda: write_output(path, report_page(read_report(summary.run)).encode(), force=True))
    app.notify(f"Open {visible(str(path.absolute()))} in a browser.", title="Report written", markup=False, timeout=10)
