"""Labels carried over the word–document edges: training documents send them to their words, and a text hears them.

A document sends the part of its label that the others do not already explain, which makes this ridge regression in
its dual form. It uses a rare word's few examples far better than gradient descent through the GCN does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.linalg import LinearOperator, cg

_FOLDS = 5
_RIDGE = 0.6
_VECTOR_WEIGHT = 0.5
_MOST_LIKENESSES = 100_000_000
_JITTER = 1e-3
_PRIOR_TEXTS = 3.0
_LEAST_EVIDENCE = 0.02
_ITERATIONS = 60


@dataclass(frozen=True)
class Votes:
    evidence: np.ndarray
    """[words]: how much each word says of the label."""
    by_word: np.ndarray
    """[words, labels]"""
    by_vector: np.ndarray
    """[vector size + landmarks, labels]"""
    landmarks: np.ndarray
    """[landmarks, views, size]: the encoder's vectors of some training texts, to which likeness is measured."""
    prior: np.ndarray

    def heard(self, weights: sparse.csr_array, vectors: np.ndarray) -> np.ndarray:
        """[texts, labels], near 1 for a text's label and near 0 for the others."""
        # The landmarks' terms nearly cancel, so in single precision the sum would vary with the batch.
        features = _features(vectors.astype(np.float64), self._exact_landmarks)
        heard = _stressed(weights, self.evidence) @ self.by_word + features @ self.by_vector + self.prior
        return heard.astype(np.float32)

    @cached_property
    def _exact_landmarks(self) -> np.ndarray:
        return self.landmarks.astype(np.float64)


def fit_votes(
    weights: sparse.csr_array,
    vectors: np.ndarray,
    labels: np.ndarray,
    landmarks: int,
    report: Callable[[str, int, int, str], None],
) -> tuple[Votes, np.ndarray]:
    """The votes of documents with TF-IDF `weights`, `vectors` [documents, views, size] and `labels` of zeros and ones.

    Also what each document hears while its own fold sends nothing, so that it is no better off than a new text.
    """
    # By label, so that the folds and the landmarks each get their share of a rare one.
    order = np.argsort(labels.argmax(1), kind="stable")
    count = min(landmarks, len(order), _MOST_LIKENESSES // len(order)) if vectors.size else 0
    marks = vectors[order[np.linspace(0, len(order) - 1, count).astype(int)]]
    # Nyström's method: after this whitening, the product of two texts' likenesses is their own likeness.
    root = np.linalg.cholesky(_likeness(marks, marks) + _JITTER * np.eye(count)).astype(np.float32)
    features = _features(vectors, marks)
    plain = features.shape[1] - count
    features[:, plain:] = solve_triangular(root, features[:, plain:].T, lower=True).T

    held_out = np.zeros_like(labels)
    for fold in range(_FOLDS):
        report("vote", fold, _FOLDS + 1, "folds")
        held, others = order[fold::_FOLDS], np.delete(order, slice(fold, None, _FOLDS))
        if len(held) and len(others):
            evidence, by_word, by_vector, prior = _solve(weights[others], features[others], labels[others])
            held_out[held] = _stressed(weights[held], evidence) @ by_word + features[held] @ by_vector + prior
    evidence, by_word, by_vector, prior = _solve(weights, features, labels)
    by_vector[plain:] = solve_triangular(root.T, by_vector[plain:])
    report("vote", _FOLDS + 1, _FOLDS + 1, "folds")
    return Votes(evidence, by_word, by_vector, marks, prior), held_out


def _solve(weights: sparse.csr_array, features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Conjugate gradients, each step a trip to the words and back, so that nothing is documents × documents."""
    evidence, prior = _evidence(weights, labels), labels.mean(0)
    edges = _stressed(weights, evidence)

    def there_and_back(flat: np.ndarray) -> np.ndarray:
        sent = flat.reshape(labels.shape)
        return (edges @ (edges.T @ sent) + features @ (sent.T @ features).T + _RIDGE * sent).ravel()

    system = LinearOperator((labels.size, labels.size), there_and_back, dtype=np.float32)
    sent = cg(system, (labels - prior).ravel(), rtol=3e-3, maxiter=_ITERATIONS)[0].reshape(labels.shape)
    return evidence, edges.T @ sent, features.T @ sent, prior


def _features(vectors: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.hstack([_VECTOR_WEIGHT * vectors.reshape(len(vectors), -1), _likeness(vectors, landmarks)])


def _likeness(vectors: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """A Gaussian kernel on vectors of length 1, summed over the views."""
    likeness = np.zeros((len(vectors), len(landmarks)), vectors.dtype)
    for view in range(vectors.shape[1]):
        likeness += np.exp(2 * (vectors[:, view] @ landmarks[:, view].T - 1))
    return likeness


def _evidence(weights: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """The root of the divergence between the labels of a word's documents and those of all."""
    prior = (labels.sum(0) + 0.01) / (labels.sum(0) + 0.01).sum()
    seen = weights.sign().T @ labels + _PRIOR_TEXTS * prior
    given_word = seen / seen.sum(1, keepdims=True)
    return np.sqrt((given_word * np.log(given_word / prior)).sum(1) + _LEAST_EVIDENCE)


def _stressed(weights: sparse.csr_array, evidence: np.ndarray) -> sparse.csr_array:
    stressed = weights.copy()
    stressed.data *= evidence[weights.indices]
    stressed.data /= np.repeat(np.sqrt(stressed.power(2).sum(1)), np.diff(stressed.indptr))
    return stressed
