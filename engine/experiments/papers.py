"""The papers' tables: each cell's published figure, the results that ship with topotext, and the user's own."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.experiments.findings import margin_of
from topotext.engine.experiments.plan import assignments
from topotext.engine.experiments.store import Benchmark, CellRun
from topotext.engine.files import ASSETS
from topotext.engine.wording import listing

_FOLDER = ASSETS / "papers"
_UNMEASURED: dict[str, Any] = {"seeds": [], "settings": {}}
_UNMEASURED |= dict.fromkeys(("measured", "interval", "difference", "yours"))


class Size(Struct, frozen=True):
    train: int
    test: int
    words: int
    """In a typical text."""


class Data(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    size: Size
    note: str = ""
    missing: str = ""
    """Why the catalogue lacks it. It then takes a file of the user's."""
    beside: str | None = None
    """It is no column of the paper's, and is shown beside this one where it has results. It is run only by name."""


class Row(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    model: str
    settings: dict[str, Any] = {}
    note: str = ""
    printed: list[list[float]] = []
    """For each dataset, the percentages in the paper's `columns`."""


class Paper(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    protocol: str
    note: str = ""
    settings: dict[str, Any] = {}
    seeds: int
    columns: list[str]
    columns_note: str
    data: dict[str, Data]
    rows: dict[str, Row]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    tab: str
    title: str
    caption: str
    paper: str
    rows: list[str]
    note: str = ""


class _Published(Struct, frozen=True):
    tables: dict[str, Table]
    papers: dict[str, Paper]


class Result(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One seed of one cell."""

    row: str
    data: str
    settings: dict[str, Any]
    """Those that differ from the row's protocol."""
    seed: int
    accuracy: float
    branches: dict[str, float] = {}
    transductive_accuracy: float | None = None
    seconds: float | None
    test_seconds: float | None = None
    machine: str | None
    note: str = ""
    yours: bool = False
    file: str | None = None
    """The user's, where it stands in for the paper's data."""


class Measurement(NamedTuple):
    """A cell's results that share their settings, their file and who measured them. Nothing else is pooled."""

    results: list[Result]

    @property
    def yours(self) -> bool:
        return self.results[0].yours

    @property
    def file(self) -> str | None:
        return self.results[0].file

    @property
    def settings(self) -> dict[str, Any]:
        return self.results[0].settings

    @property
    def seeds(self) -> list[int]:
        return [each.seed for each in self.results]

    @property
    def transductive(self) -> bool:
        return all(each.transductive_accuracy is not None for each in self.results)

    @property
    def accuracies(self) -> list[float]:
        """With the test texts in the graph where the model has one, since that is what the papers report."""
        return [each.transductive_accuracy or 0 if self.transductive else each.accuracy for each in self.results]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.accuracies)

    @property
    def margin(self) -> float | None:
        return margin_of(self.accuracies)

    def other_accuracies(self) -> dict[str, list[float]]:
        """Each branch's, and a corpus model's on texts that its graph did not hold."""
        branches = [name for name in self.results[0].branches if all(name in each.branches for each in self.results)]
        found = {f"{name} branch": [each.branches[name] for each in self.results] for name in branches}
        outside = {"test texts outside the graph": [each.accuracy for each in self.results]}
        return found | outside if self.transductive else found


class Cell(NamedTuple):
    row_name: str
    data_name: str
    """No two papers share one."""

    @classmethod
    def of(cls, measured: Result | CellRun) -> "Cell":
        return cls(measured.row, measured.data)

    @property
    def paper(self) -> Paper:
        return next(paper for paper in _published().papers.values() if self.data_name in paper.data)

    @property
    def row(self) -> Row:
        return self.paper.rows[self.row_name]

    @property
    def data(self) -> Data:
        return self.paper.data[self.data_name]

    @property
    def title(self) -> str:
        return f"{self.row.title} on {self.data.title}"

    @property
    def printed(self) -> dict[str, float]:
        figures = dict(zip(self.paper.data, self.row.printed, strict=False)).get(self.data_name, [])
        return dict(zip(self.paper.columns, figures, strict=False))

    @property
    def published(self) -> float | None:
        return round(max(self.printed.values()) / 100, 5) if self.printed else None

    @property
    def asides(self) -> list["Cell"]:
        return [Cell(self.row_name, name) for name, data in self.paper.data.items() if data.beside == self.data_name]

    @property
    def protocol(self) -> dict[str, Any]:
        """A user's label edits would make it another dataset."""
        return {"model": self.row.model, "preset": "paper", "edits": False} | self.paper.settings | self.row.settings

    def compared_with(self, measured: Measurement) -> float | None:
        """The published figure. Nothing says that a user's file is the paper's data, so it is compared with none."""
        return None if measured.file else self.published

    def measurements(self, results: Iterable[Result]) -> list[Measurement]:
        """Ours before the user's; and of each, first the nearest to the protocol, and then that with most seeds."""
        groups: dict[object, dict[int, Result]] = defaultdict(dict)
        for result in filter(None, map(self._own, results)):
            groups[result.yours, result.file, *assignments(result.settings)][result.seed] = result
        found = [Measurement([own[seed] for seed in sorted(own)]) for own in groups.values()]
        return sorted(found, key=lambda each: (each.yours, bool(each.file), len(each.settings), -len(each.results)))

    def _own(self, result: Result) -> Result | None:
        """A result of a more general row counts where its settings make it this one, as C-SCN's with η = 0.5."""
        if result.data != self.data_name or not (general := self.paper.rows.get(result.row)):
            return None
        own, values = self.row.settings, general.settings | result.settings
        if general.model != self.row.model or not general.settings.items() <= own.items() <= values.items():
            return None
        return replace(result, settings={key: value for key, value in result.settings.items() if key not in own})


@cache
def _published() -> _Published:
    return msgspec.toml.decode((_FOLDER / "tables.toml").read_bytes(), type=_Published)


def tables() -> dict[str, Table]:
    return _published().tables


def table_named(name: str) -> Table:
    if name not in tables():
        raise InputError("No such table", f"The papers have no table {name!r}.", f"Choose from {listing([*tables()])}.")
    return tables()[name]


def paper_of(table: Table) -> Paper:
    return _published().papers[table.paper]


def cells_of(table: Table, results: Sequence[Result] = ()) -> list[list[Cell]]:
    """Row by row: the paper's, and those beside them that have any of these results."""
    columns = paper_of(table).data
    rows = [[Cell(row, data) for data in columns] for row in table.rows]
    return [[cell for cell in row if not cell.data.beside or cell.measurements(results)] for row in rows]


def table_rows(name: str, results: Sequence[Result]) -> Iterator[dict[str, Any]]:
    """A record for each cell. Its own figures are those of its first measurement on the paper's data."""
    for cell in chain.from_iterable(cells_of(table_named(name), results)):
        found = [
            {
                "measured": each.mean,
                "interval": None if each.margin is None else (each.mean - each.margin, each.mean + each.margin),
                "difference": (published := cell.compared_with(each)) and each.mean - published,
                **{key: getattr(each, key) for key in ("seeds", "settings", "file", "yours", "results")},
            }
            for each in cell.measurements(results)
        ]
        first = next((each for each in found if not each["file"]), _UNMEASURED)
        yield {
            **{"table": name, "row": cell.row_name, "model": cell.row.title, "data": cell.data_name},
            **{"published": cell.published, "printed": cell.printed, "missing": cell.data.missing or None},
            **{key: first[key] for key in _UNMEASURED},
            "measurements": found,
        }


@cache
def shipped_results() -> list[Result]:
    return msgspec.json.Decoder(Result).decode_lines((_FOLDER / "results.jsonl").read_bytes())


def all_results(benchmarks: Iterable[Benchmark]) -> list[Result]:
    return [*shipped_results(), *_own_results(benchmarks)]


def _own_results(benchmarks: Iterable[Benchmark]) -> Iterator[Result]:
    kept = ("seed", "accuracy", "branches", "transductive_accuracy", "seconds", "test_seconds", "machine")
    for benchmark in benchmarks:
        if cell := benchmark.cell:
            for trial in benchmark.trials:
                measured = {name: getattr(trial, name) for name in kept}
                yield Result(**msgspec.structs.asdict(cell), **measured, yours=True)
