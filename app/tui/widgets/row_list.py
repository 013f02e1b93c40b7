"""A dataset's rows. Only those in sight are drawn, so a million scroll as fast as ten."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from topotext.app.drawing.text import padded, plain
from topotext.app.drawing.ticket import preview
from topotext.app.tui.messages import InspectText
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.list_keys import LIST_KEYS
from topotext.engine.records.datasets import Row

_ROWS_MEASURED = 2_000


def labels_of(row: Row) -> str:
    return "" if row.labels is None else " + ".join(row.labels) or "(none)"


class RowList(ScrollView, can_focus=True):
    app: ExplorerApp
    COMPONENT_CLASSES: ClassVar[set[str]] = {"row-list--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "inspect", "Inspect", tooltip="See this text's complex, and the current run's answer"),
        *LIST_KEYS,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self._cursor = self._label_width = self._digits = 0

    def on_mount(self) -> None:
        self.watch(self.app, "palette", self._repaint, init=False)

    def _repaint(self) -> None:
        self.refresh()

    @property
    def current(self) -> Row | None:
        return self.rows[self._cursor] if self.rows else None

    def show(self, rows: Sequence[Row], keep_cursor: bool = False) -> None:
        spaced = rows[:: 1 + len(rows) // _ROWS_MEASURED]
        self._label_width = max((plain(labels_of(row), width=40).cell_len for row in spaced), default=0)
        self._digits = len(str(rows[-1].line)) if rows else 0
        self.rows, self.virtual_size = rows, Size(0, len(rows))
        self._move_to(self._cursor if keep_cursor else 0)

    def action_move(self, rows: int) -> None:
        self._move_to(self._cursor + rows)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.size.height)

    def action_inspect(self) -> None:
        if self.rows:
            self.post_message(InspectText(self.rows[self._cursor].text))

    def on_click(self, event: events.Click) -> None:
        self._move_to(self.scroll_offset.y + event.y)
        if event.chain == 2:
            self.action_inspect()

    def _move_to(self, index: int) -> None:
        self._cursor = max(0, min(index, len(self.rows) - 1))
        self.scroll_to_region(Region(0, self._cursor, 1, 1), animate=False, immediate=True, force=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width, palette = self.scroll_offset.y + y, self.scrollable_content_region.width, self.app.palette
        style, line = self.rich_style, Text()
        if index < len(self.rows):
            row, labels = self.rows[index], max(1, min(self._label_width, width // 4))
            line.append(f"{row.line:>{self._digits}} ", palette.muted)
            line += padded(labels_of(row) or "–", labels, palette.accent if row.labels else palette.muted)
            room = max(1, width - line.cell_len - 2)
            line += Text("  ") + (plain(preview(row.text), width=room) if row.text else plain("(blank)", palette.muted))
            if index == self._cursor and self.has_focus:
                style += self.get_component_rich_style("row-list--cursor")
        return Strip(line.render(self.app.console)).apply_style(style).adjust_cell_length(width, style)
