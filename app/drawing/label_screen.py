"""The Label screen's parts: progress, a text's likeliest labels, the groups and the labels."""

from collections.abc import Collection, Mapping, Sequence
from itertools import starmap
from typing import NamedTuple

from rich.text import Text

from topotext.app.drawing.bars import rule
from topotext.app.drawing.columns import Column, Columns, both_ends, widest
from topotext.app.drawing.figures import percent, percent_range
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain, spread
from topotext.engine.records.label_queue import Estimate, TextGroup
from topotext.engine.scoring.parents import parent_of
from topotext.engine.wording import counted

REASONS = {
    "requested": "from the group that you chose",
    "typical": "typical of a group that has no label",
    "uncertain": "the model is uncertain of texts like this",
    "doubted": "the model doubts its teacher",
    "random": "drawn at random, for the sample",
}


class GroupLine(NamedTuple):
    group: TextGroup
    labels: Sequence[tuple[str, int]]
    """Those of its texts, the commonest first."""
    suggested: str = ""

    @property
    def words(self) -> str:
        return ", ".join(self.group.words) or "(no common word)"


class LabelLine(NamedTuple):
    name: str
    texts: int
    description: str


def label_name(name: str, width: int, palette: Palette, style: str = "") -> Text:
    """A parent is dimmed, and is what gets cut where both do not fit."""
    if (parent := parent_of(name)) is None:
        return plain(name, style, width)
    separator, child = " > ", plain(name[len(parent) :].lstrip(" >"), style, width)
    room = width - child.cell_len - len(separator)
    return Text.assemble(plain(parent, palette.muted, room), (separator, palette.muted), child) if room > 0 else child


def progress_summary(
    name: str, labelled: int, texts: int, labels: int, estimate: Estimate | None, width: int, palette: Palette
) -> Text:
    facts = f"{labelled:,} of {texts:,} labelled · {counted(labels, 'label')}"
    if estimate is None:
        right = Text("no accuracy estimate yet", palette.muted)
    else:
        figures, count = [("accuracy", estimate.accuracy, estimate.interval)], estimate.texts
        if both := estimate.teacher:
            figures = [("ours", both.student, both.student_interval), ("teacher", both.teacher, both.teacher_interval)]
            facts, count = facts if width >= 90 else facts.partition(" · ")[0], both.rows
        right = Text(", ").join(
            Text.assemble(f"{who} ", (percent(share, 0), "bold"), (f" ({percent_range(ends)})", palette.muted))
            for who, share, ends in figures
        )
        right.append(f" on the last {count} random texts" * (width >= 90 + 20 * len(figures)), palette.muted)
    title = plain(name, f"bold {palette.primary}", max(6, width - len(facts) - right.cell_len - 4))
    return spread(Text.assemble(title, "  ", facts), right, width)


def guess_lines(
    likeliest: Mapping[str, float], ticked: Collection[str] | None, width: int, palette: Palette
) -> list[Text]:
    """Each label after its digit key. `ticked` is None where a text has one label. Probabilities of 0 are not drawn."""
    if not likeliest:
        return [Text.assemble("There are no labels yet. ", ("n", f"bold {palette.primary}"), " names the first.")]
    lines = [(digit, name, probability) for digit, (name, probability) in enumerate(likeliest.items(), 1)]
    best = max(likeliest.values())

    def key(line: tuple[int, str, float], room: int) -> Text:
        tick = "" if ticked is None else " ■" if line[1] in ticked else " □"
        return Text.assemble((str(line[0]), f"bold {palette.accent}"), (tick, palette.success))

    def bar(line: tuple[int, str, float], room: int) -> Text:
        return rule(line[2], room, palette.primary if line[2] == best else palette.muted)

    key_width = 1 if ticked is None else 3
    names = widest(likeliest, 16, width - key_width - (15 if best else 2))
    columns: list[Column[tuple[int, str, float]]] = [
        Column("", key_width, key),
        Column("", names, lambda line, room: label_name(line[1], room, palette)),
        Column("", 0, bar),
        Column("", 5, lambda line, _: Text(percent(line[2], 0), palette.muted), right=True),
    ]
    return list(map(Columns(columns if len(lines) > 1 and best else columns[:2], width).line, lines))


def label_counts(counts: Sequence[tuple[str, int]], width: int, height: int, palette: Palette) -> list[Text]:
    """`counts` has the commonest first."""
    digits = len(f"{counts[0][1]:,}") if counts else 1

    def line(name: str, count: int) -> Text:
        figure = (f"{count:>{digits},} ", palette.muted if count else palette.warning)
        return Text.assemble(figure, label_name(name, max(1, width - digits - 1), palette))

    first, left_out, last = both_ends(counts, height)
    gap = [Text(f"{'⋮':>{digits}} {left_out:,} more", palette.muted)] * bool(left_out)
    return [*starmap(line, first), *gap, *starmap(line, last)]


def group_columns(width: int, palette: Palette) -> list[Column[GroupLine]]:
    def label(line: GroupLine, room: int) -> Text:
        if not line.labels:
            return plain(f"{line.suggested}?" if line.suggested else "–", palette.muted, room)
        others = f" +{len(line.labels) - 1}" * (len(line.labels) > 1)
        return Text.assemble(plain(line.labels[0][0], palette.success, room - len(others)), (others, palette.muted))

    def labelled(line: GroupLine, room: int) -> Text:
        return Text(f"{sum(count for _, count in line.labels):,}" if line.labels else "", palette.muted)

    return [
        Column("texts", 6, lambda line, _: Text(f"{len(line.group.members):,}"), right=True),
        Column("words", 0, lambda line, room: plain(line.words, "", room)),
        Column("label", max(8, min(36, width // 4)), label),
        Column("labelled", 8, labelled, right=True, needs=90),
    ]


def labelled_texts(texts: Sequence[tuple[str, Sequence[str]]], width: int, palette: Palette) -> list[Text]:
    """A line for each text, with its labels at the end."""
    return [
        spread(plain(text, width=width), plain(", ".join(labels), palette.success, max(1, width // 4)), width)
        for text, labels in texts
    ]


def label_columns(lines: Sequence[LabelLine], width: int, palette: Palette) -> list[Column[LabelLine]]:
    most = max((line.texts for line in lines), default=0) or 1
    room = widest((line.name for line in lines), 8, max(8, width // 2))
    return [
        Column("label", room, lambda line, room: plain(line.name, "", room)),
        Column("texts", 7, lambda line, _: Text(f"{line.texts:,}", "" if line.texts else palette.warning), right=True),
        Column("", 10, lambda line, room: rule(line.texts / most, room, palette.primary), needs=60),
        Column("description", 0, lambda line, room: plain(line.description, palette.muted, room)),
    ]
