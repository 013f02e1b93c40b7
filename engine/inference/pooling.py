"""One answer for a ticket, from any model's answers for its parts."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from topotext.engine.inference.protocol import HasVectors, Model, UsesComplex
from topotext.engine.mail.parts import MESSAGE_WEIGHT, Part
from topotext.engine.mail.phrases import phrases
from topotext.engine.mail.weights import (
    PHRASE_PENALTY,
    first_parts,
    part_weights,
    penalties_without_texts,
    phrase_similarity,
    similarity_among,
    with_notes_weighed,
)
from topotext.engine.records.complexes import Piece
from topotext.engine.records.models import ModelOutput
from topotext.engine.scoring.policy import NeighbourIndex, log_odds, to_probabilities
from topotext.engine.topology.tokens import clean_text

_LOW_SHARE = 0.1
_LEAST_SPREAD = 0.03
_UNFAMILIAR_PENALTY = 3
"""What a part's log weight loses for each standard deviation by which it is less familiar than most training texts."""


class PartPooling:
    """The logits are the parts' weighted mean. The vector, and so the familiarity, is that of one part."""

    def __init__(self, model: Model, index: NeighbourIndex, multi_label: bool) -> None:
        self._model, self._index, self._multi_label = model, index, multi_label

    def predict(self, texts: Sequence[Sequence[Part]]) -> tuple[ModelOutput, np.ndarray]:
        """The output for each text, and the weights of all the parts in order."""
        pieces = [clean_text(part.text) for part in chain.from_iterable(texts)]
        if len(pieces) == len(texts):
            return self._model.predict(pieces), np.ones(len(texts))
        numbers = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}  # Boilerplate recurs.
        return self._pool(texts, [self._model.predict(list(numbers))], np.array([numbers[each] for each in pieces]))

    def predict_without(
        self, parts: Sequence[Part], removals: Sequence[Sequence[Piece]]
    ) -> tuple[ModelOutput, np.ndarray]:
        """As `predict`, for one text once for each set of edges and triangles taken from its complex."""
        assert isinstance(self._model, UsesComplex)
        outputs = [self._model.predict_without(clean_text(part.text), removals) for part in parts]
        if len(parts) == 1:
            return outputs[0], np.ones(len(removals))
        order = np.arange(len(parts) * len(removals)).reshape(len(parts), -1).T.ravel()
        return self._pool([parts] * len(removals), outputs, order)

    def _pool(
        self, texts: Sequence[Sequence[Part]], outputs: Sequence[ModelOutput], order: np.ndarray
    ) -> tuple[ModelOutput, np.ndarray]:
        """`order` has the row of each part, among those of all the outputs."""
        of_parts, vectors, unknown, truncated = (
            np.concatenate([getattr(each, name) for each in outputs])[order]
            for name in ("probabilities", "vectors", "unknown", "truncated")
        )
        has_own = np.array([part.weight >= MESSAGE_WEIGHT for part in chain.from_iterable(texts)])
        texts = with_notes_weighed(texts, of_parts, self._multi_label)
        as_phrases, as_notes, as_unfamiliar = self._penalties(vectors, unknown)
        weights, firsts = part_weights(texts, np.maximum(as_phrases, as_unfamiliar)), first_parts(texts)
        # Own words on an unknown subject leave the best guess to the other parts. The text stays unfamiliar, though,
        # unless they are plainly a cover note.
        leading = firsts + [each.argmax() for each in np.split(part_weights(texts, as_notes), firsts[1:])]
        # A main text of several messages is as familiar as the most familiar of them.
        best = [each.argmin() for each in np.split(np.where(has_own, as_unfamiliar, np.inf), firsts[1:])]
        leading = np.where(has_own[leading], firsts + best, leading)
        is_whole = np.array([len(parts) == 1 for parts in texts])[:, None]

        def pooled(by_output: Sequence[np.ndarray]) -> np.ndarray:
            parts = np.concatenate(by_output)[order]
            logits = log_odds(parts.astype(float)) if self._multi_label else np.log(np.maximum(parts, 1e-30))
            mean = to_probabilities(np.add.reduceat(weights[:, None] * logits, firsts), self._multi_label)
            return np.where(is_whole, parts[firsts], mean)

        probabilities = pooled([each.probabilities for each in outputs])
        branches = {name: pooled([each.branches[name] for each in outputs]) for name in outputs[0].branches}
        known = [each.closeness for each in outputs if each.closeness is not None]
        closeness = np.concatenate(known)[order][leading] if known else None
        chosen = vectors[leading], unknown[leading], truncated[leading]
        return ModelOutput(probabilities, *chosen, branches, closeness), weights

    def _penalties(self, vectors: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each part's for being nearer to the phrases of correspondence than to the training texts, the same where it
        is plainly such a phrase, and for being unlike the training texts.

        A request on an unknown subject is far from both, and may be nearer to the phrases by chance.
        """
        if len(self._index.rows) < 2:
            as_phrases = penalties_without_texts(vectors, self._phrase_vectors)
            return as_phrases, as_phrases, np.zeros(len(vectors))
        similarity = phrase_similarity(vectors, self._phrase_vectors)
        familiarity, (allowance, halfway, low, spread) = self._index.familiarity(vectors, unknown), self._training_texts
        as_phrases = PHRASE_PENALTY * (similarity - familiarity - allowance)
        return as_phrases, as_phrases * (similarity > halfway), _UNFAMILIAR_PENALTY * (low - familiarity) / spread

    @cached_property
    def _phrase_vectors(self) -> np.ndarray:
        model = self._model
        return model.embed(phrases()) if isinstance(model, HasVectors) else model.predict(phrases()).vectors

    @cached_property
    def _training_texts(self) -> tuple[float, float, float, float]:
        """With few texts or a weak model, true requests fall short too. Nine in ten of them get no penalty."""
        familiarity = self._index.own_familiarity()
        similarity = phrase_similarity(self._index.vectors, self._phrase_vectors)
        allowance = max(float(np.quantile(similarity - familiarity, 1 - _LOW_SHARE)), 0)
        halfway = float(np.median(similarity) + np.median(similarity_among(self._phrase_vectors))) / 2
        spread = max(float(familiarity.std()), _LEAST_SPREAD)
        return allowance, halfway, float(np.quantile(familiarity, _LOW_SHARE)), spread
