"""Which part of each labelled ticket a model trains on. It is not the main text where that only passes a message on."""

from collections.abc import Callable, Sequence

import numpy as np

from topotext.engine.mail.parts import MESSAGE_WEIGHT, Part
from topotext.engine.mail.weights import PHRASE_PENALTY, centred, first_parts, weights_without_labels

_SHARPNESS = 15
_NEARLY_SAME = 0.8
_CLEAR_LEAD = 2
_LARGEST_PENALTY = 4
"""Enough for a cover note to lose to its quotation, and little enough for a label such as `thanks` to overrule it."""


def training_parts(
    texts: Sequence[Sequence[Part]], labels: Sequence[tuple[str, ...]], encode: Callable[[list[str]], np.ndarray]
) -> list[str]:
    """A part's log weight rises with its cosine to the other texts of its label. It falls if a text of another label
    has nearly the same part, as with a form's fixed words."""
    encoded, names = encode([part.text for own in texts for part in own]), sorted(set().union(*labels))
    weights = weights_without_labels(texts, encoded, encode, _LARGEST_PENALTY)
    vectors = centred(encoded, encoded, texts)
    by_text, owners = np.split(vectors, first_parts(texts)[1:]), np.repeat(np.arange(len(texts)), list(map(len, texts)))
    targets = np.array([[name in own for name in names] for own in labels], np.float32)
    shares_label, pooled = targets @ targets.T > 0, np.array([a @ b for a, b in zip(weights, by_text, strict=True)])
    directions = (shares_label & ~np.eye(len(texts), dtype=bool)) @ (pooled - pooled.mean(0))
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-6)
    chosen = []
    for number, own in enumerate(by_text):
        is_other = ~shares_label[number][owners] & (owners != number)
        copied = (own @ vectors.T).max(1, where=is_other, initial=_NEARLY_SAME) - _NEARLY_SAME
        scores = np.log(weights[number]) + _SHARPNESS * own @ directions[number] - PHRASE_PENALTY * copied
        chosen.append(_clear_choice(texts[number], scores).text)
    return chosen


def _clear_choice(parts: Sequence[Part], scores: np.ndarray) -> Part:
    """The main text, unless one part is far ahead. A main text of several messages does not compete with them."""
    first = int(any(part.weight == MESSAGE_WEIGHT for part in parts))
    best, *others = first + np.argsort(-scores[first:])
    return parts[best] if not first or scores[best] - scores[others[0]] >= _CLEAR_LEAD else parts[0]
