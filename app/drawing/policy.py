"""A precision target and rules, as the lines of a list."""

from collections.abc import Sequence

from rich.text import Text

from topotext.app.drawing.columns import Column, widest
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain
from topotext.engine.records.review import PolicyPart


def policy_columns(parts: Sequence[PolicyPart], width: int, palette: Palette) -> list[Column[PolicyPart]]:
    def what(part: PolicyPart, room: int) -> Text:
        if part.precision is None:
            return plain(f"“{part.phrase}”", "", room)
        target = Text(f"precision target {100 * part.precision:g} %", "bold")
        if part.shown is not None:
            return target.append(", shown" if part.shown else ", only an aim", palette.muted)
        return target.append(", out of reach" * part.out_of_reach, palette.error)

    def holds(part: PolicyPart, _: int) -> Text:
        if part.in_run and part.kept:
            return Text("this run and later", palette.muted)
        return Text("this run only" if part.in_run else "later runs only", palette.warning)

    room = widest((part.label for part in parts), 5, max(8, width // 3))
    return [
        Column("target or rule", 0, what),
        Column("gives", room, lambda part, room: plain(part.label, palette.primary, room)),
        Column("holds for", 18, holds, needs=50),
    ]
