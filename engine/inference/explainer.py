"""Everything that can be said of one text, for any model."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.inference.advice import encoder_advice
from topotext.engine.inference.effects import MOST_CHARACTERS, measure_effects
from topotext.engine.inference.nearest import NearestTexts
from topotext.engine.inference.predictor import Predictor
from topotext.engine.inference.protocol import HasMatches, HasTokenAttention, UsesComplex, UsesEncoder
from topotext.engine.limits import check_text_length
from topotext.engine.records.explanations import Explanation
from topotext.engine.records.questions import Question
from topotext.engine.runs.folder import Run
from topotext.engine.topology.tokens import clean_text, without_words


class Explainer:
    def __init__(self, predictor: Predictor, run: Run) -> None:
        self.predictor = predictor
        self.run = run

    @classmethod
    def load(cls, run: Run, device: str = "auto") -> Self:
        return cls(Predictor.load(run, device), run)

    @cached_property
    def _nearest(self) -> NearestTexts:
        return NearestTexts(self.run, self.predictor.index, self.predictor.preparation)

    def explain(self, question: Question, effects: bool = True, characters: int = MOST_CHARACTERS) -> Explanation:
        """`characters` bounds the time: it is how much text the effects may read again, and the matches too."""
        model, labels = self.predictor.model, self.predictor.task.labels
        check_text_length(question.text)
        if question.label is not None and question.label not in labels:
            raise InputError(
                "Unknown label", f"The run has no label {question.label!r}.", f"It has {', '.join(labels)}."
            )
        words_off = {piece.words[0] for piece in question.off if len(piece.words) == 1}
        shape_off = [piece for piece in question.off if len(piece.words) > 1]
        asked, shown = question.text, self.predictor.preparation.apply(question.text)
        if words_off:
            asked, shown = without_words(asked, words_off), without_words(shown, words_off)
        text = clean_text(shown)
        if not text:
            return Explanation(shown, [], [], [], prediction=self.predictor.classify([shown])[0], off=question.off)

        has_complex = isinstance(model, UsesComplex)
        output = (
            model.predict_without(text, [shape_off])
            if shape_off and isinstance(model, UsesComplex)
            else model.predict([text])
        )
        explanation = model.explain(text, shape_off if has_complex else ())
        _shift_spans(explanation, shown)
        explanation.off = question.off
        explanation.set_aside = [
            line for line in self.predictor.preparation.ticket(question.text).lines if line.aside and line.text.strip()
        ]
        [explanation.prediction] = self.predictor.predictions([asked], output)
        explanation.explained_label = question.label or labels[int(output.probabilities[0].argmax())]
        for name, probabilities in output.branches.items():
            calibrated = self.predictor.policy.calibrate(probabilities)[0]
            explanation.branches[name] = dict(zip(labels, calibrated.tolist(), strict=True))
        explanation.nearest = self._nearest.to(output.vectors[0])
        if question.token_attention and isinstance(model, HasTokenAttention):
            explanation.token_attention = model.token_attention(text)
        if output.truncated[0]:
            explanation.notices.append("The model reads only the start of this text.")
        if output.unknown[0]:
            explanation.notices.append("The model knows none of these words.")
        elif isinstance(model, UsesEncoder) and encoder_advice(model.encoder, [text]):
            explanation.notices.append("The encoder has no subwords for much of this text; is it in another language?")
        if shape_off and not has_complex:
            explanation.notices.append("This model does not read the complex, so edges and triangles change nothing.")
        if effects:
            self.add_effects(explanation, characters=characters)
        return explanation

    def add_effects(
        self, explanation: Explanation, abandon: Callable[[], bool] = lambda: False, characters: int = MOST_CHARACTERS
    ) -> bool:
        """Fill in the effects and matches, and say whether that finished before `abandon` was true."""
        if not measure_effects(self.predictor, explanation, abandon, characters) or abandon():
            return False
        model, text = self.predictor.model, clean_text(explanation.text)
        if isinstance(model, HasMatches) and explanation.explained_label is not None:
            labelled = self._nearest.for_and_against(model.embed([text])[0], explanation.explained_label, characters)
            model.add_matches(explanation, text, labelled)
        return True


def _shift_spans(explanation: Explanation, shown: str) -> None:
    """The model reads the text without its outer spaces, but spans are into the text as it was given."""
    explanation.text, shift = shown, len(shown) - len(shown.lstrip())
    for word in explanation.words:
        word.spans = tuple((start + shift, end + shift) for start, end in word.spans)
    explanation.sentences = [
        replace(each, span=(each.span[0] + shift, each.span[1] + shift)) for each in explanation.sentences
    ]
