"""A chart in a panel. The mouse reads its values."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module

from textual import events
from textual.content import Content
from textual.message import Message

from topotext.app.drawing.curves import Chart, draw_chart
from topotext.app.tui.widgets.drawing_view import DrawingView


class ChartPanel(DrawingView):
    ALLOW_SELECT = False
    DEFAULT_CLASSES = "panel"
    chart = Chart(())

    @dataclass
    class Pointed(Message):
        epoch: int | None

    def on_mount(self) -> None:
        self.call_after_refresh(self._load_plotext)

    def _load_plotext(self) -> None:
        """Ahead of the first curve and off the interface's thread, which the import would stall."""
        self.run_worker(partial(import_module, "plotext"), thread=True)

    def plot(self, title: str, chart: Chart, cursor: int | None = None, remark: str | Content = "") -> None:
        self.chart = chart
        self.border_title = title + (" · log scale" if chart.log else "")
        self.border_subtitle = f"at epoch {cursor:,}" if cursor else remark
        self.show(lambda width, height, palette: draw_chart(chart, width, height, cursor, palette))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if index := event.get_content_offset(self):
            self.post_message(self.Pointed(self.chart.epoch_at(index.x, self.size.width)))

    def on_leave(self) -> None:
        self.post_message(self.Pointed(None))
