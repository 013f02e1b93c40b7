"""Writing a run's data, with its edits, to a new file."""

import asyncio
from collections.abc import Callable

from topotext.app.tui.dialogs.outputs import may_write
from topotext.app.tui.dialogs.prompt import Prompt
from topotext.app.tui.state import ExplorerApp
from topotext.engine.files import typed_path
from topotext.engine.labelling.editing import export_edited
from topotext.engine.settings import Settings
from topotext.engine.wording import counted


def export_edits(app: ExplorerApp, settings: Settings, data_name: str, say: Callable[[str], None]) -> None:
    async def export(typed: str) -> None:
        path = typed_path(typed)
        if not await may_write(app, path):
            return
        say("Exporting…")
        try:
            done = await asyncio.to_thread(export_edited, settings.data, settings.read_options(), path)
        finally:
            say("")
        words = f"{counted(done.rows, 'row')}, with {counted(done.applied, 'edit')}, are in {path.absolute()}."
        if done.unmatched:
            words += f" Left out {counted(done.unmatched, 'edit')} that matched no row."
        app.tell(" ".join([words, *done.notices]), title="Exported", timeout=10)

    def named(typed: str) -> None:
        if typed.strip():
            app.run_worker(export(typed.strip()))

    question = "To a .csv, .tsv, .xlsx or .jsonl file."
    app.ask(Prompt("Export the data with its edits", question, f"{data_name}-edited.csv"), named)
