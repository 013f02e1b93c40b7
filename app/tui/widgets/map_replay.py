"""The map on Train: the validation texts after each epoch, live or replayed."""

import asyncio
from contextlib import suppress

from rich.text import Text
from textual import events, work
from textual.content import Content
from textual.message import Message

from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import visible
from topotext.app.drawing.ticket import preview
from topotext.app.tui.widgets.chart_panel import ChartPanel
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.engine.errors import TopotextError
from topotext.engine.records.datasets import Row
from topotext.engine.records.maps import Frame
from topotext.engine.runs.curves import Curve
from topotext.engine.runs.folder import MAP, Run
from topotext.engine.runs.frames import Frames

_SECONDS_A_FRAME = 0.25


class MapReplay(DrawingView):
    """Its epoch is the charts' cursor, which its slider and its playing move as the mouse on a chart does."""

    ALLOW_SELECT = False
    DEFAULT_CLASSES = "panel"

    class Grew(Message):
        """The run has more frames."""

    def __init__(self) -> None:
        super().__init__()
        self.frames: list[Frame] = []
        """Those of the curve on show."""
        self._run: Run | None = None
        self._recorded: Frames | None = None
        self._is_unread = False
        self._rows: list[Row] = []
        self._cursor: int | None = None
        self._last_epoch, self._branch_number, self._playing = 1, 0, False

    def on_mount(self) -> None:
        self.set_interval(_SECONDS_A_FRAME, self._tick)

    def follow(self, run: Run, curve: Curve | None, cursor: int | None) -> None:
        if run != self._run:
            self._run, self._recorded, self._playing, self._is_unread = run, None, False, True
        self.frames = self._recorded.of(curve.stage.fit, curve.stage.name) if curve and self._recorded else []
        if curve and self.frames:
            self._cursor, self._last_epoch = cursor, max(len(curve.epochs), self.frames[-1].epoch)
            self._redraw()

    @work(exclusive=True)
    async def _load(self, run: Run) -> None:
        """The rows are read only once there is a frame, which most runs never have."""
        rows = await asyncio.to_thread(run.rows)
        await asyncio.to_thread((recorded := Frames(run, len(rows))).update)
        if run == self._run:
            self._rows, self._recorded = rows, recorded
            self.post_message(self.Grew())

    def _tick(self) -> None:
        with suppress(TopotextError, OSError):  # The run's own view says when it can no longer be read.
            if self._is_unread and self._run and (self._run.path / MAP).exists():
                self._is_unread = False
                self._load(self._run)
            elif self.screen.is_current and self._recorded and self._recorded.update():
                self.post_message(self.Grew())
        if self._playing:
            later = [frame.epoch for frame in self.frames if frame.epoch > (self._cursor or self._last_epoch)]
            self._playing = bool(later)
            self.post_message(ChartPanel.Pointed(min(later, default=None)))

    @property
    def has_branches(self) -> bool:
        return bool(self.frames) and len(self.frames[0].branches) > 1

    def next_branch(self) -> None:
        self._branch_number += 1
        self._redraw()

    def play(self) -> None:
        """From the cursor or the start, or pause."""
        self._playing = not self._playing
        if self._playing and (self._cursor or self._last_epoch) >= self.frames[-1].epoch:
            self.post_message(ChartPanel.Pointed(self.frames[0].epoch))

    @property
    def _shown(self) -> tuple[Frame, str]:
        """The newest frame up to the cursor, and the branch's name."""
        until = self._cursor or self._last_epoch
        frame = next((each for each in reversed(self.frames) if each.epoch <= until), self.frames[0])
        return frame, list(frame.branches)[self._branch_number % len(frame.branches)]

    def _redraw(self) -> None:
        # The map's drawing loads NumPy, which the app does without until a run has a frame.
        from topotext.app.drawing.map_colours import label_name
        from topotext.app.drawing.map_replay import draw_frame, slider

        (frame, name), epochs = self._shown, [each.epoch for each in self.frames]
        branch, labels = frame.branches[name], [label_name(self._rows[at].labels) or "" for at in frame.rows]
        whose = f"the {name} branch's" if name else "the model's"
        self.border_title = Content(visible(f"Map of {whose} {'scores' if frame.of_scores else 'vectors'}"))
        self.border_subtitle = f"× {len(branch.wrong)} wrong of {len(labels)} validation texts"

        def draw(width: int, height: int, palette: Palette) -> list[Text]:
            picture = (
                draw_frame(branch, labels, width, height - 1, palette, not self.app.no_color) if height > 3 else []
            )
            return [*picture, slider(epochs, frame.epoch, self._last_epoch, width, palette)]

        self.show(draw)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.on_mouse_move(event)

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        """Held on the slider it chooses the epoch, and over a point it shows the text."""
        if not (self.frames and (at := event.get_content_offset(self))):
            return
        from topotext.app.drawing.map_colours import label_name
        from topotext.app.drawing.map_replay import epoch_at, point_at

        (width, height), (frame, name) = self.size, self._shown
        if at.y == height - 1 and event.button:
            self._playing = False
            self.post_message(ChartPanel.Pointed(epoch_at(at.x, self._last_epoch, width)))
        elif at.y < height - 1 and (point := point_at(frame.branches[name], at, width, height - 1)) is not None:
            row = self._rows[frame.rows[point]]
            self.border_subtitle = Content(visible(f"{label_name(row.labels)}: {preview(row.text)}"[:width]))

    def on_leave(self) -> None:
        if self.frames:
            self._redraw()
