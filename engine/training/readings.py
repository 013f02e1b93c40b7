"""A model's answers for some of a run's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from topotext.engine.models.protocol import Model, Reading, Task
from topotext.engine.records.rows import Row
from topotext.engine.runs.weights import Answers
from topotext.engine.training.policy import Policy
from topotext.engine.training.reporter import Reporter

_CHARACTERS_A_CHUNK = 100_000


@dataclass(frozen=True)
class Held:
    """Answers before calibration, with the rows that they are for."""

    places: np.ndarray
    probabilities: np.ndarray
    familiarity: np.ndarray
    branches: dict[str, np.ndarray]
    vectors: np.ndarray | None = None
    """None where the answers come from several models, whose spaces differ."""

    @classmethod
    def joined(cls, parts: Sequence[Self], task: Task) -> Self:
        if not parts:
            return cls(np.zeros(0, np.int64), np.zeros((0, len(task.labels))), np.zeros(0), {})
        return cls(
            np.concatenate([part.places for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.familiarity for part in parts]),
            _joined_branches([part.branches for part in parts]),
        )

    def answers(self, policy: Policy, held_out: "Held | None" = None) -> Answers:
        """For the run folder. Given `held_out`, these are training rows, and its answers replace the ones it has."""
        assert self.vectors is not None
        probabilities, familiarity = self.probabilities.copy(), self.familiarity.copy()
        unseen = np.full(len(self.places), held_out is None)
        if held_out:
            at = np.searchsorted(self.places, held_out.places)
            probabilities[at], familiarity[at], unseen[at] = held_out.probabilities, held_out.familiarity, True
        calibrated = policy.calibrate(probabilities).astype(np.float32)
        return Answers(self.places, calibrated, unseen, familiarity, self.vectors.astype(np.float16))


def read_rows(model: Model, rows: Sequence[Row], places: Sequence[int], reporter: Reporter, task: str) -> Reading:
    """Read in chunks, with progress."""
    characters = np.cumsum([len(rows[place].text) for place in places])
    chunks = np.split(np.array(places), np.flatnonzero(np.diff(characters // _CHARACTERS_A_CHUNK)) + 1)
    parts, done = [], 0
    for chunk in chunks:
        reporter.progress(task, done, len(places))
        parts.append(model.read([rows[place].text for place in chunk]))
        done += len(chunk)
    reporter.progress(task, done, len(places))
    arrays = ("probabilities", "vectors", "unknown", "truncated")
    joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays}
    return Reading(**joined, branches=_joined_branches([part.branches for part in parts]))


def _joined_branches(parts: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
