"""Labels' shares as bars with their intervals, and as lines over time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from topotext.app.drawing.columns import Column, Columns, widest
from topotext.app.drawing.curves import Chart, Line
from topotext.app.drawing.figures import percent, percent_range
from topotext.app.drawing.learning_curve import Point
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain
from topotext.app.drawing.ticket import preview
from topotext.engine.records.counts import FEW_SAMPLED, Breakdown, CountedText, Counts, Segment
from topotext.engine.review.count_wording import UNCHECKED, basis, findings

_MOST_LABELS = 12


class Bar(NamedTuple):
    name: str
    segment: Segment
    label: int
    mark: str = ""
    """For a share that is higher or lower than the other segments' by more than chance."""

    @property
    def share(self) -> float:
        return self.segment.shares[self.label]

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.segment.intervals[self.label] if self.segment.intervals else None


def label_bars(counts: Counts) -> list[Bar]:
    return [Bar(label, counts.whole, at) for at, label in enumerate(counts.labels)]


def segment_bars(counts: Counts, breakdown: Breakdown, label: int) -> list[Bar]:
    own = (each for each in breakdown.differences if (each.label, each.kind) == (counts.labels[label], "segment"))
    marks = {each.by: "▲" if each.share > each.other_share else "▼" for each in own}
    return [Bar(each.name, each, label, marks.get(each.name, "")) for each in breakdown.segments]


def interval_words(bar: Bar) -> str:
    return percent_range(bar.interval) if bar.interval else UNCHECKED


def bar_columns(bars: Sequence[Bar], heading: str, width: int, palette: Palette) -> list[Column[Bar]]:
    most = max((each.interval[1] if each.interval else each.share for each in bars), default=0) or 1
    is_divided = len({id(each.segment) for each in bars}) > 1

    def drawn(bar: Bar, room: int) -> Text:
        low, share, high = (round(room * end / most) for end in sorted([bar.share, *(bar.interval or [bar.share] * 2)]))
        if not bar.interval:
            return Text("░" * share, palette.muted)
        whisker = ("─" * (high - share - 1) + "┤") * (high > share)
        return Text.assemble(
            ("▆" * low, palette.primary), ("▄" * (share - low), palette.primary), (whisker, palette.muted)
        )

    def figure(bar: Bar, _: int) -> Text:
        style = "" if bar.segment.sampled >= FEW_SAMPLED else palette.muted
        return Text.assemble((bar.mark, palette.accent), (percent(bar.share, 0 if bar.share >= 0.095 else 1), style))

    names = widest([heading, *(each.name for each in bars)], 4, max(10, width // 3))
    ends, has_intervals = widest(map(interval_words, bars), 5, 9), any(each.interval for each in bars)
    columns: list[Column[Bar]] = [
        Column(heading, names, lambda bar, room: plain(bar.name, "", room)),
        Column("", 0, drawn),
        Column("share", 5 + any(each.mark for each in bars), figure, right=True),
        Column("95 %" * has_intervals, ends, lambda bar, _: Text(interval_words(bar), palette.muted), right=True),
    ]
    sizes: list[Column[Bar]] = [
        Column("texts", 7, lambda bar, _: Text(f"{bar.segment.rows:,}", palette.muted), True, names + 48),
        Column("sampled", 7, lambda bar, _: Text(f"{bar.segment.sampled:,}", palette.muted), True, names + 38),
    ]
    return columns + sizes * is_divided


def text_columns(texts: Sequence[CountedText], width: int, palette: Palette) -> list[Column[CountedText]]:
    digits, who = widest((str(each.line) for each in texts), 3, 9), widest((each.labelled_by for each in texts), 11, 21)
    return [
        Column("row", digits, lambda each, _: Text(str(each.line), palette.muted), right=True),
        Column("text, the most typical first", 0, lambda each, room: plain(preview(each.text), "", room)),
        Column("labelled by", who, lambda each, _: Text(each.labelled_by, palette.muted)),
    ]


def time_chart(breakdown: Breakdown, label: int, palette: Palette) -> Chart:
    """A period with no sampled row is a gap in the estimate, so the model's own count is drawn too."""
    periods = breakdown.periods
    days = [each.start.toordinal() for each in periods if each.start]
    points = [Point(0, "", (day - days[0]) / max(days[-1] - days[0], 1)) for day in days]
    lines = [Line(f"model's count, {UNCHECKED}", [each.model_shares[label] for each in periods], palette.muted, "◆")]
    if any(each.intervals for each in periods):
        shares = [each.shares[label] if each.intervals else None for each in periods]
        ranges = [each.intervals[label] if each.intervals else None for each in periods]
        lines.insert(0, Line("share", shares, palette.primary, "●", ranges))
    return Chart(lines, fractions=True, points=points, dates=[each.name for each in periods])


def count_report(counts: Counts, width: int, palette: Palette) -> Iterator[Text]:
    """For the command line."""
    width = min(width, 100)

    def table(bars: list[Bar], heading: str) -> list[Text]:
        columns = Columns(bar_columns(bars, heading, width, palette), width)
        return [Text(), columns.heading("bold"), *map(columns.line, bars)]

    yield plain(basis(counts))
    yield from table(label_bars(counts), "label")
    for breakdown in counts.breakdowns:
        yield Text()
        yield plain(f"By {breakdown.by.name}", "bold underline")
        yield from map(plain, findings(counts, breakdown))
        for at, label in enumerate(counts.labels[:_MOST_LABELS]):
            yield from table(segment_bars(counts, breakdown, at), plain(label).plain)
        if len(counts.labels) > _MOST_LABELS:
            yield Text(f"\nThese are the {_MOST_LABELS} commonest labels. --json and --out have all.")
