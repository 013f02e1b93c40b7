"""Count: each label's share of the texts, by segment and over time."""

import asyncio
from contextlib import aclosing
from functools import partial
from typing import Any

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical, VerticalScroll

from topotext.app.drawing import counts as drawing
from topotext.app.drawing.counts import Bar
from topotext.app.drawing.curves import draw_chart
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import paragraph, plain
from topotext.app.tui.dialogs import Choose
from topotext.app.tui.dialogs.browse import Browse
from topotext.app.tui.dialogs.outputs import ask_for_output, write_report
from topotext.app.tui.messages import CountLabels, InspectText, LabelTexts, ShowError
from topotext.app.tui.screens.worker_screen import WorkerScreen
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.listing import Listing
from topotext.app.tui.widgets.panel import Panel
from topotext.engine.errors import TopotextError
from topotext.engine.labelling.drift_groups import settings_with
from topotext.engine.preferences import load_preferences
from topotext.engine.records.counts import (
    Breakdown,
    By,
    CountedText,
    CountedTexts,
    Counts,
    Divide,
    ListTexts,
    WriteWorkbook,
    Written,
)
from topotext.engine.records.events import Progress
from topotext.engine.review.count_wording import basis, findings
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import own_data
from topotext.engine.settings import ReadOptions
from topotext.engine.workers.client import follow_count
from topotext.engine.workers.requests import CountData


class BarList(Listing[Bar]):
    BINDINGS = [Binding("enter", "open", "Texts", tooltip="List the texts of this bar")]


class TextList(Listing[CountedText]):
    BINDINGS = [Binding("enter", "open", "Inspect", tooltip="See why it has its label")]


class CountScreen(WorkerScreen):
    help_page = "count"
    BINDINGS = [
        Binding("b", "by", "By…", tooltip="Divide the shares by a column's values, or over time"),
        Binding("w", "write", "Workbook", tooltip="Write the shares, quotes and every row's label as .xlsx"),
        Binding("s", "sample", "Sample", tooltip="Label texts drawn at random, which gives or narrows the intervals"),
        Binding("o", "open_file", "Other file", show=False, tooltip="Count another file with this run"),
        Binding("tab,right", "app.focus_next", "Next panel", show=False, tooltip="Labels, segments, findings"),
        Binding("left", "app.focus_previous", show=False),
        Binding("escape", "back", "Back", show=False, tooltip="From the texts to the bars, or cancel the count"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counts | None = None
        self._file: str | None = None
        """One that was chosen in place of the run's own data."""
        self._source: tuple[Run | None, object, str | None] | None = None
        self._wanted: By | None = None
        self._shown: By | None = None
        self._asked: asyncio.Queue[Any] = asyncio.Queue()

    def compose_body(self) -> ComposeResult:
        self._basis, self._status = DrawingView(id="basis"), DrawingView(id="status")
        self._labels, self._segments = BarList("labels", "Labels"), BarList("segments")
        self._chart, self._findings = Panel(id="chart"), DrawingView(id="findings")
        self._texts, self._text = TextList("texts"), Panel(id="text")
        yield self.card
        with Vertical(id="content"):
            yield self._basis
            with Container(id="bars"):
                yield self._labels
                yield self._segments
            yield self._chart
            with VerticalScroll(id="notes"):
                yield self._findings
            yield self._status
        with Vertical(id="listed"):
            yield self._texts
            yield self._text

    def on_mount(self) -> None:
        self.watch(self.app, "current_run", self._follow, init=False)

    def on_screen_resume(self) -> None:
        self._follow()

    def on_count_labels(self, message: CountLabels) -> None:
        self._file = message.file
        self._follow()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("by", "write", "sample"):
            return self.counts is not None and not self.has_class("-listing")
        return action != "open_file" or self.app.current_run is not None

    # The worker

    @property
    def _divisions(self) -> list[By]:
        """All that have been looked at, so that the tests allow for them."""
        seen = [each.by for each in self.counts.breakdowns] if self.counts else []
        return list(dict.fromkeys([*seen, *filter(None, [self._wanted])]))

    @property
    def _options(self) -> ReadOptions:
        return load_preferences().files.get(self._file or "", ReadOptions())

    def _follow(self) -> None:
        if not self.is_current:
            return
        run = self.app.current_run
        data = (self._file or own_data(run)) if run else None
        if (source := (run, run and run.weights_stamp, data)) == self._source:
            if self.counts:  # Labels may have been given meanwhile.
                self._asked.put_nowait(Divide(self._divisions))
            return
        same_data = self._source is not None and self._source[2] == data
        divisions, self._wanted = (self._divisions, self._wanted) if same_data else ([], None)
        self._source = source
        self.workers.cancel_group(self, "count")
        if run is None:
            self.show_card("Nothing to count with yet", "Press 7 to name and label some texts, and then t to train.")
        elif data is None:
            self.show_card("Which texts?", "This run's own data is not here. Press o to choose a file.")
        else:
            self.show_card("Counting…")
            self._count(run, data, divisions)

    @work(group="count")
    async def _count(self, run: Run, data: str, divisions: list[By]) -> None:
        self._asked = asyncio.Queue()
        self._asked.put_nowait(Divide(divisions))
        request = CountData(str(run.path), data, self._options)
        try:
            async with aclosing(follow_count(request, self._asked)) as replies:
                async for reply in replies:
                    if isinstance(reply, Progress):
                        self._status.display = self.counts is not None
                        self.show_progress(reply, view=self._status if self.counts else None)
                    else:
                        self._status.display = False
                        self._receive(reply)
        except Exception as error:
            self._source = None
            self.show_failure(error, "Press o to count another file.")

    def _receive(self, reply: Counts | CountedTexts | Written | TopotextError) -> None:
        if isinstance(reply, TopotextError):
            if self.counts is None:
                raise reply
            self._wanted = self._shown
            self.post_message(ShowError(reply))
        elif isinstance(reply, Counts):
            self._show_counts(reply)
        elif isinstance(reply, CountedTexts):
            self._show_texts(reply)
        else:
            self.app.tell(reply.out, *reply.notices, title="Workbook written", timeout=10)

    # What it shows

    @property
    def _breakdown(self) -> Breakdown | None:
        return next((each for each in self.counts.breakdowns if each.by == self._wanted), None) if self.counts else None

    def forget(self) -> None:
        self.counts = None
        self.remove_class("-listing")

    def _show_counts(self, counts: Counts) -> None:
        first, label = self.counts is None, self._labels.current and self._labels.current.name
        self.counts, bars = counts, drawing.label_bars(counts)
        breakdown = self._breakdown
        self._shown = breakdown.by if breakdown else None
        self.add_class("-ready")
        self.set_class(breakdown is not None, "-divided")
        self.set_class(breakdown is not None and len(breakdown.periods) > 1, "-timed")
        cursor = counts.labels.index(label) if label in counts.labels else 0
        self._labels.show(bars, partial(drawing.bar_columns, bars, "label"), cursor=cursor)
        words = basis(counts) + " Press s to check them." * (not counts.checked)
        self._basis.show(lambda _, __, palette: plain(words, "" if counts.checked else palette.warning))
        found = findings(counts, breakdown) if breakdown else ["Press b for the shares by a column, or over time."]
        notices = [*(breakdown.notices if breakdown else ()), *counts.notices]
        self._findings.show(lambda _, __, palette: [*map(plain, found), *(plain(n, palette.muted) for n in notices)])
        if first or (breakdown is None and self.focused is self._segments):
            self.set_focus(self._labels)
        self.refresh_bindings()

    def on_listing_moved(self, event: Listing.Moved) -> None:
        counts, breakdown, bar = self.counts, self._breakdown, self._labels.current
        if event.listing is self._texts:
            text = self._texts.current.text if self._texts.current else ""
            self._text.present(lambda width, height, _: paragraph(plain(text), width, height), "Text")
        elif counts and breakdown and bar:
            title = f"{bar.name} by {breakdown.by.name}"
            if event.listing is self._labels:
                bars = drawing.segment_bars(counts, breakdown, bar.label)
                self._segments.retitle(title)
                columns = partial(drawing.bar_columns, bars, breakdown.by.name)
                self._segments.show(bars, columns, cursor=self._segments.cursor)
            elif len(breakdown.periods) > 1:
                cursor = min(self._segments.cursor + 1, len(breakdown.periods))

                def draw(width: int, height: int, palette: Palette) -> Text:
                    return draw_chart(drawing.time_chart(breakdown, bar.label, palette), width, height, cursor, palette)

                self._chart.present(draw, title, breakdown.periods[cursor - 1].name)

    def on_listing_opened(self, event: Listing.Opened) -> None:
        if event.listing is self._texts and self._texts.current:
            self.post_message(InspectText(self._texts.current.text))
        elif bar := self._labels.current:
            by = self._wanted if event.listing is self._segments and self._breakdown else None
            self._asked.put_nowait(ListTexts(bar.name, by, self._segments.cursor))

    def _show_texts(self, listed: CountedTexts) -> None:
        where = f" where {self._wanted.name} is {listed.segment}" if self._wanted and listed.segment else ""
        which = f"the {len(listed.texts):,} most typical of " * (len(listed.texts) < listed.rows)
        self._opened_from = self._segments if listed.segment else self._labels
        self._texts.retitle(f"{listed.label}{where}: {which}{listed.rows:,} so labelled")
        empty = "No text here has this label, from a person or from the model. Esc goes back."
        self._texts.show(listed.texts, partial(drawing.text_columns, listed.texts), empty=empty)
        self.add_class("-listing")
        self.set_focus(self._texts)

    # Keys

    def action_by(self) -> None:
        assert self.counts
        options = [
            (", ".join(filter(None, [by.column, by.every and f"by {by.every}", by.date_format])), by)
            for by in self.counts.divisions
        ]

        def chosen(by: By) -> None:
            self._wanted = by if by.column else None
            self._segments.cursor = 0
            self._asked.put_nowait(Divide(self._divisions))

        options += [("nothing: all the texts together", By(""))] * bool(self._wanted)
        self.app.ask(Choose("Divide the shares by", options, "The data has no such column."), chosen)

    @work(exclusive=True, group="write")
    async def action_write(self) -> None:
        run, counts, divisions = self.app.current_run, self.counts, self._divisions
        assert run and counts
        sheets = "".join(f"by {by.name}, " for by in divisions)
        question = f"The shares, {sheets}quotes, and every row. With .html, the run's report with these shares."
        name = f"{counts.data}-counts.xlsx"
        out = await ask_for_output(self.app, "Write a workbook", question, name, run, strict=True)
        if out and out.suffix.lower() == ".html":
            await write_report(self.app, run, out, counts)
        elif out:
            self._asked.put_nowait(WriteWorkbook(divisions, str(out)))

    def action_sample(self) -> None:
        run, file = self.app.current_run, self._file
        assert run
        self.post_message(LabelTexts(settings_with(run, file, self._options) if file else run.settings(), sample=True))

    def action_open_file(self) -> None:
        self.app.ask(Browse(), lambda path: self.on_count_labels(CountLabels(str(path.resolve()))))

    async def action_back(self) -> None:
        if self.has_class("-listing"):
            self.remove_class("-listing")
            self.set_focus(self._opened_from)
            return
        if self.counts is None or self._status.display:
            self.workers.cancel_group(self, "count")
            self._source = None
        await self.app.action_go_back()
