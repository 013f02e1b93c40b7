"""Writing a run's data, with its edits, to a new file."""

import asyncio
from collections.abc import Callable

from textual.screen import Screen

from topotext.app.drawing.text import visible
from topotext.app.tui.dialogs.confirm import Confirm
from topotext.app.tui.dialogs.prompt import Prompt
from topotext.engine.files import typed_path
from topotext.engine.labelling.editing import export_edited
from topotext.engine.runs.protected import why_protected
from topotext.engine.settings import Settings
from topotext.engine.wording import counted


def export_edits(screen: Screen[None], settings: Settings, data_name: str, say: Callable[[str], None]) -> None:
    app = screen.app

    async def export(typed: str) -> None:
        path = typed_path(typed)
        reason = await asyncio.to_thread(why_protected, path) or f"{path} exists already."
        if path.is_file() and not await app.push_screen_wait(Confirm("Replace the file?", reason, "Replace")):
            return
        say("Exporting…")
        try:
            done = await asyncio.to_thread(export_edited, settings.data, settings.read_options(), path)
        finally:
            say("")
        words = f"{counted(done.rows, 'row')}, with {counted(done.applied, 'edit')}, are in {path.absolute()}."
        if done.unmatched:
            words += f" Left out {counted(done.unmatched, 'edit')} that matched no row."
        app.notify(visible(" ".join([words, *done.notices])), title="Exported", markup=False, timeout=10)

    def named(typed: str | None) -> None:
        if typed and typed.strip():
            screen.run_worker(export(typed.strip()))

    question = "To a .csv, .tsv, .xlsx or .jsonl file."
    app.push_screen(Prompt("Export the data with its edits", question, f"{data_name}-edited.csv"), named)
