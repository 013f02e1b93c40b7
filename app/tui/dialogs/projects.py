"""Keeping labels together: adding a file to earlier data, saving labels that would go unused, and importing.

The functions ask through dialogs, so they are called from a worker.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import OptionList, Static

from topotext.app.drawing.projects import (
    added_notes,
    added_sentence,
    imported_notes,
    imported_sentence,
    undone_sentence,
    with_counts,
)
from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs import Confirm, Prompt
from topotext.app.tui.dialogs.base import Dialog
from topotext.app.tui.dialogs.browse import Browse
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.job_bar import JobBar
from topotext.engine.files import ASSETS
from topotext.engine.labelling.editing import as_seen
from topotext.engine.labelling.joining import is_added, join, on_project, undo_join
from topotext.engine.projects.additions import undo_add
from topotext.engine.projects.conflicts import find_conflicts
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.lookup import project_with
from topotext.engine.projects.merging import import_labels
from topotext.engine.projects.unused import UnusedLabels
from topotext.engine.records.events import Report
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.splits.training_rows import read_training_rows
from topotext.engine.tables.datasets import read_source, source_of
from topotext.engine.tables.project_table import is_project, short_source
from topotext.engine.wording import counted

Result = TypeVar("Result")
_STYLES = ASSETS / "styles" / "projects.tcss"


class Offer(Dialog[bool | None]):
    """Two ways to go on, of which the first is advised. It answers whether that was taken."""

    CSS_PATH = _STYLES
    AUTO_FOCUS = "OptionList"
    hint = "↑↓ move · enter choose · esc cancel"

    def __init__(self, title: str, question: str, advised: str, other: str, details: Sequence[str] = ()) -> None:
        super().__init__(title)
        self._question, self._choices, self._details = question, (advised, other), details

    def compose_body(self) -> ComposeResult:
        yield Static(plain(self._question), classes="question")
        if self._details:
            with VerticalScroll(id="details"):
                yield from (Static(plain(line)) for line in self._details)
        yield OptionList(*map(plain, self._choices), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.dismiss(event.option_index == 0)


class _Waiting(Dialog[object]):
    """Answers with a job's result or its error, or with None where it was cancelled."""

    CSS_PATH = _STYLES
    hint = "esc cancel"

    def __init__(self, title: str, job: Callable[[Report], object]) -> None:
        super().__init__(title)
        self._job, self._bar = job, JobBar()

    def compose_body(self) -> ComposeResult:
        yield Static("Working…")
        yield self._bar

    @work
    async def on_mount(self) -> None:
        try:
            self.dismiss(await self._bar.run("read", self._job))
        except Exception as error:
            self.dismiss(error)

    def action_cancel(self) -> None:
        self._bar.cancel()


async def run_job(app: ExplorerApp, title: str, job: Callable[[Report], Result]) -> Result | None:
    if isinstance(result := await app.push_screen_wait(_Waiting(title, job)), Exception):
        raise result
    return result  # type: ignore[return-value]


def name_of(source: str) -> str:
    return Path(source).stem if is_project(source) else Path(source).name


async def offer_to_add(app: ExplorerApp, file: str, source: str, options: ReadOptions | None = None) -> str | None:
    """The data to go on with: the project that has both, or the file on its own. None where that was cancelled."""
    source = str(await asyncio.to_thread(project_with, source) or source)
    if await asyncio.to_thread(is_added, file, source):
        return source
    dry_run = partial(join, source, [file], options, dry_run=True)
    if not (preview := await run_job(app, f"Comparing with {name_of(source)}", dry_run)):
        return None
    question = f"Do the texts of {name_of(file)} belong with {name_of(source)}? Together they share one set of labels, "
    question += "and train as one. The files themselves are never written."
    together = f"The two files have {counted(preview.rows, 'row')} together."
    details = [added_sentence(preview, happened=False) if is_project(source) else together, *added_notes(preview)]
    adding = await app.push_screen_wait(
        Offer("Add it to the earlier data?", question, f"Add it to {name_of(source)}", "Keep it apart", details)
    )
    return await _join(app, source, [file], options, was_previewed=True) if adding else None if adding is None else file


async def offer_to_undo(app: ExplorerApp, project: str) -> str | None:
    """Take back the last add, after a preview. Returns the data to go on with, or None where that was cancelled."""
    if not (preview := await run_job(app, "Looking at the last add", lambda _: undo_add(Path(project), dry_run=True))):
        return None
    if not await app.push_screen_wait(Confirm("Undo the last add?", undone_sentence(preview, happened=False), "Undo")):
        return None
    if not (done := await run_job(app, "Undoing the last add", lambda _: undo_join(project))):
        return None
    app.tell(undone_sentence(done))
    return project if Path(project).exists() else done.files[0]


async def offer_to_keep(app: ExplorerApp, unused: UnusedLabels, source: str, options: ReadOptions) -> str | None:
    """The data to go on with: a project in which the labels are used, or the source. None where that was cancelled."""
    if unused.need_multi_label:
        cause = "They give a text several labels, or none, and the data is read with one label a text."
        question = f"{unused.sentence(happened=False)} {cause}"
        back = await app.push_screen_wait(Offer("Labels left out", question, "Go back", "Go on without them"))
        return source if back is False else None
    cause = "They were given outside it." if is_project(source) else "The file, or its text columns, changed since."
    question = f"{unused.sentence(happened=False)} {cause}"
    keep = "Keep them, together with the rows that are here"
    keeping = await app.push_screen_wait(Offer("Keep your labels?", question, keep, "Go on without them"))
    return await _join(app, source, unused.files, options) if keeping else None if keeping is None else source


async def with_every_label(app: ExplorerApp, settings: Settings) -> Settings | None:
    """Before a training: its settings, or those under which no label goes unused. None where that was cancelled."""
    source = source_of(settings.data)
    if not settings.edits:
        return settings
    if (home := await asyncio.to_thread(project_with, source)) and not settings.more_data:
        question = f"{name_of(source)} is part of {home.stem}. The rows and labels added there would not be used."
        offer = Offer(
            "Train on all your labels?", question, f"Train on {home.stem}", f"Train on {name_of(source)} alone"
        )
        if not (whole := await app.push_screen_wait(offer)):
            return None if whole is None else settings
        settings, source = on_project(settings, str(home)), str(home)
    if not is_project(source) and await asyncio.to_thread(lambda: LabelEdits(source).is_empty):
        return settings
    if not (rows := await run_job(app, "Checking the labels", partial(read_training_rows, settings))):
        return None
    if not rows.unused:
        return settings
    unused = rows.unused._replace(files=[*rows.unused.files, *settings.more_data])
    kept = await offer_to_keep(app, unused, source, settings.read_options())
    return settings if kept == source else on_project(settings, kept) if kept else None


class _NewLabels(Exception):
    """It ends an import before anything is saved, so that they can be asked about."""


async def import_from_file(app: ExplorerApp, source: str, options: ReadOptions, from_model: bool = False) -> int | None:
    """Ask for a file and for whose labels it has, and import them. Returns how many rows are disputed now."""
    if not (path := await app.push_screen_wait(Browse())):
        return None
    question = "The person or system that gave them. Where they disagree with yours, you settle it."
    question = "The model that gave them. They never score, or dispute yours." if from_model else question
    if not (by := await app.push_screen_wait(Prompt(f"Whose labels are in {path.name}?", question, path.stem))):
        return None

    accepted: list[str] | None = None

    def accept(new: Counter[str]) -> list[str]:
        if new and accepted is None:
            raise _NewLabels(new)
        return accepted or []

    def job(report: Report) -> tuple[str, int]:
        target, file = read_source(source, options, report), str(path.resolve())
        done = import_labels(target, options, file, as_seen(file), by, report, from_model, accept)
        words = " ".join([imported_sentence(done, by), *imported_notes(done, short_source(source))])
        return words, len(find_conflicts(target.dataset, LabelEdits(source)).conflicts)

    try:
        done = await run_job(app, f"Importing {path.name}", job)
    except _NewLabels as found:
        [new] = found.args
        question = f"{path.name} has {counted(len(new), 'label')} that {name_of(source)} does not: {with_counts(new)}."
        leaving = await app.push_screen_wait(Offer("New labels?", question, "Leave their rows out", "Add the labels"))
        accepted = [] if leaving else [*new]
        done = None if leaving is None else await run_job(app, f"Importing {path.name}", job)
    if not done:
        return None
    disputed = f" The labels of {counted(done[1], 'row')} are disputed." * bool(done[1])
    app.tell(done[0] + disputed, title="Imported")
    return done[1]


async def _join(
    app: ExplorerApp, source: str, files: list[str], options: ReadOptions | None, was_previewed: bool = False
) -> str | None:
    if not (done := await run_job(app, f"Adding to {name_of(source)}", partial(join, source, files, options))):
        return None
    notes = [] if was_previewed else added_notes(done)
    app.tell(added_sentence(done), *notes, "On the Data screen, z undoes it.", timeout=15 if notes else 5)
    app.data_in_view = done.project, ReadOptions()
    return done.project
