"""Every piece of a text in a table, with its attention and its measured effect."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from topotext.app.drawing.bars import thin_bar
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.drawing.pieces import NO_EFFECT, effect_colour, effect_scale, fitted_name, name, signed, weight
from topotext.app.drawing.text import cut, paragraph, plain
from topotext.engine.topology.ablation import AblatedComplex, Effect
from topotext.engine.topology.neighbourhood import Simplex

_POINTS, _LOG_ODDS = 6, 7
_NONE = "No one piece changes the answer."


class Effects(NamedTuple):
    """One run's column."""

    heading: str
    """The run's name, where there are two."""
    values: dict[Simplex, Effect]
    measuring: bool = False


def with_an_effect(shape: AblatedComplex, pieces: list[Simplex], columns: Sequence[Effects]) -> list[Simplex]:
    """And those switched off. Until effects are measured, that is all of them."""
    if not any(column.values for column in columns):
        return pieces
    kept = {at for column in columns for at, effect in column.values.items() if abs(effect.log_odds) >= NO_EFFECT}
    return [simplex for simplex in pieces if simplex in kept or simplex in shape.off]


def draw_effects(
    shape: AblatedComplex,
    pieces: Sequence[Simplex],
    attention: dict[Simplex, float],
    columns: Sequence[Effects],
    width: int,
    palette: Palette,
) -> PaneContent:
    if not pieces and any(column.values for column in columns):
        return PaneContent(paragraph(Text(_NONE, palette.muted), width))
    in_points = len(columns) == 1  # Two runs have room only for their log-odds.
    numbers = (_LOG_ODDS + 1) * len(columns) + (_POINTS + 1) * in_points + 5 * bool(attention)
    longest = max((cell_len(name(shape, simplex)) for simplex in pieces[:200]), default=0)
    name_width = max(min(max(longest, 12), (width - numbers) * 3 // 5), min(12, width - numbers), 1)
    spare = max(width - name_width - numbers, 0) // (2 * len(columns) + bool(attention))
    share = min(spare, 12)
    most_attention = max(attention.values(), default=0) or 1
    scale = effect_scale(effect for column in columns for effect in column.values.values())

    def row(number: int) -> Text:
        simplex = pieces[number]
        style = f"strike {palette.muted}" if simplex in shape.off else palette.text
        line = Text(fitted_name(shape, simplex, name_width))
        line.stylize(style)
        cut(line, name_width, pad=True)
        if simplex in shape.off:
            return cut(line.append(" switched off", palette.error), width)
        if simplex in attention:
            line.append(f" {weight(attention[simplex]):>3} ", palette.muted)
            line.append(thin_bar(attention[simplex] / most_attention, share), palette.primary)
        elif attention:
            line.append(" " * (5 + share))
        if in_points:
            effect = columns[0].values.get(simplex)
            line.append(f"{signed(100 * effect.probability, 1) if effect else '':>{_POINTS}} ", palette.muted)
        for column in columns:
            line += _effect(column.values.get(simplex), column.measuring, scale, share, palette)
        return cut(line, width)

    head = Text(" " * name_width, palette.muted)
    if attention:
        head.append(f" {'attention' if share > 5 else 'att.':<{4 + share}}")
    head.append("points " * in_points)
    for column in columns:
        heading = plain(column.heading or "log-odds", width=_LOG_ODDS + in_points + 2 * share)
        head += cut(Text(" " * (_LOG_ODDS - heading.cell_len)) + heading, _LOG_ODDS + 1 + 2 * share, pad=True)
    return PaneContent([cut(head, width)], pieces, row)


def _effect(effect: Effect | None, measuring: bool, scale: float, half: int, palette: Palette) -> Text:
    """The log-odds, then a bar that goes left of the axis when it is against the label, and right when it is for."""
    value = effect.log_odds if effect else 0
    number = signed(value, 2) if effect else "…" if measuring else "–"
    line = Text(f"{number:>{_LOG_ODDS - 1}} ", effect_colour(value, palette))
    if not half:
        return line.append(" ")
    against = thin_bar(-value / scale, half)[::-1].replace("╸", "╺")
    return line.append(against).append("│", palette.faint).append(thin_bar(value / scale, half))
