"""A benchmark's findings as tables, as Markdown and as a plot."""

import re
import statistics
from collections.abc import Sequence
from itertools import groupby

from rich import box
from rich.table import Table
from rich.text import Text

from topotext.app.drawing.figures import roughly, size
from topotext.app.drawing.palette import ANSI, Palette
from topotext.app.drawing.text import plain, visible
from topotext.engine.experiments.findings import Comparison, Findings, Result, findings_of
from topotext.engine.experiments.store import Benchmark
from topotext.engine.wording import counted

_RESULTS = ("data", "variant", "seeds", "accuracy", "macro-F1", "ECE", "train s", "memory")
_COMPARISONS = ("data", "what", "points", "95 % interval", "verdict")


def standing(benchmark: Benchmark) -> str:
    done = f"{len(benchmark.trials):,} of {counted(benchmark.plan.size, 'trial')}"
    if benchmark.finished:
        return f"✓ finished, {done}"
    if benchmark.running:
        seconds = [trial.seconds for trial in benchmark.trials]
        left = f", about {roughly(statistics.fmean(seconds) * benchmark.trials_left)} left" if seconds else ""
        return f"● running, {done} done{left}"
    return f"✗ failed after {done}. {benchmark.failure}" if benchmark.failure else f"■ stopped after {done}"


def report(
    benchmark: Benchmark, width: int, palette: Palette = ANSI, verdict_first: bool = False
) -> list[Text | Table]:
    """The tables, a plot for each dataset of a sweep, and the verdicts."""
    findings = findings_of(benchmark.plan, benchmark.trials)
    parts: list[Text | Table] = [*_tables(findings)]
    notes = ["± is the standard deviation over the seeds."] * any(each.seeds[1:] for each in findings.results)
    notes += ["Accuracy counts the texts that get all of their labels right."] * any(
        each.multi_label for each in benchmark.trials
    )
    parts[1:1] = [Text(f" {note}", palette.muted) for note in notes]
    for data, own in groupby(findings.results if benchmark.plan.swept else (), key=lambda result: result.data):
        parts += [plain(f"Accuracy on {data}", "bold"), _spread_plot(list(own), width, palette), Text()]
    verdicts = [plain(sentence) for sentence in findings.verdicts.values()]
    return [*verdicts, *parts] if verdict_first else [*parts, *verdicts]


def _tables(findings: Findings) -> list[Table]:
    made = []
    for headings, rows in _cells(findings):
        made.append(Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True))
        for number, heading in enumerate(headings):
            made[-1].add_column(heading, overflow="fold", justify="left" if number < 2 else "right", no_wrap=number > 1)
        for row in rows:
            made[-1].add_row(*map(plain, row))
    return made


def markdown(findings: Findings) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\|*`<\[])", r"\\\1", visible(text))

    blocks = [
        "\n".join(f"| {' | '.join(map(escaped, row))} |" for row in (headings, ["---"] * len(headings), *rows))
        for headings, rows in _cells(findings)
    ]
    return "\n\n".join([*blocks, *map(escaped, findings.verdicts.values())]) + "\n"


def _spread_plot(results: Sequence[Result], width: int, palette: Palette) -> Text:
    """A row for each result: ● at its mean accuracy, on a line from its worst seed to its best."""
    low, high = min(min(each.accuracy) for each in results), max(max(each.accuracy) for each in results)
    names = min(max(len(each.variant) for each in results), width // 2)
    cells = max(12, width - names - 8)

    def column(accuracy: float) -> int:
        return round((accuracy - low) / ((high - low) or 1) * (cells - 1))

    lines = []
    for each in results:
        mean, name = statistics.fmean(each.accuracy), plain(each.variant, width=names)
        first, middle, last = map(column, (min(each.accuracy), mean, max(each.accuracy)))
        name.align("left", names)
        spread = (f"{' ' * first}{'─' * (middle - first)}●{'─' * (last - middle)}", palette.primary)
        lines.append(Text.assemble(name, f" {100 * mean:5.1f} │", spread))
    axis = f"{100 * low:.1f}".ljust(cells - 6) + f"{100 * high:.1f} %".rjust(6)
    return Text("\n").join([*lines, Text(" " * (names + 8) + axis, palette.muted)])


def _cells(findings: Findings) -> list[tuple[Sequence[str], list[Sequence[str]]]]:
    both = [
        (_RESULTS, [_result_cells(each) for each in findings.results]),
        (_COMPARISONS, [_comparison_cells(each) for each in findings.comparisons]),
    ]
    return [(headings, rows) for headings, rows in both if rows]


def _result_cells(result: Result) -> Sequence[str]:
    seconds = statistics.fmean(result.seconds) - statistics.fmean(result.test_seconds)
    scores = (_spread(result.accuracy), _spread(result.macro_f1), f"{statistics.fmean(result.calibration_error):.3f}")
    return (
        result.data,
        result.variant,
        str(len(result.seeds)),
        *scores,
        f"{seconds:.0f}",
        size(max(result.peak_memory)),
    )


def _comparison_cells(comparison: Comparison) -> Sequence[str]:
    difference = "–" if comparison.difference is None else f"{100 * comparison.difference:+.1f}"
    interval = " to ".join(f"{100 * end:+.1f}" for end in comparison.interval or ()) or "–"
    return (comparison.data, comparison.subject, difference, interval, comparison.verdict)


def _spread(shares: Sequence[float]) -> str:
    mean = f"{100 * statistics.fmean(shares):.1f}"
    return f"{mean} ± {100 * statistics.stdev(shares):.1f}" if len(shares) > 1 else mean
