"""Which part of each labelled ticket a model trains on. It is not the main text where that only passes a message on."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from topotext.engine.mail.parts import MESSAGE_WEIGHT, Part
from topotext.engine.mail.weights import PHRASE_PENALTY, centred, first_parts, weights_without_labels

_SHARPNESS = 15
_NEARLY_SAME = 0.8
_CLEAR_LEAD = 2


class TrainingParts:
    def __init__(self, parts: Mapping[int, Sequence[Part]], encode: Callable[[list[str]], np.ndarray]) -> None:
        """By the row's index."""
        texts = list(parts.values())
        vectors = encode([part.text for own in texts for part in own])
        self._parts = parts
        self._weights = dict(zip(parts, weights_without_labels(texts, vectors, encode), strict=True))
        self._vectors = dict(
            zip(parts, np.split(centred(vectors, vectors, texts), first_parts(texts)[1:]), strict=True)
        )

    def choose(self, labels: Mapping[int, tuple[str, ...]]) -> dict[int, str]:
        """A part's log weight rises with its cosine to the other texts of its label. It falls if a text of another
        label has nearly the same part, as with a form's fixed words. Only these rows' labels count."""
        rows = [index for index in labels if index in self._parts]
        if not rows:
            return {}
        names = sorted({label for index in rows for label in labels[index]})
        targets = np.array([[name in labels[index] for name in names] for index in rows], np.float32)
        shares_label = targets @ targets.T > 0
        pooled = np.array([self._weights[index] @ self._vectors[index] for index in rows])
        directions = (shares_label & ~np.eye(len(rows), dtype=bool)) @ (pooled - pooled.mean(0))
        directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-6)
        everywhere = np.concatenate([self._vectors[index] for index in rows])
        owners = np.repeat(np.arange(len(rows)), [len(self._parts[index]) for index in rows])
        chosen = {}
        for number, index in enumerate(rows):
            own, is_other = self._vectors[index], ~shares_label[number][owners] & (owners != number)
            copied = (own @ everywhere.T).max(1, where=is_other, initial=_NEARLY_SAME) - _NEARLY_SAME
            scores = np.log(self._weights[index]) + _SHARPNESS * own @ directions[number] - PHRASE_PENALTY * copied
            chosen[index] = _clear_choice(self._parts[index], scores).text
        return chosen


def _clear_choice(parts: Sequence[Part], scores: np.ndarray) -> Part:
    """The main text, unless one part is far ahead. A main text of several messages does not compete with them."""
    first = int(any(part.weight == MESSAGE_WEIGHT for part in parts))
    best, *others = first + np.argsort(-scores[first:])
    return parts[best] if not first or scores[best] - scores[others[0]] >= _CLEAR_LEAD else parts[0]
