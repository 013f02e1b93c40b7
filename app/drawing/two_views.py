"""How near a text's two vectors are, and where its own partner ranks among other texts."""

from rich.text import Text

from topotext.app.drawing.bars import rule
from topotext.app.drawing.columns import Column, Columns, widest
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.drawing.text import cut, paragraph, plain
from topotext.engine.records.layers import Rival, TwoViews
from topotext.engine.wording import counted

TITLE = "Two views · complex and transformer"
LEGEND = "its complex against each text's transformer"

_Ranked = tuple[int, Rival | None]
"""None is the text itself."""


def draw_two_views(views: TwoViews, width: int, palette: Palette) -> PaneContent:
    line = Text.assemble("Cosine ", (_cosine(views.cosine), "bold"), ". ", style=palette.text)
    if views.rank is None:
        line.append("This run was saved without its texts, so there are none to rank it among.", palette.muted)
        return PaneContent(paragraph(line, width))
    line += Text.assemble("Its own partner is ", (_ordinal(views.rank), "bold"), f" of {views.texts}.")
    ranked: list[_Ranked] = [(at + (at >= views.rank), each) for at, each in enumerate(views.nearest, 1)]
    ranked.insert(views.rank - 1, (views.rank, None))

    def cosine(row: _Ranked) -> float:
        return row[1].cosine if row[1] else views.cosine

    def text(row: _Ranked, room: int) -> Text:
        if row[1] is None:
            return Text("◀ this text", f"bold {palette.accent}")
        labels = plain(", ".join(row[1].labels), palette.muted, label_width)
        return cut(labels, label_width + 2, pad=True) + plain(row[1].text, palette.text, max(room - label_width, 1))

    label_width = widest((", ".join(each.labels) for each in views.nearest), 1, max(width // 6, 1))
    columns: Columns[_Ranked] = Columns(
        [
            Column("", len(str(views.texts)), lambda row, _: Text(str(row[0]), palette.muted), right=True),
            Column("", 5, lambda row, _: Text(_cosine(cosine(row)), palette.text), right=True),
            Column(
                "", 8, lambda row, room: rule(cosine(row), room, palette.muted if row[1] else palette.accent), needs=50
            ),
            Column("", 0, text),
        ],
        width,
    )
    mean = f"Its mean cosine to the {counted(views.texts - 1, 'other')} is {_cosine(views.mean_of_others or 0)}."
    foot = [cut(Text(mean, palette.muted), width)]
    return PaneContent(paragraph(line, width), ranked, lambda at: cut(columns.line(ranked[at]), width), foot)


def _cosine(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def _ordinal(number: int) -> str:
    return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
