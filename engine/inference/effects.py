"""Effects are measured: take a piece away, run the model again, and see how far the label's probability falls."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from topotext.engine.inference.predictor import Predictor
from topotext.engine.inference.protocol import HasEdgeKinds, UsesComplex, UsesEncoder
from topotext.engine.mail.parts import Part
from topotext.engine.records.complexes import Edge, Piece, Triangle, Word
from topotext.engine.records.explanations import EdgeKindEffect, Explanation
from topotext.engine.records.models import ModelOutput, Task
from topotext.engine.topology.tokens import without_words

# Each piece costs a pass over the whole text, so a long text has effects for some of its pieces only.
MOST_WORDS = 200
MOST_SHAPES = 600
MOST_CHARACTERS = 20_000
"""For an encoder to read again for the words' effects. An edge or a triangle needs no new encoding, and costs less."""
_COST_WITHOUT_ENCODER = 0.2
_CHARACTERS_A_PASS = 1400
_FEWEST_PIECES = 3
_SMALLEST = 1e-300


def measure_effects(
    predictor: Predictor, explanation: Explanation, parts: Sequence[Part], abandon: Callable[[], bool], characters: int
) -> bool:
    if explanation.prediction is None or explanation.explained_label is None:
        return True
    model, pooling, text = predictor.model, predictor.pooling, explanation.text.strip()
    scores = partial(_scores, predictor.task, explanation.explained_label)
    whole = np.array([[explanation.prediction.probabilities[label] for label in predictor.task.labels]])
    off = [piece for piece in explanation.off if len(piece.words) > 1]
    attention = {word.text: word.attention for word in explanation.words if word.attention}

    def without_each_word(pieces: Sequence[Piece]) -> list[ModelOutput]:
        texts = [_without(parts, piece) for piece in pieces]
        if off and isinstance(model, UsesComplex):
            return [pooling.predict_without(each, [off])[0] for each in texts]
        return [pooling.predict(texts)[0]]

    def without_each_shape(pieces: Sequence[Piece]) -> list[ModelOutput]:
        return [pooling.predict_without(parts, [[*off, piece] for piece in pieces])[0]]

    def measure(
        simplexes: Sequence[Word | Edge | Triangle], read: Callable[..., list[ModelOutput]], most: int, cost: float
    ) -> bool:
        pieces = list(dict.fromkeys(map(explanation.piece, simplexes)))
        effects: dict[Piece, list[float]] = {}
        most = min(most, max(_FEWEST_PIECES, int(characters / (cost * len(text)))))
        if len(pieces) > most:
            kind = "words" if isinstance(simplexes[0], Word) else "edges and triangles"
            which = f"the {most} with most attention" if attention else f"the first {most}"
            explanation.notices.append(f"Effects are measured for {which} of {len(pieces):,} {kind}.")
            pieces = sorted(pieces, key=lambda piece: -sum(attention.get(word, 0) for word in piece.words))[:most]
        size = max(1, int(_CHARACTERS_A_PASS / (cost * len(text))))
        for start in range(0, len(pieces), size):
            if abandon():
                return False
            chunk = pieces[start : start + size]
            left = np.concatenate([predictor.policy.calibrate(each.probabilities) for each in read(chunk)])
            effects |= zip(chunk, (scores(whole) - scores(left)).tolist(), strict=True)
        for simplex in simplexes:
            simplex.effect, simplex.log_odds = effects.get(explanation.piece(simplex), (None, None))
        return True

    words = explanation.words if len({word.text for word in explanation.words}) > 1 else []
    shapes: list[Edge | Triangle] = [*(e for e in explanation.edges if e.kind != "self"), *explanation.triangles]
    encodes = isinstance(model, UsesEncoder) and model.encoder is not None
    if not measure(words, without_each_word, MOST_WORDS, cost=1 if encodes else _COST_WITHOUT_ENCODER):
        return False
    return not isinstance(model, UsesComplex) or measure(shapes, without_each_shape, MOST_SHAPES, cost=0.2)


def edge_kind_effects(predictor: Predictor, model: HasEdgeKinds, text: str, label: str) -> list[EdgeKindEffect]:
    kinds, probabilities = model.predict_without_kinds(text)
    whole, *left = _scores(predictor.task, label, predictor.policy.calibrate(probabilities))
    return [EdgeKindEffect(kind, *(whole - each).tolist()) for kind, each in zip(kinds, left, strict=True)]


def _scores(task: Task, label: str, probabilities: np.ndarray) -> np.ndarray:
    """The label's probability and its log-odds. Near 1, the others' sum keeps the digits that 1 − p has lost."""
    column = task.labels.index(label)
    own = probabilities[:, column]
    rest = 1 - own if task.multi_label else np.delete(probabilities, column, 1).sum(1)
    least = np.finfo(float).epsneg if task.multi_label else _SMALLEST
    return np.stack([own, np.log(np.maximum(own, least)) - np.log(np.maximum(rest, least))], 1)


def _without(parts: Sequence[Part], word: Piece) -> list[Part]:
    """A part that has no other word goes too, unless no part has."""
    return [Part(text, part.weight) for part in parts if (text := without_words(part.text, word.words))] or list(parts)
