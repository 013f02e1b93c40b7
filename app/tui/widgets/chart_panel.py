"""A chart in a panel. The mouse reads its values."""

from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message

from topotext.app.drawing.curves import Chart, draw_chart
from topotext.app.drawing.text import visible
from topotext.app.tui.widgets.drawing_view import DrawingView


class ChartPanel(DrawingView):
    ALLOW_SELECT = False
    DEFAULT_CLASSES = "panel"
    chart = Chart(())

    @dataclass
    class Pointed(Message):
        epoch: int | None

    def plot(self, title: str, chart: Chart, cursor: int | None = None, remark: str = "") -> None:
        self.chart = chart
        self.border_title = title + (" · log scale" if chart.log else "")
        self.border_subtitle = Content(visible(chart.where(cursor) if cursor else remark))
        self.show(lambda width, height, palette: draw_chart(chart, width, height, cursor, palette))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if index := event.get_content_offset(self):
            self.post_message(self.Pointed(self.chart.epoch_at(index.x, self.size.width)))

    def on_leave(self) -> None:
        self.post_message(self.Pointed(None))
