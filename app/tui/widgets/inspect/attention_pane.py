"""A text's sentences, each with its share of the attention."""

from topotext.app.drawing.attention import aside_footer, leading_sentences, sentence_lines, sentences_title
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.tui.widgets.inspect.messages import GoToSentence
from topotext.app.tui.widgets.inspect.pane import ListPane


class AttentionPane(ListPane):
    """It lists the sentences with most attention, and all of them once it has the focus."""

    def rows_wanted(self) -> int:
        sentences = len(self.state.explanation.sentences) if self.state.explanation else 0
        return max(1, min(sentences, 4 if self.screen.has_class("-tall") else 3))

    def draw(self, width: int) -> PaneContent:
        explanation = self.state.explanation
        if explanation is None or not explanation.sentences:
            return self.say(self.state.waiting() or "", width)
        room = max(self.size.height, self.rows_wanted())
        shown = explanation.sentences if self.has_focus else leading_sentences(explanation, room)
        self.set_titles(sentences_title(explanation, len(shown)), aside_footer(explanation))
        top = max(range(len(shown)), key=lambda row: shown[row].attention)
        self.cursor = min(top if self.cursor is None else self.cursor, len(shown) - 1) if self.has_focus else None
        palette = self.app.palette
        return PaneContent((), shown, lambda row: sentence_lines(explanation, shown[row], width, palette)[0])

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.redraw()
        row = self.cursor or 0
        self.call_after_refresh(self.reveal, range(row, row + 1))

    def choose(self, row: int) -> None:
        self.post_message(GoToSentence(self.content.keys[row]))
