"""Making one label of two."""

import asyncio
from collections import Counter

from textual import work
from textual.app import ComposeResult
from textual.widgets import OptionList, Static

from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs.base import Dialog
from topotext.engine.labelling.editing import count_labels
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.settings import Settings
from topotext.engine.wording import counted, quoted


class MergeLabels(Dialog[str | None]):
    """Asks which name stays, saves the merge as one edit of the settings' data, and answers with a sentence on it."""

    hint = "↑↓ move · enter merge · esc cancel"

    def __init__(self, settings: Settings, first: str, second: str, counts: Counter[str] | None = None) -> None:
        super().__init__("Merge two labels")
        self._settings, self._names, self._counts = settings, (first, second), counts

    def compose_body(self) -> ComposeResult:
        yield Static("Counting their texts…")
        yield OptionList(*(plain(f"Call them all {quoted(name)}") for name in self._names), compact=True)

    @work
    async def on_mount(self) -> None:
        counts = await asyncio.to_thread(count_labels, self._settings) if self._counts is None else self._counts
        first, second = (f"{quoted(name)} has {counted(counts[name], 'text')}" for name in self._names)
        self.query_one(Static).update(plain(f"{first}, and {second}. Which name stays?"))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        old, new = self._names[1 - event.option_index], self._names[event.option_index]
        with self.app.showing_errors():
            LabelEdits(self._settings.data).rename(old, new)
            self.dismiss(f"Merged {quoted(old)} into {quoted(new)}.")
