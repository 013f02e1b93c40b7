"""A corpus model's topics, their words and their labels."""

import re
from collections.abc import Sequence

from rich.text import Text

from topotext.app.drawing.bars import rule
from topotext.app.drawing.columns import Column, Columns, widest
from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import paragraph, plain
from topotext.app.drawing.ticket import preview
from topotext.engine.records.datasets import Row
from topotext.engine.records.topics import Topic
from topotext.engine.review.topics import ReadTopic

Weighted = tuple[str, float]


def marked_coherence(topic: Topic) -> str:
    return f"{'! ' * topic.incoherent}{topic.coherence:.2f}"


def topic_columns(topics: Sequence[ReadTopic], palette: Palette) -> list[Column[ReadTopic]]:
    largest = max((each.topic.share for each in topics), default=0) or 1

    def words(each: ReadTopic, width: int) -> Text:
        """As many whole words as fit."""
        line = Text()
        for rank, word in enumerate(each.topic.words):
            shown = plain(word, "bold" if rank < 2 else "", width)
            if rank and line.cell_len + 1 + shown.cell_len > width:
                break
            line = Text.assemble(line, " " if rank else "", shown)
        return line

    def coherence(each: ReadTopic, _: int) -> Text:
        return Text(marked_coherence(each.topic), palette.warning if each.topic.incoherent else palette.muted)

    return [
        Column("#", len(str(len(topics))), lambda each, _: Text(str(each.number), palette.muted), right=True),
        Column("words", 0, words),
        Column("share", 6, lambda each, _: Text(percent(each.topic.share)), right=True),
        Column("", 6, lambda each, width: rule(each.topic.share / largest, width, palette.primary), needs=64),
        Column("coherence", 9, coherence, right=True, needs=50),
    ]


def neighbour_columns(neighbours: Sequence[Weighted], width: int, palette: Palette) -> list[Column[Weighted]]:
    heaviest = max((weight for _, weight in neighbours), default=0) or 1
    room = widest((word for word, _ in neighbours), 4, max(width - 7, 4))
    return [
        Column("", room, lambda item, width: plain(item[0], "", width)),
        Column("", 0, lambda item, width: rule(item[1] / heaviest, width, palette.secondary), needs=room + 12),
        Column("", 5, lambda item, _: Text(f"{item[1]:.2f}", palette.muted), right=True),
    ]


def label_mix(labels: dict[str, float], width: int, height: int, palette: Palette) -> list[Text]:
    if not labels:
        return paragraph(Text("It is no text's main topic.", palette.muted), width)
    mix = sorted(labels.items(), key=lambda item: -item[1])
    if len(mix) > height > 1:
        mix[height - 1 :] = [(f"{len(mix) - height + 1} others", sum(share for _, share in mix[height - 1 :]))]
    largest = max(share for _, share in mix) or 1
    room = widest((label for label, _ in mix), 4, max(width - 14, width * 3 // 5))
    columns: list[Column[Weighted]] = [
        Column("", room, lambda item, width: plain(item[0], "" if item[0] in labels else palette.muted, width)),
        Column(
            "",
            0,
            lambda item, width: rule(item[1] / largest, width, palette.accent if item[0] in labels else palette.faint),
            needs=room + 12,
        ),
        Column("", 5, lambda item, _: Text(percent(item[1], 0), palette.muted), right=True),
    ]
    return list(map(Columns(columns, width).line, mix))


def typical_columns(rows: Sequence[Row], width: int, palette: Palette) -> list[Column[Row]]:
    def labels(row: Row) -> str:
        return ", ".join(row.labels or ())

    return [
        Column(
            "", widest(map(labels, rows), 1, width // 4), lambda row, room: plain(labels(row), palette.accent, room)
        ),
        Column("", 0, lambda row, room: plain(preview(row.text), "", room)),
    ]


def with_words_marked(text: str, words: Sequence[str], width: int, height: int, palette: Palette) -> list[Text]:
    shown = plain(text, width=width * (height + 1))
    shown.highlight_regex(rf"(?i)\b(?:{'|'.join(map(re.escape, words))})\b", f"bold {palette.primary}")
    return paragraph(shown, width, height)
