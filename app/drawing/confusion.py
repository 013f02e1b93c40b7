"""Which labels a run gets wrong: each label's scores, the worst pairs, and the confusion matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text

from topotext.app.drawing.bars import rule
from topotext.app.drawing.columns import Column, widest
from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette, background_tint
from topotext.app.drawing.text import plain
from topotext.engine.records.review import ConfusedPair
from topotext.engine.records.scores import LabelScore, Scores

_WIDEST_CELL = 12


def label_columns(
    own: Mapping[str, LabelScore], pairs: Sequence[ConfusedPair], width: int, palette: Palette
) -> list[Column[str]]:
    worst = {pair.truth: pair for pair in reversed(pairs)}
    room = widest(own, 5, max(width // 4, 12))

    def predicted_as(label: str, width: int) -> Text:
        if label not in worst:
            return Text("·", palette.faint)
        count = Text(f" ×{worst[label].count:,}", palette.muted)
        return Text.assemble(plain(worst[label].guess, palette.accent, width - len(count)), count)

    def f1_bar(label: str, width: int) -> Text:
        return rule(own[label].f1, width, palette.primary)

    return [
        Column("label", room, lambda label, width: plain(label, "", width)),
        Column("F1", 5, lambda label, _: Text(percent(own[label].f1, 0), "bold"), right=True),
        Column("", 0, f1_bar),
        Column("precision", 9, lambda label, _: Text(percent(own[label].precision, 0)), right=True, needs=56),
        Column("recall", 6, lambda label, _: Text(percent(own[label].recall, 0)), right=True, needs=56),
        Column("texts", 6, lambda label, _: Text(f"{own[label].support:,}", palette.muted), right=True),
        Column("often predicted as", max(room + 5, 18), predicted_as, needs=2 * room + 52),
    ]


def pair_columns(pairs: Sequence[ConfusedPair], width: int, palette: Palette) -> list[Column[ConfusedPair]]:
    most = max((pair.count for pair in pairs), default=1)
    room = widest((label for pair in pairs for label in (pair.truth, pair.guess)), 12, (width - 11) // 2)
    return [
        Column("label", room, lambda pair, width: plain(pair.truth, "", width)),
        Column("predicted as", room, lambda pair, width: plain(pair.guess, palette.accent, width)),
        Column("texts", 5, lambda pair, _: Text(f"{pair.count:,}", "bold"), right=True),
        Column("", 0, lambda pair, width: rule(pair.count / most, width, palette.accent), needs=2 * room + 25),
        Column(
            "of label",
            8,
            lambda pair, _: Text(percent(pair.share, 0), palette.muted),
            right=True,
            needs=2 * room + 19,
        ),
    ]


@dataclass
class Matrix:
    """True labels down, predictions across. Columns are named where there is room, or else numbered like the rows."""

    scores: Scores
    labels: Sequence[str]
    width: int
    palette: Palette

    def __post_init__(self) -> None:
        self._numbers = {label: number for number, label in enumerate(self.labels, 1)}
        names = widest(self.labels, 5, max(self.width // 3, 10))
        cells = [(truth == guess, n) for truth, row in self.scores.confusion.items() for guess, n in row.items()]
        self._worst = max((count for right, count in cells if not right), default=1)
        largest = max((count for _, count in cells), default=0)
        tightest = max(len(str(largest)), len(str(len(self.labels))), 3) + 1
        roomiest = min((self.width - names - 1) // max(len(self.labels), 1), names + 2, _WIDEST_CELL)
        self._digits = 0 if roomiest >= max(tightest, 7) else len(str(len(self.labels)))
        self.margin = names + 1 + (self._digits and self._digits + 1)
        self.cell = max(tightest, min(roomiest, (self.width - self.margin) // max(len(self.labels), 1)))
        fits = self.margin + self.cell * len(self.labels) <= self.width
        self.across = len(self.labels) if fits else max((self.width - self.margin - 1) // self.cell, 1)

    def heading(self, first: int, chosen: int) -> Text:
        line = Text(" " * (self.margin - 1) + ("◂" if first else " "), self.palette.muted)
        for index, label in enumerate(self.labels[first : first + self.across], first):
            name = Text(str(index + 1)) if self._digits else plain(label, "", self.cell - 1)
            name.style = f"bold {self.palette.primary}" if index == chosen else self.palette.muted
            line.append_text(self._centred(name))
        return line.append("▸" if first + self.across < len(self.labels) else "")

    def line(self, truth: str, first: int, chosen: int | None) -> Text:
        """`chosen` is the column under the cursor, on the cursor's row."""
        number = f"{self._numbers[truth]:>{self._digits}} " if self._digits else ""
        name = plain(truth, "" if chosen is None else f"bold {self.palette.primary}", self.margin - len(number) - 1)
        line = Text.assemble((number, self.palette.muted), name)
        line.pad_right(self.margin - line.cell_len)
        counts = self.scores.confusion.get(truth, {})
        for index, guess in enumerate(self.labels[first : first + self.across], first):
            count = counts.get(guess, 0)
            cell = self._centred(Text(str(count or "·")))
            cell.style = self._shade(count, guess == truth) if count else self.palette.faint
            if index == chosen:
                cell.style = f"bold reverse {self.palette.primary}"
            line.append_text(cell)
        return line

    def _centred(self, text: Text) -> Text:
        spare = self.cell - text.cell_len
        return Text.assemble(" " * ((spare + 1) // 2), text, " " * (spare // 2))

    def _shade(self, count: int, right: bool) -> str:
        palette = self.palette
        colour = palette.primary if right else palette.accent
        tint = background_tint(colour, 0.18 if right else 0.04 + 0.46 * count / self._worst, palette)
        return ("" if right else "bold ") + (f"{palette.text} {tint}" if tint else colour)
