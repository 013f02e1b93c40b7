"""One dataset: its figures, what the audit found, and its rows."""

import asyncio
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widgets import Input, OptionList

from topotext.app.drawing import dataset as drawing
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain
from topotext.app.tui.messages import ShowError
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.filter_line import FilterLine
from topotext.app.tui.widgets.panel import Panel
from topotext.app.tui.widgets.row_list import RowList
from topotext.engine.errors import TopotextError
from topotext.engine.labelling.editing import filter_rows, known_labels, spell_labels
from topotext.engine.projects.answers import read_answers
from topotext.engine.projects.edit_requests import rows_reached
from topotext.engine.projects.edits import LabelEdits, describe_change, find_moved_edits
from topotext.engine.records.datasets import Dataset, Finding
from topotext.engine.splits.audit import audit
from topotext.engine.splits.statistics import Summary, summarise
from topotext.engine.wording import counted, quoted


class FindingList(OptionList):
    BINDINGS = [Binding("enter", "select", "Show its rows", tooltip="List only the rows that this finding names")]


class DatasetView(Vertical):
    """It shows a dataset, or a card in its place: a catalogue entry, an error, or a note that it is being read."""

    app: ExplorerApp
    BINDINGS = [
        Binding("l", "label_row", "Label", tooltip="Choose this row's label, or type a new one"),
        Binding("b", "label_listed", "Label all", tooltip="Give one label to every listed row, after a preview"),
    ]

    class Shown(Message):
        """What it shows has changed."""

    def __init__(self) -> None:
        super().__init__(classes="-card")
        self._rows = RowList("row-list", headed=False)
        self._filter_line = FilterLine(self._rows)
        self._audit = FindingList(id="findings", classes="panel", markup=False)
        self.dataset: Dataset | None = None
        """With its label edits applied."""
        self.summary: Summary | None = None
        self.has_labels = True
        self._file: tuple[Dataset, LabelEdits, str] | None = None
        """The dataset as it was read, its edits, and where it comes from."""
        self._edits_version = self._own_edits = 0
        self._labels: list[str] = []
        self._findings: Sequence[Finding] | None = None
        self.finding: Finding | None = None
        """The finding whose rows alone are listed."""

    def compose(self) -> ComposeResult:
        yield Panel(id="card")
        yield DrawingView(id="overview")
        with Horizontal(id="figures"):
            yield Panel(id="balance")
            yield Panel(id="lengths")
        yield self._audit
        with Vertical(id="rows", classes="panel"):
            yield self._filter_line
            yield self._rows

    def on_mount(self) -> None:
        self.watch(self.app, "palette", self._list_findings, init=False)

    def show_card(self, title: str, draw: Callable[[Palette], list[Text]], failed: bool = False) -> None:
        self.workers.cancel_node(self)
        self.dataset = self.summary = self._file = None
        self.has_labels, self._own_edits = True, 0
        self.post_message(self.Shown())
        self._rows.show_rows(())
        self.query_one("#card", Panel).set_class(failed, "-failed").present(lambda _, __, palette: draw(palette), title)
        self.add_class("-card")

    def show_dataset(self, dataset: Dataset, origin: str) -> None:
        self._file, self.finding = (dataset, LabelEdits(dataset.source, dataset.rows), origin), None
        with self.prevent(Input.Changed):
            self._filter_line.clear()
        self._filter_line.display = False
        self._apply_edits(*self._file)

    def follow_edits(self) -> None:
        with suppress(TopotextError):  # Damaged edits are reported when the data is read.
            if self._file and self.dataset and self._file[1].version != self._edits_version:
                self._apply_edits(*self._file)

    @work(exclusive=True, group="edits")
    async def _apply_edits(self, as_read: Dataset, edits: LabelEdits, origin: str) -> None:
        dataset, applied, answered, named = as_read, 0, 0, False
        try:
            self._edits_version = await asyncio.to_thread(lambda: edits.version)
            dataset, applied, _ = await asyncio.to_thread(edits.apply, as_read)
            answered = len(await asyncio.to_thread(read_answers, dataset, edits))
            named = bool(edits.names())
        except TopotextError as error:
            self.post_message(ShowError(error))
        summary, again = await asyncio.to_thread(summarise, dataset), self.dataset is not None
        origin += f" · {counted(applied, 'label edit')}" * bool(applied)
        self._show_figures(dataset, summary, origin + f" · a model answered {answered:,}" * bool(answered))
        self.dataset, self._findings, self._labels = dataset, None, list(summary.labels)
        self.summary, self.has_labels = summary, bool(summary.labels or named)
        await self._list_matching_rows(keep_cursor=again)
        self._list_findings()
        self.remove_class("-card")
        self.post_message(self.Shown())
        self._findings = await asyncio.to_thread(audit, dataset)
        self._list_findings()
        self.post_message(self.Shown())
        if not again and (moved := await asyncio.to_thread(find_moved_edits, as_read)):
            command = shlex.join(["topotext", "labels", "copy", moved, as_read.source])
            words = "The edits of a file that is gone fit this one. To carry them over:"
            self.app.tell(words, command, title="Label edits found", timeout=15)

    def _show_figures(self, dataset: Dataset, summary: Summary, origin: str) -> None:
        self.query_one("#overview", DrawingView).show(
            lambda _, __, palette: [drawing.overview(dataset, summary, palette), plain(origin, palette.muted)]
        )
        median = f"median {counted(summary.median_words, 'word')}"
        self.query_one("#balance", Panel).present(partial(drawing.label_balance, summary), "Labels")
        self.query_one("#lengths", Panel).present(partial(drawing.length_histogram, summary), "Length", median)

    @property
    def has_findings(self) -> bool:
        return bool(self._findings)

    def open_filter(self) -> None:
        self._filter_line.open()

    def focus_findings(self) -> None:
        self._audit.focus()

    def drop_finding(self) -> None:
        self.finding = None
        self._narrow()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if self._findings and self._findings[event.option_index].rows:
            self.finding = self._findings[event.option_index]
            self._narrow()
            self._rows.focus()

    @work(exclusive=True)
    async def _narrow(self) -> None:
        await self._list_matching_rows()

    async def _list_matching_rows(self, keep_cursor: bool = False) -> None:
        dataset, typed, finding = self.dataset, self._filter_line.value.strip(), self.finding
        rows = every = dataset.rows if dataset else []
        if typed or finding:
            rows = await asyncio.to_thread(filter_rows, every, typed, finding.rows if finding else None)
        if dataset is self.dataset:
            panel = self.get_widget_by_id("rows")
            panel.border_title = "Rows" if rows is every else f"{len(rows):,} of {counted(len(every), 'row')}"
            panel.border_subtitle = f"{_kind(finding)} · esc shows all" if finding else ""
            self._rows.show_rows(rows, keep_cursor)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._rows.has_focus and bool(self._rows.items) if action.startswith("label") else True

    def action_label_row(self) -> None:
        from topotext.app.drawing.cases import named
        from topotext.app.tui.dialogs.pick_labels import label_picker

        if not (self._file and (row := self._rows.current) and row.text):
            return
        as_read, edits, _ = self._file
        multi_label = as_read.multi_label
        known = known_labels(self._labels, edits, since=time.time())

        def chosen(typed: tuple[str, ...]) -> None:
            edit = edits.set(row, spell_labels(typed, known, multi_label))
            self._rows.action_move(1)
            copies = len(rows_reached([row], as_read.rows)) - 1
            others = f" and {copies:,} {'copy' if copies == 1 else 'copies'} of it" * bool(copies)
            self._saved(f"Saved {named(edit.labels)} for {quoted(row.text)}{others}")

        self.app.ask(label_picker(row, known, multi_label), chosen)

    def action_label_listed(self) -> None:
        from topotext.app.tui.dialogs.label_rows import LabelRows

        if self._file and self.dataset and (listed := [row for row in self._rows.items if row.text]):
            rows = rows_reached(listed, self.dataset.rows)
            dataset, edits, _ = self._file
            known = known_labels(self._labels, edits, since=time.time())
            self.app.ask(LabelRows("Label the listed rows", rows, edits, known, dataset.multi_label), self._saved)

    def _saved(self, sentence: str, steps: int = 1) -> None:
        self._own_edits += steps
        self.app.tell(sentence, timeout=3)
        self.follow_edits()

    @property
    def can_undo(self) -> bool:
        return self._own_edits > 0

    def undo(self) -> None:
        change = self._file[1].undo() if self._file else None
        self._saved(f"Undid {describe_change(change)}" if change else "There is nothing to undo.", -1)

    def _list_findings(self) -> None:
        findings, palette = self._findings, self.app.palette
        self._audit.border_title = f"Audit · {counted(len(findings), 'finding')}" if findings else "Audit"
        self._audit.border_subtitle = "press a to read in full" if findings else ""
        if any("-column" in each.message for each in findings or ()):
            self._audit.border_subtitle += ", c to choose columns"
        self._audit.can_focus = bool(findings)
        lines = [
            Text.assemble((f"! {_kind(each)}  ", f"bold {palette.warning}"), plain(each.message))
            for each in findings or ()
        ]
        clean = Text.assemble(("✓ ", palette.success), "No leak, conflict, duplicate or rare label.")
        self._audit.set_options(lines or [plain("Checking…", palette.muted) if findings is None else clean])
        self._audit.highlighted = 0 if findings else None


def _kind(finding: Finding) -> str:
    return finding.kind.replace("_", " ")
