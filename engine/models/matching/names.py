"""Comparing texts with the labels' names, about a centre that no large label pulls towards itself."""

import numpy as np

from topotext.engine.models.matching.features import unit
from topotext.engine.models.matching.self_training import FEWEST_TEXTS
from topotext.engine.models.matching.states import StateReader

_GUESSING_ROUNDS = 3
_GUESSED_ROWS = 5
_PLAIN_SHARE = 0.3
BLANK_NAME = "-"


def name_vectors(read: StateReader, names: list[str]) -> np.ndarray:
    """[labels, size], zero where a label has no name."""
    states = read([name or BLANK_NAME for name in names])
    return np.array([each.vector * bool(name) for name, each in zip(names, states, strict=True)])


def balanced_mean(labelled: np.ndarray, targets: np.ndarray, names: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """The mean of the labels' mean vectors. Where a label has few texts, those that are guessed to have it help out."""
    counts, sums = targets.sum(0)[:, None], targets.T @ labelled
    prototypes = np.where(counts.all() | ~names.any(1, keepdims=True), (sums + names) / (counts + 1), names)
    mean = ((sums + (counts == 0) * names) / np.maximum(counts, 1)).mean(0)
    for step in range(_GUESSING_ROUNDS if len(unlabelled) else 0):
        guesses = ((unlabelled - mean * bool(step)) @ unit(prototypes - mean * bool(step)).T).argmax(1)
        chosen = (guesses == np.arange(len(names))[:, None]).astype(np.float32)
        sizes = chosen.sum(1, keepdims=True)
        weight = np.minimum(sizes, _GUESSED_ROWS) * _GUESSED_ROWS / (_GUESSED_ROWS + counts)
        guessed = weight * (chosen @ unlabelled) / np.maximum(sizes, 1)
        mean = ((sums + guessed + names / 100) / (counts + weight + 1 / 100)).mean(0)
    return mean.astype(np.float32)


def name_scorer(
    names: np.ndarray, mean: np.ndarray, texts: np.ndarray, counts: np.ndarray, blank: np.ndarray | None
) -> np.ndarray:
    """Weights [size + 1, labels], whose last row is a bias, from a text's centred unit vector to its cosine to each
    name, less its mean cosine to them all. Where a text may have several labels, a few names say less of that mean.
    A very short text is then like every name. So `blank` is given, the vector of a name with no content (as in Zhao
    et al., 2021), and the part of each score that follows the texts' cosines to it is regressed out.

    While a label has no example the centre is a guess, and the bias moves the scores part way to the plain cosine's.
    """
    named = names.any(1)
    scorer = np.vstack([unit(names - mean).T, np.zeros(len(names), np.float32)]) * named
    if counts.all() or not named.any():
        scorer *= named.all()
    elif blank is None:
        radii = [np.linalg.norm(each - mean, axis=1).mean() + 1e-6 for each in (names[named], texts)]
        scorer[-1, named] = _PLAIN_SHARE * (names[named] - names[named].mean(0)) @ mean / np.prod(radii)
    scorer -= scorer.sum(1, keepdims=True) / (len(names) + 10 * (blank is not None))
    if blank is not None and len(texts) >= FEWEST_TEXTS:
        texts, blank = unit(texts - mean), unit(blank - mean)
        similarity = (texts - texts.mean(0)) @ blank
        slopes = similarity @ texts @ scorer[:-1] / (similarity @ similarity + 1e-9)
        scorer[:-1] -= np.outer(blank, slopes.clip(0, 1))
    return scorer
