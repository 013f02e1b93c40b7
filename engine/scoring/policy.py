"""From a model's raw probabilities to an answer: calibration, the labels chosen, and abstention."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from topotext.engine.records.predictions import Reason
from topotext.engine.records.routing import PrecisionTarget
from topotext.engine.scoring.rules import Rule

UNKNOWN = -2.0
"""The familiarity of a text in which the model knows nothing: below any cosine."""
INDEX_ROWS = 4096
_NEAREST = 3
_SMALLEST = 1e-30


class Policy(Struct, frozen=True):
    multi_label: bool = False
    temperature: float = 1.0
    bias: float = 0.0
    """Added to each label's log-odds, with several labels."""
    threshold: float = 0.5
    """With several labels, the probability from which one applies."""
    min_confidence: float = 0.0
    min_familiarity: float = -1.0
    label_thresholds: tuple[float, ...] = ()
    """Where a precision target gave labels their own, each label's in place of `min_confidence`."""
    min_parent_confidence: float | None = None
    """None follows `min_confidence`."""
    target: PrecisionTarget | None = None
    rules: tuple[Rule, ...] = ()

    def with_thresholds(self, min_confidence: float | None, min_familiarity: float | None) -> "Policy":
        """Those that are not None. A confidence takes the place of all that a precision target chose."""
        policy = self if min_familiarity is None else replace(self, min_familiarity=min_familiarity)
        if min_confidence is None:
            return policy
        return replace(
            policy, min_confidence=min_confidence, label_thresholds=(), min_parent_confidence=None, target=None
        )

    def calibrate(self, probabilities: np.ndarray) -> np.ndarray:
        probabilities = probabilities.astype(np.float64)
        if self.multi_label:
            return to_probabilities(log_odds(probabilities) / self.temperature + self.bias, multi_label=True)
        return to_probabilities(np.log(np.maximum(probabilities, _SMALLEST)) / self.temperature, multi_label=False)

    def chosen(self, probabilities: np.ndarray) -> np.ndarray:
        """The best guess, as True for each label given [texts, labels]."""
        if self.multi_label:
            return probabilities >= self.threshold
        return np.arange(probabilities.shape[1]) == probabilities.argmax(1)[:, None]

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        if self.multi_label:
            return np.where(self.chosen(probabilities), probabilities, 1 - probabilities).prod(1)
        return probabilities.max(1)

    def reasons(
        self, confidence: np.ndarray, familiarity: np.ndarray, likeliest: np.ndarray | None = None
    ) -> list[Reason | None]:
        """Why to abstain on each text, or None to answer. Labels' own thresholds need each text's `likeliest` one."""
        own = self.label_thresholds and likeliest is not None
        low = confidence.astype(float) < (np.array(self.label_thresholds)[likeliest] if own else self.min_confidence)
        return [
            "unfamiliar" if familiar < self.min_familiarity else "uncertain" if is_low else None
            for is_low, familiar in zip(low.tolist(), familiarity.tolist(), strict=True)
        ]


class NeighbourIndex:
    """The vectors of at most `INDEX_ROWS` training texts, so that a prediction's cost has a bound.

    `names` are the vectors of the labels that have no example. `name_offset` puts a cosine to one of those on the
    scale of the texts' familiarity.
    """

    def __init__(
        self, rows: np.ndarray, vectors: np.ndarray, names: np.ndarray | None = None, name_offset: float = 0.0
    ) -> None:
        self.rows, self.name_offset = rows, name_offset
        self.names = names.astype(np.float32) if names is not None and len(names) else None
        self.vectors = vectors.astype(np.float16).astype(np.float32)  # As they are stored.

    def familiarity(self, vectors: np.ndarray, unknown: np.ndarray, closeness: np.ndarray | None = None) -> np.ndarray:
        """Each text's mean cosine to its few nearest training texts or, if that is more, its nearness to a name."""
        vectors = vectors.astype(np.float32)
        cosines = self._mean_cosines(vectors, 0) * (1 if closeness is None else closeness)
        if self.names is not None:
            cosines = np.maximum(cosines, (vectors @ self.names.T).max(1) + self.name_offset)
        return np.where(unknown, UNKNOWN, cosines).astype(np.float32)

    def own_familiarity(self) -> np.ndarray:
        """That of each of its texts to the others."""
        return self._mean_cosines(self.vectors, 1)

    def _mean_cosines(self, vectors: np.ndarray, skipped: int) -> np.ndarray:
        nearest = min(_NEAREST + skipped, len(self.vectors))
        if nearest <= skipped:
            return np.zeros(len(vectors), np.float32)
        means = []
        for block in np.array_split(vectors, 1 + len(vectors) // 1024):
            best = np.sort(np.partition(block @ self.vectors.T, -nearest, axis=1)[:, -nearest:])
            means.append(best[:, : nearest - skipped].mean(1))
        return np.concatenate(means)


def to_probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    if multi_label:
        return (1 + np.tanh(logits / 2)) / 2
    shifted = np.exp(logits - logits.max(1, keepdims=True))
    return shifted / shifted.sum(1, keepdims=True)


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(probabilities, 1e-9, 1 - 1e-7)
    return np.log(clipped) - np.log1p(-clipped)
