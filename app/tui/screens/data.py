"""Data: the sample, the user's files and the catalogue, and a look at the one under the cursor."""

import asyncio
from contextlib import suppress
from pathlib import Path

import msgspec
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import OptionList, Static

from topotext.app.drawing import dataset as drawing
from topotext.app.drawing.text import plain
from topotext.app.tui.messages import ChooseData, LabelTexts
from topotext.app.tui.screens.base import ExplorerScreen
from topotext.app.tui.widgets.dataset_view import DatasetView
from topotext.app.tui.widgets.job_bar import JobBar
from topotext.app.tui.widgets.source_list import BROWSE, SourceList
from topotext.engine import preferences
from topotext.engine.errors import InputError, TopotextError, as_topotext_error
from topotext.engine.projects.lookup import layout_of
from topotext.engine.records.datasets import Dataset
from topotext.engine.settings import ReadOptions
from topotext.engine.tables import catalogue
from topotext.engine.tables.datasets import list_columns, load_dataset, locate, source_of
from topotext.engine.tables.project_table import is_project, project_paths

_SAMPLE = "Support messages, model-written and model-labelled."
_BROWSING = "CSV, TSV, JSON, JSON Lines, xlsx, Parquet, fastText, plain lines, or a folder for each label."
_WELCOME = "[b]enter[/b] twice trains on the sample. [b]0[/b] reproduces a row of the papers' tables."
_READ_DELAY = 0.15
"""Seconds for which the cursor rests on a source before it is read."""


class DataScreen(ExplorerScreen):
    help_page = "data"
    AUTO_FOCUS = "SourceList"
    BINDINGS = [
        Binding("l", "label_texts", "Label", tooltip="Group this data's texts, and label them one by one"),
        Binding("u", "undo", "Undo", tooltip="Take back your newest label edit"),
        Binding("o", "browse", "Open a file", tooltip="Browse for a file or a folder of your own"),
        Binding("c", "pick_columns", "Columns", tooltip="Say which columns hold the text, the label and the id"),
        Binding("a", "read_audit", "Audit", tooltip="Read the findings in full, and list the rows that they name"),
        Binding("slash", "filter", "Filter", tooltip="List only the rows whose text or label matches", priority=True),
        Binding("i", "import", "Import", tooltip="Take the labels of a colleague, an old system or a model"),
        Binding("w", "join", "Add to other work", show=False, tooltip="Share one set of labels with earlier files"),
        Binding("z", "undo_add", "Undo the add", tooltip="Take the last added file out of the project again"),
        Binding("d,delete", "forget", "Forget", show=False, tooltip="Take this file off the list. The file stays"),
        Binding("r", "reread", "Read again", show=False, tooltip="After the file has changed"),
        Binding("escape", "back", "Back", show=False, tooltip="Cancel what is under way, or else go back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._sources, self._view, self._job = SourceList(), DatasetView(), JobBar()
        self._shown = ""
        self._layout: object = None
        self._to_check = ""
        """The source that has just been opened or given other columns, whose labels may no longer fit it."""
        self._reading = self._entered = False
        """An enter during the reading waits for it, which tells whether Train or Label comes next."""

    def compose_body(self) -> ComposeResult:
        with Horizontal(id="data-body"):
            yield self._sources
            yield self._view
        yield Static(_WELCOME, id="welcome", classes="muted")
        yield self._job

    def on_mount(self) -> None:
        self._sources.list_sources("sample")
        self.watch(self.app, "runs", self._welcome)
        # Train estimates its times from this screen's count of the labels, which other screens change.
        self.app.mode_change_signal.subscribe(self, lambda mode: self._view.follow_edits() if mode == "train" else None)
        if self.app.data:
            self._add(self.app.data)

    def _welcome(self) -> None:
        self.query_one("#welcome").display = self._source == "sample" and not (self.app.runs or self.app.current_run)

    def _add(self, data: str) -> None:
        with self.app.showing_errors():
            if data not in catalogue.names():
                locate(data)
            source = source_of(data)
            is_new = source not in preferences.load_preferences().files
            if Path(source).is_absolute():
                preferences.remember_file(source)
            self._to_check = source
            self._relist(source)
            if is_new and Path(source).is_absolute() and not is_project(source):
                self._offer_to_add(source)

    @work(group="offer")
    async def _offer_to_add(self, file: str, asked: bool = False) -> None:
        await self.wait_for_refresh()
        from topotext.app.tui.dialogs.projects import offer_to_add
        from topotext.engine.labelling.joining import find_related_data

        if not (earlier := await asyncio.to_thread(find_related_data, file, asked)):
            if asked:
                raise InputError("Nothing to add it to", "No other data with labels has this file's columns.")
        elif (source := await offer_to_add(self.app, file, earlier)) and source != file:
            preferences.forget_file(file)
            self._add(source)

    def action_join(self) -> None:
        self._offer_to_add(self._source, asked=True)

    @work(group="offer")
    async def action_undo_add(self) -> None:
        from topotext.app.tui.dialogs.projects import offer_to_undo

        if source := await offer_to_undo(self.app, self._source):
            self._relist(source)

    @work(group="offer")
    async def _offer_to_keep(self, dataset: Dataset, options: ReadOptions) -> None:
        from topotext.engine.projects.edits import LabelEdits
        from topotext.engine.projects.unused import find_unused

        try:
            relabelled, _, unmatched = await asyncio.to_thread(LabelEdits(dataset.source).match, dataset)
        except TopotextError:  # The view reports damaged edits.
            return
        if (unused := await asyncio.to_thread(find_unused, dataset, relabelled, unmatched)) and self.is_active:
            from topotext.app.tui.dialogs.projects import offer_to_keep

            if source := await offer_to_keep(self.app, unused, dataset.source, options):
                self._relist(source)

    @work(group="offer")
    async def action_import(self) -> None:
        from topotext.app.tui.dialogs.projects import import_from_file

        if await import_from_file(self.app, self._source, self._options):
            self.action_label_texts()

    def _relist(self, source: str) -> None:
        self._shown = ""
        self._sources.list_sources(source)
        self._sources.focus()

    @property
    def _source(self) -> str:
        return self._sources.source or "sample"

    @property
    def _options(self) -> ReadOptions:
        return preferences.load_preferences().files.get(self._source, ReadOptions())

    @property
    def _entry(self) -> catalogue.CatalogueEntry | None:
        return catalogue.entry(self._source) if self._source in catalogue.names() else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        source, view = self._source, self._view
        is_file, is_read = Path(source).is_absolute(), view.dataset is not None
        if action == "forget":
            return is_file and Path(source) not in project_paths().values()
        if action in ("join", "undo_add"):
            return is_project(source) if action == "undo_add" else is_file and not is_project(source)
        applies = {"undo": view.can_undo, "read_audit": is_read and view.has_findings}
        applies |= dict.fromkeys(("pick_columns", "reread"), is_file)
        applies |= dict.fromkeys(("filter", "label_texts", "import"), is_read)
        return applies.get(action, True)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_list is self._sources and self._source != self._shown:
            self.action_reread()

    def on_option_list_option_selected(self) -> None:
        if self._source == BROWSE:
            self.action_browse()
        elif (entry := self._entry) and not entry.downloaded:
            if not self._job.busy:
                self._download(entry.name)
        elif self._reading and Path(self._source).is_absolute():
            self._entered = True
        elif not self._view.has_labels:
            self.action_label_texts()
        else:
            self.post_message(ChooseData(self._source, self._options))

    def action_label_texts(self) -> None:
        from topotext.engine.labelling.editing import settings_for

        self.post_message(LabelTexts(settings_for(self._source, self._options)))

    def action_undo(self) -> None:
        self._view.undo()

    def on_screen_resume(self) -> None:
        source = self.app.data_in_view[0]
        if self._shown and is_project(source) and (source != self._source or self._layout != layout_of(source)):
            self._relist(source)  # Another screen has added a file to it.
        self._view.follow_edits()

    def on_dataset_view_shown(self) -> None:
        self._sources.has_labels = self._view.has_labels
        if self._reading and self._view.summary:
            self._reading = False
            if self._entered and self.is_active:
                self.on_option_list_option_selected()
        if summary := self._view.summary:
            self.app.summaries = {self._shown: summary}
        self.refresh_bindings()

    def action_reread(self) -> None:
        source, entry, delay = self._source, self._entry, _READ_DELAY if self._shown else 0
        self._shown, self._layout = source, layout_of(source)
        self._welcome()
        self.workers.cancel_group(self, "job")
        self._reading = self._entered = False
        if source == BROWSE:
            self._view.show_card(
                "Open a file", lambda palette: [plain(_BROWSING), plain(""), plain("enter browses.", palette.muted)]
            )
        elif entry and not entry.downloaded:
            self._view.show_card(entry.name, lambda palette: drawing.catalogue_card(entry, palette))
        else:
            self.app.data_in_view = source, self._options
            self._view.show_card(Path(source).name, lambda palette: [plain("Reading…", palette.muted)])
            self._reading = True
            self._read(source, self._options, entry, delay)
        self.refresh_bindings()

    @work(exclusive=True, group="job")
    async def _read(
        self, source: str, options: ReadOptions, entry: catalogue.CatalogueEntry | None, delay: float
    ) -> None:
        await self.wait_for_refresh()  # Reading competes for the interpreter, so the screen is drawn first.
        await asyncio.sleep(delay)
        try:
            dataset = await self._job.run("read", lambda report: load_dataset(source, options, report))
        except Exception as error:
            shown, self._reading = as_topotext_error(error), False
            self._view.show_card(shown.title, lambda palette: drawing.error_card(shown, palette), failed=True)
            return
        if dataset is None:
            self._reading = False
            self._view.show_card(Path(source).name, lambda palette: [plain("Cancelled. r reads it.", palette.muted)])
            return
        origin = (
            _SAMPLE if source == "sample" else f"Credit: {entry.credit}" if entry else drawing.columns_read(dataset)
        )
        self._view.show_dataset(dataset, origin)
        if self._to_check == source:
            self._to_check = ""
            self._offer_to_keep(dataset, options)

    @work(exclusive=True, group="job")
    async def _download(self, name: str) -> None:
        if await self._job.run("download", lambda report: catalogue.fetch(name, report)):
            self._relist(name)

    @work
    async def action_browse(self) -> None:
        from topotext.app.tui.dialogs.browse import Browse

        if path := await self.app.push_screen_wait(Browse()):
            self._add(str(path))

    @work
    async def action_pick_columns(self) -> None:
        from topotext.app.tui.dialogs.pick_columns import PickColumns
        from topotext.engine.projects.adding import add_files

        source, options = self._source, self._options
        columns: tuple[str, ...] = ()
        with suppress(InputError):  # The encoding may be what is wrong.
            columns = await asyncio.to_thread(list_columns, source, ReadOptions(encoding=options.encoding))
        if read := self._view.dataset:
            found = {"text_column": read.text_column, "label_column": read.label_column, "id_column": read.id_column}
            options, columns = msgspec.structs.replace(options, **found), read.columns
        if picked := await self.app.push_screen_wait(PickColumns(columns, options)):
            if is_project(source):  # It keeps its own, so that a shell and a colleague see the same.
                await asyncio.to_thread(add_files, Path(source), (), ReadOptions(text_column=picked.text_column))
                picked = msgspec.structs.replace(picked, text_column=())
            preferences.remember_file(source, picked)
            self._to_check = source
            self._relist(source)

    def action_forget(self) -> None:
        preferences.forget_file(self._source)
        self.app.tell(f"{Path(self._source).name} is off the list. The file itself stays.")
        self._relist("sample")

    def action_filter(self) -> None:
        self._view.open_filter()

    def action_read_audit(self) -> None:
        self._view.focus_findings()

    async def action_back(self) -> None:
        if self._job.busy:
            self._job.cancel()
        elif self._view.finding:
            self._view.drop_finding()
        elif self.focused is not self._sources:
            self._sources.focus()
        else:
            await self.app.action_go_back()
