"""The random sample: the rows that were drawn, and the labels' shares with their intervals."""

import math
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from topotext.app.drawing.cases import named
from topotext.app.drawing.columns import Column, Columns, widest
from topotext.app.drawing.figures import percent, percent_range
from topotext.app.drawing.label_screen import label_name
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.tables import list_table
from topotext.app.drawing.ticket import preview
from topotext.engine.records.datasets import Row
from topotext.engine.scoring.tally import TalliedShare


def drawn_rows(rows: Sequence[Row]) -> Table:
    cells = ((str(row.line), preview(row.text), "" if row.labels is None else named(row.labels)) for row in rows)
    return list_table(("row", "text", "label"), cells)


def share_lines(shares: Sequence[TalliedShare], width: int, height: int, palette: Palette) -> list[Text]:
    """The axis shrinks by quarters, so that an interval is seen to narrow and the axis seldom moves."""
    top = math.ceil(4 * max((each.interval[1] for each in shares), default=1)) / 4
    shown = shares if len(shares) <= height else shares[: max(height - 1, 1)]

    def interval(each: TalliedShare, room: int) -> Text:
        low, at, high = (round(value / top * (room - 1)) for value in (each.interval[0], each.share, each.interval[1]))
        return Text.assemble(
            ("·" * low, palette.muted),
            ("━" * (at - low), palette.primary),
            ("●", f"bold {palette.primary}"),
            ("━" * (high - at), palette.primary),
            ("·" * (room - 1 - high), palette.muted),
        )

    names = widest((each.label for each in shown), 6, max(6, width * 2 // 5))
    columns: list[Column[TalliedShare]] = [
        Column("", names, lambda each, room: label_name(each.label, room, palette)),
        Column("", 5, lambda each, _: Text(percent(each.share, 0)), right=True),
        Column("", 6, lambda each, _: Text(percent_range(each.interval), palette.muted), right=True),
        Column("", 0, interval, needs=names + 22),
    ]
    rest = [Text(f"… and {len(shares) - len(shown):,} rarer", palette.muted)] * (len(shown) < len(shares))
    return [*map(Columns(columns, width).line, shown), *rest]
