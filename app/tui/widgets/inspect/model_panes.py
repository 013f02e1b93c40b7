"""The views that only some models have: the transformer's own attention, and the corpus graph."""

from rich.text import Text
from textual.binding import Binding

from topotext.app.drawing.canvas import Canvas
from topotext.app.drawing.corpus import corpus_legend, corpus_title, draw_corpus
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.drawing.text import cut
from topotext.app.drawing.token_attention import (
    AttentionCursor,
    attention_title,
    describe_attention,
    draw_token_attention,
)
from topotext.app.tui.widgets.inspect.pane import Pane
from topotext.engine.records.explanations import TokenAttention

_NO_TEXT = (
    "Type a text above. This run links it to words and a topic in a graph of its corpus, and those links are drawn "
    "here, hop by hop. Ctrl+n tries an example."
)


class TransformerPane(Pane):
    BINDINGS = [
        Binding("right", "shift(0, 0, 0, 1)", "Tokens", key_display="←→↑↓", tooltip="↑↓ from which token, ←→ to which"),
        Binding("left", "shift(0, 0, 0, -1)", show=False),
        Binding("down", "shift(0, 0, 1, 0)", show=False),
        Binding("up", "shift(0, 0, -1, 0)", show=False),
        Binding("right_square_bracket,pagedown", "shift(1, 0, 0, 0)", "Layer", key_display="[ ]"),
        Binding("left_square_bracket,pageup", "shift(-1, 0, 0, 0)", show=False),
        Binding("full_stop", "shift(0, 1, 0, 0)", "Head", key_display=", .", tooltip="Before the first is their mean"),
        Binding("comma", "shift(0, -1, 0, 0)", show=False),
        Binding("enter", "screen.edit", show=False),
    ]
    position: AttentionCursor | None = None
    _canvas: Canvas | None = None

    def draw(self, width: int) -> PaneContent:
        first, explanation = self.state.first, self.state.explanation
        attention = explanation and explanation.token_attention
        if not attention:
            self.set_titles("Transformer")
            lacking = "This run has no transformer attention to show." if first and first.answered else "Predicting…"
            return self.say(self.state.waiting() or lacking, width)
        cursor, height = self._cursor(attention), max(self.size.height - 1, 1)
        self.set_titles(
            attention_title(attention, cursor), "each row attends to the columns · attention is not evidence"
        )
        self._canvas = draw_token_attention(attention, cursor, width, height, self.app.palette)
        return PaneContent(
            (), range(height), self._canvas.line, [cut(Text(describe_attention(attention, cursor)), width)]
        )

    def _cursor(self, attention: TokenAttention) -> AttentionCursor:
        return self.position.within(attention) if self.position else AttentionCursor().at_start(attention)

    def action_shift(self, layers: int, heads: int, sources: int, targets: int) -> None:
        if attention := self.state.explanation and self.state.explanation.token_attention:
            layer, head, source, target = self._cursor(attention)
            self.position = AttentionCursor(layer + layers, head + heads, source + sources, target + targets).within(
                attention
            )
            self.redraw()

    def clicked(self, x: int, row: int, twice: bool) -> None:
        if self._canvas and (cursor := self._canvas.owner(x, row)):
            self.position = cursor
            self.redraw()


class CorpusPane(Pane):
    def draw(self, width: int) -> PaneContent:
        explanation = self.state.explanation
        if not explanation or not (view := explanation.corpus):
            self.set_titles("Corpus graph")
            return self.say((self.state.waiting() or "") if self.state.text.strip() else _NO_TEXT, width)
        self.set_titles(corpus_title(view), corpus_legend(view, explanation.explained_label))
        return draw_corpus(view, width, self.app.palette)
