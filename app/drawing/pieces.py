"""How words, edges, triangles and their values are written, wherever they appear."""

from collections.abc import Iterable
from typing import NamedTuple, Self
from unicodedata import bidirectional

from rich.cells import cell_len

from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain
from topotext.engine.topology.ablation import Attributions, Effect
from topotext.engine.topology.neighbourhood import Neighbourhood, Simplex, is_self_edge

_LEFT_TO_RIGHT_MARK = "\u200e"
_SMALLEST_SCALE = 0.1
"""Effects are drawn against the largest, but never against fewer log-odds, or noise would look like a reason."""
NO_EFFECT = 0.005
"""In log-odds. A smaller effect rounds to zero."""


class Scales(NamedTuple):
    """What values are drawn against. They come from the whole text, so that its sentences can be compared."""

    effect: float = _SMALLEST_SCALE
    most_attention: float = 1.0
    """Of a word."""
    mean_attention: tuple[float, float] = (1.0, 1.0)
    """Of a word, and of an edge between two."""

    @classmethod
    def of(cls, attributions: Attributions) -> Self:
        words = [value for at, value in attributions.attention.items() if len(at) == 1]
        edges = [value for at, value in attributions.attention.items() if len(set(at)) == 2]
        word, edge = (sum(values) / max(len(values), 1) or 1 for values in (words, edges))
        return cls(effect_scale(attributions.effects.values()), max(words, default=0) or 1, (word, edge))


def effect_scale(effects: Iterable[Effect]) -> float:
    return max([_SMALLEST_SCALE, *(abs(effect.log_odds) for effect in effects)])


def shown_word(word: str, width: int = 24) -> str:
    """At least one cell and at most `width`."""
    if word.isascii() and word.isprintable() and 0 < len(word) <= width:
        return word
    shown = plain(word, width=max(width, 1)).plain
    if not cell_len(shown[:1]):
        shown = plain("◌" + shown, width=max(width, 1)).plain
    # Without the mark, a terminal that reorders text would swap neighbouring words, and their arrows with them.
    return shown + _LEFT_TO_RIGHT_MARK * any(bidirectional(letter) in ("R", "AL", "AN") for letter in shown)


def name(shape: Neighbourhood, simplex: Simplex, word_width: int = 24) -> str:
    words = [shown_word(word, word_width) for word in shape.piece(simplex).words]
    if is_self_edge(simplex):
        return f"{words[0]} ↺"
    return "△ " + "·".join(words) if len(words) == 3 else "→".join(words)


def fitted_name(shape: Neighbourhood, simplex: Simplex, width: int) -> str:
    """Its longest words give way first, so that each of them can still be told."""
    for word_width in range(min(width, 24), 1, -1):
        if cell_len(fitted := name(shape, simplex, word_width)) <= width:
            return fitted
    return name(shape, simplex, 1)


def weight(value: float) -> str:
    """A number from −1 to 1, without its leading zero."""
    return f"{value:.2f}".replace("0.", ".").replace("1.00", "1.0").replace("-", "−")


def signed(change: float, decimals: int) -> str:
    rounded = round(change, decimals)
    return f"{rounded:+.{decimals}f}".replace("-", "−") if rounded else "0"


def effect_colour(log_odds: float, palette: Palette) -> str:
    if abs(log_odds) < NO_EFFECT:
        return palette.muted
    return palette.success if log_odds > 0 else palette.error


def marked_style(is_selected: bool, is_highlighted: bool, is_removed: bool, palette: Palette) -> str:
    """A word's style where it is one of these, in the shape and the arcs alike. Empty for any other word."""
    struck = "strike " * is_removed
    if is_selected:
        return f"{struck}bold reverse {palette.accent}"
    if is_highlighted:
        return f"{struck}bold underline {palette.accent}"
    return f"strike {palette.muted}" if is_removed else ""
