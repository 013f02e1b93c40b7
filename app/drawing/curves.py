"""Line charts in braille, over epochs or the points of a learning curve, made to fit small panels."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from rich.text import Text

from topotext.app.drawing.canvas import BRAILLE, Canvas
from topotext.app.drawing.learning_curve import AXIS_NAME, Point, point_name
from topotext.app.drawing.palette import ANSI, Palette, background_tint
from topotext.app.drawing.text import flow, plain, visible

GUTTER = 6
"""The cells left of the lines, for the value axis."""
MARKS = "●▲■◆▼◉"

_HUGE = 1e30
_BAND, _CHANCE, _STEP = "░", "╌", "┬"
_Trace = list[tuple[float, float | None]]
"""Positions along the axis, with their heights. None is a gap."""


class Line(NamedTuple):
    name: str
    values: Sequence[float | None]
    """From epoch 1, or for each of the chart's points. NaN and infinity leave a gap, as does None among epochs."""
    colour: str
    mark: str = ""
    """Ends the line and begins its legend, so that colour is not the only sign. Without one it is background."""
    ranges: Sequence[tuple[float, float] | None] = ()
    """About each value, drawn as a band."""


class Chart(NamedTuple):
    lines: Sequence[Line]
    """The most important first, whose mark is drawn on top."""
    fractions: bool = False
    """The values are shares, from 0 to 1."""
    log: bool = False
    epochs: int = 0
    """The least that the epoch axis reaches."""
    best: int | None = None
    points: Sequence[Point] = ()
    """A learning curve's, which take the place of the epochs and are numbered like them."""
    chance: float | None = None
    dates: Sequence[str] = ()
    """What the points are called, where they are periods. None among their values is then a gap."""

    @property
    def last_epoch(self) -> int:
        return len(self.points) or max(2, self.epochs, *(len(line.values) for line in self.lines))

    def position(self, epoch: int) -> float:
        """Along the axis, from 0 to 1."""
        return self.points[epoch - 1].position if self.points else (epoch - 1) / (self.last_epoch - 1)

    def epoch_at(self, column: int, width: int) -> int:
        share = (column - GUTTER) / max(1, width - GUTTER - 1)
        if self.points:
            return min(range(1, self.last_epoch + 1), key=lambda epoch: abs(self.position(epoch) - share))
        return round(1 + min(max(share, 0), 1) * (self.last_epoch - 1))

    def where(self, epoch: int) -> str:
        if not self.points:
            return f"at epoch {epoch:,}"
        point = self.points[min(epoch, self.last_epoch) - 1]
        return f"with {point.step or point_name(point)}"


class _Axis(NamedTuple):
    bottom: float
    per_row: float
    rows_per_tick: int

    def row(self, height: float) -> float:
        """Upwards, from the middle of the lowest."""
        return (height - self.bottom) / self.per_row


def draw_chart(chart: Chart, width: int, height: int, cursor: int | None = None, palette: Palette = ANSI) -> Text:
    """The legend, with each line's value at the cursor or else its last, above the lines and their axes."""
    legend = _legend(chart, width, cursor, palette)[: max(1, height - 4)]
    columns = width - GUTTER
    names = _axis_names(chart, width, palette) if chart.points and not chart.dates and columns >= 4 else []
    names = names if height - len(legend) - len(names) > 3 else []
    rows = height - len(legend) - len(names) - 1
    traces = [_trace(chart, line.values, columns) for line in chart.lines]
    edges = [_trace(chart, edge, columns) for line in chart.lines for edge in _edges(line)]
    heights = [y for trace in traces + edges for _, y in trace if y is not None]
    if columns < 4 or rows < 2 or not heights:
        return Text("\n").join(legend[:height])

    heights += [] if chart.chance is None else [chart.chance]
    axis = _fit_axis(*_with_least_span(min(heights), max(heights), chart), rows, chart.fractions)
    canvas = Canvas(columns, rows)
    band = {cell for ends in zip(edges[::2], edges[1::2], strict=True) for cell in _band(*ends, axis, columns)}
    tint = background_tint(palette.faint, 0.25, palette)  # As the band looks, so that a line leaves no hole in it.

    def put(column: int, row_up: float, glyphs: str, colour: str) -> None:
        row = min(max(round(row_up), 0), rows - 1)
        in_band = (column, row) in band and len(glyphs) == 1 and glyphs != _BAND
        canvas.stroke(column, rows - 1 - row, glyphs, f"{colour} {tint}" if in_band else colour)

    if chart.chance is not None:
        put(0, axis.row(chart.chance), _CHANCE * columns, palette.muted)
    for cell in band:
        put(*cell, _BAND, palette.faint)
    for epoch, rule in ((chart.best, ("┊", palette.faint)), (cursor, ("│", palette.muted))):
        for row_up in range(rows) if epoch and 0 < epoch <= chart.last_epoch else ():
            put(_column(chart, epoch or 1, columns), row_up, *rule)
    for (column, row_up), dots in _braille(traces, axis, columns, rows).items():
        # A cell has one colour, so lines that run together take turns, each with its own dots.
        number = list(dots)[column % len(dots)]
        put(column, row_up, chr(0x2800 + dots[number]), chart.lines[number].colour)
    for line in reversed(chart.lines):
        epoch = _shown_epoch(chart, line, cursor)
        if line.mark and 0 < epoch <= len(line.values) and (y := _placed(line.values[epoch - 1], chart)) is not None:
            put(_column(chart, epoch, columns), axis.row(y), line.mark, line.colour)

    drawn = [_value_tick(chart, axis, rows - 1 - number, palette) + canvas.line(number) for number in range(rows)]
    return Text("\n").join([*legend, *drawn, _axis_line(chart, columns, palette), *names])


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
    """A value's height, or None where it has none."""
    if value is None or not -_HUGE < value < _HUGE:
        return None
    if chart.log:
        return math.log10(value) if value > 0 else None
    return value


def _round_steps(least: float) -> Iterator[float]:
    for power in count(math.floor(math.log10(least))):
        yield from (digit * 10.0**power for digit in (1, 2, 5) if digit * 10.0**power >= least)


def _with_least_span(low: float, high: float, chart: Chart) -> tuple[float, float]:
    """So that a change too small to matter looks flat: 10 points of a share, or else about a quarter of the value."""
    least = 0.1 if chart.fractions or chart.log else max(abs(low), abs(high), 1e-5) / 4
    if high - low >= least:
        return low, high
    bottom = (low + high - least) / 2
    bottom = max(bottom, 0) if low >= 0 and not chart.log else bottom
    return bottom, bottom + least


def _fit_axis(low: float, high: float, rows: int, fractions: bool) -> _Axis:
    """The tightest axis on which round values fall exactly on rows."""
    span = high - low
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


def _column(chart: Chart, epoch: int, columns: int) -> int:
    return round(chart.position(epoch) * (columns - 1))


def _shown_epoch(chart: Chart, line: Line, cursor: int | None) -> int:
    known = (epoch for epoch, value in enumerate(line.values, 1) if _placed(value, chart) is not None)
    return cursor or (max(known, default=0) if chart.points else len(line.values))


def _edges(line: Line) -> list[list[float | None]]:
    return [[each and each[end] for each in line.ranges] for end in (0, 1)] if any(line.ranges) else []


def _trace(chart: Chart, values: Sequence[float | None], columns: int) -> _Trace:
    has_gaps = chart.dates or not chart.points
    kept = ((epoch, value) for epoch, value in thin(values, max(columns, 1)) if value is not None or has_gaps)
    return [(chart.position(epoch), _placed(value, chart)) for epoch, value in kept]


def _dots(trace: _Trace, axis: _Axis, columns: int) -> Iterator[tuple[int, int]]:
    """The dots on a line, across and up. A cell has 2 by 4."""
    # From whole dots, since steps from one half to the next would all round to the even ones.
    ends = [None if y is None else (round(x * (2 * columns - 1)), axis.row(y) * 4 + 1.5) for x, y in trace]
    for start, end in pairwise([*ends, None]):
        if start:
            across, up = (end[0] - start[0], end[1] - start[1]) if end else (0, 0)
            steps = math.ceil(max(abs(across), abs(up), 1))
            for step in range(steps):
                yield round(start[0] + across * step / steps), round(start[1] + up * step / steps)


def _braille(traces: Sequence[_Trace], axis: _Axis, columns: int, rows: int) -> dict[tuple[int, int], dict[int, int]]:
    """For each cell, across and up, the dots that each line has in it."""
    cells: dict[tuple[int, int], dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for number, trace in enumerate(traces):
        for across, up in _dots(trace, axis, columns):
            row, within = divmod(min(max(up, 0), 4 * rows - 1), 4)
            cells[across // 2, row][number] |= BRAILLE[3 - within][across % 2]
    return cells


def _band(lows: _Trace, highs: _Trace, axis: _Axis, columns: int) -> Iterator[tuple[int, int]]:
    """The cells, across and up, between two lines."""
    reached = defaultdict(list)
    for across, up in (*_dots(lows, axis, columns), *_dots(highs, axis, columns)):
        reached[across // 2].append(up // 4)
    return ((column, row) for column, rows in reached.items() for row in range(min(rows), max(rows) + 1))


def _legend_entries(chart: Chart, width: int, cursor: int | None, palette: Palette) -> Iterator[Text]:
    for line in (line for line in chart.lines if line.mark):
        epoch = _shown_epoch(chart, line, cursor)
        value = figure(line.values[epoch - 1] if 0 < epoch <= len(line.values) else None, chart.fractions)
        name = plain(line.name, palette.muted, max(1, width - len(value) - 3))
        yield Text.assemble((f"{line.mark} ", line.colour), name, " ", (value, "bold"))
        if 0 < epoch <= len(line.ranges) and (ends := line.ranges[epoch - 1]):
            low, high = (f"{100 * end:.0f}" if chart.fractions else figure(end) for end in ends)
            yield Text.assemble((_BAND, palette.faint), (f" {low}–{high}", palette.muted))
    if chart.chance is not None:
        yield Text.assemble((f"{_CHANCE} chance {100 * chart.chance:.0f} %", palette.muted))


def _legend(chart: Chart, width: int, cursor: int | None, palette: Palette) -> list[Text]:
    rows = flow(_legend_entries(chart, width, cursor, palette), width)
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


def _axis_line(chart: Chart, columns: int, palette: Palette) -> Text:
    """The numbers stand in the line itself, which saves a row. Where two would touch, the earlier in `ticks` stays."""
    if chart.dates:
        ticks = sorted(enumerate(chart.dates, 1), key=lambda tick: 1 < tick[0] < len(chart.dates))
    elif chart.points:
        ticks = [(epoch, _STEP if each.step else f"{each.rows:,}") for epoch, each in enumerate(chart.points, 1)][::-1]
        ticks.sort(key=lambda tick: tick[0] != 1)
    else:
        ticks = [(epoch, str(epoch)) for epoch in _epoch_ticks(chart.last_epoch, columns)]
    axis = Canvas(columns, 1)
    axis.stroke(0, 0, "─" * columns, palette.faint)
    for epoch, label in ticks:
        start = min(max(_column(chart, epoch, columns) - len(label) // 2, 0), columns - len(label))
        gap = 0 if label == _STEP else 2
        if all(axis.glyph(column, 0) in "─" for column in range(start - gap, start + len(label) + gap)):
            axis.stroke(start, 0, label, palette.muted)
    return Text.assemble(("└".rjust(GUTTER), palette.faint), axis.line(0))


def _axis_names(chart: Chart, width: int, palette: Palette) -> list[Text]:
    """Under a learning curve's axis: what its numbers count, and a row for each step, whose name leads to its tick."""
    steps = [
        (GUTTER + _column(chart, epoch, width - GUTTER), visible(point_name(point)))
        for epoch, point in enumerate(chart.points, 1)
        if point.step
    ]
    names = Canvas(width, max(1, len(steps)))
    for row, (column, name) in enumerate(steps):
        for above in range(row):
            names.stroke(column, above, "│", palette.muted)
        names.write(column - len(name), row, f"{name}╯", palette.muted)
    room = steps[0][0] - len(steps[0][1]) - 1 if steps else width
    names.write(min(GUTTER, room - len(AXIS_NAME)), 0, AXIS_NAME, palette.muted)
    return [names.line(row) for row in range(max(1, len(steps)))]
