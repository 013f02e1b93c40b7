"""A line of things to click. It is one widget, since one for each would cost as much as the rest of the screen."""

from collections.abc import Callable
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.widget import Widget

from topotext.app.tui.state import ExplorerApp


class Part(NamedTuple):
    words: Content
    press: Callable[[], object] | None = None
    tooltip: str = ""


def gap(width: int) -> Part:
    return Part(Content(" " * width))


class ButtonLine(Widget):
    app: ExplorerApp
    ALLOW_SELECT = False
    _parts: list[Part] = []
    _pointed: int | None = None

    def parts(self) -> list[Part]:
        raise NotImplementedError

    def redraw(self) -> None:
        self.refresh()

    def render(self) -> Content:
        self._parts = self.parts()
        return Content("").join(
            part.words.stylize_before("on $panel") if at == self._pointed else part.words
            for at, part in enumerate(self._parts)
        )

    def _button_at(self, column: int) -> int | None:
        for at, part in enumerate(self._parts):
            if (column := column - part.words.cell_length) < 0:
                return at if part.press else None
        return None

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if (at := self._button_at(event.x)) != self._pointed:
            self._pointed, self.tooltip = at, None if at is None else self._parts[at].tooltip or None
            self.refresh()

    def on_leave(self) -> None:
        self._pointed = None
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if (at := self._button_at(event.x)) is not None and (press := self._parts[at].press):
            self.app.call_later(press)
