"""The table of runs: sorted, filtered, and with marks."""

import time
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import DataTable

from topotext.app.drawing.curves import MARKS
from topotext.app.drawing.figures import age, duration, percent
from topotext.app.drawing.run_status import status_badge
from topotext.app.drawing.text import plain
from topotext.app.tui.state import ExplorerApp
from topotext.engine.runs.folder import Run
from topotext.engine.runs.overview import RunSnapshot


class Column(NamedTuple):
    value: Callable[[RunSnapshot], Any]
    """What it sorts by. None sorts last."""
    figure: Callable[[Any], str] | None = None
    """How a number is formatted. Numbers are aligned right, and sort from the highest."""
    min_width: int = 0
    """The table's width from which it is shown."""


def _test_accuracy(snapshot: RunSnapshot) -> float | None:
    """A validation score would look like a test score wherever the table is too narrow to say which it is."""
    return snapshot.metrics.test.accuracy if snapshot.metrics and snapshot.metrics.test else None


COLUMNS = {
    "name": Column(lambda snapshot: snapshot.manifest.name + " (export)" * snapshot.is_export),
    "status": Column(lambda snapshot: snapshot.status),
    "data": Column(lambda snapshot: snapshot.manifest.data, min_width=66),
    "model": Column(lambda snapshot: snapshot.manifest.model, min_width=52),
    "network": Column(lambda snapshot: snapshot.manifest.network, min_width=102),
    "preset": Column(lambda snapshot: snapshot.manifest.preset, min_width=94),
    "shots": Column(lambda snapshot: snapshot.values.get("shots"), str, 116),
    "seed": Column(lambda snapshot: snapshot.manifest.seed, str, 122),
    "accuracy": Column(_test_accuracy, percent),
    "macro-F1": Column(lambda snapshot: snapshot.scores and snapshot.scores.macro_f1, percent, 130),
    "scored on": Column(
        lambda snapshot: snapshot.scores and snapshot.scores.scored_by.removesuffix(" split"), min_width=84
    ),
    "took": Column(lambda snapshot: snapshot.metrics and snapshot.metrics.seconds, duration, 136),
    "started": Column(lambda snapshot: snapshot.manifest.created, lambda created: age(time.time() - created), 72),
}


class RunTable(DataTable[Text]):
    app: ExplorerApp
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select_cursor", "Watch", tooltip="Open this run's curves and scores"),
        Binding(
            "space", "mark", "Compare", tooltip="Mark runs to overlay their curves and see the settings that differ"
        ),
        Binding(
            "left", "screen.step(-1)", "Curves", key_display="←→", show=False, tooltip="Step between folds and stages"
        ),
        Binding("right", "screen.step(1)", show=False),
    ]

    class Changed(Message):
        """The runs, the marks or the cursor."""

    def __init__(self) -> None:
        super().__init__(cursor_type="row", cursor_foreground_priority="renderable")
        self._snapshots: Sequence[RunSnapshot] = ()
        self._listed: list[RunSnapshot] = []
        self._marks: list[Run] = []
        self._typed = ""
        self._order, self._descending = "started", True

    def on_mount(self) -> None:
        self.watch(self.app, "palette", self._fill, init=False)
        self.set_interval(60, self._fill)  # For the ages in the last column.

    @property
    def snapshot(self) -> RunSnapshot | None:
        return self._listed[self.cursor_row] if self.cursor_row < len(self._listed) else None

    @property
    def marked(self) -> list[RunSnapshot]:
        by_run = {snapshot.run: snapshot for snapshot in self._snapshots}
        return [by_run[run] for run in self._marks if run in by_run]

    @property
    def compared(self) -> list[RunSnapshot]:
        """The marked runs. Until there are two, the one under the cursor joins them."""
        marked, highlighted = self.marked, self.snapshot
        return [*marked, highlighted] if len(marked) < 2 and highlighted and highlighted not in marked else marked

    def show(self, snapshots: Sequence[RunSnapshot]) -> None:
        self._snapshots = snapshots
        self._fill()

    def move_to(self, run: Run | None) -> None:
        if run and run in (runs := [snapshot.run for snapshot in self._listed]):
            self.move_cursor(row=runs.index(run))

    def filter(self, typed: str) -> None:
        self._typed = typed
        self._fill()

    def order_by(self, title: str) -> None:
        self._descending = not self._descending if title == self._order else COLUMNS[title].figure is not None
        self._order = title
        self._fill()

    def action_mark(self) -> None:
        if self.snapshot:
            run = self.snapshot.run
            self._marks = [mark for mark in self._marks if mark != run] if run in self._marks else [*self._marks, run]
            self._fill()

    def unmark(self) -> None:
        self._marks = []
        self._fill()

    def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        if event.column_key.value in COLUMNS:
            self.order_by(event.column_key.value)

    def on_data_table_row_highlighted(self) -> None:
        self.post_message(self.Changed())

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.style.meta.get("column") == 0 and (row := event.style.meta.get("row", -1)) >= 0:
            self.move_cursor(row=row)
            self.action_mark()
            self.suppress_click()

    def on_resize(self) -> None:
        self._fill()

    def _filtered_and_sorted(self) -> list[RunSnapshot]:
        words, value = self._typed.casefold().split(), COLUMNS[self._order].value
        named = [column.value for column in COLUMNS.values() if not column.figure]
        matching = [
            snapshot
            for snapshot in self._snapshots
            if all(any(word in (name(snapshot) or "").casefold() for name in named) for word in words)
        ]
        valued = sorted((each for each in matching if value(each) is not None), key=value, reverse=self._descending)
        return valued + [each for each in matching if value(each) is None]

    def _fill(self) -> None:
        highlighted, row, scrolled = self.snapshot, self.cursor_row, self.scroll_y
        self._listed, marks = self._filtered_and_sorted(), [snapshot.run for snapshot in self.marked]
        titles = [title for title, each in COLUMNS.items() if each.min_width <= self.size.width or title == self._order]
        headers = [title + ("▼" if self._descending else "▲") * (title == self._order) for title in titles]
        cells = [[self._cell(title, snapshot) for title in titles] for snapshot in self._listed]
        widths = [max([len(header), *(each[index].cell_len for each in cells)]) for index, header in enumerate(headers)]
        widths[0] = max(8, self.size.width - sum(widths[1:]) - 2 * len(widths) - 4)
        self.clear(columns=True)
        self.add_column("", width=1)
        for title, header, width in zip(titles, headers, widths, strict=True):
            self.add_column(Text(header, justify="right" if COLUMNS[title].figure else "left"), width=width, key=title)
        for snapshot, each in zip(self._listed, cells, strict=True):
            each[0].truncate(widths[0], overflow="ellipsis")
            index = marks.index(snapshot.run) if snapshot.run in marks else None
            mark = Text() if index is None else Text(MARKS[index % len(MARKS)], self.app.palette.series(index))
            self.add_row(mark, *each)
        runs = [snapshot.run for snapshot in self._listed]
        self.scroll_y = scrolled
        self.move_cursor(row=runs.index(highlighted.run) if highlighted and highlighted.run in runs else row)
        self.post_message(self.Changed())

    def _cell(self, title: str, snapshot: RunSnapshot) -> Text:
        column = COLUMNS[title]
        if title == "status":
            return status_badge(snapshot, self.app.palette)
        value = column.value(snapshot)
        if column.figure:
            return Text("–" if value is None else column.figure(value), justify="right")
        return plain(value or "–", width=None if title == "name" else 14)
