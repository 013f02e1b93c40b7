"""A ridge classifier on TF-IDF and the encoder's vectors, which the setting `votes` puts beside the GCN."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from topotext.engine.models.ridge import solve
from topotext.engine.topology.corpus_graph import supervised_weights, tf_idf

_FOLDS = 5
_PENALTY = 0.6
_VECTOR_WEIGHT = 0.5
_MOST_SIMILARITIES = 100_000_000
_JITTER = 1e-3
_STORED_NAMES = {
    "term_weights": "votes.evidence",
    "by_term": "votes.by_word",
    "by_vector": "votes.by_vector",
    "landmarks": "votes.landmarks",
    "prior": "votes.prior",
}


@dataclass(frozen=True)
class Ridge:
    term_weights: np.ndarray
    """[terms]: their `supervised_weights`."""
    by_term: np.ndarray
    """[terms, labels]"""
    by_vector: np.ndarray
    """[vector size + landmarks, labels]"""
    landmarks: np.ndarray
    """[landmarks, views, size]: the encoder's vectors of some training texts, to which similarity is measured."""
    prior: np.ndarray

    def scores(self, terms: sparse.csr_array, vectors: np.ndarray) -> np.ndarray:
        """[texts, labels], near 1 for a text's label and near 0 for the others."""
        # The landmarks' terms nearly cancel, so in single precision the sum would vary with the batch.
        features = _features(vectors.astype(np.float64), self._exact_landmarks)
        scores = tf_idf(terms, self.term_weights) @ self.by_term + features @ self.by_vector + self.prior
        return scores.astype(np.float32)

    def scaled(self, factors: np.ndarray) -> Self:
        """With each label's score multiplied by its factor."""
        return replace(
            self, by_term=self.by_term * factors, by_vector=self.by_vector * factors, prior=self.prior * factors
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {stored: getattr(self, name) for name, stored in _STORED_NAMES.items()}

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray]) -> Self | None:
        """None where the model had no ridge classifier."""
        found = {name: arrays[stored] for name, stored in _STORED_NAMES.items() if stored in arrays}
        return cls(**found) if found else None

    @cached_property
    def _exact_landmarks(self) -> np.ndarray:
        return self.landmarks.astype(np.float64)


def fit_ridge(
    terms: sparse.csr_array,
    vectors: np.ndarray,
    labels: np.ndarray,
    landmarks: int,
    out_of_fold: bool,
    report: Callable[[str, int, int, str], None],
) -> tuple[Ridge, np.ndarray]:
    """Fit on TF-IDF `terms`, `vectors` [documents, views, size] and `labels` of zeros and ones.

    Also the documents' out-of-fold scores, which are zeros unless asked for.
    """
    # By label, so that the folds and the landmarks each get their share of a rare one.
    order = np.argsort(labels.argmax(1), kind="stable")
    count = min(landmarks, len(order), _MOST_SIMILARITIES // len(order)) if vectors.size else 0
    chosen = vectors[order[np.linspace(0, len(order) - 1, count).astype(int)]]
    # Nyström's method: after this whitening, the product of two texts' features is their own similarity.
    root = np.linalg.cholesky(_similarity(chosen, chosen) + _JITTER * np.eye(count)).astype(np.float32)
    features = _features(vectors, chosen)
    plain = features.shape[1] - count
    features[:, plain:] = solve_triangular(root, features[:, plain:].T, lower=True).T

    scores, folds = np.zeros_like(labels), _FOLDS if out_of_fold else 0
    for fold in range(folds):
        report("fit ridge", fold, folds + 1, "fits")
        held, others = order[fold::folds], np.delete(order, slice(fold, None, folds))
        if len(held) and len(others):
            term_weights, by_term, by_vector, prior = _solve(terms[others], features[others], labels[others])
            scores[held] = tf_idf(terms[held], term_weights) @ by_term + features[held] @ by_vector + prior
    report("fit ridge", folds, folds + 1, "fits")
    term_weights, by_term, by_vector, prior = _solve(terms, features, labels)
    by_vector[plain:] = solve_triangular(root.T, by_vector[plain:])
    report("fit ridge", folds + 1, folds + 1, "fits")
    return Ridge(term_weights, by_term, by_vector, chosen, prior), scores


def _solve(terms: sparse.csr_array, features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """The dual problem by conjugate gradients, so that nothing is documents × documents."""
    term_weights, prior = supervised_weights(terms, labels, labels.shape[1]), labels.mean(0)
    weighted = tf_idf(terms, term_weights)
    dual = solve(
        lambda dual: weighted @ (weighted.T @ dual) + features @ (dual.T @ features).T, labels - prior, _PENALTY
    )
    return term_weights, weighted.T @ dual, features.T @ dual, prior


def _features(vectors: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.hstack([_VECTOR_WEIGHT * vectors.reshape(len(vectors), -1), _similarity(vectors, landmarks)])


def _similarity(vectors: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """A Gaussian kernel on vectors of length 1, summed over the views."""
    similarity = np.zeros((len(vectors), len(landmarks)), vectors.dtype)
    for view in range(vectors.shape[1]):
        similarity += np.exp(2 * (vectors[:, view] @ landmarks[:, view].T - 1))
    return similarity
