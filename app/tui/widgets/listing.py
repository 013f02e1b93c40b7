"""A list with a heading and a cursor, which draws only the lines in view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from topotext.app.drawing.columns import Column, Columns
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain, visible
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.list_keys import LIST_KEYS

Item = TypeVar("Item")


class Listing(ScrollView, Generic[Item], can_focus=True):
    app: ExplorerApp
    ALLOW_SELECT = False
    DEFAULT_CLASSES = "panel"
    SCROLLBAR_GAP = 1
    COMPONENT_CLASSES = {"listing--cursor"}
    BINDINGS = [
        *LIST_KEYS,
        Binding("escape", "unfilter", "Clear the filter", show=False),
    ]

    @dataclass
    class Moved(Message):
        """The cursor is on another item, or the items have changed."""

        listing: "Listing[Any]"

    @dataclass
    class Opened(Message):
        listing: "Listing[Any]"

    def __init__(self, id: str, title: str = "", headed: bool = True) -> None:
        super().__init__(id=id)
        self.items: Sequence[Item] = ()
        self.cursor = 0
        self.typed = ""
        self._everything: Sequence[Item] = ()
        self._words: Callable[[Item], str] = str
        self._columns_for: Callable[[int, Palette], list[Column[Item]]] = lambda width, palette: []
        self._laid_out: tuple[int, Columns[Item]] | None = None
        self._empty = ""
        self._top = int(headed)
        self.retitle(title)

    def on_mount(self) -> None:
        self.watch(self.app, "palette", self._redraw, init=False)

    def retitle(self, title: str) -> None:
        self.border_title = Content(visible(title))

    def show(
        self,
        items: Sequence[Item],
        columns_for: Callable[[int, Palette], list[Column[Item]]],
        words: Callable[[Item], str] = str,
        empty: str = "",
        cursor: int = 0,
    ) -> None:
        """`words` gives what a filter looks in, and `empty` stands in for no items."""
        self._everything, self._columns_for, self._words, self._empty = items, columns_for, words, empty
        self.filter(self.typed, cursor)

    def filter(self, typed: str, cursor: int = 0) -> None:
        self.typed, wanted = typed, typed.strip().casefold()
        self.items = self._everything
        if wanted:
            self.items = [item for item in self.items if wanted in self._words(item).casefold()]
        self.virtual_size = Size(0, len(self.items) + self._top)
        self._redraw()
        self.go_to(cursor)
        self.refresh_bindings()

    @property
    def current(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    def go_to(self, cursor: int) -> None:
        self.cursor = max(min(cursor, len(self.items) - 1), 0)
        index = f"{self.cursor + 1:,} of {len(self.items):,}" if self.items else ""
        self.border_subtitle = Content(" · ".join(filter(None, [self.typed and f"/{visible(self.typed)}", index])))
        self._keep_in_view()
        self.refresh()
        self.post_message(self.Moved(self))

    def action_move(self, lines: int) -> None:
        self.go_to(self.cursor + lines)

    def action_page(self, pages: int) -> None:
        self.go_to(self.cursor + pages * max(self.size.height - self._top, 1))

    def action_open(self) -> None:
        if self.items:
            self.post_message(self.Opened(self))

    def action_unfilter(self) -> None:
        self.filter("", self._everything.index(self.items[self.cursor]) if self.items else 0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"unfilter": bool(self.typed), "open": bool(self.items)}.get(action, True)

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and at.y >= self._top:
            index = at.y - self._top + self.scroll_offset.y
            if index < len(self.items):
                self.go_to(index)
                if event.chain == 2:
                    self.call_later(self.action_open)

    def on_resize(self) -> None:
        self._keep_in_view()

    def heading(self, width: int) -> Text:
        return self._columns(width).heading(self.app.palette.muted)

    def line(self, index: int, width: int) -> Text:
        return self._columns(width).line(self.items[index])

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width - self.SCROLLBAR_GAP * self.show_vertical_scrollbar
        index, style = y - self._top + self.scroll_offset.y, self.rich_style
        if not self.items:
            text = self._empty_line(y, width)
        elif y < self._top:
            text = self.heading(width)
        elif index < len(self.items):
            text = self.line(index, width)
            if index == self.cursor:
                style += self.get_component_rich_style("listing--cursor")
        else:
            text = Text()
        segments = Text.assemble(text, end="").render(self.app.console)
        return (
            Strip(segments)
            .apply_style(style)
            .crop_extend(0, width, style)
            .extend_cell_length(self.size.width, self.rich_style)
        )

    def _empty_line(self, y: int, width: int) -> Text:
        words = "Nothing matches. Esc clears the filter." if self._everything else self._empty
        lines = plain(words, self.app.palette.muted).wrap(self.app.console, max(min(width, 60), 1))
        y -= max(self.size.height - len(lines), 0) // 2
        line = lines[y] if 0 <= y < len(lines) else Text()
        line.rstrip()
        line.align("center", width)
        return line

    def _columns(self, width: int) -> Columns[Item]:
        if not self._laid_out or self._laid_out[0] != width:
            self._laid_out = width, Columns(self._columns_for(width, self.app.palette), width)
        return self._laid_out[1]

    def _redraw(self) -> None:
        self._laid_out = None
        self.refresh()

    def _keep_in_view(self) -> None:
        if lines := max(self.size.height - self._top, 0):
            top = min(max(self.scroll_offset.y, self.cursor - lines + 1), self.cursor)
            self.scroll_to(y=top, animate=False, immediate=True, force=True)
