"""A bordered pane that shows a sheet: its head and foot stay put while its rows scroll."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from topotext.app.drawing.sheet import Sheet, remark
from topotext.app.drawing.text import visible
from topotext.app.tui.widgets.inspect.inquiry import Inquiry

if TYPE_CHECKING:
    from topotext.app.tui.app import TopotextApp


class Pane(ScrollView, can_focus=True):
    app: "TopotextApp"
    ALLOW_MAXIMIZE = False
    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"pane--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,e", "screen.edit", "Edit the text", show=False, tooltip="Back to the line above"),
    ]

    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__(classes="panel")
        self.inquiry = inquiry
        self.sheet = Sheet()
        self._titles: tuple[str, Text | str] = "", ""
        self.cursor: int | None = None
        """The row that is marked."""

    def draw(self, width: int) -> Sheet:
        raise NotImplementedError

    def redraw(self) -> None:
        width = self.size.width - 1  # The scrollbar's column.
        if width < 1 or not self.display:
            return
        self.sheet = self.draw(width)
        self.virtual_size = Size(width, len(self.sheet.head) + len(self.sheet.keys) + len(self.sheet.foot))
        self.refresh()

    def say(self, words: str, width: int) -> Sheet:
        self.cursor = None
        return remark(visible(words), width, self.app.palette.muted)

    def entitle(self, title: str, subtitle: Text | str = "") -> None:
        if (title, subtitle) != self._titles:
            self._titles = title, subtitle
            self.border_title = Content(title)
            self.border_subtitle = subtitle if isinstance(subtitle, Text) else Content(subtitle)

    def reveal(self, *wanted: range) -> None:
        """Scroll as little as it takes to show each range of rows in turn."""
        head, foot = self._fixed()
        room, top = self.size.height - len(head) - len(foot), round(self.scroll_y)
        for rows in wanted:
            top = min(max(top, rows.stop - room), rows.start)
        self.scroll_to(y=top, animate=False, force=True)

    def render_line(self, y: int) -> Strip:
        (head, foot), row = self._fixed(), self._row_at(y)
        if row is not None:
            line = self.sheet.row(row)
        elif y < len(head):
            line = head[y]
        else:
            line = foot[y - self.size.height] if 0 < self.size.height - y <= len(foot) else Text()
        marked = row is not None and row == self.cursor
        style = self.get_component_rich_style("pane--cursor") if marked else self.rich_style
        segments = self.app.console.render(line, self.app.console_options.update(width=4096, no_wrap=True))
        strip = Strip(segment for segment in segments if segment.text != "\n")
        return strip.adjust_cell_length(self.size.width - self.show_vertical_scrollbar).apply_style(style)

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (row := self._row_at(offset.y)) is not None:
            self.clicked(offset.x, row, twice=event.chain == 2)

    def clicked(self, x: int, row: int, twice: bool) -> None:
        """A pane that does something with a click says what."""

    def _fixed(self) -> tuple[Sequence[Text], Sequence[Text]]:
        """The head and the foot, or as much of them as leaves room for a row or two."""
        spare = self.size.height - min(len(self.sheet.keys), 2)
        head = self.sheet.head[: max(spare, 0)]
        return head, self.sheet.foot[: max(spare - len(head), 0)]

    def _row_at(self, y: int) -> int | None:
        head, foot = self._fixed()
        row = round(self.scroll_y) + y - len(head)
        return row if len(head) <= y < self.size.height - len(foot) and row < len(self.sheet.keys) else None


class ListPane(Pane):
    """Its rows are chosen with the arrow keys or the mouse."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "move(-1_000_000)", show=False),
        Binding("end", "move(1_000_000)", show=False),
    ]

    def choose(self, row: int) -> None:
        raise NotImplementedError

    def action_move(self, step: int) -> None:
        if self.sheet.keys:
            row = 0 if self.cursor is None else max(0, min(self.cursor + step, len(self.sheet.keys) - 1))
            self.cursor = row
            self.reveal(range(row, row + 1))
            self.choose(row)

    def action_page(self, step: int) -> None:
        self.action_move(step * max(self.size.height - 2, 1))

    def clicked(self, x: int, row: int, twice: bool) -> None:
        self.cursor = row
        self.choose(row)
