"""The papers' tables, with our figures and the user's beside the published ones."""

import statistics
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from topotext.app.drawing.figures import roughly, size
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.tables import list_table
from topotext.app.drawing.text import paragraph, plain
from topotext.engine.experiments.papers import Cell, Measurement, Result, Table, cells_of, paper_of
from topotext.engine.experiments.plan import assignments, seed_ranges
from topotext.engine.experiments.reproduction import Estimate, encoder_to_download, to_download
from topotext.engine.experiments.store import Benchmark
from topotext.engine.wording import counted, listing

_NAME_WIDTH = 11


def points(share: float | None) -> str:
    """A half is rounded up, as a reader of the paper's 67.25 expects."""
    return "–" if share is None else f"{100 * share + 1e-9:.1f}"


def with_margin(measured: Measurement, gap: str = " ") -> str:
    return points(measured.mean) + ("" if measured.margin is None else f"{gap}±{gap}{points(measured.margin)}")


def difference(cell: Cell, measured: Measurement) -> str:
    """Of the figures as they are shown, so that it adds up."""
    if (published := cell.compared_with(measured)) is None:
        return ""
    return f"{float(points(measured.mean)) - float(points(published)):+.1f}".replace("-", "−")


def departures(measured: Measurement) -> list[str]:
    """Where it differs from the paper's protocol, but for the number of seeds."""
    return [*([f"on {Path(measured.file).name}"] if measured.file else []), *assignments(measured.settings)]


def brief(cell: Cell, measured: Measurement | None, palette: Palette, gap: str) -> Text:
    """For a grid. A star says that it departs from the protocol."""
    if not measured:
        return Text()
    star = "*" if departures(measured) else " "
    change, colour = ("file", palette.warning) if measured.file else (difference(cell, measured), palette.secondary)
    return Text.assemble(with_margin(measured, gap), (star, palette.warning), (f" {gap}{change}".rstrip(), colour))


def figures(cell: Cell, measurements: Sequence[Measurement], width: int, palette: Palette) -> list[Text]:
    """The published figure, and a line for each measurement."""
    lines = _named("published", Text(points(cell.published) if cell.published else "no figure", "bold"), width, palette)
    for each in measurements:
        facts = Text.assemble((with_margin(each), "bold"), f"  {difference(cell, each)}".rstrip(), "  ")
        facts.append(counted(len(each.seeds), "seed") + (", so no interval" if each.margin is None else ""))
        if departing := departures(each):
            facts += plain(
                f" · {'not a reproduction' if each.file else 'unlike the paper'}: {' '.join(departing)}",
                palette.warning,
            )
        lines += _named("yours" if each.yours else "ours", facts, width, palette)
    return lines


def details(cell: Cell, results: Sequence[Result], width: int, palette: Palette) -> list[Text]:
    """What a reader must know of the data comes first, since a short pane shows only the start."""
    data, paper, measurements = cell.data, cell.paper, cell.measurements(results)
    lines = paragraph(plain(warning, palette.warning), width) if (warning := data.missing or data.note) else []
    lines += figures(cell, measurements, width, palette)
    for aside, each in [(other, found) for other in cell.asides for found in other.measurements(results)]:
        facts = ", ".join([counted(len(each.seeds), "seed"), *["yours"] * each.yours, *departures(each)])
        lines += _named(
            "", plain(f"{aside.data.title}: {with_margin(each)} ({facts}). {aside.data.note}"), width, palette
        )
    printed = listing([f"{name} {figure:g}" for name, figure in cell.printed.items()])
    notes = {
        "method": " ".join(filter(None, [cell.row.note, paper.note if cell.row.model in ("scn", "cscn") else ""])),
        "protocol": paper.protocol,
        "±": "Half of the mean's 95 % interval over the seeds." * any(each.margin for each in measurements),
        "the paper": printed and f"Prints {printed}. {paper.columns_note}",
    }
    for name, words in [*notes.items(), *(("yours" if m.yours else "ours", record(m)) for m in measurements)]:
        lines += _named(name, plain(words, palette.muted), width, palette) if words else []
    return lines


def record(measured: Measurement) -> str:
    """Its seeds' figures, and where and how fast they were measured."""
    results, seconds = measured.results, [each.seconds for each in measured.results if each.seconds]
    which = " ".join([f"Seed{'s' * (len(results) > 1)} {seed_ranges(measured.seeds)}", *departures(measured)])
    inside = " with the test texts in the graph" * measured.transductive
    others = [f"{name} {points(statistics.fmean(own))}" for name, own in measured.other_accuracies().items()]
    return " ".join(
        [
            f"{which}: " + "; ".join([", ".join(map(points, measured.accuracies)) + inside, *others]) + ".",
            f"Machine: {'; '.join(dict.fromkeys(each.machine or 'not recorded' for each in results))}.",
            f"Time: {f'{roughly(statistics.fmean(seconds))} a seed' if seconds else 'not recorded'}.",
            *dict.fromkeys(each.note for each in results if each.note),
        ]
    )


def _named(name: str, words: Text, width: int, palette: Palette) -> list[Text]:
    lines = paragraph(words, width - _NAME_WIDTH)
    return [Text.assemble(((name * (not at)).ljust(_NAME_WIDTH), palette.muted), line) for at, line in enumerate(lines)]


def time_needed(benchmark: Benchmark, estimate: Estimate) -> str:
    if not benchmark.trials_left:
        return "These seeds are done."
    done = f", after the {len(benchmark.trials):,} done" if benchmark.trials else ""
    total = f"About {roughly(estimate.seconds * benchmark.trials_left)} for {counted(benchmark.trials_left, 'seed')}"
    source = estimate.source
    if benchmark.cell and benchmark.cell.file and not (source and source.file):
        total += " on a file of the paper's size"
    if not source:
        return f"{total}{done}. That is a rough figure for one core."
    whose = "your" if source.yours else "our"
    timed = f"{Cell.of(source).row.title} on this file" if source.file else Cell.of(source).title
    basis = f"{'scaled from' if estimate.scaled else 'going by'} {whose} time for {timed}"
    return f"{total}{done}, {basis}" + (f" ({source.machine})." if source.machine and not source.yours else ".")


def downloads(benchmark: Benchmark) -> str:
    entry = to_download(benchmark)
    needed = [*filter(None, [entry and f"{entry.name} ({size(entry.size)})", encoder_to_download(benchmark)])]
    return f"It first downloads {listing(needed)}." if needed else ""


def printed_table(name: str, table: Table, results: Sequence[Result]) -> list[RenderableType]:
    """A line for each measurement, or for a cell that has none."""
    lines = []
    for cells in cells_of(table, results):
        for cell in cells:
            start = [cell.row.title * (cell == cells[0]), cell.data.title, points(cell.published)]
            for each in (measurements := cell.measurements(results)):
                remarks = " ".join(["yours"] * each.yours + departures(each))
                lines.append([*start, with_margin(each), difference(cell, each), str(len(each.seeds)), remarks])
                start = ["", "", ""]
            if not measurements:
                lines.append([*start, "needs file" if cell.data.missing else "not run", "", "", ""])
    headings = ("model", "data", "paper", "measured", "diff", "seeds", "remarks")
    return [plain(f"{table.title}: {table.caption} ({name})", "bold"), list_table(headings, lines, headings[2:6])]


def table_notes(table: Table, results: Sequence[Result]) -> list[str]:
    paper, rows = paper_of(table), cells_of(table, results)
    notes = [f"{cell.data.title}: {note}" for cell in chain(*rows) if (note := cell.data.missing or cell.data.note)]
    notes += [f"{cell.row.title}: {cell.row.note}" for cell, *_ in rows if cell.row.note]
    printed = f"The paper prints {listing(paper.columns)}. {paper.columns_note}"
    names = f"For --rows: {', '.join(table.rows)}. For --data: {', '.join(paper.data)}."
    return [*dict.fromkeys(filter(None, [paper.protocol, printed, paper.note, table.note, *notes, names]))]
