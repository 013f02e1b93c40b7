"""How words, edges, triangles and their values are written, wherever they appear."""

from unicodedata import bidirectional

from rich.cells import cell_len

from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain
from topotext.engine.topology.neighbourhood import Neighbourhood, Simplex, is_self_edge

_LEFT_TO_RIGHT_MARK = "\u200e"
SMALLEST_SCALE = 0.05
"""Effects are drawn against the largest, but never against less than this, or noise would look like a reason."""
NO_EFFECT = 0.0005
"""A smaller effect rounds to zero points."""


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


def points(effect: float, decimals: int = 1) -> str:
    """A change of probability, in percentage points."""
    rounded = round(100 * effect, decimals)
    return f"{rounded:+.{decimals}f}".replace("-", "−") if rounded else "0"


def effect_colour(effect: float, palette: Palette) -> str:
    if abs(effect) < NO_EFFECT:
        return palette.muted
    return palette.success if effect > 0 else palette.error
