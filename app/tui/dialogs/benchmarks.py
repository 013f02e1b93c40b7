"""Starting a benchmark, and watching one."""

import asyncio
from typing import ClassVar

from rich.console import Group
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, Static

from topotext.app.drawing import benchmark as drawing
from topotext.app.drawing.text import plain, visible
from topotext.app.tui.dialogs.base import Dialog
from topotext.engine import presets
from topotext.engine.errors import TopotextError
from topotext.engine.experiments.plan import make_plan
from topotext.engine.experiments.store import Benchmark, read_benchmark
from topotext.engine.experiments.worker import start_benchmark
from topotext.engine.settings import ReadOptions

_FIELDS = {
    "data": "A file or a catalogue name",
    "models": "Empty for the verdict, or cscn,tfidf",
    "seeds": "As in 0-9",
    "shots": "Empty for all the labels",
    "sweep": "As in eta=0,0.1,1",
    "settings": "As in preset=accurate window=3",
}


class NewBenchmark(Dialog[Benchmark | None]):
    """Answers with the benchmark once it is running."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]
    hint = "↑↓ move · enter start · esc cancel"

    def __init__(self, data: str, reading: ReadOptions) -> None:
        super().__init__("New benchmark")
        self._first_values, self._reading = {"data": data, "seeds": "0-2"}, reading

    def compose_body(self) -> ComposeResult:
        question = "With no models or sweep, it finds what edges, triangles, contrast and the corpus graph add."
        yield Static(question, classes="question")
        for name, placeholder in _FIELDS.items():
            with Horizontal(classes="field"):
                yield Label(name.title())
                yield Input(self._first_values.get(name), placeholder, id=name, compact=True)
        yield Static(id="problem")

    def on_input_submitted(self) -> None:
        if not any(worker.node is self and not worker.is_finished for worker in self.workers):
            self._submit()

    @work
    async def _submit(self) -> None:
        typed = {name: self.query_one(f"#{name}", Input).value.strip() for name in _FIELDS}
        try:
            self.dismiss(await asyncio.to_thread(self._start, typed))
        except TopotextError as error:
            self.query_one("#problem", Static).update(plain(str(error)))

    def _start(self, typed: dict[str, str]) -> Benchmark:
        reading = self._reading if typed["data"] == self._first_values["data"] else ReadOptions()
        values = reading.given() | ({"shots": typed["shots"]} if typed["shots"] else {})
        values |= presets.parse_assignments(typed["settings"].split())
        models = typed["models"].replace(",", " ").split()
        plan = make_plan([typed["data"]], values, typed["seeds"], models, sweep=typed["sweep"] or None)
        benchmark = Benchmark(name=plan.default_name, plan=plan)
        start_benchmark(benchmark)
        return benchmark


class BenchmarkView(Dialog[None]):
    """Its results so far, whichever process runs it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("s", "stop", show=False), Binding("r", "resume", show=False)]
    hint = "↑↓ scroll · s stop · r resume · esc close"

    def __init__(self, benchmark: Benchmark) -> None:
        super().__init__(f"Benchmark {benchmark.name}")
        self._benchmark = benchmark
        self._shown: object = None

    def compose_body(self) -> ComposeResult:
        yield Static(id="standing")
        with VerticalScroll():
            yield Static(id="findings")

    def on_mount(self) -> None:
        self.set_interval(0.5, self._look)

    def on_resize(self) -> None:
        self.call_after_refresh(self._look)

    def _look(self) -> None:
        try:
            self._benchmark = read_benchmark(self._benchmark.folder)
        except (OSError, ValueError):
            self.query_one("#standing", Static).update("Its folder has been deleted or damaged.")
            return
        findings = self.query_one("#findings", Static)
        self.query_one("#standing", Static).update(plain(drawing.standing(self._benchmark)))
        if self._shown != (now := (len(self._benchmark.trials), findings.size.width)):
            self._shown = now
            parts = drawing.report(self._benchmark, findings.size.width, self.app.palette, verdict_first=True)
            findings.update(Group(*parts))

    def action_stop(self) -> None:
        if self._benchmark.running:
            self._benchmark.stop_file.touch()
            self.notify(f"Stopping {visible(self._benchmark.name)}. Its results are kept.", markup=False, timeout=3)

    @work(thread=True)
    def action_resume(self) -> None:
        if not self._benchmark.finished:
            start_benchmark(self._benchmark)
