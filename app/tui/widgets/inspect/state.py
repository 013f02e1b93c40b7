"""What is being asked on the Inspect screen, and what is known of it. The screen changes it; the panes read it."""

from textual.timer import Timer

from topotext.app.drawing.layers import most_attended_word
from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.records.explanations import Explanation
from topotext.engine.records.layers import Layers
from topotext.engine.records.questions import Question
from topotext.engine.topology.ablation import AblatedComplex, Attributions, Order
from topotext.engine.topology.neighbourhood import Simplex
from topotext.engine.topology.sentences import Excerpt, Sentences
from topotext.engine.workers.inspector_client import InspectorClient


class InspectState:
    def __init__(self) -> None:
        self.text = ""
        self.off: tuple[Piece, ...] = ()
        self.label: str | None = None
        """The label to explain, or None for the predicted one."""
        self.pinned: Question | None = None
        self.token_attention = self.layers = False
        """Whether to ask for these too."""
        self.selected: Simplex | None = None
        self.layer = 0
        """The one whose messages are shown, from zero."""
        self.order: Order = "effect"
        self.first: InspectorClient | None = None
        self.second: InspectorClient | None = None
        self.open_error = ""
        """Why the current run could not be opened, if it could not."""
        self.shape = AblatedComplex("", ComplexRule())
        self.attributions = Attributions({}, {}, {})
        self.sentences = Sentences(self.shape)
        self.position = 0
        """An offset in the text. Of a long text, the sentence there is drawn."""
        self.whole = False
        """Whether a long text's whole complex is drawn instead."""
        self.arcs = False
        """Whether the complex is drawn as arcs over its words, and not as a shape."""
        self.mid_word = False
        """Whether the last key left a word that may not be finished."""
        self.pending_redraw: Timer | None = None
        """Set after a keystroke, while the panes below the complex still show the text before it."""
        self._excerpt = Excerpt(self.shape)

    @property
    def sentence(self) -> int:
        return self.sentences.at(self.position)

    @property
    def excerpt(self) -> Excerpt:
        """The part of the complex that is drawn."""
        span = self.sentences.spans[self.sentence] if self.sentences and not self.whole else None
        if self._excerpt.whole is not self.shape or self._excerpt.span != span:
            self._excerpt = Excerpt(self.shape, span)
        return self._excerpt

    @property
    def explanation(self) -> Explanation | None:
        return self.first.explanation if self.first else None

    @property
    def receiver(self) -> Simplex:
        """The piece whose messages are shown."""
        return self.selected or most_attended_word(self.attributions.attention)

    @property
    def traced(self) -> tuple[AblatedComplex, Layers, int, Simplex] | None:
        """What it takes to draw those messages, once the model has sent them."""
        layers = self.explanation and self.explanation.layers
        if not layers or not self.shape.shape.words:
            return None
        return self.shape, layers, min(self.layer, len(layers.updates) - 1), self.receiver

    @property
    def explained_label(self) -> str | None:
        return self.label or (self.explanation.explained_label if self.explanation else None)

    @property
    def clients(self) -> list[InspectorClient]:
        return [client for client in (self.first, self.second) if client]

    def rebuild_complex(self) -> None:
        """Follow a change of text, run or pieces switched off. A piece that the text has lost is forgotten."""
        selected = self.selected and self.shape.piece(self.selected)
        self.shape = AblatedComplex(self.text, self.first.rule if self.first else ComplexRule(), self.off)
        self.sentences = Sentences(self.shape)
        self.off = tuple(dict.fromkeys(self.shape.off.values()))
        found = self.shape.find(selected) if selected else []
        self.selected = self.selected if self.selected in found else next(iter(found), None)

    def select(self, simplex: Simplex | None) -> None:
        """Of a long text, go to a sentence that has the simplex, unless the current one has it."""
        self.selected = simplex
        if (
            simplex
            and self.sentences
            and not Excerpt(self.shape, self.sentences.spans[self.sentence]).from_whole(simplex)
        ):
            self.position = self.sentences.spans[self.sentences.holding(simplex)][0]

    def toggle(self, simplex: Simplex) -> None:
        piece = self.shape.off.get(simplex) or self.shape.piece(simplex)
        self.off = tuple(other for other in self.off if other != piece) if piece in self.off else (*self.off, piece)
        self.rebuild_complex()

    def ask_models(self) -> None:
        """Send the current question to each run, and read what the first has answered so far."""
        asked = Question(self.text, self.label, self.off, self.token_attention, layers=self.layers)
        question = asked if self.text.strip() else None
        reference = self.pinned or (Question(self.text) if self.off else None)
        if self.first:
            self.first.ask(question, reference)
        if self.second:
            label = self.explained_label if self.explained_label in self.second.labels else None
            self.second.ask(question and Question(self.text, label, self.off), reference)
        self.attributions = self.attributions_of(self.first)

    def attributions_of(self, client: InspectorClient | None) -> Attributions:
        """Attention and matches may be keystrokes old, but an effect shows only on the text it was measured on."""
        explanation = client.explanation if client else None
        attention, effects, matches = self.shape.attributions(explanation)
        if client and not client.has_effects:
            matches = self.shape.attributions(client.last_complete).matches
        holds = client and client.answered and explanation and explanation.explained_label == self.explained_label
        return Attributions(attention, effects if holds else {}, matches)

    def waiting(self) -> str | None:
        """Why there is no answer to show, if there is none."""
        if self.first is None:
            return self.open_error or "No run yet. F3 opens Train; the complex needs no model."
        if self.first.error:
            return f"{self.first.error.title}. {self.first.error.cause} {self.first.error.advice}"
        if not self.first.ready:
            return "Loading the model…" if self.first.run.has_weights else "Waiting for the run's first weights…"
        if not self.text.strip():
            return "Ready for a text."
        return None if self.explanation else "Predicting…"
