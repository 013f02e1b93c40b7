"""Everything that can be said of one text, for any model."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.inference.advice import encoder_advice
from topotext.engine.inference.effects import MOST_CHARACTERS, edge_kind_effects, measure_effects
from topotext.engine.inference.joined_explanation import join_explanations
from topotext.engine.inference.nearest import NearestTexts
from topotext.engine.inference.predictor import Predictor
from topotext.engine.inference.protocol import (
    HasEdgeKinds,
    HasMatches,
    HasTokenAttention,
    HasTwoViews,
    PassesMessages,
    UsesComplex,
    UsesEncoder,
)
from topotext.engine.inference.two_views import ViewComparison
from topotext.engine.limits import check_text_length
from topotext.engine.mail.parts import MESSAGE_WEIGHT, Part, line_parts, parts_of
from topotext.engine.records.complexes import ComplexRule
from topotext.engine.records.explanations import Explanation
from topotext.engine.records.questions import Question
from topotext.engine.records.tickets import Line, Ticket
from topotext.engine.runs.folder import Run
from topotext.engine.topology.complex import build_complex
from topotext.engine.topology.tokens import clean_text, without_words

_OUTWEIGHED = "The sender's own words say little of any label, so other lines count for more."


class Explainer:
    def __init__(self, predictor: Predictor, run: Run) -> None:
        self.predictor = predictor
        self.run = run

    @classmethod
    def load(cls, run: Run, device: str = "auto") -> Self:
        return cls(Predictor.load(run, device), run)

    @cached_property
    def rule(self) -> ComplexRule:
        return self.run.settings().complex_rule

    @cached_property
    def _nearest(self) -> NearestTexts:
        return NearestTexts(self.run, self.predictor.index, self.predictor.preparation)

    @cached_property
    def _views(self) -> ViewComparison | None:
        model = self.predictor.model
        return ViewComparison(model, self.run, self.predictor.preparation) if isinstance(model, HasTwoViews) else None

    def explain(self, question: Question, effects: bool = True) -> Explanation:
        model, labels = self.predictor.model, self.predictor.task.labels
        check_text_length(question.text)
        if question.label is not None and question.label not in labels:
            raise InputError(
                "Unknown label", f"The run has no label {question.label!r}.", f"It has {', '.join(labels)}."
            )
        shape_off = [piece for piece in question.off if len(piece.words) > 1]
        ticket, parts = self._prepared(question)
        if not parts:
            return Explanation(ticket.text, [], [], [], prediction=self.predictor.classify([""])[0], off=question.off)

        has_complex, pooling = isinstance(model, UsesComplex), self.predictor.pooling
        output, shares = (
            pooling.predict_without(parts, [shape_off]) if shape_off and has_complex else pooling.predict([parts])
        )
        weights, left_out = shares.tolist(), shape_off if has_complex else ()
        heaviest = parts[weights.index(max(weights))]
        text = clean_text(heaviest.text)
        explanations = [model.explain(clean_text(part.text), left_out) for part in parts]
        if not any(line.aside for line in ticket.lines):
            explanation = _in_whole(explanations[0], ticket.text)
        else:
            whole = build_complex(ticket.text.encode(errors="replace").decode(), self.rule, left_out)
            explanation = join_explanations(whole, parts, explanations, weights)
        explanation.off = question.off
        explanation.set_aside = [
            line
            for line, (weight, _) in zip(ticket.lines, line_parts(ticket), strict=True)
            if line.aside and line.text.strip() and weight != heaviest.weight
        ]
        if heaviest.weight < MESSAGE_WEIGHT:
            explanation.notices.append(_OUTWEIGHED)
        asked = without_words(question.text, words_off) if (words_off := _words_off(question)) else question.text
        [explanation.prediction] = self.predictor.predictions([asked], output)
        explanation.explained_label = question.label or labels[int(output.probabilities[0].argmax())]
        for name, probabilities in output.branches.items():
            calibrated = self.predictor.policy.calibrate(probabilities)[0]
            explanation.branches[name] = dict(zip(labels, calibrated.tolist(), strict=True))
        explanation.nearest = self._nearest.to(output.vectors[0])
        if question.token_attention and isinstance(model, HasTokenAttention):
            explanation.token_attention = model.token_attention(text)
        if question.layers:
            explanation.layers = model.layers(text, left_out) if isinstance(model, PassesMessages) else None
            explanation.views = self._views.of(text, left_out) if self._views else None
        if output.truncated[0]:
            explanation.notices.append("The model reads only the start of this text.")
        if output.unknown[0]:
            explanation.notices.append("The model knows none of these words.")
        elif isinstance(model, UsesEncoder) and encoder_advice(model.encoder, [text]):
            explanation.notices.append("The encoder has no subwords for much of this text; is it in another language?")
        if shape_off and not has_complex:
            explanation.notices.append("This model does not read the complex, so edges and triangles change nothing.")
        if effects:
            self.add_effects(question, explanation)
        return explanation

    def add_effects(
        self,
        question: Question,
        explanation: Explanation,
        abandon: Callable[[], bool] = lambda: False,
        characters: int = MOST_CHARACTERS,
    ) -> bool:
        """Fill in the effects and matches, and say whether that finished before `abandon` was true.

        `characters` bounds the time: it is how much text the effects may read again, and the matches too.
        """
        model, parts = self.predictor.model, self._prepared(question)[1]
        if not measure_effects(self.predictor, explanation, parts, abandon, characters) or abandon():
            return False
        if (label := explanation.explained_label) is None or not isinstance(model, HasMatches | HasEdgeKinds):
            return True
        text = clean_text(parts[self.predictor.pooling.predict([parts])[1].argmax()].text)
        if isinstance(model, HasMatches):
            labelled = self._nearest.for_and_against(model.embed([text])[0], label, characters)
            model.add_matches(explanation, text, labelled)
        if isinstance(model, HasEdgeKinds) and explanation.corpus:
            explanation.corpus = replace(
                explanation.corpus, effects=edge_kind_effects(self.predictor, model, text, label)
            )
        return True

    def given_text(self, text: str) -> str:
        """The text whose complex `explain` gives. HTML has become text."""
        return self._prepared(Question(text))[0].text

    def _prepared(self, question: Question) -> tuple[Ticket, list[Part]]:
        """Without the words that are switched off, which changes no line's kind. A blank text has no parts."""
        ticket, words = self.predictor.preparation.ticket(question.text), _words_off(question)
        if not any(line.aside for line in ticket.lines):
            ticket = Ticket([Line(ticket.text if "<" in question.text else question.text)])
        if words:
            ticket = replace(ticket, lines=[Line(without_words(line.text, words), line.aside) for line in ticket.lines])
        return ticket, parts_of(ticket)


def _words_off(question: Question) -> set[str]:
    return {piece.words[0] for piece in question.off if len(piece.words) == 1}


def _in_whole(explanation: Explanation, shown: str) -> Explanation:
    """The model reads the text without its outer spaces, but spans are into the text as it was given."""
    explanation.text, shift = shown, len(shown) - len(shown.lstrip())
    for word in explanation.words:
        word.spans = tuple((start + shift, end + shift) for start, end in word.spans)
    explanation.sentences = [
        replace(each, span=(each.span[0] + shift, each.span[1] + shift)) for each in explanation.sentences
    ]
    return explanation
