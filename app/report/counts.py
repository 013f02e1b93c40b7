"""The report's shares of the labels: of all the texts, by segment and over time."""

from collections.abc import Iterator, Sequence
from datetime import date
from xml.etree.ElementTree import Element

from topotext.app.drawing.counts import Bar, interval_words, label_bars, segment_bars
from topotext.app.drawing.text import visible
from topotext.app.report.charts import Axis, Line, axis, chart
from topotext.app.report.markup import Content, own_words, table, tag
from topotext.engine.records.counts import FEW_SAMPLED, Breakdown, Counts
from topotext.engine.review.count_wording import HOW_TO_CHECK, UNCHECKED, basis, findings

_MOST_LABELS = 12


def count_sections(counts: Counts) -> dict[str, Iterator[Content]]:
    divided = {
        f"Labels by {visible(each.by.name)}" + f" of {visible(each.by.column)}" * bool(each.by.every): _breakdown(
            counts, each
        )
        for each in counts.breakdowns
    }
    return {"How much is about what": _whole(counts)} | divided


def _whole(counts: Counts) -> Iterator[Content]:
    yield tag("p", _words(basis(counts)))
    yield _bar_table("label", label_bars(counts))
    notices = [*counts.notices, *[HOW_TO_CHECK.replace("`", "")] * (not counts.checked)]
    yield from (tag("p.note", _words(notice)) for notice in notices)


def _breakdown(counts: Counts, breakdown: Breakdown) -> Iterator[Content]:
    first, *differences = findings(counts, breakdown)
    yield tag("p", _words(first))
    yield tag("ul", *(tag("li", _words(each)) for each in differences)) if differences else None
    labels = list(enumerate(counts.labels[:_MOST_LABELS]))
    if len(breakdown.periods) > 1:
        yield tag("div.pair", *(_time_chart(visible(label), breakdown, at) for at, label in labels))
    else:
        tables = (_bar_table(visible(label), segment_bars(counts, breakdown, at)) for at, label in labels)
        yield tag("div.pair.shares", *tables)
    more = [f"These are the {_MOST_LABELS} commonest labels."] * (len(counts.labels) > _MOST_LABELS)
    yield from (tag("p.note", _words(notice)) for notice in (*more, *breakdown.notices))


def _bar_table(heading: str, bars: Sequence[Bar]) -> Element:
    most = max(each.interval[1] if each.interval else each.share for each in bars) or 1

    def row(bar: Bar) -> Element:
        parts = [tag("span.right" if bar.interval else "span.left", style=f"width:{100 * bar.share / most:.1f}%")]
        if bar.interval:
            low, high = (100 * end / most for end in bar.interval)
            parts.append(tag("span.interval", style=f"left:{low:.1f}%;width:{high - low:.1f}%"))
        share = f"{bar.mark} {100 * bar.share:.{int(bar.share < 0.095)}f}\xa0%"
        return tag(
            "tr.few" if bar.interval and bar.segment.sampled < FEW_SAMPLED else "tr",
            tag("th", own_words(bar.name), scope="row"),
            tag("td.share", tag("span.track", *parts)),
            tag("td", share),
            tag("td.about", interval_words(bar)),
        )

    return table([heading, "", "share", "95\xa0%" * any(each.interval for each in bars)], map(row, bars), "shares")


def _time_chart(title: str, breakdown: Breakdown, label: int) -> Element:
    periods = {each.start.toordinal(): each for each in breakdown.periods if each.start}
    lines = [
        Line(
            f"model's count, {UNCHECKED}", [(day, each.model_shares[label]) for day, each in periods.items()], "target"
        )
    ]
    # A period with no sampled row is a gap, which neither the line nor its band crosses.
    stretches: list[list[tuple[int, float, float, float]]] = [[]]
    for day, each in periods.items():
        if each.intervals:
            stretches[-1].append((day, each.shares[label], *each.intervals[label]))
        else:
            stretches.append([])
    for own in filter(None, stretches):
        outline = [(day, low) for day, _, low, _ in own] + [(day, high) for day, _, _, high in reversed(own)]
        lines += [Line("95\xa0% interval", outline, "band"), Line("share", [each[:2] for each in own], "first")]
    days, length = list(periods), 7 if breakdown.by.every == "month" else None
    middle = min(days, key=lambda day: abs(2 * day - days[0] - days[-1]))
    is_central = 0.35 < (middle - days[0]) / (days[-1] - days[0]) < 0.65
    ticks = [days[0], *[middle] * is_central, days[-1]]
    across = Axis(ticks, lambda day: date.fromordinal(int(day)).isoformat()[:length])
    highest = max(share for line in lines for _, share in line.points)
    return chart(
        title,
        breakdown.by.name,
        across,
        axis(0, max(highest, 0.05), lambda share: f"{100 * share:.0f}\xa0%", 0.01),
        lines,
    )


def _words(sentence: str) -> str:
    return visible(sentence).replace(" %", "\xa0%")
