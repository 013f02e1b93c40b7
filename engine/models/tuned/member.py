"""A tuned encoder with its branches, as it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from topotext.engine.encoders.tuned import Subwording, Tokens, TunedEncoder
from topotext.engine.models.tuned.branches import branch_logits, layout_of, skeleton_within, views
from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.records.explanations import Explanation

_TEXTS_A_CHUNK = 1024
_PREFIX = "tuned."


@dataclass(frozen=True)
class TunedMember:
    encoder: TunedEncoder
    weights: dict[str, np.ndarray]
    rule: ComplexRule | None
    """None where there is only the transformer branch."""

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray], subwording: Subwording, rule: ComplexRule | None) -> Self:
        own = {name.removeprefix(_PREFIX): array for name, array in arrays.items() if name.startswith(_PREFIX)}
        return cls(TunedEncoder(own.pop("graph").tobytes(), subwording), own, rule)

    def arrays(self) -> dict[str, np.ndarray]:
        own = self.weights | {"graph": np.frombuffer(self.encoder.graph, np.uint8)}
        return {_PREFIX + name: array for name, array in own.items()}

    def predict(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The logits [texts, labels], the transformer branch's vectors, and which texts were cut short."""
        logits = np.empty((len(texts), len(self.weights["bias"])), np.float32)
        vectors, truncated = np.empty((len(texts), len(self.weights["centre"])), np.float32), np.empty(len(texts), bool)
        for start in range(0, len(texts), _TEXTS_A_CHUNK):
            tokens = list(map(self.encoder.subwording, texts[start : start + _TEXTS_A_CHUNK]))
            for index, states in self.encoder.states(tokens):
                at, own = start + index, self._views(texts[start + index], tokens[index], states)
                logits[at], vectors[at] = branch_logits(self.weights, own).mean(0), own[0]
                truncated[at] = tokens[index].truncated
        return logits, vectors, truncated

    def logits_without(self, text: str, removals: Sequence[Sequence[Piece]]) -> np.ndarray:
        tokens, states = self._states_of(text)
        return np.array(
            [branch_logits(self.weights, self._views(text, tokens, states, off)).mean(0) for off in removals]
        )

    def two_views(self, texts: Sequence[str], off: Sequence[Piece]) -> tuple[np.ndarray, np.ndarray]:
        """The complex branch's vectors and the transformer branch's."""
        tokens = list(map(self.encoder.subwording, texts))
        own = {at: self._views(texts[at], tokens[at], states, off) for at, states in self.encoder.states(tokens)}
        of_transformer, of_complex = np.stack([own[at] for at in range(len(texts))], 1)
        return of_complex, of_transformer

    def add_attention(self, explanation: Explanation, text: str, off: Sequence[Piece], share: float) -> None:
        """Mix its attention into that which the explanation has. A pair that recurs has it at its first edge."""
        if self.rule is None:
            return
        tokens, states = self._states_of(text)
        skeleton = skeleton_within(text, tokens, self.rule, off)
        [alpha], [beta] = views(np, self.weights, states, layout_of(text, tokens, skeleton))[1]
        own: dict[object, float] = dict(zip(skeleton.words, alpha.tolist(), strict=True))
        for (source, target, _), attention in zip(skeleton.edges, beta.tolist(), strict=True):
            pair = skeleton.words[source], skeleton.words[target]
            own[pair] = own.get(pair, 0.0) + attention
        for word in explanation.words:
            word.attention = (1 - share) * (word.attention or 0) + share * own.pop(word.text, 0.0)
        for edge in explanation.edges:
            pair = explanation.words[edge.source].text, explanation.words[edge.target].text
            edge.attention = (1 - share) * (edge.attention or 0) + share * own.pop(pair, 0.0)

    def _states_of(self, text: str) -> tuple[Tokens, np.ndarray]:
        tokens = self.encoder.subwording(text)
        return tokens, next(self.encoder.states([tokens]))[1]

    def _views(self, text: str, tokens: Tokens, states: np.ndarray, off: Sequence[Piece] = ()) -> np.ndarray:
        skeleton = skeleton_within(text, tokens, self.rule, off) if self.rule else None
        return np.concatenate(views(np, self.weights, states, layout_of(text, tokens, skeleton))[0])
