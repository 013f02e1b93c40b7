"""Selecting a sentence, word, edge or triangle on the Inspect screen, and switching pieces off."""

from collections.abc import Callable
from typing import get_args

from textual import events
from textual.binding import Binding
from textual.containers import Vertical

from topotext.app.tui.widgets.inspect.layout import PaneLayout
from topotext.app.tui.widgets.inspect.messages import GoToSentence, Select, StepSentence
from topotext.app.tui.widgets.inspect.state import InspectState
from topotext.app.tui.widgets.inspect.text_input import TextInput
from topotext.engine.records.explanations import Sentence
from topotext.engine.topology.ablation import Order
from topotext.engine.topology.neighbourhood import is_self_edge


class Selection(Vertical):
    """It holds the text and the panes, so that its keys work in each and their messages reach it."""

    BINDINGS = [
        Binding("right_square_bracket", "layer(1)", "Layer", key_display="[ ]", tooltip="The next or previous layer"),
        Binding("left_square_bracket", "layer(-1)", show=False),
        Binding("pagedown", "page_messages(1)", show=False),
        Binding("pageup", "page_messages(-1)", show=False),
        Binding("t,ctrl+t", "layers", "Layers", tooltip="Show the messages that each word and edge receives"),
        Binding("t,ctrl+t", "two_views", "Two views", tooltip="Show how well the complex and the transformer agree"),
        Binding("a,ctrl+b", "arcs", "Arcs", tooltip="Draw the words in reading order, with the edges as arcs"),
        Binding("a,ctrl+b", "shape", "Shape", tooltip="Draw the words as points, with the triangles as faces"),
        Binding("f,ctrl+f", "full_complex", "Full complex", tooltip="Draw the whole text's complex"),
        Binding("f,ctrl+f", "one_sentence", "One sentence", tooltip="Draw only the sentence under the cursor"),
        Binding(
            "space", "switch", "Switch off/on", tooltip="Take the selected piece away from the model, or put it back"
        ),
        Binding("u", "restore", "All on", tooltip="Switch every piece on again"),
        Binding("s", "sort", "Sort", show=False, tooltip="List the pieces by effect, attention or position"),
    ]

    def __init__(
        self, state: InspectState, text_input: TextInput, panes: PaneLayout, redraw: Callable[[], None]
    ) -> None:
        super().__init__()
        self.state, self.text_input, self.panes, self._redraw = state, text_input, panes, redraw

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("switch", "restore"):
            wanted = self.state.off if action == "restore" else self.state.selected
            return bool(wanted) and self.panes.view is not self.panes.transformer
        if action in ("layers", "two_views"):
            return self.panes.next_view is (self.panes.messages if action == "layers" else self.panes.two_views)
        if action == "page_messages":
            return self.panes.view is self.panes.messages
        if action == "layer":
            traced = self.state.traced
            return self.panes.view is self.panes.messages and bool(traced and len(traced[1].updates) > 1)
        if action in ("arcs", "shape"):
            return self.state.arcs == (action == "shape") and self.panes.complex in self.panes.tab_order
        if action in ("full_complex", "one_sentence"):
            applies = self.state.whole == (action == "one_sentence")
            return applies and bool(self.state.sentences) and self.panes.complex in self.panes.tab_order
        return self.state.first is not None or action != "sort"

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        state, panes = self.state, self.panes
        if state.pending_redraw:
            state.ask_models()
        if isinstance(event.widget, TextInput):
            state.selected, state.position = None, self.text_input.position
        else:
            state.mid_word = False
            self.text_input.remember()
        if state.selected is None and event.widget is panes.complex and state.shape.shape.words:
            under_cursor = state.shape.word_before(state.position + 1) if state.sentences else None
            state.select(state.receiver if panes.view is panes.messages else under_cursor or (0,))
        elif state.selected is None and event.widget is panes.messages and state.traced:
            state.select(state.receiver)
        elif state.selected is None and event.widget is panes.effects and panes.effects.content.keys:
            state.select(panes.effects.content.keys[0])
        self._show()

    def on_select(self, message: Select) -> None:
        if self.state.pending_redraw:  # It was picked from a pane that still shows the text before this one.
            return
        self.state.select(message.simplex)
        self.panes.messages.scroll_home(animate=False)
        self._show()
        if message.switch:
            self.action_switch()

    def on_go_to_sentence(self, message: GoToSentence) -> None:
        self.go_to(message.sentence)

    def go_to(self, sentence: Sentence) -> None:
        """Of a long text, draw this sentence's complex."""
        state = self.state
        if state.sentences and (start := state.shape.shape.text.find(sentence.text)) >= 0:
            state.position, state.selected = start + len(sentence.text) // 2, None
            self.text_input.move_to(state.position)
            self._redraw()
            self.call_after_refresh(self.panes.complex.follow, state.excerpt.to_whole((0,)))

    def on_step_sentence(self, message: StepSentence) -> None:
        state, number = self.state, self.state.sentence + message.step
        if 0 <= number < len(state.sentences):
            state.position = state.sentences.spans[number][0]
            words = state.excerpt.shape.by_dimension[0]
            state.selected = state.excerpt.to_whole(words[-1 if message.to_last_word else 0])
            self._show()

    def action_full_complex(self) -> None:
        self.state.whole = not self.state.whole
        self.state.select(self.state.selected)
        self._show()

    action_one_sentence = action_full_complex

    def action_arcs(self) -> None:
        self.state.arcs = not self.state.arcs
        self._show()

    action_shape = action_arcs

    def _show(self) -> None:
        if self.state.sentences.at(self.text_input.position) != self.state.sentence:
            self.text_input.move_to(self.state.position)
        self._redraw()
        self.panes.effects.follow()
        if self.state.selected:
            self.panes.complex.follow(self.state.selected)

    async def action_layers(self) -> None:
        """The key for the next view, under that view's name and early enough in the footer to be seen."""
        await self.run_action("screen.next_view")

    action_two_views = action_layers

    def action_page_messages(self, step: int) -> None:
        """From the shape, which keeps the key only where it scrolls itself."""
        messages = self.panes.messages
        messages.scroll_relative(y=step * max(messages.size.height - 2, 1), animate=False)

    def action_layer(self, step: int) -> None:
        if traced := self.state.traced:
            self.state.layer = max(traced[2] + step, 0)
            self._redraw()

    def action_sort(self) -> None:
        orders = get_args(Order)
        self.state.order = orders[(orders.index(self.state.order) + 1) % len(orders)]
        self._show()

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
            self._show()

    def action_restore(self) -> None:
        self.state.off = ()
        self.state.rebuild_complex()
        self.state.ask_models()
        self._show()
