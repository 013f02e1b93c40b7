"""The top of the Inspect screen: the text, the answer in a word, and the pinned text."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from topotext.app.drawing.difference import draw_difference
from topotext.app.drawing.figures import percent
from topotext.app.drawing.marked_text import mark_effects
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.prediction import answer_in_words
from topotext.app.drawing.text import cut
from topotext.app.tui.widgets.inspect.state import InspectState
from topotext.app.tui.widgets.inspect.text_input import TextInput
from topotext.app.tui.widgets.line import Line
from topotext.engine.records.predictions import Prediction


class InputBar(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.text_input, self._answer, self._pinned = TextInput(), Line(id="answer"), Line(id="pinned")
        self._answer_width = 0

    def compose(self) -> ComposeResult:
        yield Horizontal(Static("❯", id="prompt"), self.text_input, self._answer)
        yield self._pinned

    def show(self, state: InspectState, palette: Palette) -> None:
        first = state.first
        self.mark_text(state, palette)
        self.show_answer(state, palette)
        pinned = Text()
        if state.pinned:
            before = _answer(first.before if first else None, palette, self.screen.size.width // 2)
            pinned = Text.assemble(("⚑ pinned ", palette.accent), before, "  " * bool(before))
            pinned += draw_difference(state.pinned.text, state.text, palette)
        self._pinned.show(pinned)

    def show_answer(self, state: InspectState, palette: Palette) -> None:
        """Its room only grows, so that the text does not wrap afresh with each answer. A long text leaves it none."""
        room = max(self.screen.size.width * 3 // 8, 12)
        answer = _answer(state.first.prediction if state.first and not state.sentences else None, palette, room)
        self._answer_width = min(max(self._answer_width, answer.cell_len), room) if answer else 0
        answer.pad_left(self._answer_width - answer.cell_len)
        self._answer.show(answer)

    def mark_text(self, state: InspectState, palette: Palette) -> None:
        effects = state.attributions.effects if state.sentences else {}
        is_marked = state.sentences or state.shape.shape.text != state.text
        self.text_input.mark(mark_effects(state.excerpt, effects, state.selected, palette) if is_marked else None)


def _answer(prediction: Prediction | None, palette: Palette, room: int) -> Text:
    """A long label is cut, and never its confidence."""
    if prediction is None:
        return Text()
    colour = palette.warning if prediction.abstained else palette.primary
    confidence = "" if prediction.reason == "blank" else f" {percent(prediction.confidence, 0)}"
    words = cut(Text(answer_in_words(prediction), f"bold {colour}"), max(room - len(confidence), 1))
    return Text.assemble(words, (confidence, colour))
