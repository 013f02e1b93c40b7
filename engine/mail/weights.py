"""How much each part of a ticket counts: its weight by structure, lowered by evidence that it says nothing."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from topotext.engine.mail.parts import BOILERPLATE_WEIGHT, MESSAGE_WEIGHT, NOTE_WEIGHT, Part
from topotext.engine.mail.phrases import phrases

PHRASE_PENALTY = 50
"""What a part's log weight loses for each unit of cosine by which it is nearer to phrases than to training texts."""
_LOW_SHARE = 0.02
_NEAREST = 3
_LARGEST_PENALTY = 30


def phrase_similarity(vectors: np.ndarray, phrase_vectors: np.ndarray) -> np.ndarray:
    """Each one's mean cosine to its few nearest phrases of correspondence, as familiarity is to training texts."""
    return np.partition(vectors.astype(np.float32) @ phrase_vectors.T, -_NEAREST, axis=1)[:, -_NEAREST:].mean(1)


def similarity_among(phrase_vectors: np.ndarray) -> np.ndarray:
    """That of each phrase to the others."""
    return np.sort(phrase_vectors @ phrase_vectors.T)[:, -_NEAREST - 1 : -1].mean(1)


def penalties_without_texts(vectors: np.ndarray, phrase_vectors: np.ndarray) -> np.ndarray:
    """With no training texts, a part loses weight if it is as near to the phrases as they are to each other."""
    low = np.quantile(similarity_among(phrase_vectors), _LOW_SHARE)
    return PHRASE_PENALTY * (phrase_similarity(vectors, phrase_vectors) - low)


def part_weights(
    texts: Sequence[Sequence[Part]], penalties: np.ndarray, largest: float = _LARGEST_PENALTY
) -> np.ndarray:
    """For all the texts' parts in order, each with what its log weight loses. Those of one text add up to 1."""
    by_structure = np.array([part.weight for part in chain.from_iterable(texts)])
    weights = by_structure * np.exp(-np.clip(penalties.astype(float), 0, largest))
    return weights / np.repeat(np.add.reduceat(weights, first_parts(texts)), list(map(len, texts)))


def with_notes_weighed(
    texts: Sequence[Sequence[Part]], probabilities: np.ndarray, multi_label: bool
) -> list[list[Part]]:
    """A note keeps its weight as far as the model finds a label in it. `probabilities` are of all the parts."""
    ranked = np.sort(probabilities)
    margins = iter(ranked[:, -1] if multi_label else ranked[:, -1] - ranked[:, -2])
    return [[_note_at(NOTE_WEIGHT * float(next(margins)) ** 2, part) for part in parts] for parts in texts]


def first_parts(texts: Sequence[Sequence[Part]]) -> np.ndarray:
    """Where each text starts among all the parts."""
    return np.cumsum([0, *map(len, texts[:-1])])


def centred(vectors: np.ndarray, of_parts: np.ndarray, texts: Sequence[Sequence[Part]]) -> np.ndarray:
    """As unit vectors from the mean of the parts that are not boilerplate: what all texts share says nothing of one."""
    is_message = [part.weight > BOILERPLATE_WEIGHT for part in chain.from_iterable(texts)]
    differences = vectors - of_parts[is_message].mean(0)
    return differences / np.maximum(np.linalg.norm(differences, axis=1, keepdims=True), 1e-9)


def weights_without_labels(
    texts: Sequence[Sequence[Part]],
    vectors: np.ndarray,
    encode: Callable[[list[str]], np.ndarray],
    largest_penalty: float = _LARGEST_PENALTY,
) -> list[np.ndarray]:
    """Each text's weights, from the encoder's vectors for all the parts.

    Only labels can tell a request from a note that passes one on, so here a note counts as any other message.
    A main text of several messages contains each of them, so it loses as much as any does.
    """
    if len(vectors) == len(texts):
        return [np.ones(1)] * len(texts)
    texts = [[_note_at(MESSAGE_WEIGHT, part) for part in parts] for parts in texts]
    penalties = penalties_without_texts(centred(vectors, vectors, texts), centred(encode(phrases()), vectors, texts))
    firsts, is_main = first_parts(texts), [part.weight >= MESSAGE_WEIGHT for part in chain.from_iterable(texts)]
    penalties[firsts] = np.maximum.reduceat(penalties * is_main, firsts)
    return np.split(part_weights(texts, penalties, largest_penalty), firsts[1:])


def _note_at(weight: float, part: Part) -> Part:
    return part._replace(weight=weight) if part.weight == NOTE_WEIGHT else part
