"""A dataset's rows. Only those in sight are drawn, so a million scroll as fast as ten."""

from collections.abc import Sequence

from rich.text import Text
from textual.binding import Binding

from topotext.app.drawing.text import padded, plain
from topotext.app.drawing.ticket import preview
from topotext.app.tui.messages import InspectText
from topotext.app.tui.widgets.listing import Listing
from topotext.engine.records.datasets import Row

_ROWS_MEASURED = 2_000


def labels_of(row: Row) -> str:
    return "" if row.labels is None else " + ".join(row.labels) or "(none)"


class RowList(Listing[Row]):
    DEFAULT_CLASSES = ""
    SCROLLBAR_GAP = 0
    BINDINGS = [Binding("enter", "open", "Inspect", tooltip="See this text's complex, and the current run's answer")]
    _label_width = 0

    def show_rows(self, rows: Sequence[Row], keep_cursor: bool = False) -> None:
        spaced = rows[:: 1 + len(rows) // _ROWS_MEASURED]
        self._label_width = max((plain(labels_of(row), width=40).cell_len for row in spaced), default=0)
        self.show(rows, lambda width, palette: [], cursor=self.cursor if keep_cursor else 0)

    def action_open(self) -> None:
        if self.current:
            self.post_message(InspectText(self.current.text))

    def line(self, index: int, width: int) -> Text:
        row, palette, labels = self.items[index], self.app.palette, max(1, min(self._label_width, width // 4))
        line = Text.assemble((f"{row.line:>{len(str(self.items[-1].line))}} ", palette.muted))
        line += padded(labels_of(row) or "–", labels, palette.accent if row.labels else palette.muted)
        room = max(1, width - line.cell_len - 2)
        return line + "  " + (plain(preview(row.text), width=room) if row.text else plain("(blank)", palette.muted))
