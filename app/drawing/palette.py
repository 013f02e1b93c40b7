"""The colours of a drawing, by role. The explorer makes a palette from its theme; the defaults suit any terminal."""

from functools import lru_cache
from typing import NamedTuple

from rich.color import Color, blend_rgb


class Palette(NamedTuple):
    """Each field is a Rich colour, so it works as a style, after "bold", or after "on"."""

    text: str = "default"
    muted: str = "bright_black"
    """Captions and axes."""
    faint: str = "bright_black"
    """Lines that only guide the eye."""
    primary: str = "blue"
    secondary: str = "cyan"
    accent: str = "magenta"
    success: str = "green"
    warning: str = "yellow"
    error: str = "red"
    background: str = "default"

    def series(self, number: int) -> str:
        """The colour of the nth of several things that must be told apart."""
        colours = (self.primary, self.accent, self.success, self.secondary, self.warning, self.error)
        return colours[number % len(colours)]


ANSI = Palette()


@lru_cache(4096)
def blend(under: str, over: str, strength: float) -> str:
    """A terminal's own colours cannot be mixed, so for them it is empty."""
    first, second = Color.parse(under).triplet, Color.parse(over).triplet
    return blend_rgb(first, second, strength).hex if first and second else ""


def background_tint(colour: str, strength: float, palette: Palette) -> str:
    """A style that tints the background, or nothing where colours cannot be mixed."""
    tint = blend(palette.background, colour, strength)
    return tint and f"on {tint}"
