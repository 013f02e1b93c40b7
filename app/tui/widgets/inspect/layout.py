"""The panes of the Inspect screen, and which of them are in view."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Grid, Vertical

from topotext.app.drawing.attention import has_attention_to_show
from topotext.app.tui.widgets.inspect.answer_panes import EffectsPane, NearestPane, PredictionPane
from topotext.app.tui.widgets.inspect.attention_pane import AttentionPane
from topotext.app.tui.widgets.inspect.complex_pane import ComplexPane
from topotext.app.tui.widgets.inspect.model_panes import CorpusPane, TransformerPane
from topotext.app.tui.widgets.inspect.pane import Pane
from topotext.app.tui.widgets.inspect.state import InspectState

_ROWS_FOR_ALL = 10
"""With fewer left under the top pane, the nearest texts take turns with the prediction and its reasons."""

_FEWEST_FOR_ANSWERS = 5
_ROWS_AROUND = 5
"""The tabs, the footer and three lines of text."""


class PaneLayout(Vertical):
    """Zoomed, or on a small terminal, it shows one pane at a time."""

    def __init__(self, state: InspectState) -> None:
        super().__init__()
        self.state = state
        self.complex, self.corpus = ComplexPane(state), CorpusPane(state)
        self.attention, self.transformer = AttentionPane(state), TransformerPane(state)
        self.prediction, self.effects, self.nearest = (
            PredictionPane(state),
            EffectsPane(state),
            NearestPane(state),
        )
        self.view: Pane = self.complex
        """The pane at the top."""
        self.active: Pane = self.complex
        """The pane that last had the focus."""
        self.zoomed = False
        self.has_corpus = False

    def compose(self) -> ComposeResult:
        yield from (self.attention, self.complex, self.corpus, self.transformer)
        yield Grid(self.prediction, self.effects, self.nearest, id="answers")

    @property
    def tab_order(self) -> list[Pane]:
        """Those of the current view, in order, whether or not there is room for them all."""
        if self.view is self.transformer:
            return [self.transformer]
        if self.state.first is None:
            return [self.complex, self.prediction]
        both = self.has_corpus and self.screen.has_class("-tall")
        above: list[Pane] = [self.attention] * has_attention_to_show(self.state.explanation)
        above += [self.complex, self.corpus] if both else [self.view]
        return [*above, self.prediction, self.effects, self.nearest]

    def next_view(self) -> None:
        both = self.screen.has_class("-tall") and not self.zoomed
        views = [self.complex, *[self.corpus] * (self.has_corpus and not both), self.transformer]
        self.switch_to(views[(views.index(self.view) + 1) % len(views)] if self.view in views else self.transformer)

    def switch_to(self, view: Pane) -> None:
        self.view = self.active = view
        self.state.token_attention |= view is self.transformer

    def redraw(self) -> None:
        explanation = self.state.explanation
        if explanation and explanation.words and (explanation.corpus is not None) != self.has_corpus:
            self.has_corpus = not self.has_corpus
            if self.view is not self.transformer and not self.view.has_focus:
                self.switch_to(self.corpus if self.has_corpus else self.complex)
        if self.view is self.corpus and not (self.has_corpus and self.state.first):
            self.switch_to(self.complex)
        panes = self.tab_order
        if self.active not in panes:
            self.active = self.view
        whole = self.state.whole and self.state.sentences and self.active is self.complex
        if self.zoomed or whole or self.screen.has_class("-short") or self.screen.has_class("-narrow", "-medium"):
            panes = [self.active]
        elif self.attention in panes and self._attention_waits():
            panes.remove(self.complex if self.active is self.attention else self.attention)
        self.complex.rows = self._rows_for_shape(panes)
        self.complex.redraw()  # First, since its height decides what else fits.
        if len(panes) > 1 and self.nearest in panes and self._rows_for_answers(panes) < _ROWS_FOR_ALL:
            lower = [self.nearest] if self.active is self.nearest else [self.prediction, self.effects]
            panes = [*panes[:-3], *lower]
        self.attention.styles.height = self.attention.rows_wanted() + 2
        self.screen.set_class(self.attention in panes, "-with-attention")
        self.set_class(self.nearest not in panes, "-no-nearest")
        self.set_class(self.prediction not in panes, "-no-prediction")
        self.set_class(len(panes) == 1, "-alone")
        self.set_class(self.state.first is None, "-no-run")
        self.set_class(self.corpus in panes and self.complex in panes, "-with-corpus")
        self.query_one("#answers").display = not {self.prediction, self.effects, self.nearest}.isdisjoint(panes)
        for pane in self.query(Pane):
            appearing, pane.display = not pane.display, pane in panes
            if appearing or pane is not self.complex:
                pane.redraw()

    def _attention_waits(self) -> bool:
        """On a small screen, a short text's sentences take turns with its shape."""
        state = self.state
        is_plain = not (state.sentences or (state.explanation and state.explanation.set_aside))
        return is_plain and not state.arcs and self.view is self.complex and not self.screen.has_class("-tall")

    def _rows_for_shape(self, panes: list[Pane]) -> int:
        """It keeps its size while the text above it wraps, or its words would have to move."""
        screen = self.screen
        if screen.has_class("-short"):
            return max(self.size.height - 3, 1)
        rows = min(self.size.height, screen.size.height - _ROWS_AROUND - screen.has_class("-tall")) - 4
        if len(panes) == 1 or self.state.first is None:
            return max(rows - 3 * (len(panes) > 1), 1)
        if self.attention in panes:
            rows -= self.attention.rows_wanted() + 1
        share = 0.2 if self.corpus in panes else 0.33 if self.attention in panes else 0.42
        return max(min(rows - _FEWEST_FOR_ANSWERS, round(share * screen.size.height)), 3)

    def _rows_for_answers(self, panes: list[Pane]) -> int:
        diagram = self.complex.diagram
        wanted = self.size.height if self.corpus in panes else (diagram.height if diagram else 0) + 4
        above = self.attention.rows_wanted() + 2 if self.attention in panes else 0
        return self.size.height - above - min(wanted, int(self.size.height * 0.6))

    def on_resize(self) -> None:
        self.redraw()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Pane):
            self.active = event.widget
