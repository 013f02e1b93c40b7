"""The colours of a drawing, by role. The explorer makes a palette from its theme; the defaults suit any terminal."""

from typing import NamedTuple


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
