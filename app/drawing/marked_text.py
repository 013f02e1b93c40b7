"""A text in reading order, with each word coloured by its effect."""

from rich.text import Text

from topotext.app.drawing.palette import Palette, background_tint
from topotext.app.drawing.pieces import NO_EFFECT, effect_colour, effect_scale, shown_word
from topotext.app.drawing.text import visible
from topotext.engine.topology.ablation import Effect
from topotext.engine.topology.neighbourhood import Simplex
from topotext.engine.topology.sentences import Excerpt

_VISIBLE, _STRONG = 0.25, 0.5
"""As shares of the largest effect."""


def mark_effects(excerpt: Excerpt, effects: dict[Simplex, Effect], selected: Simplex | None, palette: Palette) -> Text:
    """The whole text, a character for each of its own. Outside the excerpt it is dimmed."""
    whole = excerpt.whole
    text = Text(visible(whole.shape.text), end="", no_wrap=True)
    if excerpt.span:
        text.stylize(palette.muted, 0, excerpt.span[0])
        text.stylize(palette.muted, excerpt.span[1])
    scale = effect_scale(effects.values())
    for number, word in enumerate(whole.shape.words):
        if number in (selected or ()):
            style = f"bold reverse {palette.accent}"
        elif (number,) in whole.removed:
            style = f"strike {palette.muted}"
        else:
            style = _effect_style(effects[number,].log_odds, scale, palette) if (number,) in effects else ""
        for start, end in word.spans if style else ():
            text.stylize(style, start, end)
    return text


def effects_legend(label: str, palette: Palette) -> Text:
    return Text.assemble(
        ("for", _effect_style(1, 1, palette)),
        " and ",
        ("against", _effect_style(-1, 1, palette)),
        f" {shown_word(label)}",
        style=palette.muted,
    )


def _effect_style(effect: float, scale: float, palette: Palette) -> str:
    """Colour is not the only sign: a strong word is bold if it supports the label, and underlined if not."""
    strength, colour = abs(effect) / scale, effect_colour(effect, palette)
    if strength < _VISIBLE or abs(effect) < NO_EFFECT:
        return ""
    tint = background_tint(colour, 0.5 * strength**1.5, palette)
    emphasis = "" if strength < _STRONG else "bold " if effect > 0 else "underline "
    return emphasis + (f"{palette.text} {tint}" if tint else colour)
