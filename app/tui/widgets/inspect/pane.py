"""A bordered pane whose head and foot stay put while its rows scroll."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import zip_longest

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from topotext.app.drawing.pane_content import PaneContent, message_content
from topotext.app.drawing.text import visible
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.inspect.state import InspectState
from topotext.app.tui.widgets.list_keys import LIST_KEYS


class Pane(ScrollView, can_focus=True):
    app: ExplorerApp
    ALLOW_MAXIMIZE = False
    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"pane--cursor"}
    BINDINGS = [
        Binding("escape,e", "screen.edit", "Edit the text", show=False, tooltip="Back to the text above"),
    ]

    def __init__(self, state: InspectState) -> None:
        super().__init__(classes="panel")
        self.state = state
        self.content = PaneContent()
        self._titles: tuple[str, Text | str] = "", ""
        self.cursor: int | None = None
        """The row that is marked."""
        self._lines: list[tuple[Text, bool]] = []
        self._lines_of: object = None
        self._plain_style = Style()

    def draw(self, width: int) -> PaneContent:
        raise NotImplementedError

    def redraw(self) -> None:
        width = self.size.width - 1  # The last column is the scrollbar's, or else the margin.
        if width < 1 or not self.display:
            return
        before, self.content = self._lines, self.draw(width)
        self.virtual_size = Size(width, len(self.content.head) + len(self.content.keys) + len(self.content.foot))
        # Painting is most of a keystroke's cost, and most lines stay as they were.
        for y, (old, new) in enumerate(zip_longest(before, self._in_view())):
            if old != new or (old and new and old[0].style != new[0].style):
                self.refresh(Region(0, y, width + 1, 1))

    def say(self, words: str, width: int) -> PaneContent:
        self.cursor = None
        return message_content(visible(words), width, self.app.palette.muted)

    def set_titles(self, title: str, subtitle: Text | str = "") -> None:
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
        lines = self._in_view()
        line, marked = lines[y] if y < len(lines) else (Text(), False)
        strip = Strip(Text.assemble(line).render(self.app.console))
        strip = strip.adjust_cell_length(self.scrollable_content_region.width)
        return strip.apply_style(self.get_component_rich_style("pane--cursor") if marked else self._plain_style)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._plain_style = self.rich_style  # Slow to work out, and the same for every line.
        return super().render_lines(crop)

    def _in_view(self) -> list[tuple[Text, bool]]:
        """Each line, and whether the cursor is on it."""
        height, content = self.size.height, self.content
        if self._lines_of != (state := (content, self.cursor, round(self.scroll_y), height)):
            head, foot = self._fixed()
            rows = range(len(content.keys))[round(self.scroll_y) :][: height - len(head) - len(foot)]
            marked = object() if self.cursor is None else content.keys[self.cursor]
            lines = [
                *((line, False) for line in head),
                *((content.row(row), content.keys[row] is marked) for row in rows),
            ]
            lines += [(line, False) for line in (*[Text()] * (height - len(lines) - len(foot)), *foot)]
            self._lines, self._lines_of = lines, state
        return self._lines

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
        spare = self.size.height - min(len(self.content.keys), 2)
        head = self.content.head[: max(spare, 0)]
        return head, self.content.foot[: max(spare - len(head), 0)]

    def _row_at(self, y: int) -> int | None:
        head, foot = self._fixed()
        row = round(self.scroll_y) + y - len(head)
        return row if len(head) <= y < self.size.height - len(foot) and row < len(self.content.keys) else None


class ListPane(Pane):
    """Its rows are chosen with the arrow keys or the mouse."""

    BINDINGS = LIST_KEYS

    def choose(self, row: int) -> None:
        """The cursor has come to this row."""

    def action_move(self, step: int) -> None:
        """A key may have several rows, which move as one."""
        keys = self.content.keys
        starts = [row for row, key in enumerate(keys) if not row or key is not keys[row - 1]]
        if starts:
            index = 0 if self.cursor is None else bisect_right(starts, self.cursor) - 1 + step
            index = max(0, min(index, len(starts) - 1))
            self.cursor = starts[index]
            self.reveal(range(self.cursor, [*starts, len(keys)][index + 1]))
            self.refresh()
            self.choose(self.cursor)

    def action_page(self, step: int) -> None:
        self.action_move(step * max(self.size.height - 2, 1))

    def clicked(self, x: int, row: int, twice: bool) -> None:
        self.cursor = row
        self.refresh()
        self.choose(row)
