"""The panes of the Inspect screen, and which of them are in view."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Grid, Vertical

from topotext.app.drawing.attention import has_attention_to_show
from topotext.app.tui.widgets.inspect.answer_panes import EffectsPane, NearestPane, PredictionPane
from topotext.app.tui.widgets.inspect.attention_pane import AttentionPane
from topotext.app.tui.widgets.inspect.complex_pane import ComplexPane
from topotext.app.tui.widgets.inspect.layer_panes import LayersPane, TwoViewsPane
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
        self.messages, self.two_views = LayersPane(state), TwoViewsPane(state)
        self.prediction, self.effects, self.nearest = (
            PredictionPane(state),
            EffectsPane(state),
            NearestPane(state),
        )
        self.view: Pane = self.complex
        """The pane that the view is named for."""
        self.active: Pane = self.complex
        """The pane that last had the focus."""
        self.zoomed = False
        self._first_view: Pane = self.view

    def compose(self) -> ComposeResult:
        yield from (self.attention, self.complex, self.corpus, self.transformer)
        yield Container(self.messages, self.two_views, id="inside")
        yield Grid(self.prediction, self.effects, self.nearest, id="answers")

    @property
    def _inside(self) -> list[Pane]:
        """The run's panes on the inside of its network. On a wide screen they share one view."""
        if self.state.first is None:
            return []
        settings = self.state.first.settings
        return [*[self.messages] * settings.passes_messages, *[self.two_views] * settings.has_two_views]

    @property
    def _views(self) -> list[Pane]:
        """The run's views. A corpus model's graph comes before the complex, which it never reads."""
        has_corpus = bool(self.state.first and self.state.first.settings.has_corpus_graph)
        inside = self._inside[:1] if self.screen.has_class("-wide") else self._inside
        return [*[self.corpus] * has_corpus, self.complex, *inside, self.transformer]

    @property
    def shows_inside(self) -> bool:
        return self.view in (self.messages, self.two_views)

    @property
    def tab_order(self) -> list[Pane]:
        """Those of the current view, in order, whether or not there is room for them all."""
        if self.view is self.transformer:
            return [self.transformer]
        if self.state.first is None:
            return [self.complex, self.prediction]
        if self.shows_inside:
            return [self.complex, *(self._inside if self.screen.has_class("-wide") else [self.view])]
        above: list[Pane] = [self.attention] * has_attention_to_show(self.state.explanation)
        return [*above, self.view, self.prediction, self.effects, self.nearest]

    @property
    def next_view(self) -> Pane:
        views = self._views
        return views[(views.index(self.view) + 1) % len(views)] if self.view in views else views[0]

    def switch_to(self, view: Pane) -> None:
        self.view = self.active = view
        self.state.token_attention |= view is self.transformer
        self.state.layers |= self.shows_inside

    def redraw(self) -> None:
        views = self._views
        if self.view not in views and self.view in self._inside:
            self.switch_to(self._inside[0])
        elif self.view not in views or (views[0] is not self._first_view and self.view is self._first_view):
            self.switch_to(views[0])
        self._first_view = views[0]
        panes = self.tab_order
        if self.active not in panes:
            self.active = self.view
        whole = self.state.whole and self.state.sentences and self.active is self.complex
        if self.zoomed or whole or self.screen.has_class("-short") or self.screen.has_class("-narrow", "-medium"):
            panes = [self.active]
        elif self.attention in panes and self._attention_waits():
            panes.remove(self.complex if self.active is self.attention else self.attention)
        self.complex.rows, self.complex.above_messages = self._rows_for_shape(panes), self.view is self.messages
        self.complex.captioned = not self.shows_inside or len(panes) == 1 or self.screen.has_class("-tall")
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
        self.query_one("#inside").display = self.messages in panes or self.two_views in panes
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
        share = 0.33 if self.attention in panes else 0.42
        return max(min(rows - _FEWEST_FOR_ANSWERS, round(share * screen.size.height)), 3)

    def _rows_for_answers(self, panes: list[Pane]) -> int:
        diagram = self.complex.diagram
        # A pane that comes into view has no width yet, so it has not been drawn.
        drawn = diagram.height if diagram else self.complex.rows * bool(self.state.shape.shape.words)
        wanted = self.size.height if self.corpus in panes else drawn + 4
        above = self.attention.rows_wanted() + 2 if self.attention in panes else 0
        return self.size.height - above - min(wanted, int(self.size.height * 0.6))

    def on_resize(self) -> None:
        self.redraw()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Pane):
            self.active = event.widget
