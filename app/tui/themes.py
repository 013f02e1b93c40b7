"""The explorer's own themes, and any theme as a palette for drawings."""

import tomllib
from collections.abc import Mapping

from textual.color import Color
from textual.theme import Theme

from topotext.app.drawing.palette import ANSI, Palette
from topotext.engine.files import ASSETS

DARK, LIGHT = "topotext-dark", "topotext-light"


def own_themes() -> list[Theme]:
    described = tomllib.loads((ASSETS / "styles" / "themes.toml").read_text(encoding="utf-8"))
    return [Theme(name, **colours) for name, colours in described.items()]


def palette_of(variables: Mapping[str, str]) -> Palette:
    """From a theme's CSS variables. Its `text-` shades are the ones made to be read on its background."""
    background, text = Color.parse(variables["background"]), Color.parse(variables["foreground"])
    if background.ansi is not None:
        return ANSI
    roles = ("primary", "secondary", "accent", "success", "warning", "error")
    return Palette(
        text=(background + text).hex6,
        muted=background.blend(text, 0.62, alpha=1).hex6,
        faint=background.blend(text, 0.28, alpha=1).hex6,
        background=background.hex6,
        **{role: (background + Color.parse(variables[f"text-{role}"])).hex6 for role in roles},
    )
