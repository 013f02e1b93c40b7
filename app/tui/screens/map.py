"""Map: every text as a point, to look at, to search, and to label by region."""

import asyncio
import time
from contextlib import aclosing

import numpy as np
from msgspec.structs import replace
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input

from topotext.app.drawing import map_colours, map_texts
from topotext.app.drawing.text import visible
from topotext.app.tui.dialogs.label_rows import LabelRows
from topotext.app.tui.messages import InspectText
from topotext.app.tui.screens.worker_screen import WorkerScreen
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.filter_line import FilterLine
from topotext.app.tui.widgets.map_side import MapSide
from topotext.app.tui.widgets.map_view import MapView
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.labelling.editing import edited_map, filter_rows, known_labels, no_dataset, settings_for
from topotext.engine.presets import as_values
from topotext.engine.projects.edit_requests import rows_reached
from topotext.engine.projects.edits import LabelEdits, describe_change
from topotext.engine.records.events import Progress
from topotext.engine.records.maps import Placed, TextMap
from topotext.engine.runs.folder import ANSWERS
from topotext.engine.tables.datasets import source_of
from topotext.engine.workers.client import follow_map
from topotext.engine.workers.requests import MapTexts


class SentenceLine(FilterLine):
    BINDINGS = [Binding("enter,down", "leave", "Leave it on the map")]


class MapScreen(WorkerScreen):
    help_page = "map"
    BINDINGS = [
        Binding("l", "label", "Label", tooltip="The selected texts, or those at the cursor, after a preview"),
        Binding("c", "colour", "Colour", tooltip="By label, prediction, mistake, confidence or group"),
        Binding("t", "type", "Type", tooltip="See where a sentence of your own goes", priority=True),
        Binding("slash", "filter", "Filter", tooltip="Keep the texts or labels with what you type", priority=True),
        Binding("d", "source", "Run or data", tooltip="Map the current run, or the data that is chosen on Data"),
        Binding("space", "choose", "Colour this label", tooltip="That of the first text listed; or dim it again"),
        Binding("enter", "inspect", "Inspect", tooltip="The first text listed"),
        Binding("right_square_bracket", "scroll(1)", "Next text", key_display="[ ]", tooltip="Scroll the list"),
        Binding("left_square_bracket", "scroll(-1)", show=False),
        Binding("u", "undo", "Undo", show=False, tooltip="Take back the newest labelling"),
        Binding("ctrl+r", "reopen", "Read again", show=False, tooltip="After the file has changed"),
        Binding("ctrl+e", "encoder", "Change the encoder", show=False, tooltip="For texts that are not in English"),
        Binding("escape", "back", "Back", show=False, tooltip="Drop the selection, sentence or filter; or go back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.map: TextMap | None = None
        """With its edits. None until the worker has sent it."""
        self._as_sent: TextMap | None = None
        self._edits: LabelEdits | None = None
        self._edits_version = -1
        self._of_run, self._encoder = False, ""
        self._followed: tuple[object, object] | None = None
        """The current run and the Data screen's choice when the map was last opened."""
        self._by: map_colours.ColourBy = "label"
        self._chosen: list[str] | None = None
        self._typed = asyncio.Event()

    def compose_body(self) -> ComposeResult:
        self._view, self._legend = MapView(), DrawingView(id="legend")
        self._filter, self._sentence = FilterLine(self._view), SentenceLine(self._view)
        self._sentence.placeholder = "Type a sentence, and see where it goes"
        self._side = MapSide(self._view, self._sentence)
        yield self.card
        with Vertical(id="content"):
            with Horizontal():
                yield self._view
                yield self._side
            yield self._legend
            yield self._sentence
            yield self._filter

    def on_mount(self) -> None:
        self.watch(self.app, "current_run", self._follow_choice, init=False)
        self.watch(self.app, "palette", self._recolour, init=False)
        self.set_interval(1, self._follow_edits)

    def on_screen_resume(self) -> None:
        self._follow_choice()
        self._follow_edits()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("label", "colour", "type", "filter", "inspect", "scroll", "undo"):
            return self.map is not None
        applies = {
            "choose": self.map and self._by in ("label", "prediction"),
            "source": self._of_run or self.app.current_run,
            "encoder": not self._of_run,
        }
        return bool(applies.get(action, True))

    # What is mapped, and its worker

    def _follow_choice(self) -> None:
        """It maps whichever was chosen last, the current run or other data than the run's."""
        if not self.is_active:
            return
        run, data = self.app.current_run, self.app.data_in_view
        scored = run if run and (run.path / ANSWERS).is_file() else None
        before, self._followed = self._followed, ((run, scored), data)
        if before != self._followed:
            data_is_new = data != before[1] if before else bool(self.app.data) or data[0] != "sample"
            was_of_run, self._of_run = self._of_run, False
            with self.app.showing_errors():
                self._of_run = bool(scored and (not data_is_new or scored.settings().data == source_of(data[0])))
            if was_of_run or self._of_run or data_is_new or not before:
                self.action_reopen()

    def action_source(self) -> None:
        self._of_run = not self._of_run
        self.action_reopen()

    def action_encoder(self) -> None:
        def chosen(encoder: str) -> None:
            self._encoder = encoder
            self.action_reopen()

        self.ask_for_encoder(self._encoder, chosen)

    def action_reopen(self) -> None:
        self.show_card("Reading the texts…")
        self._follow_worker()

    def _request(self) -> MapTexts:
        if self._of_run and (run := self.app.current_run):
            return MapTexts(str(run.path))
        settings = settings_for(*self.app.data_in_view)
        return MapTexts(settings=as_values(replace(settings, encoder=self._encoder or settings.encoder)))

    @work(exclusive=True)
    async def _follow_worker(self) -> None:
        try:
            request = await asyncio.to_thread(self._request)
            async with aclosing(follow_map(request, lambda: self._sentence.value, self._typed)) as replies:
                async for reply in replies:
                    if isinstance(reply, Progress):
                        self.show_progress(reply, "Making the map")
                    elif isinstance(reply, TextMap):
                        await self._open(reply)
                    elif self._sentence.value.strip():
                        self._place(reply)
        except Exception as error:
            other = f", and d maps the {'data' if self._of_run else 'current run'}" * self.check_action("source", ())
            self.show_failure(error, "", f"ctrl+r tries again{other}.")

    def forget(self) -> None:
        self.map = self._as_sent = None

    async def _open(self, text_map: TextMap) -> None:
        edits = await asyncio.to_thread(LabelEdits, text_map.source, text_map.rows) if text_map.source else None
        self._edits, self._edits_version = edits, await asyncio.to_thread(lambda: edits.version if edits else 0)
        self.map, self._as_sent = await asyncio.to_thread(edited_map, text_map, edits), text_map
        self._by, self._chosen = map_colours.choices(self.map)[0], None
        self._side.placed, self._side.listed = None, []
        self._view.open(np.array(text_map.points))
        self.add_class("-ready")
        self.set_focus(self._view)
        self._recolour()
        self._narrow()
        self._typed.set()
        self.warn_of_encoder(text_map.notices)

    def _follow_edits(self) -> None:
        """Its own, and those from another screen or shell."""
        if self.is_active and self._as_sent and self._edits:
            with self.app.showing_errors():
                edits, self._edits = self._edits, None  # After an error, it is not tried every second.
                version, self._edits = edits.version, edits
                if version != self._edits_version:
                    self._edits_version = version
                    self._apply_edits(self._as_sent)

    @work(exclusive=True, group="edits")
    async def _apply_edits(self, as_sent: TextMap) -> None:
        edited = await asyncio.to_thread(edited_map, as_sent, self._edits)
        if as_sent is self._as_sent:
            self.map = edited
            self._recolour()
            self._narrow()

    # Colours, the filter and the typed sentence

    def _recolour(self) -> None:
        if self.map:
            self._by = self._by if self._by in (choices := map_colours.choices(self.map)) else choices[0]
            colouring = map_colours.colour_map(self.map, self._by, self.app.palette, self._chosen)
            self._view.colouring = colouring
            self._legend.show(lambda width, _, palette: map_colours.legend(colouring, width, palette))
            self._view.redraw()
            self.refresh_bindings()

    def action_colour(self) -> None:
        assert self.map
        choices = map_colours.choices(self.map)
        self._by = choices[(choices.index(self._by) + 1) % len(choices)]
        self._recolour()

    def action_choose(self) -> None:
        assert self.map
        labels = map_colours.classes(self.map, self._by)
        if self._side.listed and (label := labels[self._side.listed[0]]):
            self._chosen = map_colours.toggled(self._chosen or map_colours.commonest(labels), label)
            self._recolour()

    def action_filter(self) -> None:
        self._filter.open()

    def action_type(self) -> None:
        self._sentence.open()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.input.display = bool(event.value) or event.input.has_focus
        if event.input is self._filter:
            self._narrow()
        elif event.value.strip():
            self._typed.set()
        else:
            self._place(None)

    def on_descendant_focus(self) -> None:
        self.on_map_view_changed()

    @work(exclusive=True, group="filter")
    async def _narrow(self) -> None:
        if text_map := self.map:
            kept = {*map(id, await asyncio.to_thread(filter_rows, text_map.rows, self._filter.value))}
            if text_map is self.map:
                self._view.kept = np.array([id(row) in kept for row in text_map.rows])
                self._view.redraw()

    def _place(self, placed: Placed | TopotextError | None) -> None:
        self._side.placed, self._view.typed = placed, placed if isinstance(placed, Placed) else None
        self._view.redraw()

    # The titles and the side

    def on_map_view_changed(self) -> None:
        text_map, view = self.map, self._view
        if not text_map:
            return
        size = map_texts.size_of(text_map)
        size = size if view.kept.all() else f"{view.kept.sum():,} match, of {len(view.kept):,}"
        view.border_title = Content(f"By {self._by} · {size} · {visible(text_map.name)}")
        zoom = f"zoom ×{view.view.zoom:.3g} · " * (view.view.zoom > 1.01)
        view.border_subtitle = Content(zoom + visible(map_texts.space_of(text_map)))
        self._side.follow(text_map)

    def action_scroll(self, step: int) -> None:
        self._side.rotate(step)

    # What is done with the texts

    def action_inspect(self) -> None:
        if self.map and self._side.listed:
            self.post_message(InspectText(self.map.rows[self._side.listed[0]].text))

    def action_label(self) -> None:
        text_map, view = self.map, self._view
        assert text_map
        if not text_map.source:
            raise no_dataset(text_map.name)
        nearest, under = view.near_cursor()
        if not (chosen := view.selected() if view.selection else nearest[:under]):
            raise InputError("No texts here", "There is nothing to label.", "Select a region, with v or by dragging.")
        edits = self._edits = self._edits or LabelEdits(text_map.source, text_map.rows)
        own = {
            label for labels in (*(row.labels for row in text_map.rows), *text_map.guesses) for label in labels or ()
        }
        rows = rows_reached([text_map.rows[at] for at in chosen], text_map.rows)
        dialog = LabelRows("Label the region", rows, edits, known_labels(own, edits, time.time()), text_map.multi_label)
        self.app.ask(dialog, self._saved)

    def action_undo(self) -> None:
        change = self._edits.undo() if self._edits else None
        self._saved(f"Undid {describe_change(change)}" if change else "There is nothing to undo.")

    def _saved(self, sentence: str) -> None:
        self.app.tell(sentence, timeout=3)
        self._by = "label" if self._by == "group" else self._by
        self._view.drop_selection()
        self._follow_edits()

    async def action_back(self) -> None:
        if self.map and self._view.selection:
            self._view.drop_selection()
        elif self.map and (self._sentence.value or self._filter.value):
            (self._sentence if self._sentence.value else self._filter).clear()
        else:
            if not self.map:
                self.workers.cancel_node(self)
                self._followed = None
            await self.app.action_go_back()
