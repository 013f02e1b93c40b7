"""Inspect: type a text, see its complex, and ask the model why."""

import asyncio
import random
from typing import ClassVar, get_args

from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.timer import Timer

from topotext.app.drawing.prediction import notices
from topotext.app.drawing.text import plain, visible
from topotext.app.tui.dialogs import Choose, Confirm, PickRun, Prompt
from topotext.app.tui.messages import ChooseRun, InspectText, ShowError
from topotext.app.tui.screens.base import ExplorerScreen
from topotext.app.tui.widgets.inspect.export import as_json, export_path
from topotext.app.tui.widgets.inspect.input_bar import InputBar, Line
from topotext.app.tui.widgets.inspect.layout import PaneLayout
from topotext.app.tui.widgets.inspect.messages import Explain, GoToSentence, Select, StepSentence
from topotext.app.tui.widgets.inspect.pane import Pane
from topotext.app.tui.widgets.inspect.state import InspectState
from topotext.app.tui.widgets.inspect.text_input import TextInput
from topotext.engine.errors import TopotextError
from topotext.engine.preparation.html import without_html
from topotext.engine.records.explanations import Sentence
from topotext.engine.records.questions import Question
from topotext.engine.runs.folder import Run
from topotext.engine.runs.protected import why_protected, write_output
from topotext.engine.topology.ablation import Order
from topotext.engine.topology.neighbourhood import is_self_edge
from topotext.engine.workers.inspector_client import InspectorClient

_REDRAW_DELAY = 0.15
_FEWEST_PASTED = 80
_NEED_A_RUN = {"pick_label", "next_view", "compare", "sort"}


class InspectScreen(ExplorerScreen):
    help_page = "inspect"
    AUTO_FOCUS = "TextInput"
    # The text field takes plain keys, so whatever is wanted while typing has a ctrl key too.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f,ctrl+f", "full_complex", "Full complex", tooltip="Draw the whole text's complex"),
        Binding("f,ctrl+f", "one_sentence", "One sentence", tooltip="Draw only the sentence under the cursor"),
        Binding(
            "space", "switch", "Switch off/on", tooltip="Take the selected piece away from the model, or put it back"
        ),
        Binding("u", "restore", "All on", tooltip="Switch every piece on again"),
        Binding("l,ctrl+l", "pick_label", "Explain label", tooltip="Choose the label that the effects explain"),
        Binding("p,ctrl+g", "pin", "Pin answer", tooltip="Keep this answer to compare an edit with, or let it go"),
        Binding("b,ctrl+o", "compare", "Compare runs", tooltip="Show a second run's answer too, or stop showing it"),
        Binding("t,ctrl+t", "next_view", "Next view", tooltip="The complex, the corpus graph or the transformer"),
        Binding("x,ctrl+s", "export", "Export", tooltip="Save this view as SVG or JSON"),
        Binding("z", "zoom", "Zoom", tooltip="Give this pane the whole screen, or go back"),
        Binding("s", "sort", "Sort", show=False, tooltip="List the pieces by effect, attention or position"),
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
        self._run: Run | None = None
        self._export_name = "inspect.svg"
        self._seeks_attention = False
        """Whether the text came whole, and the cursor is still to go to the sentence with most attention."""
        self._offered: list[bool] = []
        self._pending_redraw: Timer | None = None

    def compose_body(self) -> ComposeResult:
        yield from (self.input_bar, self.panes, self._notices)

    def on_mount(self) -> None:
        self.watch(self.app, "current_run", self._follow_runs, init=False)
        self.watch(self.app, "palette", self.redraw, init=False)
        self.set_interval(1, self._follow_runs)

    def on_screen_resume(self) -> None:
        self._follow_runs()
        self.redraw()

    def on_resize(self) -> None:
        self.call_later(self.redraw)  # Once the screen has its classes for the new size.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("switch", "restore"):
            wanted = self.state.off if action == "restore" else self.state.selected
            return bool(wanted) and self.panes.view is not self.panes.transformer
        if action in ("full_complex", "one_sentence"):
            applies = self.state.whole == (action == "one_sentence")
            return applies and bool(self.state.sentences) and self.panes.complex in self.panes.tab_order
        return self.state.first is not None or action not in _NEED_A_RUN

    def ask(self) -> None:
        self.state.ask_models()
        self.redraw()

    def redraw(self) -> None:
        state, palette = self.state, self.app.palette
        if self._pending_redraw:
            self._pending_redraw.stop()
            self._pending_redraw = None
        self.input_bar.show(state, palette)
        self.panes.redraw()
        warnings = notices(state.shape.shape, state.explanation)
        self._notices.show(plain(" ".join(f"! {each}" for each in warnings), palette.warning))
        offered = [
            self.check_action(action, ()) for action in ("switch", "restore", "compare", "full_complex", "one_sentence")
        ]
        if offered != self._offered:  # The footer is rebuilt, which is too slow for every key.
            self._offered = offered
            self.refresh_bindings()

    def _follow_runs(self) -> None:
        """A worker costs seconds to start, so none starts for a screen that is not in view."""
        if not self.is_current:
            return
        state, names = self.state, {snapshot.run: snapshot.manifest.name for snapshot in self.app.runs}
        if state.second and (state.second.run == self.app.current_run or not state.second.run.exists):
            self._set_run("second", None)
        if self.app.current_run != self._run:
            self._run = self.app.current_run
            self._set_run("first", self._run)
        for client in state.clients:
            client.name = names.get(client.run, client.name)
            client.follow_weights()

    def _set_run(self, slot: str, run: Run | None) -> None:
        state, client = self.state, None
        if (leaving := getattr(state, slot)) and not leaving.run.exists:
            self.notify(f"{visible(leaving.name)} has been deleted.", severity="warning", markup=False)
        self.workers.cancel_group(self, slot)
        state.open_error = ""
        try:
            client = run and InspectorClient(run)
        except TopotextError as error:
            state.open_error = f"{error.title}. F8 chooses another."
            self.post_message(ShowError(error))
        setattr(state, slot, client)
        if client:
            self.run_worker(self._listen(client), group=slot)
        if state.first is None:
            self.workers.cancel_group(self, "second")
            state.second = None
            self.panes.switch_to(self.panes.complex)
        if state.first is None or state.label not in state.first.labels:
            state.label = None
        state.rebuild_complex()
        self.ask()

    async def _listen(self, client: InspectorClient) -> None:
        while not client.run.has_weights:
            await asyncio.sleep(0.5)
        self.redraw()
        preparation = None
        async for error in client.changes():
            if client.preparation != preparation and (preparation := client.preparation) and preparation.enabled:
                self._read_input()
            if self._seeks_attention and client is self.state.first and client.answered:
                self._seeks_attention = False
                if client.explanation and (top := client.explanation.top_sentence):
                    self._go_to(top)
            if error and client.run.exists:
                self.post_message(ShowError(error))
            if self._pending_redraw and not error and not client.has_effects:
                # While typing, the prediction gets a frame to itself: the other panes cost more than the model does.
                self.input_bar.show_answer(self.state, self.app.palette)
                self.panes.prediction.redraw()
            else:
                self.ask()

    def on_choose_run(self, message: ChooseRun) -> None:
        if (first := self.state.first) and first.ended and first.run == message.run:
            self._set_run("first", first.run)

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
            self._seeks_attention = not state.text and len(typed) > _FEWEST_PASTED
        state.text, state.position, state.selected = self.text_input.value, self.text_input.position, None
        state.token_attention = self.panes.view is self.panes.transformer
        state.rebuild_complex()
        state.ask_models()
        # The complex gets the first frame to itself. The rest is redrawn with the effects, or soon after without them.
        self.input_bar.mark_text(state, self.app.palette)
        self.panes.complex.redraw()
        self._pending_redraw = self._pending_redraw or self.set_timer(_REDRAW_DELAY, self.ask)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        state, panes = self.state, self.panes
        if self._pending_redraw:
            self.ask()
        if isinstance(event.widget, TextInput):
            state.selected, state.position = None, self.text_input.position
        else:
            self.text_input.remember()
        if state.selected is None and event.widget is panes.complex and state.shape.shape.words:
            under_cursor = state.shape.word_before(state.position + 1) if state.sentences else None
            state.select(under_cursor or (0,))
        elif state.selected is None and event.widget is panes.effects and panes.effects.content.keys:
            state.select(panes.effects.content.keys[0])
        self._show_selection()

    def on_select(self, message: Select) -> None:
        if self._pending_redraw:  # It was picked from a pane that still shows the text before this one.
            return
        self.state.select(message.simplex)
        self._show_selection()
        if message.switch:
            self.action_switch()

    def on_go_to_sentence(self, message: GoToSentence) -> None:
        self._go_to(message.sentence)

    def _go_to(self, sentence: Sentence) -> None:
        """Of a long text, draw this sentence's complex."""
        state = self.state
        if state.sentences and (start := state.shape.shape.text.find(sentence.text)) >= 0:
            state.position, state.selected = start + len(sentence.text) // 2, None
            self.text_input.move_to(state.position)
            self.redraw()
            self.call_after_refresh(self.panes.complex.follow, state.excerpt.to_whole((0,)))

    def on_step_sentence(self, message: StepSentence) -> None:
        state, number = self.state, self.state.sentence + message.step
        if 0 <= number < len(state.sentences):
            state.position = state.sentences.spans[number][0]
            words = state.excerpt.shape.by_dimension[0]
            state.selected = state.excerpt.to_whole(words[-1 if message.to_last_word else 0])
            self._show_selection()

    def action_full_complex(self) -> None:
        self.state.whole = not self.state.whole
        self.state.select(self.state.selected)
        self._show_selection()

    action_one_sentence = action_full_complex

    def _show_selection(self) -> None:
        if self.state.sentences.at(self.text_input.position) != self.state.sentence:
            self.text_input.move_to(self.state.position)
        self.redraw()
        self.panes.effects.follow()
        if self.state.selected:
            self.panes.complex.follow(self.state.selected)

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
        self.panes.next_view()
        if not self.text_input.has_focus:
            self._focus(self.panes.view)
        self.ask()

    def action_zoom(self) -> None:
        self.panes.zoomed = not self.panes.zoomed
        self.redraw()

    def action_sort(self) -> None:
        orders = get_args(Order)
        self.state.order = orders[(orders.index(self.state.order) + 1) % len(orders)]
        self._show_selection()

    def action_switch(self) -> None:
        shape, selected = self.state.shape, self.state.selected
        if selected is None:
            return
        if is_self_edge(selected):
            self.notify("A self edge is switched off only with its word.", timeout=3)
        elif selected in shape.removed and selected not in shape.off:
            self.notify("It was removed with another piece. Switch that one on, or press u for all.", timeout=3)
        else:
            self.state.toggle(selected)
            self.state.ask_models()
            self._show_selection()

    def action_restore(self) -> None:
        self.state.off = ()
        self.state.rebuild_complex()
        self.state.ask_models()
        self._show_selection()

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
        if self.state.second:
            self._set_run("second", None)
            return
        dialog = PickRun("Compare with a second run", lambda run: run.has_weights and run != self._run)
        if run := await self.app.push_screen_wait(dialog):
            self._set_run("second", run)

    @work(exclusive=True, group="dialog")
    async def action_history(self) -> None:
        self.text_input.remember()
        options = [(plain(text, width=200), text) for text in reversed(self.text_input.earlier_texts)]
        if text := await self.app.push_screen_wait(Choose("Earlier texts", options, empty="No earlier text matches.")):
            self._show_text(text)

    @work(exclusive=True, group="example")
    async def action_example(self) -> None:
        from topotext.engine.inference.examples import example_texts

        self._show_text(random.choice(await asyncio.to_thread(example_texts, self._run)))

    @work(exclusive=True, group="dialog")
    async def action_export(self) -> None:
        picture = self.app.export_screenshot(title="topotext")  # Before a dialog covers it.
        question = "End the name in .svg for a picture of this view, or .json for its numbers."
        if not (typed := await self.app.push_screen_wait(Prompt("Export", question, self._export_name))):
            return
        path, self._export_name = export_path(typed), typed
        question = " ".join(filter(None, [await asyncio.to_thread(why_protected, path), f"Replace {path}?"]))
        if path.exists() and not await self.app.push_screen_wait(Confirm("Export", question, "Replace")):
            return
        write_output(path, picture.encode() if path.suffix.lower() == ".svg" else as_json(self.state), force=True)
        self.notify(f"Saved {visible(str(path))}", markup=False)
