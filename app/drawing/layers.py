"""The messages that one word or edge receives in one layer, and how far its GRU lets them in."""

from collections import defaultdict
from typing import NamedTuple

from rich.text import Text

from topotext.app.drawing.bars import rule
from topotext.app.drawing.columns import Column, Columns, widest
from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.pane_content import PaneContent, message_content
from topotext.app.drawing.pieces import fitted_name, name
from topotext.app.drawing.text import cut
from topotext.engine.records.layers import Layers, Message, Update
from topotext.engine.topology.ablation import AblatedComplex
from topotext.engine.topology.neighbourhood import Simplex

_TRIANGLE = (
    "A triangle receives no messages. Each of its nine types has a learned state, which is added to the messages "
    "between its edges. Select one of those edges to see them."
)
_ABSENT = "It receives nothing here: it is switched off, or in a line that weighs less than the rest."
_NO_EDGES = "This run's complex has no edges, so a word gets no messages."


class _Row(NamedTuple):
    sender: Simplex | str
    through: Simplex | str
    copies: int
    strength: float
    share: float
    backward: bool = False
    """Whether the edge, as sender or coface, is a backward one. The same pair may be a forward edge too."""
    wire: str = ""


def layer_title(shape: AblatedComplex, layers: Layers, layer: int, receiver: Simplex) -> str:
    return f"Layer {layer + 1} of {len(layers.updates)} · messages to “{name(shape, receiver, 16)}”"


def most_attended_word(attention: dict[Simplex, float]) -> Simplex:
    """The receiver to show where none is chosen."""
    return max((each for each in attention if len(each) == 1), key=attention.__getitem__, default=(0,))


def message_shares(shape: AblatedComplex, layers: Layers, layer: int, receiver: Simplex) -> dict[Simplex, float]:
    """The part of the receiver's messages that comes along, or from, each edge. An edge of two kinds has no one sum."""
    numbers, updates = _updates_of(shape, layers, layer, receiver)
    shares: dict[Simplex, float] = defaultdict(float)
    for message in updates[0].messages if len(updates) == 1 else ():
        if edge := message.coface if len(receiver) == 1 else message.sender:
            shares[tuple(numbers[word] for word in edge)] += message.strength / (updates[0].strength or 1)
    return dict(shares)


def draw_layer(
    shape: AblatedComplex, layers: Layers, layer: int, receiver: Simplex, width: int, palette: Palette
) -> PaneContent:
    """A row's key is its sender, where that is a piece of `shape`."""
    if len(receiver) == 3:
        return message_content(_TRIANGLE, width, palette.muted)
    numbers, updates = _updates_of(shape, layers, layer, receiver)
    if not updates:
        return message_content(_ABSENT, width, palette.muted)
    gates = [_gate(update, len(updates) > 1, width, palette) for update in updates]
    if not any(update.messages for update in updates):
        nothing = _NO_EDGES if len(receiver) == 1 else "No other edge shares a word with it."
        return PaneContent(message_content(nothing, width, palette.muted).head, foot=gates)

    rows = [row for update in updates for row in _rows(update, numbers, len(updates) > 1)]
    columns = _columns(shape, rows, width, palette)
    keys = [None if isinstance(row.sender, str) else row.sender for row in rows]
    head = [cut(columns.heading(palette.muted), width)]
    return PaneContent(head, keys, lambda at: cut(columns.line(rows[at]), width), gates)


def _updates_of(shape: AblatedComplex, layers: Layers, layer: int, receiver: Simplex) -> tuple[list[int], list[Update]]:
    """The number in `shape` of each of the layers' words, and the receiver's update for each kind that it is of."""
    numbers = shape.numbers_of(layers.words)
    if receiver in shape.removed or not set(receiver) <= set(numbers):
        return numbers, []
    there = tuple(map(numbers.index, receiver))
    return numbers, [each for each in layers.updates[layer] if each.receiver == there]


def _rows(update: Update, numbers: list[int], names_kind: bool) -> list[_Row]:
    def here(words: Simplex) -> Simplex | str:
        """A word that has since been edited away has no number."""
        found = tuple(numbers[word] for word in words)
        return "…" if -1 in found else found

    def row(message: Message) -> _Row:
        share = message.strength / (update.strength or 1)
        if not message.sender:
            return _Row("its two words", "", 1, message.strength, share)
        is_own = (message.sender, message.kind if update.kind else None) == (update.receiver, update.kind)
        sender = ("its copies" if update.kind else "itself") if is_own else here(message.sender)
        through = here(message.coface) if message.coface else "no triangle"
        return _Row(sender, through, message.copies, message.strength, share, message.kind == "backward")

    rows = list(map(row, update.messages))
    if update.unlisted:
        rest = max(update.strength - sum(each.strength for each in rows), 0)
        rows.append(_Row(f"{update.unlisted:,} more", "", 1, rest, rest / (update.strength or 1)))
    into = f"▶ {update.kind if names_kind else 'sum'}"
    wires = [f"──{into}"] if len(rows) == 1 else [f"─┬{into}", *["─┤"] * (len(rows) - 2), "─╯"]
    return [each._replace(wire=wire) for each, wire in zip(rows, wires[: len(rows)], strict=True)]


def _columns(shape: AblatedComplex, rows: list[_Row], width: int, palette: Palette) -> Columns[_Row]:
    def named(piece: Simplex | str, room: int, style: str) -> Text:
        if isinstance(piece, str):
            return Text.assemble((piece, f"italic {palette.muted}"))
        return Text.assemble((fitted_name(shape, piece, room), style))

    def sender(row: _Row, room: int) -> Text:
        remarks = " back" * (row.backward and len(row.sender) == 2) + f" ×{row.copies}" * (row.copies > 1)
        return named(row.sender, room - len(remarks), f"bold {palette.text}").append(remarks, palette.muted)

    def through(row: _Row, room: int) -> Text:
        remark = " back" * (row.backward and len(row.through) == 2)
        return named(row.through, room - len(remark), palette.text).append(remark, palette.muted)

    senders = widest((sender(row, 30).plain for row in rows), 4, max(width // 4, 8))
    cofaces = widest((through(row, 40).plain for row in rows), 7, max(width * 3 // 10, 8))
    wires, strongest = max(len(row.wire) for row in rows), max(row.share for row in rows) or 1
    names = senders + cofaces + 2
    bars = min(width - names - 21 - wires, 24)
    return Columns(
        [
            Column("from", senders, sender),
            Column("through", cofaces, through),
            Column("strength", 8, lambda row, _: Text(f"{row.strength:,.1f}", palette.muted), True, names + 17),
            Column("share", 5, lambda row, _: Text(percent(row.share, 0), palette.text), right=True),
            *[Column("", bars, lambda row, room: rule(row.share / strongest, room, palette.primary))] * (bars >= 4),
            Column("", wires, lambda row, _: Text(row.wire, palette.muted), needs=names + 19 + wires),
        ],
        width,
    )


def _gate(update: Update, names_kind: bool, width: int, palette: Palette) -> Text:
    if update.gate is None:
        return cut(Text("No GRU: the sum is added whole to the state.", palette.muted), width)
    taken, who = round(100 * update.gate), f"GRU, {update.kind:<8} " if names_kind else "GRU "
    words = Text.assemble(" let in ", (f"{taken} %", "bold"), f", kept {100 - taken} %", style=palette.text)
    if (room := width - len(who) - words.cell_len) >= 30:
        words.append(" of the old state", palette.muted)
    room = max(min(room - 17 * (room >= 30), 24), 0)
    filled = round(update.gate * room)
    gauge = ("█" * filled, palette.accent), ("░" * (room - filled), palette.faint)
    return cut(Text.assemble((who, f"bold {palette.text}"), *gauge, words), width)
