"""Attention over a text's sentences, learned from the labels of whole texts (multiple-instance learning).

A sentence's evidence for its text's label is noisy. But the sentences that carry the labels resemble each other, as
requests do beside small talk, so a regression from a sentence's vector to that evidence finds them far more reliably.
That regression is a sentence's relevance. Each is refitted in turn with the other's result.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from topotext.engine.models.matching.evidence import Bags, fit_evidence, score
from topotext.engine.models.matching.features import unit
from topotext.engine.models.ridge import inverse

FEWEST_LABELLED = 30
"""With fewer labelled texts, unlabelled ones help to learn the relevance, and the sharpness is not chosen."""
_ROUNDS = 5
_FOLDS = 5
_EVIDENCE_SHARE = 0.1
_MOMENTUM = 0.3
_SHARPNESS = 3.0
_SHARPNESSES = (0, 0.25, 0.5, 1, 2, 3)


@dataclass(frozen=True)
class SentenceScorer:
    """The logit of a sentence's attention: its relevance, plus its largest evidence for any label."""

    mean: np.ndarray
    relevance: np.ndarray
    evidence: np.ndarray
    similarity: np.ndarray
    """Weights and a bias for how far a sentence falls short of being like the training texts."""

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        directions = unit(vectors - self.mean)
        shortfall = np.minimum(score(vectors, self.similarity), 0)
        return shortfall + directions @ self.relevance + score(directions, self.evidence).max(1)

    @classmethod
    def for_short_texts(cls, vectors: np.ndarray, targets: np.ndarray, evidence_weight: float) -> Self:
        """Where the training texts are single requests, a relevant sentence is one that is like them on average."""
        mean = vectors.mean(0)
        bags = Bags(unit(vectors - mean), np.ones(len(vectors), int))
        evidence, scores = fit_evidence(bags.vectors, targets, bags)
        similarity = np.append(mean, -np.quantile(vectors @ mean, 0.25)) * 3 / _spread(vectors @ mean)
        return cls(
            mean,
            0 * mean,
            evidence * np.float32(evidence_weight / _spread(scores.max(1))),
            similarity.astype(np.float32),
        )

    @classmethod
    def fit(cls, bags: Bags, targets: np.ndarray, is_name: np.ndarray) -> tuple[Self, np.ndarray, float]:
        """With each sentence's logit as it is without its own text's label, and the gain over equal attention.

        The first texts have the `targets`.
        """
        mean = bags.vectors.mean(0)
        bags = Bags(unit(bags.vectors - mean), bags.sizes)
        regression, labelled = _Relevance(bags), bags.owners < len(targets)
        logits = relevance = np.zeros(len(labelled), np.float32)
        for _ in range(_ROUNDS):
            evidence, scores = fit_evidence(bags.pooled(bags.softmax(_SHARPNESS * logits)), targets, bags)
            best = bags.centred(scores.max(1))
            own, truths = scores.max(1), targets[bags.owners[labelled]]
            own[labelled] = np.where(truths > 0, scores[labelled], scores[labelled].min(1, keepdims=True)).max(1)
            own = bags.centred(own)
            weights, relevance = regression.fit((1 - _MOMENTUM) * own / _spread(own) + _MOMENTUM * relevance)
            weights, relevance = weights / _spread(relevance), relevance / _spread(relevance)
            factor = _EVIDENCE_SHARE / _spread(best)
            logits = relevance + factor * best
        sharpness, gain = _sharpness(bags, logits, targets, is_name)
        return (
            cls(mean, sharpness * weights, sharpness * factor * evidence, 0 * evidence[:, 0]),
            sharpness * logits,
            gain,
        )

    @classmethod
    def distilled(cls, bags: Bags, logits: np.ndarray) -> Self:
        """One that gives about the same logits from other vectors."""
        mean = bags.vectors.mean(0)
        weights, _ = _Relevance(Bags(unit(bags.vectors - mean), bags.sizes)).fit(bags.centred(logits))
        nothing = np.zeros(len(mean) + 1, np.float32)
        return cls(mean, weights, nothing[:, None], nothing)


class _Relevance:
    """Ridge regression on the differences between a text's sentences, cross-fitted by text."""

    def __init__(self, bags: Bags) -> None:
        rows = bags.centred(bags.vectors)
        self._folds = [bags.owners % _FOLDS == number for number in range(_FOLDS)]
        self._rows = [rows[fold] for fold in self._folds]
        grams = np.array([each.T @ each for each in self._rows])
        whole, penalty = grams.sum(0), 3 * len(rows) / rows.shape[1]
        self._inverses = [inverse(gram, penalty) for gram in (*(whole - grams), whole)]

    def fit(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights, and the out-of-fold predictions."""
        sums = np.array([targets[fold] @ rows for fold, rows in zip(self._folds, self._rows, strict=True)], np.float32)
        predictions = np.empty(len(targets), np.float32)
        for fold, rows, of_others, own in zip(self._folds, self._rows, self._inverses, sums, strict=False):
            predictions[fold] = rows @ (of_others @ (sums.sum(0) - own))
        return self._inverses[-1] @ sums.sum(0), predictions


def _sharpness(bags: Bags, logits: np.ndarray, targets: np.ndarray, is_name: np.ndarray) -> tuple[float, float]:
    """That at which the first pass's held-out scores best correlate with the labels, and the share of that correlation
    which is lost at 0, where every sentence counts alike."""
    if (~is_name).sum() < FEWEST_LABELLED:
        return _SHARPNESS / 2, 1.0

    def agreement(sharpness: float) -> float:
        attention = bags.softmax(sharpness * logits)
        scores = fit_evidence(bags.pooled(attention), targets, bags)[1]
        scores = bags.sums(scores * attention[:, None])[: len(targets)][~is_name]
        return float(np.vdot(scores, (targets - targets.mean(0))[~is_name]) / _spread(scores))

    found = {sharpness: agreement(sharpness) for sharpness in _SHARPNESSES}
    best = max(found, key=found.__getitem__)
    return best, 1 - found[0] / max(found[best], 1e-6)


def _spread(values: np.ndarray) -> np.float32:
    return np.float32(max(values.std(), 1e-6))
