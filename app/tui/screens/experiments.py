"""Experiments: the papers' tables beside our results, and the user's own sweeps and ablations."""

import asyncio
from importlib import import_module

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import OptionList

from topotext.app.drawing import benchmark as own_drawing
from topotext.app.drawing import papers as drawing
from topotext.app.drawing.figures import roughly
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import paragraph, plain, spread, visible
from topotext.app.tui.dialogs import Confirm
from topotext.app.tui.dialogs.benchmark_view import BenchmarkView, stop
from topotext.app.tui.dialogs.benchmarks import NewBenchmark, RunCell
from topotext.app.tui.screens.base import ExplorerScreen
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.paper_grid import PaperGrid
from topotext.app.tui.widgets.view_tabs import ViewTabs
from topotext.engine.experiments.findings import findings_of
from topotext.engine.experiments.papers import Cell, Result, all_results, tables
from topotext.engine.experiments.reproduction import seconds_a_seed
from topotext.engine.experiments.store import Benchmark, delete_benchmark, list_benchmarks

_YOURS = "yours"
_FIRST = Cell("scn", "mr")
"""The quickest of the papers' own methods to reproduce."""
_NEW = {
    "+ New experiment…": "Compare models, or the values of one setting, over several seeds on the same splits.",
    "+ C-SCN's ablation on your data…": "Find what edges, triangles and contrast add on a file of your own.",
}
_LEGEND = "published in bold · * unlike the protocol"


class ExperimentsScreen(ExplorerScreen):
    help_page = "experiments"
    parts = (PaperGrid,)
    AUTO_FOCUS = "PaperGrid"
    BINDINGS = [
        Binding("tab,right_square_bracket", "view(1)", "Next table", tooltip="The papers' tables, and then your own"),
        Binding("shift+tab,left_square_bracket", "view(-1)", show=False),
        Binding("space", "toggle_details", "Details", tooltip="Give this cell's details the whole screen, or back"),
        Binding("s", "stop", "Stop", tooltip="Stop this experiment, and keep its results"),
        Binding("d,delete", "delete", "Delete", tooltip="Delete this experiment, with its results and its runs"),
        Binding("n", "new(False)", "New", tooltip="Compare models, or sweep a setting, over several seeds"),
        Binding("a", "new(True)", "Ablation", tooltip="Run C-SCN's ablation on a file of your own"),
        Binding("escape", "back", "Back", show=False, tooltip="To the table, or else to the screen before this one"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._tabs = ViewTabs({name: table.tab for name, table in tables().items()} | {_YOURS: "Yours"})
        self._grid, self._list = PaperGrid(), OptionList(markup=False, compact=True)
        self._pane = VerticalScroll(DrawingView(id="details"), id="detail", classes="panel")
        self._view = next(iter(tables()))
        self._benchmarks: list[Benchmark] = []
        self._results: list[Result] = []
        self._state: object = None

    def compose_body(self) -> ComposeResult:
        yield from (self._tabs, DrawingView(id="caption"), self._grid, self._list, self._pane)

    def on_mount(self) -> None:
        self.set_interval(1, self._look)
        self.watch(self.app, "palette", self.on_resize, init=False)

    async def on_screen_resume(self) -> None:
        await asyncio.to_thread(import_module, "scipy.special")  # For the intervals. It would hold up the keyboard.
        await self._look()

    def on_resize(self) -> None:
        self.call_after_refresh(self._fill)

    async def _look(self) -> None:
        """Other processes run experiments too, so they are polled. One that a dialog is starting would seem stopped."""
        if self.is_active or self._state is None:
            benchmarks = await asyncio.to_thread(list_benchmarks)
            if self._state != (state := [(each, each.running) for each in benchmarks]):
                chosen = self._benchmark if self._view == _YOURS else None
                self._state, self._benchmarks, self._results = state, benchmarks, all_results(benchmarks)
                self._fill(chosen)

    @property
    def _latest(self) -> dict[Cell, Benchmark]:
        """For each cell, the benchmark that is running, or else the last to change."""
        ordered = sorted(self._benchmarks, key=lambda each: not each.running)[::-1]
        return {Cell.of(each.cell): each for each in ordered if each.cell}

    @property
    def _benchmark(self) -> Benchmark | None:
        """The one under the cursor."""
        if self._view != _YOURS:
            return self._latest.get(self._grid.cell or _FIRST)
        at = (self._list.highlighted or 0) - len(_NEW)
        return self._benchmarks[at] if 0 <= at < len(self._benchmarks) else None

    def _fill(self, chosen: Benchmark | None = None) -> None:
        if self._state is None:
            return
        table = tables().get(self._view)
        self.set_class(not table, "-yours")
        if table:
            self._grid.show(table, self._results, self._latest, self._grid.cell or _FIRST)
        else:
            names, at = [each.name for each in self._benchmarks], self._list.highlighted or 0
            lines = [plain(f"{own_drawing.standing(each)[0]} {each.title}") for each in self._benchmarks]
            self._list.set_options([*(Text(name, "italic") for name in _NEW), *lines])
            stays = chosen and chosen.name in names and names.index(chosen.name) + len(_NEW)
            self._list.highlighted = stays or min(at, self._list.option_count - 1)
        caption = plain(f" {table.caption[0].upper()}{table.caption[1:]}" if table else " Started here or from a shell")
        self.query_one("#caption", DrawingView).show(
            lambda width, _, palette: spread(caption, Text(_LEGEND if table else "", palette.muted), width - 1)
        )
        self.set_focus(self._pane if self.has_class("-details") else self._grid if table else self._list)
        self._describe()

    def _describe(self) -> None:
        benchmark, table, cell = self._benchmark, tables().get(self._view), self._grid.cell
        if table and cell:
            title, offer = cell.title, self._offer(cell, benchmark)
        else:
            title, offer = benchmark.title if benchmark else "", "enter opens it" if benchmark else "enter sets it up"
        self._pane.border_title, self._pane.border_subtitle = Content(visible(title)), Content(offer)
        self.query_one("#details", DrawingView).show(self._details)
        self._pane.scroll_home(animate=False)
        self.refresh_bindings()

    def _offer(self, cell: Cell, latest: Benchmark | None) -> str:
        if latest:
            return (
                f"enter {'shows its curves' if latest.running else 'adds seeds' if latest.finished else 'resumes it'}"
            )
        if cell.data.missing:
            return "enter takes your file"
        return f"enter runs it · about {roughly(seconds_a_seed(cell, {}, self._results).seconds)} a seed"

    def _details(self, width: int, _: int, palette: Palette) -> list[Text]:
        benchmark, table, cell = self._benchmark, tables().get(self._view), self._grid.cell
        if not (table or benchmark):
            return paragraph(plain([*_NEW.values()][min(self._list.highlighted or 0, 1)]), width)
        unfinished = benchmark and not (table and benchmark.finished)
        lines = paragraph(plain(own_drawing.standing(benchmark), "bold"), width) if benchmark and unfinished else []
        if not table and benchmark:
            cell = Cell.of(benchmark.cell) if benchmark.cell else None
            for verdict in findings_of(benchmark.plan, benchmark.trials).verdicts.values():
                lines += paragraph(plain(verdict), width)
        if cell:
            lines += drawing.details(cell, self._results, width, palette)
        return lines + (paragraph(plain(table.note, palette.muted), width) if table and table.note else [])

    def on_data_table_cell_highlighted(self) -> None:
        self._describe()

    def on_option_list_option_highlighted(self) -> None:
        self._describe()

    def on_tabs_tab_activated(self) -> None:
        if self._view != self._tabs.active:
            self._view = self._tabs.active
            self._fill()

    def action_view(self, step: int) -> None:
        self._view = self._tabs.step(step)
        self._fill()

    def action_toggle_details(self) -> None:
        self.toggle_class("-details")
        self._fill()

    async def action_back(self) -> None:
        if self.has_class("-details"):
            self.action_toggle_details()
        else:
            await self.app.action_go_back()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("stop", "delete"):
            return True
        benchmark = self._benchmark
        return bool(benchmark and benchmark.running == (action == "stop"))

    def on_data_table_cell_selected(self) -> None:
        latest, cell = self._benchmark, self._grid.cell
        if not self.is_active:  # A second enter.
            return
        if latest and latest.running:
            self._open(latest)
        elif cell:
            self.app.ask(RunCell(cell, latest, self._results), self._open)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if not self.is_active:
            return
        if benchmark := self._benchmark:
            self._open(benchmark)
        else:
            self.action_new(ablation=bool(event.option_index))

    def action_new(self, ablation: bool) -> None:
        def show(benchmark: Benchmark) -> None:
            self._view = self._tabs.active = _YOURS
            self._benchmarks = [benchmark, *(each for each in self._benchmarks if each.name != benchmark.name)]
            self._fill(benchmark)
            self._open(benchmark)

        self.app.ask(NewBenchmark(*self.app.data_in_view, ablation), show)

    def _open(self, benchmark: Benchmark) -> None:
        self.app.push_screen(BenchmarkView(benchmark))

    def action_stop(self) -> None:
        if benchmark := self._benchmark:
            stop(benchmark, self.app)

    @work
    async def action_delete(self) -> None:
        if benchmark := self._benchmark:
            question = f"Your results of {benchmark.title}, and the runs of its trials, will be gone for good."
            if await self.app.push_screen_wait(Confirm("Delete the experiment?", question, "Delete")):
                await asyncio.to_thread(delete_benchmark, benchmark)
                await self._look()
