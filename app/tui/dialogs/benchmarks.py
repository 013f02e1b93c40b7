"""Starting a benchmark: the user's own, the papers' ablation, or a cell of a paper's table."""

from collections.abc import Mapping, Sequence

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, Static

from topotext.app.drawing import papers as drawing
from topotext.app.drawing.text import plain, visible
from topotext.app.tui.dialogs.base import Form
from topotext.app.tui.dialogs.browse import Browse
from topotext.app.tui.widgets.fields import Field
from topotext.app.tui.widgets.job_bar import JobBar
from topotext.engine import presets
from topotext.engine.errors import TopotextError
from topotext.engine.experiments.papers import Cell, Result
from topotext.engine.experiments.plan import assignments, make_plan, parse_seeds, seed_ranges
from topotext.engine.experiments.reproduction import benchmark_of, estimate, fetch_data, file_advice
from topotext.engine.experiments.store import Benchmark
from topotext.engine.experiments.worker import start_benchmark
from topotext.engine.records.events import Report
from topotext.engine.settings import ReadOptions

_PLACEHOLDERS = {
    "data": "A file or a catalogue name; ctrl+o browses",
    "file": "Its path; ctrl+o browses",
    "models": "Empty for the verdict, or cscn,tfidf",
    "seeds": "As in 0-9",
    "shots": "Empty for all the labels",
    "sweep": "As in eta=0,0.1,1",
    "settings": "Any changes, as in test_rows=3000 window=3",
}
_VERDICT = "With no models or sweep, it finds what edges, triangles, contrast and the corpus graph add."
_ABLATION = (
    "Finds what edges, triangles and contrast add, with six trainings a seed. The paper's preset tunes BERT, "
    "which takes hours on a CPU. preset=fast keeps a small encoder frozen, and takes minutes."
)
_MORE_SEEDS = 5


def next_seeds(benchmark: Benchmark) -> Sequence[int]:
    """Its own, and once they are done, some more."""
    seeds = benchmark.plan.seeds
    return [*seeds, *range(max(seeds) + 1, max(seeds) + 1 + _MORE_SEEDS * benchmark.finished)]


class _BenchmarkForm(Form[Benchmark | None]):
    """Answers with the benchmark once it is running."""

    BINDINGS = [Binding("ctrl+o", "browse", show=False)]
    hint = "↑↓ move · enter start · esc cancel"

    def __init__(self, title: str, question: str, values: Mapping[str, str]) -> None:
        super().__init__(title)
        self._question, self._first_values = question, values

    def compose_body(self) -> ComposeResult:
        yield Static(plain(self._question), classes="question")
        for name, value in self._first_values.items():
            yield Field(name.title(), Input(visible(value), _PLACEHOLDERS[name], id=name, compact=True))
        yield Static(id="remark")
        yield JobBar()

    @property
    def typed(self) -> dict[str, str]:
        return {name: self.query_one(f"#{name}", Input).value.strip() for name in self._first_values}

    def benchmark(self, typed: Mapping[str, str]) -> Benchmark:
        raise NotImplementedError

    def remark(self, words: str, problem: bool = False) -> None:
        self.query_one("#remark", Static).set_class(problem, "-problem").update(plain(words))

    def action_browse(self) -> None:
        for line in self.query("#data, #file").results(Input):
            self.app.ask(Browse(), lambda path, line=line: setattr(line, "value", str(path)))  # type: ignore[misc]

    def on_input_submitted(self) -> None:
        if not any(worker.node is self and not worker.is_finished for worker in self.workers):
            self._submit(self.typed)

    @work
    async def _submit(self, typed: Mapping[str, str]) -> None:
        def start(report: Report) -> Benchmark:
            benchmark = self.benchmark(typed)
            fetch_data(benchmark, report)
            start_benchmark(benchmark, report)  # The report raises once the dialog has been closed.
            return benchmark

        try:
            self.dismiss(await self.query_one(JobBar).run("starting", start))
        except TopotextError as error:
            self.remark(str(error), problem=True)


class NewBenchmark(_BenchmarkForm):
    def __init__(self, data: str, reading: ReadOptions, ablation: bool = False) -> None:
        self._reading, self._ablation = reading, ablation
        if ablation:
            values = {"data": data, "seeds": "0-2", "shots": "20", "settings": "preset=paper"}
            super().__init__("C-SCN's ablation", _ABLATION, values)
        else:
            values = {"data": data, "models": "", "seeds": "0-2", "shots": "", "sweep": "", "settings": ""}
            super().__init__("New experiment", _VERDICT, values)

    def benchmark(self, typed: Mapping[str, str]) -> Benchmark:
        reading = self._reading if typed["data"] == self._first_values["data"] else ReadOptions()
        values = reading.given() | ({"shots": typed["shots"]} if typed["shots"] else {})
        values |= presets.parse_assignments(typed["settings"].split())
        models, sweep = typed.get("models", "").replace(",", " ").split(), typed.get("sweep") or None
        plan = make_plan([typed["data"]], values, typed["seeds"], models, sweep=sweep, ablation=self._ablation)
        return Benchmark(name=plan.default_name, plan=plan)


class RunCell(_BenchmarkForm):
    """It opens on the paper's protocol, or on the user's `latest` attempt: to resume it, or else with more seeds."""

    def __init__(self, cell: Cell, latest: Benchmark | None, results: Sequence[Result]) -> None:
        self._cell, self._results = cell, results
        earlier, seeds = latest and latest.cell, next_seeds(latest) if latest else range(cell.paper.seeds)
        file = earlier.file if earlier else None
        values = {"file": file or ""} if file or cell.data.missing else {}
        values |= {"seeds": seed_ranges(seeds), "settings": " ".join(assignments(earlier.settings if earlier else {}))}
        about = [cell.data.missing, cell.data.missing and file_advice(cell), f"The protocol: {cell.paper.protocol}"]
        if ours := next((each for each in cell.measurements(results) if not each.yours and each.settings), None):
            about.append(f"Ours has {' '.join(assignments(ours.settings))}.")
        super().__init__(f"Run {cell.title}", " ".join(filter(None, about)), values)

    def benchmark(self, typed: Mapping[str, str]) -> Benchmark:
        changes = presets.parse_assignments(typed["settings"].split())
        return benchmark_of(self._cell, parse_seeds(typed["seeds"]), changes, typed.get("file"))

    def on_input_changed(self) -> None:
        if self._cell.data.missing and not self.typed["file"]:
            return self.remark("")
        try:
            benchmark = self.benchmark(self.typed)
            needed = drawing.time_needed(benchmark, estimate(benchmark, self._results))
            return self.remark(f"{needed} {drawing.downloads(benchmark)}")
        except TopotextError as error:
            return self.remark(error.cause, problem=True)
