"""Leave-one-out predictions: each labelled text's label, as the other texts predict it.

A model has fitted its training labels, wrong ones included, so it cannot check them. Kernel ridge regression can.
"""

import math
from collections.abc import Sequence

import numpy as np

from topotext.engine.models.ridge import Solution, inverse
from topotext.engine.records.events import Report
from topotext.engine.scoring.metrics import log_loss

_RIDGE = 3.0
_BLOCK = 2500
_FEWEST_TOGETHER = 10
_CHARACTERS = 300


def leave_one_out_probabilities(
    texts: Sequence[str], vectors: np.ndarray, targets: np.ndarray, multi_label: bool, report: Report | None = None
) -> np.ndarray:
    """Probabilities [texts, labels], from targets of zeros and ones. No text's own label affects its scores."""
    scores = np.empty(targets.shape)
    done = 0
    for block in _blocks(targets.argmax(1)):
        if report:
            report("check labels", done, len(texts), "texts")
        done += len(block)
        scores[block] = left_out_scores(similarity([texts[at] for at in block], vectors[block]), targets[block])
    # Ridge shrinks a rare label's scores the most. Without this, its texts would fill the list.
    usual = (scores * targets).sum(0) / np.maximum(targets.sum(0), 1)
    scores /= np.sqrt(np.maximum(usual, 0.05))
    return _sigmoid_calibrated(scores, targets) if multi_label else _softmax_calibrated(scores, targets.argmax(1))


def similarity(texts: Sequence[str], vectors: np.ndarray) -> np.ndarray:
    """The cosine of the model's vectors plus that of TF-IDF over character n-grams, which suits any script."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, dtype=np.float32)
    ngrams = vectorizer.fit_transform(text[:_CHARACTERS] for text in texts)
    vectors = vectors.astype(np.float32)
    return vectors @ vectors.T + (ngrams @ ngrams.T).toarray()


def left_out_scores(kernel: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return Solution(inverse(kernel, _RIDGE), targets).held_out_scores


def _blocks(labels: np.ndarray) -> list[list[int]]:
    """An inverse is cubic, so a large set is split into blocks. A rare label's texts stay together."""
    blocks: list[list[int]] = [[] for _ in range(math.ceil(len(labels) / _BLOCK))]
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        parts = min(len(blocks), max(len(own) // _FEWEST_TOGETHER, 1))
        for first, block in enumerate(sorted(blocks, key=len)[:parts]):
            block += own[first::parts].tolist()
    return [block for block in blocks if block]


def _softmax_calibrated(scores: np.ndarray, given: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize_scalar
    from scipy.special import softmax

    fit = minimize_scalar(lambda slope: log_loss(softmax(slope * scores, 1), given), bounds=(0, 20), method="bounded")
    return softmax(fit.x * scores, 1)


def _sigmoid_calibrated(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    if targets.min() == targets.max():
        return targets.astype(float)
    flat = scores.reshape(-1, 1)
    return LogisticRegression(C=100).fit(flat, targets.ravel()).predict_proba(flat)[:, 1].reshape(scores.shape)
