"""A drawing in a titled box."""

from textual.content import Content

from topotext.app.drawing.text import paragraph, plain, visible
from topotext.app.tui.widgets.drawing_view import Draw, DrawingView


class Panel(DrawingView):
    DEFAULT_CLASSES = "panel"

    def present(self, draw: Draw | None, title: str, subtitle: str = "") -> None:
        self.border_title, self.border_subtitle = Content(visible(title)), Content(visible(subtitle))
        self.show(draw)

    def say(self, words: str, title: str, subtitle: str = "") -> None:
        """In place of a drawing."""
        self.present(lambda width, _, palette: paragraph(plain(words, palette.muted), width), title, subtitle)
