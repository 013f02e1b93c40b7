"""From a cell of a paper's table to the benchmark that measures it, and the time that will take."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import xxhash

from topotext.engine import presets, registry
from topotext.engine.errors import InputError
from topotext.engine.experiments.papers import Cell, Result, Table, paper_of
from topotext.engine.experiments.plan import Plan, Variant, assignments
from topotext.engine.experiments.store import Benchmark, CellRun, read_benchmark
from topotext.engine.files import typed_path
from topotext.engine.records.events import Report
from topotext.engine.settings import Settings
from topotext.engine.tables import catalogue
from topotext.engine.wording import listing

_FIXED = ("model", "preset", "network", "data", "seed")
_SCALABLE = ("eta", "test_rows")
"""The settings whose effect on the time is known."""
_ETAS = 5
"""How many trainings the search for η takes."""
# Seconds on one recent core, from single measurements: to start, and for each word of the training and test texts.
_RATES = {
    "tfidf": (4, 2e-5, 1e-5),
    "encoder": (8, 8e-3, 4e-3),
    "scn": (15, 5e-3, 6e-5),
    "cscn": (20, 0.3, 4e-3),
    "textgcn": (6, 5e-5, 5e-5),
    "gowtopgcn": (60, 5e-4, 5e-4),
}


class Estimate(NamedTuple):
    seconds: float
    """For each seed."""
    source: Result | None
    """One of the timed results that it rests on. With none, it is a rough figure for one core."""
    scaled: bool
    """Those results are of another cell, or have other settings."""


def chosen_cells(table: Table, rows: Sequence[str], data: Iterable[str]) -> list[Cell]:
    """With no rows or no datasets named, all of the paper's."""
    columns, data = paper_of(table).data, list(data)
    for kind, asked, known in (("row", rows, table.rows), ("dataset", data, [*columns])):
        for name in set(asked) - set(known):
            raise InputError(f"No such {kind}", f"{table.title} has no {name!r}.", f"It has {listing(known)}.")
    data = data or [name for name, each in columns.items() if not each.beside]
    return [Cell(row, name) for row in dict.fromkeys(rows or table.rows) for name in data]


def taken_by(cell: Cell, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Of changes to a whole table, those that this cell's model has and that its row leaves open."""
    known = registry.entry(cell.row.model).setting_names() - cell.row.settings.keys()
    return {key: value for key, value in changes.items() if key in known}


def benchmark_of(cell: Cell, seeds: Iterable[int], changes: Mapping[str, Any], file: str | None = None) -> Benchmark:
    """The same for the same changes and file, with the seeds that are done already. Nothing is saved or fetched."""
    for key in changes.keys() & {*_FIXED, *cell.row.settings}:
        advice = "Choose another cell, or start an experiment of your own with `topotext bench`."
        raise InputError("Setting of the cell", f"{key} is what makes this cell {cell.title}.", advice)
    if cell.data.missing and not file:
        raise InputError(f"{cell.data.title} needs a file", cell.data.missing)
    if file and not typed_path(file).exists():
        raise InputError("File not found", f"There is no such file as {file}.", file_advice(cell))
    file = str(typed_path(file).resolve()) if file else None
    usual, asked = (presets.as_values(_settings(cell, each).located()) for each in ({}, changes))
    changed = {key: value for key, value in asked.items() if value != usual.get(key)}
    if not _has_eta(_settings(cell, changes)):
        changed.pop("eta", None)
    differing = {key: value for key, value in changed.items() if key != "device"}
    key = xxhash.xxh32_hexdigest(msgspec.json.encode([file, assignments(differing)]))
    # By its path, since a folder that happens to be called `snippets` would win over the name.
    source, variant = file or str(catalogue.path_of(cell.data_name)), Variant(cell.title, cell.protocol | changed)
    benchmark = Benchmark(
        name=f"{cell.row_name}-{cell.data_name}-{key}",
        plan=Plan((source,), (variant,), (), {}),
        cell=CellRun(cell.row_name, cell.data_name, differing, file),
    )
    with suppress(OSError, ValueError):
        benchmark.trials = read_benchmark(benchmark.folder).trials
    benchmark.add_seeds([*seeds, *(trial.seed for trial in benchmark.trials)])
    if file and benchmark.trials and Path(file).stat().st_mtime > benchmark.record_file.stat().st_mtime:
        benchmark.trials = []  # Running it finds again those whose rows have not changed.
    return benchmark


def file_advice(cell: Cell) -> str:
    size = cell.data.size
    if "shots" in cell.paper.settings:
        return "Give a file of texts and labels."
    return f"Give a file with a split column; the paper has {size.train:,} train and {size.test:,} test rows."


def to_download(benchmark: Benchmark) -> catalogue.CatalogueEntry | None:
    cell = benchmark.cell
    entry = catalogue.entry(cell.data) if cell and not cell.file else None
    return entry if entry and not entry.downloaded else None


def fetch_data(benchmark: Benchmark, report: Report) -> None:
    if entry := to_download(benchmark):
        catalogue.fetch(entry.name, report)


def encoder_to_download(benchmark: Benchmark) -> str | None:
    from topotext.engine.encoders.hub import cached_snapshot

    settings = benchmark.plan.variants[0].settings("", 0)
    is_here = not settings.uses_encoder or settings.local_paths().get("encoder") or cached_snapshot(settings.encoder)
    return None if is_here else settings.encoder


def estimate(benchmark: Benchmark, results: Iterable[Result]) -> Estimate:
    assert benchmark.cell
    return seconds_a_seed(Cell.of(benchmark.cell), benchmark.cell.settings, results, benchmark.cell.file)


def seconds_a_seed(
    cell: Cell, changes: Mapping[str, Any], results: Iterable[Result], file: str | None = None
) -> Estimate:
    """From the model's timed results that are most like it: the user's first, as those are of this machine."""

    def can_be_scaled(each: Result) -> bool:
        """A time on a small file or with few epochs says nothing of the protocol's."""
        fixed = all(changes.get(key) == value for key, value in each.settings.items() if key not in _SCALABLE)
        same_data = not each.file or (each.file, each.data) == (file, cell.data_name)
        return fixed and same_data and Cell.of(each).row.model == cell.row.model

    def similarity(each: Result) -> tuple[bool, ...]:
        return (
            each.yours,
            each.file == file,
            each.data == cell.data_name,
            each.row == cell.row_name,
            each.settings == changes,
        )

    def place(each: Result) -> object:
        return each.row, each.data, each.settings, each.file, each.machine, each.yours

    timed = [each for each in results if each.seconds and can_be_scaled(each)]
    if not timed:
        return Estimate(_rough_seconds(cell, changes), None, scaled=False)
    best = max(timed, key=similarity)
    seconds = statistics.fmean(each.seconds or 0 for each in timed if place(each) == place(best))
    ratio = _rough_seconds(cell, changes) / _rough_seconds(Cell.of(best), best.settings)
    return Estimate(seconds * ratio, best, scaled=not all(similarity(best)[1:]))


def _rough_seconds(cell: Cell, changes: Mapping[str, Any]) -> float:
    settings, size, (start, training, testing) = _settings(cell, changes), cell.data.size, _RATES[cell.row.model]
    trainings = _ETAS if _has_eta(settings) and getattr(settings, "eta", 0) is None else 1
    trainings += bool(getattr(settings, "contrast_epochs", 0))
    scored = min(size.test, settings.test_rows or size.test)
    return start + size.words * (trainings * size.train * training + scored * testing)


def _has_eta(settings: Settings) -> bool:
    return settings.has_two_views and not getattr(settings, "contrast_epochs", 0)


def _settings(cell: Cell, changes: Mapping[str, Any]) -> Settings:
    return presets.resolve({**cell.protocol, **changes})
