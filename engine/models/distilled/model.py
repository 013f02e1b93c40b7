"""The linear SCN as it answers.

    logits = vector · W + Σ_words x_w S_w + Σ_edges x_e S_e + b

x is TF-IDF, S a learned score for each label, and `vector` the text's mean static vector, which gives a meaning to
words that training never met. Triangles are not read.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from topotext.engine.models.base import BaseModel
from topotext.engine.models.baselines.linear import probabilities_of
from topotext.engine.models.distilled.features import Features, Vocabulary
from topotext.engine.models.distilled.settings import LinearSettings
from topotext.engine.models.distilled.static_vectors import StaticVectors
from topotext.engine.models.sparse_rows import unit_rows
from topotext.engine.records.complexes import Edge, Piece, Word
from topotext.engine.records.explanations import Explanation
from topotext.engine.records.models import ModelOutput, State

_STATIC_ARRAYS = ("levels", "scales", "subwords", "subword_starts")
_INDEX_SIZE = 128  # The first principal components are enough to find a text's neighbours.


class LinearScn(BaseModel):
    settings: LinearSettings
    vocabulary: Vocabulary
    weights: dict[str, np.ndarray]
    """"scores" [words + edges, labels], "projection" [size, labels] and "bias" [labels]."""

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        return self._output(self.vocabulary.features(texts))

    def predict_without(self, text: str, removals: Sequence[Sequence[Piece]]) -> ModelOutput:
        return self._output(self.vocabulary.features([text] * len(removals), removals))

    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        """A word's attention is its share of the words' evidence, and an edge's its share of the edges'."""
        explanation = super().explain(text, off)
        groups: list[Sequence[Word | Edge]] = [explanation.words, explanation.edges]
        for parts in groups:
            pieces = [explanation.piece(part) for part in parts]
            distinct = list(dict.fromkeys(pieces))
            evidence = self._evidence(distinct)
            shares = dict(zip(distinct, (evidence / (evidence.sum() or 1)).tolist(), strict=True))
            for part, piece in zip(parts, pieces, strict=True):  # A pair that recurs counts once, at its first edge.
                part.attention = shares.pop(piece, 0.0)
        return explanation

    def logits(self, pieces: Any, vectors: np.ndarray) -> np.ndarray:
        return pieces @ self.weights["scores"] + vectors @ self.weights["projection"] + self.weights["bias"]

    def state(self) -> State:
        vocabulary = self.vocabulary
        arrays = self.weights | {"edges": vocabulary.edges, "idf": vocabulary.idf}
        values: dict[str, object] = {"words": vocabulary.words}
        if static := vocabulary.static:
            arrays |= {name: getattr(static, name) for name in _STATIC_ARRAYS}
            values["tokenizer"] = static.tokenizer.to_str()
        return State(arrays, values)

    def load_state(self, state: State, encoder_folder: Path | None) -> None:
        arrays, static = state.arrays, None
        if tokenizer := state.values.get("tokenizer"):
            static = StaticVectors(Tokenizer.from_str(tokenizer), *(arrays[name] for name in _STATIC_ARRAYS))
        words = state.values["words"]
        self.vocabulary = Vocabulary(words, arrays["edges"], arrays["idf"], static, self.settings.complex_rule)
        self.weights = {name: arrays[name] for name in ("scores", "projection", "bias")}

    def _output(self, features: Features) -> ModelOutput:
        logits, static = self.logits(features.pieces, features.vectors), self.vocabulary.static
        vectors = unit_rows(features.vectors[:, :_INDEX_SIZE]) if static else features.pieces.sketch()
        return ModelOutput(probabilities_of(logits, self.task), vectors, features.unknown, features.truncated)

    def _evidence(self, pieces: list[Piece]) -> np.ndarray:
        """How far each one's own logits, weighted by its IDF, separate the labels."""
        vocabulary, weights = self.vocabulary, self.weights
        columns = [vocabulary.column(piece) or 0 for piece in pieces]  # Column 0 has no scores.
        logits = weights["scores"][columns]
        if pieces and len(pieces[0].words) == 1:
            logits += vocabulary.features([piece.words[0] for piece in pieces]).vectors @ weights["projection"]
        spread = np.abs(logits).max(1) if self.task.multi_label else np.ptp(logits, axis=1)
        return vocabulary.idf[columns] * spread
