"""The transformer's own attention: one head as a map of token against token, and one pair in every head."""

from typing import NamedTuple

from rich.cells import cell_len

from topotext.app.drawing.bars import thin_bar
from topotext.app.drawing.canvas import Canvas
from topotext.app.drawing.palette import Palette, background_tint
from topotext.app.drawing.pieces import shown_word, weight
from topotext.engine.records.explanations import TokenAttention

_SHADES = ((0.02, " ·"), (0.06, "░░"), (0.15, "▒▒"), (0.35, "▓▓"), (2.0, "██"))
_FULL = 0.6
"""The weight that gets the full colour. Few go past it, and the rest need the range."""
_NAME = 11
_LETTERS = 3


class AttentionCursor(NamedTuple):
    """A place in the transformer's attention, counted from zero."""

    layer: int = 0
    head: int = -1
    """−1 is the mean of the layer's heads."""
    source: int = 1
    target: int = 1

    def at_start(self, attention: TokenAttention) -> "AttentionCursor":
        """On the first token that was typed."""
        return self._replace(source=attention.first, target=attention.first).within(attention)

    def within(self, attention: TokenAttention) -> "AttentionCursor":
        layers, heads, tokens = len(attention.weights), len(attention.weights[0]), len(attention.tokens)
        return AttentionCursor(
            max(0, min(self.layer, layers - 1)),
            max(-1, min(self.head, heads - 1)),
            max(0, min(self.source, tokens - 1)),
            max(0, min(self.target, tokens - 1)),
        )


def weights_from(attention: TokenAttention, cursor: AttentionCursor) -> list[float]:
    """How the cursor's source token shares out its attention."""
    heads = attention.weights[cursor.layer]
    if cursor.head >= 0:
        return heads[cursor.head][cursor.source]
    return [sum(values) / len(heads) for values in zip(*(head[cursor.source] for head in heads), strict=True)]


def attention_title(attention: TokenAttention, cursor: AttentionCursor) -> str:
    heads = len(attention.weights[0])
    head = f"head {cursor.head + 1} of {heads}" if cursor.head >= 0 else f"mean of {heads} heads"
    return f"Transformer · layer {cursor.layer + 1} of {len(attention.weights)} · {head}"


def describe_attention(attention: TokenAttention, cursor: AttentionCursor) -> str:
    source, target = (shown_word(attention.tokens[token], 16) for token in (cursor.source, cursor.target))
    share = weight(weights_from(attention, cursor)[cursor.target])
    return (
        f"“{source}” gives {share} of its attention to {'itself' if cursor.source == cursor.target else f'“{target}”'}."
    )


def draw_token_attention(
    attention: TokenAttention, cursor: AttentionCursor, width: int, height: int, palette: Palette
) -> Canvas:
    """Each cell's owner is the cursor that it stands for. What does not fit scrolls with the cursor."""
    canvas, heads = Canvas(width, height), len(attention.weights[0])
    side = 2 * heads + 8
    if width < side + _NAME + 24:
        side = 0
    left = _draw_map(canvas, attention, cursor, width - side - 2 * bool(side), height, palette) + 3
    if side:
        left = min(left, width - side)
        below = _draw_heads(canvas, attention, cursor, left, height, palette)
        _draw_targets(canvas, attention, cursor, left, range(below + 1, height), palette)
    return canvas


def _window(count: int, room: int, cursor: int) -> range:
    start = max(0, min(cursor - room // 2, count - room))
    return range(start, min(count, start + room))


def _heat(canvas: Canvas, x: int, y: int, value: float, owner: AttentionCursor, marked: bool, palette: Palette) -> None:
    shade = next((shade for limit, shade in _SHADES if value < limit), "  ")
    tint = background_tint(palette.primary, min(value / _FULL, 1) ** 0.7, palette)
    if marked:
        canvas.stroke(x, y, "◀▶", f"bold reverse {palette.accent}", owner)
    elif tint:
        # The shade is in the tint's own colour: it shows only where there is no colour.
        canvas.stroke(x, y, shade, f"{tint.removeprefix('on ')} {tint}", owner)
    else:
        canvas.stroke(x, y, shade, palette.faint if value < 0.02 else palette.primary, owner)


def _draw_map(
    canvas: Canvas, attention: TokenAttention, cursor: AttentionCursor, width: int, height: int, palette: Palette
) -> int:
    """A row for each token that attends, under the first letters of those attended to. Returns its right edge."""
    tokens = attention.tokens
    name_width = min(max(map(cell_len, tokens)), _NAME, width // 3)
    letters = 0 if height < 8 else max(_LETTERS, min(height - len(tokens), max(map(len, tokens)), 7))
    columns = _window(len(tokens), (width - name_width - 1) // 2, cursor.target)
    rows = _window(len(tokens), height - letters, cursor.source)
    for index, target in enumerate(columns):
        style = f"bold {palette.accent}" if target == cursor.target else palette.muted
        spelt = (tokens[target].strip("[]<>#▁Ġ") or tokens[target])[:letters]
        for y, letter in enumerate(spelt, letters - len(spelt)):
            canvas.write(name_width + 1 + 2 * index, y, shown_word(letter, 2), style, cursor._replace(target=target))
    for y, source in enumerate(rows, letters):
        row, name = cursor._replace(source=source), shown_word(tokens[source], name_width)
        style = f"bold {palette.accent}" if source == cursor.source else palette.text
        canvas.write(name_width - cell_len(name), y, name, style, row)
        values = weights_from(attention, row)
        for index, target in enumerate(columns):
            cell = row._replace(target=target)
            _heat(canvas, name_width + 1 + 2 * index, y, values[target], cell, cell == cursor, palette)
    return name_width + 1 + 2 * len(columns)


def _draw_heads(
    canvas: Canvas, attention: TokenAttention, cursor: AttentionCursor, x: int, height: int, palette: Palette
) -> int:
    """The cursor's pair of tokens in every layer and head. Returns the row below."""
    if height < 3:
        return height
    heads = range(-1, len(attention.weights[0]))
    pair = " → ".join(
        shown_word(attention.tokens[token], len(heads) // 2 + 2) for token in (cursor.source, cursor.target)
    )
    canvas.write(x, 0, pair, f"bold {palette.text}")
    canvas.stroke(x + cell_len(pair), 0, ", by head", palette.muted)
    for head in heads:
        if head == cursor.head or head < 0 or (head % 2 and head != cursor.head - 1 and head != cursor.head + 1):
            style = f"bold {palette.accent}" if head == cursor.head else palette.muted
            number = f"{head + 1:>2}" if head >= 0 else "all"
            canvas.stroke(x + 7 + 2 * head - 2 * (head < 0), 1, number, style, cursor._replace(head=head))
    layers = _window(len(attention.weights), height - 2, cursor.layer)
    for y, layer in enumerate(layers, 2):
        style = f"bold {palette.accent}" if layer == cursor.layer else palette.muted
        canvas.stroke(x, y, f"L{layer + 1}", style, cursor._replace(layer=layer))
        values = [head[cursor.source][cursor.target] for head in attention.weights[layer]]
        for head, value in zip(heads, [sum(values) / len(values), *values], strict=True):
            cell = cursor._replace(layer=layer, head=head)
            _heat(canvas, x + 7 + 2 * head - (head < 0), y, value, cell, cell == cursor, palette)
    return 2 + len(layers)


def _draw_targets(
    canvas: Canvas, attention: TokenAttention, cursor: AttentionCursor, x: int, rows: range, palette: Palette
) -> None:
    """The tokens that the source attends to most."""
    if len(rows) < 3:
        return
    source, values = shown_word(attention.tokens[cursor.source], _NAME), weights_from(attention, cursor)
    canvas.write(x, rows[0], source, f"bold {palette.text}")
    canvas.stroke(x + cell_len(source), rows[0], " attends to", palette.muted)
    for y, target in zip(rows[1:], sorted(range(len(values)), key=lambda token: -values[token]), strict=False):
        owner, style = (
            cursor._replace(target=target),
            f"bold {palette.accent}" if target == cursor.target else palette.text,
        )
        canvas.write(x, y, shown_word(attention.tokens[target], _NAME), style, owner)
        canvas.stroke(x + _NAME + 1, y, weight(values[target]), palette.muted, owner)
        filled = thin_bar(values[target] / (max(values) or 1), min(canvas.width - x - _NAME - 5, 30))
        canvas.stroke(x + _NAME + 5, y, filled, palette.primary, owner)
