"""Line charts over epochs. plotext draws the lines; the axes and the legend are drawn here, to fit small panels."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise
from typing import NamedTuple

from rich.text import Text

from topotext.app.drawing.palette import ANSI, Palette
from topotext.app.drawing.text import plain

GUTTER = 6
"""The cells left of the lines, for the value axis."""
MARKS = "●▲■◆▼◉"

_HUGE = 1e30
_COLOURED = re.compile(r"\x1b\[38;5;(\d+)m([^\x1b]*)|\x1b\[[\d;]*m|([^\x1b]+)")
_Cell = tuple[str, str]


class Line(NamedTuple):
    name: str
    values: Sequence[float | None]
    """From epoch 1. None, NaN and infinity leave a gap."""
    colour: str
    mark: str = ""
    """Ends the line and begins its legend, so that colour is not the only sign. Without one it is background."""


class Chart(NamedTuple):
    lines: Sequence[Line]
    """The most important first, which is drawn on top."""
    fractions: bool = False
    """The values are shares, from 0 to 1."""
    log: bool = False
    epochs: int = 0
    """The least that the epoch axis reaches."""
    best: int | None = None

    @property
    def last_epoch(self) -> int:
        return max(2, self.epochs, *(len(line.values) for line in self.lines))

    def epoch_at(self, column: int, width: int) -> int:
        share = (column - GUTTER) / max(1, width - GUTTER - 1)
        return round(1 + min(max(share, 0), 1) * (self.last_epoch - 1))


class _Axis(NamedTuple):
    bottom: float
    per_row: float
    rows_per_tick: int


def draw_chart(chart: Chart, width: int, height: int, cursor: int | None = None, palette: Palette = ANSI) -> Text:
    """The legend, with each line's value at the cursor or else its last, above the lines and their axes."""
    legend = _legend(chart, width, cursor, palette)[: max(1, height - 4)]
    columns, rows = width - GUTTER, height - len(legend) - 1
    thinned = (thin(line.values, max(columns, 1)) for line in chart.lines)
    points = [[(epoch, _placed(value, chart)) for epoch, value in line] for line in thinned]
    heights = [y for line in points for _, y in line if y is not None]
    if columns < 4 or rows < 2 or not heights:
        return Text("\n").join(legend[:height])

    axis = _fit_axis(min(heights), max(heights), rows, chart.fractions)
    cells = _plot(chart, points, axis, columns, rows)

    def column_of(epoch: int) -> int:
        return round((epoch - 1) / (chart.last_epoch - 1) * (columns - 1))

    for epoch, rule in ((cursor, ("│", palette.muted)), (chart.best, ("┊", palette.faint))):
        for row in cells if epoch and 0 < epoch <= chart.last_epoch else ():
            if row[column_of(epoch or 1)][0] == " ":
                row[column_of(epoch or 1)] = rule
    for line in reversed(chart.lines):
        epoch = cursor or len(line.values)
        if line.mark and 0 < epoch <= len(line.values) and (y := _placed(line.values[epoch - 1], chart)) is not None:
            row_up = min(max(round((y - axis.bottom) / axis.per_row), 0), rows - 1)
            cells[rows - 1 - row_up][column_of(epoch)] = (line.mark, line.colour)

    drawn = [_value_tick(chart, axis, rows - 1 - number, palette) for number in range(rows)]
    for text, row in zip(drawn, cells, strict=True):
        for colour, same in groupby(row, key=lambda cell: cell[1]):
            text.append("".join(character for character, _ in same), colour)
    ticks = {column_of(epoch): epoch for epoch in _epoch_ticks(chart.last_epoch, columns)}
    return Text("\n").join([*legend, *drawn, _epoch_axis(ticks, columns, palette)])


def thin(values: Sequence[float | None], buckets: int) -> list[tuple[int, float | None]]:
    """(epoch, value) pairs: the ends, and each bucket's lowest and highest, so that no peak is lost."""
    if len(values) <= 2 * buckets:
        return list(enumerate(values, 1))
    kept = {0, len(values) - 1}
    for start, end in pairwise(len(values) * bucket // buckets for bucket in range(buckets + 1)):
        known = [value for value in values[start:end] if value is not None and -_HUGE < value < _HUGE]
        kept.update([values.index(peak(known), start, end) for peak in (min, max)] if known else [start])
    return [(position + 1, values[position]) for position in sorted(kept)]


def figure(value: float | None, fractions: bool = False) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    if fractions:
        return f"{100 * value:.1f} %"
    return f"{value:.3f}" if 0.01 <= abs(value) < 100 or value == 0 else f"{value:.3g}"


def _placed(value: float | None, chart: Chart) -> float | None:
    """A value's height, or None where it has none. A NaN that reached plotext would abort the process."""
    if value is None or not -_HUGE < value < _HUGE:
        return None
    if chart.log:
        return math.log10(value) if value > 0 else None
    return value


def _round_steps(least: float) -> Iterator[float]:
    for power in count(math.floor(math.log10(least))):
        yield from (digit * 10.0**power for digit in (1, 2, 5) if digit * 10.0**power >= least)


def _fit_axis(low: float, high: float, rows: int, fractions: bool) -> _Axis:
    """The tightest axis on which round values fall exactly on rows."""
    span = max(high - low, 0.05 if fractions else max(abs(high) * 0.01, 1e-6))
    fitting = []
    for rows_per_tick in range(1 if rows < 6 else 2, max(2, min(6, rows // 2) + 1)):
        for step in _round_steps(span / (rows - 1) * rows_per_tick * 0.999):
            per_row = step / rows_per_tick
            bottom = math.floor(low / per_row + 1e-9) * per_row
            if fractions:
                bottom = max(min(bottom, 1 - (rows - 1) * per_row), min(low, 0))
            if bottom + (rows - 1 + 0.3) * per_row >= high or per_row > 2 * span:
                fitting.append(_Axis(bottom, per_row, rows_per_tick))
                break
    return min(fitting, key=lambda axis: axis.per_row)


def _plot(
    chart: Chart, points: list[list[tuple[int, float | None]]], axis: _Axis, columns: int, rows: int
) -> list[list[_Cell]]:
    import plotext

    plotext.terminal.limit(False, False)
    plot = plotext.figure
    plot.clear()
    plot.plot_size(columns, rows)
    plot.axes(False)
    # In rows, from 0, so that plotext meets no extreme number and no value outside its limits.
    plot.ruler("x").frequency(0).lim(1, chart.last_epoch)
    plot.ruler("y").frequency(0).lim(0, rows - 1)
    for number, line in reversed(list(enumerate(points[:255]))):
        for is_gap, stretch in groupby(line, key=lambda point: point[1] is None):
            if not is_gap:
                epochs, heights = zip(*stretch, strict=True)
                in_rows = [min(max((y - axis.bottom) / axis.per_row, 0), rows - 0.7) for y in heights]
                marker = plotext.marker("braille", plotext.pixel(number))
                plot.draw(plot.signal(list(epochs), in_rows, marker=marker).lines().density("full"))
    cells = []
    for row in re.sub(r"\x1b\[48;[\d;]*m", "", plot.build().string()).splitlines()[:rows]:
        # plotext's colours stand for the lines' numbers, and the theme's are put in their place.
        cells.append(
            [
                (character, chart.lines[int(number)].colour if number else "")
                for number, coloured, blank in _COLOURED.findall(row)
                for character in coloured or blank
            ]
        )
    return cells


def _legend(chart: Chart, width: int, cursor: int | None, palette: Palette) -> list[Text]:
    rows = [Text()]
    for line in (line for line in chart.lines if line.mark):
        epoch = cursor or len(line.values)
        value = figure(line.values[epoch - 1] if 0 < epoch <= len(line.values) else None, chart.fractions)
        name = plain(line.name, palette.muted, max(1, width - len(value) - 3))
        entry = Text.assemble((f"{line.mark} ", line.colour), name, " ", (value, "bold"))
        if not rows[-1]:
            rows[-1] = entry
        elif rows[-1].cell_len + 2 + entry.cell_len <= width:
            rows[-1] += Text("  ") + entry
        else:
            rows.append(entry)
    for row in rows:
        row.truncate(width)
    return rows


def _value_tick(chart: Chart, axis: _Axis, row: int, palette: Palette) -> Text:
    index = round(axis.bottom / axis.per_row) + row
    value = index * axis.per_row
    if index % axis.rows_per_tick or (chart.fractions and not 0 <= value <= 1 + 1e-9):
        return Text.assemble(("│".rjust(GUTTER), palette.faint))
    if chart.fractions:
        label = f"{100 * value:.3g}%"
    elif chart.log:
        label = _short(10 ** min(value, 99), 2 if axis.per_row > 0.02 else 4)
    else:
        label = _short(value, 5)
    return Text.assemble((label.rjust(GUTTER - 1), palette.muted), ("┤", palette.faint))


def _short(value: float, digits: int) -> str:
    """With as many digits as fit the gutter."""
    forms = [f"{float(f'{value:.{digits}g}'):g}", *(f"{value:.{fewer}g}" for fewer in (4, 3, 2)), f"{value:.0e}"]
    tidy = [re.sub(r"e\+?(-?)0?", r"e\1", form) for form in forms]
    return next((form for form in tidy if len(form) < GUTTER), "…")


def _epoch_ticks(last: int, columns: int) -> list[int]:
    room = len(str(last)) + 4
    step = round(next(_round_steps(max(1, (last - 1) * room / columns))))
    return [1] * (step > 2) + list(range(step, last + 1, step))


def _epoch_axis(ticks: dict[int, int], columns: int, palette: Palette) -> Text:
    """The numbers stand in the line itself, which saves a row."""
    axis = Text.assemble(("└".rjust(GUTTER), palette.faint))
    used = 0
    for column, epoch in ticks.items():
        label = str(epoch)
        start = min(max(column - len(label) // 2, 0), columns - len(label))
        if start > used or start == used == 0:
            axis.append("─" * (start - used), palette.faint).append(label, palette.muted)
            used = start + len(label)
    return axis.append("─" * (columns - used), palette.faint)
