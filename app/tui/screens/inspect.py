"""Inspect: type a text, see its complex, and ask the model why."""

import asyncio
import random

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding

from topotext.app.drawing.prediction import notices
from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs import Choose
from topotext.app.tui.messages import ChooseRun, InspectText
from topotext.app.tui.screens.base import ExplorerScreen
from topotext.app.tui.widgets.inspect.export import export_view
from topotext.app.tui.widgets.inspect.input_bar import InputBar
from topotext.app.tui.widgets.inspect.layout import PaneLayout
from topotext.app.tui.widgets.inspect.messages import Explain
from topotext.app.tui.widgets.inspect.pane import Pane
from topotext.app.tui.widgets.inspect.runs import InspectedRuns
from topotext.app.tui.widgets.inspect.selection import Selection
from topotext.app.tui.widgets.inspect.state import InspectState
from topotext.app.tui.widgets.line import Line
from topotext.engine.mail.html import without_html
from topotext.engine.records.questions import Question
from topotext.engine.workers.inspector_client import InspectorClient

_REDRAW_DELAY = 0.15
_FEWEST_PASTED = 80
_MOST_TYPED = 3
"""Characters, between two frames."""
_NEED_A_RUN = {"pick_label", "next_view", "compare"}


class InspectScreen(ExplorerScreen):
    """The text and the panes in view. `Selection` has the keys that act on the complex."""

    help_page = "inspect"
    AUTO_FOCUS = "TextInput"
    # The text field takes plain keys, so whatever is wanted while typing has a ctrl key too.
    BINDINGS = [
        Binding("l,ctrl+l", "pick_label", "Explain label", tooltip="Choose the label that the effects explain"),
        Binding("p,ctrl+g", "pin", "Pin answer", tooltip="Keep this answer to compare an edit with, or let it go"),
        Binding("b,ctrl+o", "compare", "Compare runs", tooltip="Show a second run's answer too, or stop showing it"),
        Binding("t,ctrl+t", "next_view", "Next view", tooltip="The complex, layers, corpus graph or transformer"),
        Binding("x,ctrl+s", "export", "Export", tooltip="Save this view as SVG or JSON"),
        Binding("z", "zoom", "Zoom", tooltip="Give this pane the whole screen, or go back"),
        Binding("h,ctrl+r", "history", "Earlier texts", show=False, tooltip="Find a text that you tried before"),
        Binding("n,ctrl+n", "example", show=False),
        Binding("r", "pick_current_run", show=False),
        Binding("tab", "next_pane(1)", "Next pane", show=False),
        Binding("shift+tab", "next_pane(-1)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.state = InspectState()
        self.input_bar, self.panes, self._notices = InputBar(), PaneLayout(self.state), Line(id="notices")
        self.text_input = self.input_bar.text_input
        self._selection = Selection(self.state, self.text_input, self.panes, self.redraw)
        self._runs = InspectedRuns(self, self.state, self._runs_changed, self._replied)
        self._export_name = "inspect.svg"
        self._seeks_attention = False
        """Whether the text came whole, and the cursor is still to go to the sentence with most attention."""

    def compose_body(self) -> ComposeResult:
        with self._selection:
            yield from (self.input_bar, self.panes, self._notices)

    def on_mount(self) -> None:
        self.watch(self.app, "current_run", self._runs.follow, init=False)
        self.watch(self.app, "palette", self.redraw, init=False)
        self.set_interval(1, self._runs.follow)

    def on_screen_resume(self) -> None:
        self._runs.follow()
        self.redraw()

    def on_resize(self) -> None:
        self.call_later(self.redraw)  # Once the screen has its classes for the new size.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.state.first is not None or action not in _NEED_A_RUN

    def ask(self) -> None:
        self.state.ask_models()
        self.redraw()

    def redraw(self) -> None:
        state, palette = self.state, self.app.palette
        if state.pending_redraw:
            state.pending_redraw.stop()
            state.pending_redraw = None
        self.input_bar.show(state, palette)
        self.panes.redraw()
        warnings = notices(state.shape.shape, state.explanation)
        if state.first and (weights := state.first.history.unfinished_weights):
            warnings = [*warnings, f"The run has not finished, so this asks its saved weights: {weights}."]
        self._notices.show(plain(" ".join(f"! {each}" for each in warnings), palette.warning))
        self.refresh_bindings()

    def _runs_changed(self) -> None:
        if self.state.first is None:
            self.panes.switch_to(self.panes.complex)
        self.ask()

    def _replied(self, client: InspectorClient, prepares_mail: bool) -> None:
        if prepares_mail:
            self._read_input()
        if self._seeks_attention and client is self.state.first and client.answered:
            self._seeks_attention = False
            if client.explanation and (top := client.explanation.top_sentence):
                self._selection.go_to(top)
        if self.state.pending_redraw and not client.error and not client.has_effects:
            # While typing, the prediction gets a frame to itself: the other panes cost more than the model does.
            self.input_bar.show_answer(self.state, self.app.palette)
            self.panes.prediction.redraw()
        else:
            self.ask()

    def on_choose_run(self, message: ChooseRun) -> None:
        self._runs.restart_if_ended(message.run)

    def on_inspect_text(self, message: InspectText) -> None:
        message.stop()
        if message.text is not None:
            self._show_text(message.text)

    def _show_text(self, text: str) -> None:
        self.text_input.remember()
        self.state.off = ()
        self.text_input.show(text)
        self.text_input.focus()
        self._read_input()
        self._seeks_attention = True
        self.panes.complex.scroll_home(animate=False)

    def on_text_area_changed(self) -> None:
        state = self.state
        if self.text_input.value != state.text:
            self._read_input()
        elif state.sentences and self.text_input.has_focus and state.position != self.text_input.position:
            state.position = self.text_input.position
            self.redraw()
        else:
            return
        if word := state.shape.word_before(state.position):
            self.panes.complex.follow(word)

    on_text_area_selection_changed = on_text_area_changed

    def _read_input(self) -> None:
        state, typed = self.state, self.text_input.value
        preparation = state.first.preparation if state.first else None
        if preparation and preparation.enabled and (readable := without_html(typed)) not in (typed, ""):
            self.text_input.show(readable)
        if typed != state.text:
            last = typed[: self.text_input.position][-1:]
            state.mid_word = abs(len(typed) - len(state.text)) <= _MOST_TYPED and last.isalnum()
            self._seeks_attention = not state.text and len(typed) > _FEWEST_PASTED
        state.text, state.position, state.selected = self.text_input.value, self.text_input.position, None
        state.token_attention = self.panes.view is self.panes.transformer
        state.layers = self.panes.shows_inside
        state.rebuild_complex()
        state.ask_models()
        # The complex gets the first frame to itself. The rest is redrawn with the effects, or soon after without them.
        self.input_bar.mark_text(state, self.app.palette)
        self.panes.complex.redraw()
        state.pending_redraw = state.pending_redraw or self.set_timer(_REDRAW_DELAY, self.ask)

    def on_explain(self, message: Explain) -> None:
        self.state.label = message.label
        self.ask()

    def _focus(self, pane: Pane) -> None:
        self.panes.active = pane
        self.panes.redraw()
        self.set_focus(pane)

    def action_select(self) -> None:
        self._focus(next(pane for pane in self.panes.tab_order if pane is not self.panes.attention))

    def action_edit(self) -> None:
        self.panes.zoomed, self.panes.active = False, self.panes.view
        self.set_focus(self.text_input)

    def action_next_pane(self, step: int) -> None:
        stops: list[Pane | None] = [None, *self.panes.tab_order]
        here = stops.index(self.focused) if isinstance(self.focused, Pane) and self.focused in stops else 0
        if pane := stops[(here + step) % len(stops)]:
            self._focus(pane)
        else:
            self.action_edit()

    def action_next_view(self) -> None:
        self.panes.switch_to(self.panes.next_view)
        if not self.text_input.has_focus:
            self._focus(self.panes.view)
        self.ask()

    def action_zoom(self) -> None:
        self.panes.zoomed = not self.panes.zoomed
        self.redraw()

    def action_pin(self) -> None:
        state = self.state
        state.pinned = None if state.pinned or not state.text.strip() else Question(state.text, off=state.off)
        self.text_input.remember()
        if state.pinned:
            self.action_edit()
        self.ask()

    @work(exclusive=True, group="dialog")
    async def action_pick_label(self) -> None:
        labels = self.state.first.labels if self.state.first else ()
        options = [(Text("whichever is predicted", "italic"), Explain(None))]
        options += [(plain(label), Explain(label)) for label in labels]
        if chosen := await self.app.push_screen_wait(Choose("Explain a label", options)):
            self.on_explain(chosen)

    @work(exclusive=True, group="dialog")
    async def action_compare(self) -> None:
        await self._runs.toggle_second()

    @work(exclusive=True, group="dialog")
    async def action_history(self) -> None:
        self.text_input.remember()
        options = [(plain(text, width=200), text) for text in reversed(self.text_input.earlier_texts)]
        if text := await self.app.push_screen_wait(Choose("Earlier texts", options, empty="No earlier text matches.")):
            self._show_text(text)

    @work(exclusive=True, group="example")
    async def action_example(self) -> None:
        from topotext.engine.inference.examples import example_texts

        self._show_text(random.choice(await asyncio.to_thread(example_texts, self._runs.current)))

    @work(exclusive=True, group="dialog")
    async def action_export(self) -> None:
        self._export_name = await export_view(self.app, self.state, self._export_name)
