"""The texts beside the map: those at the cursor, those selected, or those nearest to the typed sentence."""

from rich.text import Text
from textual.widgets import Input

from topotext.app.drawing import map_texts
from topotext.app.drawing.map_picture import TYPED
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import paragraph, plain
from topotext.app.tui.widgets.map_view import MapView
from topotext.app.tui.widgets.panel import Panel
from topotext.engine.errors import TopotextError
from topotext.engine.records.maps import Placed, TextMap
from topotext.engine.wording import counted


class MapSide(Panel):
    _map: TextMap

    def __init__(self, view: MapView, sentence: Input) -> None:
        super().__init__(id="side")
        self._view, self._sentence = view, sentence
        self.placed: Placed | TopotextError | None = None
        """The worker's answer to the sentence."""
        self.listed: list[int] = []

    def follow(self, text_map: TextMap) -> None:
        self._map = text_map
        if self._sentence.has_focus:
            self.listed = self.placed.nearest if isinstance(self.placed, Placed) else []
            title = f"Nearest to {TYPED}"
        elif self._view.selection:
            self.listed = self._view.selected()
            title = f"{counted(len(self.listed), 'text')} selected"
        else:
            nearest, under = self._view.near_cursor()
            self.listed = nearest[: under or None]
            title = f"{counted(under, 'text')} here" if under else "Nearest texts"
        self.present(self._draw, title)

    def rotate(self, step: int) -> None:
        self.listed = self.listed[step:] + self.listed[:step]
        self.show(self._draw)

    def _draw(self, width: int, height: int, palette: Palette) -> list[Text]:
        if not (colouring := self._view.colouring):
            return []
        placed, listed, similarities = self.placed, self.listed, []
        if not self._sentence.has_focus:
            head = map_texts.label_mix(self._map, listed, width, palette) if self._view.selection else []
        elif isinstance(placed, Placed):
            listed, similarities = placed.nearest, placed.similarities
            head = map_texts.guess_of(placed, width, palette)
        else:
            waiting = "Finding its place…" if self._sentence.value.strip() else "Type a sentence below."
            return paragraph(plain(placed.cause if placed else waiting, palette.muted), width)
        head += [Text("─" * width, palette.faint)] * bool(head)
        room = height - len(head)
        return head + map_texts.text_list(self._map, colouring, listed, width, room, palette, similarities)
