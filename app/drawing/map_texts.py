"""What stands around a map: its title, and the texts at a place on it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from rich.text import Text

from topotext.app.drawing.figures import percent
from topotext.app.drawing.map_colours import ColourBy, Colouring, colour_map, label_name, legend
from topotext.app.drawing.map_picture import TYPED, Cell, Viewport, draw_points, draw_typed
from topotext.app.drawing.palette import ANSI, Palette
from topotext.app.drawing.text import paragraph, plain, spread
from topotext.app.drawing.ticket import preview
from topotext.engine.records.maps import Placed, TextMap
from topotext.engine.wording import counted

_LABELS_IN_A_MIX = 4


def size_of(text_map: TextMap) -> str:
    shown, total = len(text_map.rows), counted(text_map.total, "text")
    return total if shown == text_map.total else f"{shown:,} of {total}"


def space_of(text_map: TextMap) -> str:
    return f"in the space of {text_map.space.rstrip('/').rpartition('/')[2]}"


def whole_map(text_map: TextMap, by: ColourBy, placed: Placed | None, size: Cell, in_colour: bool) -> list[Text]:
    """For a shell: the title, a picture of this size, its legend, and the texts nearest to a placed one."""
    (width, height), colouring = size, colour_map(text_map, by, ANSI)
    first = placed.nearest[0] if placed else None
    canvas = draw_points(np.array(text_map.points), colouring, size, ANSI, in_colour, named_first=first)
    title = plain(f"{text_map.name} · {size_of(text_map)} by {by}, {space_of(text_map)}", "bold", width)
    below = legend(colouring, width, ANSI, most_lines=3)
    if placed:
        draw_typed(canvas, Viewport().cell_of(placed.point, size), size, ANSI)
        nearest = text_list(text_map, colouring, placed.nearest[:3], width, 12, ANSI, placed.similarities)
        below += [Text(), plain(f"Nearest to {TYPED} {placed.text}", "bold", width), *nearest]
    return [title, *map(canvas.line, range(height)), *below]


def guess_of(placed: Placed, width: int, palette: Palette) -> list[Text]:
    guess = plain(f"{TYPED} {label_name(placed.guess)}", f"bold {palette.accent}")
    return [] if placed.guess is None else [spread(guess, Text(percent(placed.confidence, 0)), width)]


def label_mix(text_map: TextMap, indices: Sequence[int], width: int, palette: Palette) -> list[Text]:
    counts = Counter(label_name(text_map.rows[at].labels) or "no label" for at in indices).most_common()
    if rest := counts[_LABELS_IN_A_MIX:][1:] and counts[_LABELS_IN_A_MIX:]:
        counts[_LABELS_IN_A_MIX:] = [(counted(len(rest), "other"), sum(count for _, count in rest))]
    return [spread(plain(name, "bold"), Text(f"{count:,}", palette.muted), width) for name, count in counts]


def text_list(
    text_map: TextMap,
    colouring: Colouring,
    indices: Sequence[int],
    width: int,
    height: int,
    palette: Palette,
    similarities: Sequence[float] = (),
) -> list[Text]:
    """As many as fit, each under its label. The first has more room."""
    lines: list[Text] = []
    for number, at in enumerate(indices):
        if len(lines) + 2 > height:
            break
        row, key = text_map.rows[at], colouring.keys[colouring.of_point[at]]
        colour = palette.muted if key.dim else key.colour
        label = Text.assemble(f"{key.shape} ", plain(label_name(row.labels) or "no label"), style=colour)
        guess = text_map.guesses[at] if text_map.guesses else None
        confidence = percent(text_map.confidence[at], 0) if guess is not None else ""
        is_same = guess is None or (row.labels is not None and {*row.labels} == {*guess})
        figure = f"{similarities[number]:.2f}" if similarities else confidence * is_same
        lines.append(spread(label, Text(figure, palette.muted), width))
        if not is_same and not similarities:
            said = plain(f"→ {label_name(guess)}", palette.muted if row.labels is None else palette.error)
            lines.append(spread(said, Text(confidence, palette.muted), width))
        most = max(2, height // 4) if number == 0 else 2
        lines += paragraph(plain(preview(row.text)[: (most + 1) * width], palette.text), width, most)
        lines += [Text()] * (height > 24)
    return lines[:height]
