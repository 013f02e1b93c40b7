"""Lays out a stage's validation texts after its epochs, for the map on Train."""

import time
from collections.abc import Sequence

import numpy as np

from topotext.engine.records.maps import BranchPoints, Frame
from topotext.engine.runs.frames import append_frame
from topotext.engine.scoring.policy import log_odds
from topotext.engine.training.reporter import Reporter
from topotext.engine.training.stage import Validation

_FEWEST_TEXTS, _MOST_TEXTS = 5, 250
_SHARE_OF_TIME = 0.05


class MapRecorder:
    """Each layout starts from the last. It skips the epochs that it has no time for, but never a stage's last."""

    def __init__(
        self, reporter: Reporter, fit: str, stage: str, rows: Sequence[int], targets: np.ndarray | None
    ) -> None:
        """`rows` and `targets` are those of the texts that the stage validates on."""
        self._reporter, self._fit, self._stage = reporter, fit, stage
        self._chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MOST_TEXTS])
        self._rows, self._targets = [rows[at] for at in self._chosen], targets
        self._points: dict[str, np.ndarray] = {}

    def record(self, epoch: int, validation: Validation, is_last: bool) -> None:
        now, reporter = time.perf_counter(), self._reporter
        has_time = is_last or reporter.map_seconds <= _SHARE_OF_TIME * (now - reporter.began)
        if not (reporter.run and has_time and len(self._rows) >= _FEWEST_TEXTS) or validation.probabilities is None:
            return
        answers = {"": validation.probabilities, **validation.branches}
        spaces = {name: _unit(each[self._chosen]) for name, each in validation.vectors.items()}
        spaces = spaces or {name: log_odds(each[self._chosen].astype(float)) for name, each in answers.items()}
        if all(np.isfinite(each).all() for each in spaces.values()):
            branches = {
                name: BranchPoints(self._lay_out(name, vectors), self._wrong(answers.get(name, answers[""])))
                for name, vectors in spaces.items()
            }
            frame = Frame(self._fit, self._stage, epoch, self._rows, branches, of_scores=not validation.vectors)
            append_frame(reporter.run, frame)
        reporter.map_seconds += time.perf_counter() - now

    def _lay_out(self, branch: str, vectors: np.ndarray) -> list[tuple[float, float]]:
        from topotext.engine.topology import tsne

        start = self._points.get(branch)
        self._points[branch] = tsne.lay_out(vectors, tsne.QUICK if start is None else tsne.FOLLOWING, start)
        return tsne.in_unit_square(self._points[branch]).astype(float).round(3).tolist()

    def _wrong(self, probabilities: np.ndarray) -> list[int]:
        assert self._targets is not None
        given, targets = probabilities[self._chosen], self._targets[self._chosen]
        wrong = ((given >= 0.5) != targets).any(1) if targets.ndim == 2 else given.argmax(1) != targets
        return np.flatnonzero(wrong).tolist()


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
