"""The table of runs: sorted, filtered, with marks, and with an experiment's trials folded under it."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rich.console import JustifyMethod
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widgets import DataTable

from topotext.app.drawing.curves import MARKS
from topotext.app.drawing.figures import age, duration, percent
from topotext.app.drawing.run_status import status_badge
from topotext.app.drawing.text import plain
from topotext.app.tui.state import ExplorerApp
from topotext.engine.experiments.store import title_of
from topotext.engine.runs.folder import Run
from topotext.engine.runs.overview import RunSnapshot
from topotext.engine.wording import counted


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


_NAME_ROOM = 26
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


class Experiment(NamedTuple):
    name: str
    trials: list[RunSnapshot]


def _identity(entry: RunSnapshot | Experiment | None) -> Run | str | None:
    return entry.run if isinstance(entry, RunSnapshot) else entry and entry.name


class RunTable(DataTable[Text]):
    app: ExplorerApp
    BINDINGS = [
        Binding("enter", "select_cursor", "Watch", tooltip="Open this run's curves and scores"),
        Binding("enter", "fold", "Trials", tooltip="List this experiment's trials, or fold them away"),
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
        self._listed: list[RunSnapshot | Experiment] = []
        self._unfolded: set[str] = set()
        self._titles: dict[str, str] = {}
        self.matching = 0
        """How many runs the filter leaves."""
        self._marks: list[Run] = []
        self._typed = ""
        self._order, self._descending = "started", True

    def on_mount(self) -> None:
        self.watch(self.app, "palette", self._fill, init=False)
        self.set_interval(60, self._fill)  # For the ages in the last column.

    @property
    def _entry(self) -> RunSnapshot | Experiment | None:
        return self._listed[self.cursor_row] if self.cursor_row < len(self._listed) else None

    @property
    def snapshot(self) -> RunSnapshot | None:
        return self._entry if isinstance(self._entry, RunSnapshot) else None

    @property
    def experiment(self) -> Experiment | None:
        return self._entry if isinstance(self._entry, Experiment) else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        on_run = not self.experiment
        return {"fold": not on_run, "select_cursor": on_run, "mark": on_run}.get(action, True)

    @property
    def marked(self) -> list[RunSnapshot]:
        by_run = {snapshot.run: snapshot for snapshot in self._snapshots}
        return [by_run[run] for run in self._marks if run in by_run]

    @property
    def compared(self) -> list[RunSnapshot]:
        """The marked runs. Until there are two, the one under the cursor joins them."""
        marked, highlighted = self.marked, self.snapshot
        if self.experiment and not marked:
            return self.experiment.trials[: len(MARKS)]
        return [*marked, highlighted] if len(marked) < 2 and highlighted and highlighted not in marked else marked

    def show(self, snapshots: Sequence[RunSnapshot]) -> None:
        self._snapshots = snapshots
        self._fill()

    def move_to(self, run: Run | None) -> None:
        if run and run in (runs := [_identity(entry) for entry in self._listed]):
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

    def action_fold(self) -> None:
        if self.experiment:
            self._unfolded ^= {self.experiment.name}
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
        named = [*(column.value for column in COLUMNS.values() if not column.figure), self._experiment_title]
        matching = [
            snapshot
            for snapshot in self._snapshots
            if all(any(word in (name(snapshot) or "").casefold() for name in named) for word in words)
        ]
        valued = sorted((each for each in matching if value(each) is not None), key=value, reverse=self._descending)
        return valued + [each for each in matching if value(each) is None]

    def _experiment_title(self, snapshot: RunSnapshot) -> str | None:
        if (name := snapshot.manifest.benchmark) and name not in self._titles:
            self._titles[name] = title_of(name)
        return name and self._titles[name]

    def _is_open(self, experiment: Experiment) -> bool:
        """A filter would seem to find nothing in one that stayed folded."""
        return (experiment.name in self._unfolded) or bool(self._typed.strip())

    def _folded(self, snapshots: list[RunSnapshot]) -> list[RunSnapshot | Experiment]:
        """An experiment stands where its first trial would."""
        groups: dict[Run | str, list[RunSnapshot]] = {}
        for each in snapshots:
            groups.setdefault((not each.is_export and each.manifest.benchmark) or each.run, []).append(each)
        listed: list[RunSnapshot | Experiment] = []
        for key, own in groups.items():
            heading = [Experiment(key, own)] if isinstance(key, str) else []
            listed += [*heading, *(own if all(map(self._is_open, heading)) else ())]
        return listed

    def _fill(self) -> None:
        highlighted, row, scrolled = _identity(self._entry), self.cursor_row, self.scroll_y
        matching, marks = self._filtered_and_sorted(), [snapshot.run for snapshot in self.marked]
        self._listed, self.matching = self._folded(matching), len(matching)
        titles = [title for title, each in COLUMNS.items() if each.min_width <= self.size.width or title == self._order]
        headers = {title: title + ("▼" if self._descending else "▲") * (title == self._order) for title in titles}
        cells = [{title: self._cell(title, entry) for title in titles} for entry in self._listed]
        widths = self._fitted({at: max([len(headers[at]), *(each[at].cell_len for each in cells)]) for at in titles})
        self.clear(columns=True)
        self.add_column("", width=1)
        for title, width in widths.items():
            justify: JustifyMethod = "right" if COLUMNS[title].figure else "left"
            self.add_column(Text(headers[title], justify=justify), width=width, key=title)
        for entry, each in zip(self._listed, cells, strict=True):
            each["name"].truncate(widths["name"], overflow="ellipsis")
            mark = Text()
            if isinstance(entry, Experiment):
                mark = Text("▾" if self._is_open(entry) else "▸")
            elif entry.run in marks:
                index = marks.index(entry.run)
                mark = Text(MARKS[index % len(MARKS)], self.app.palette.series(index))
            self.add_row(mark, *(each[title] for title in widths))
        listed = [_identity(entry) for entry in self._listed]
        self.scroll_y = scrolled
        self.move_cursor(row=listed.index(highlighted) if highlighted in listed else row)
        self.post_message(self.Changed())

    def _fitted(self, needed: dict[str, int]) -> dict[str, int]:
        """The names get what the other columns leave, and the least important of those give way to long names."""
        others = {title: width for title, width in needed.items() if title != "name"}
        spare = [title for title in others if COLUMNS[title].min_width and title != self._order]
        spare.sort(key=lambda title: COLUMNS[title].min_width)

        def room() -> int:
            return self.size.width - sum(others.values()) - 2 * len(others) - 6

        while spare and room() < min(needed["name"], _NAME_ROOM):
            del others[spare.pop()]
        return {"name": max(8, room())} | others

    def _cell(self, title: str, entry: RunSnapshot | Experiment) -> Text:
        if isinstance(entry, RunSnapshot):
            is_trial = title == "name" and entry.manifest.benchmark and not entry.is_export
            return Text("  ") + self._run_cell(title, entry) if is_trial else self._run_cell(title, entry)
        if title == "name":
            return plain(self._experiment_title(entry.trials[0]) or "", "bold")
        if title == "status":
            live = next((each for each in entry.trials if each.live), None)
            return self._run_cell(title, live) if live else Text(f"  {counted(len(entry.trials), 'trial')}")
        shared = title == "started" or len({COLUMNS[title].value(each) for each in entry.trials}) == 1
        return self._run_cell(title, entry.trials[0]) if shared else Text()

    def _run_cell(self, title: str, snapshot: RunSnapshot) -> Text:
        column = COLUMNS[title]
        if title == "status":
            return status_badge(snapshot, self.app.palette)
        value = column.value(snapshot)
        if column.figure:
            return Text("–" if value is None else column.figure(value), justify="right")
        return plain(value or "–", width=None if title == "name" else 14)
