"""A run's rows by their positions, and a model's answers for some of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from topotext.engine.inference.protocol import HasVectors, Model, as_model
from topotext.engine.records.datasets import Side
from topotext.engine.records.models import Examples
from topotext.engine.runs.folder import Run
from topotext.engine.runs.weights import Answers
from topotext.engine.scoring.metrics import targets_of
from topotext.engine.scoring.policy import INDEX_ROWS, UNKNOWN, NeighbourIndex, Policy
from topotext.engine.training.reporter import Reporter

_CHARACTERS_A_CHUNK = 100_000


@dataclass(frozen=True)
class RawPredictions:
    """Predictions before calibration, with the rows that they are for."""

    places: np.ndarray
    probabilities: np.ndarray
    familiarity: np.ndarray
    branches: dict[str, np.ndarray]
    vectors: np.ndarray | None = None
    """None where the answers come from several models, whose spaces differ."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.places for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.familiarity for part in parts]),
            _joined_branches([part.branches for part in parts]),
        )

    def moved(self, earlier: NeighbourIndex, later: NeighbourIndex) -> Self:
        """With the familiarity on the scale of a later model, whose texts have more neighbours or another space."""
        shift = later.own_familiarity().mean() - earlier.own_familiarity().mean()
        return replace(self, familiarity=np.where(self.familiarity > UNKNOWN, self.familiarity + shift, UNKNOWN))

    def answers(self, policy: Policy, held_out: bool = True) -> Answers:
        """For the run folder."""
        assert self.vectors is not None
        calibrated = policy.calibrate(self.probabilities).astype(np.float32)
        return Answers(self.places, calibrated, np.full(len(self.places), held_out), self.familiarity, self.vectors)

    def replacing(self, answers: Answers, policy: Policy) -> Answers:
        """`answers`, in which these held-out predictions have taken the place of those for the same rows."""
        at = np.searchsorted(answers.rows, self.places)
        answers.probabilities[at], answers.familiarity[at] = policy.calibrate(self.probabilities), self.familiarity
        answers.held_out[at] = True
        return answers


class RunRows:
    def __init__(self, run: Run, reporter: Reporter) -> None:
        manifest = run.manifest()
        self.all = run.rows()
        self.task = manifest.task()
        self._seed, self._reporter = manifest.seed, reporter
        self._has_names = run.settings().learns_from_names

    def on(self, side: Side) -> list[int]:
        return [place for place, row in enumerate(self.all) if row.side == side]

    def texts(self, places: Sequence[int]) -> list[str]:
        return [self.all[place].text for place in places]

    def examples(self, places: Sequence[int]) -> Examples:
        return Examples(self.texts(places), targets_of([self.all[place] for place in places], self.task))

    def learnable(self, places: Sequence[int]) -> list[int]:
        """Without the rows whose one label the model cannot give."""
        known = set(self.task.labels)
        return [place for place in places if self.task.multi_label or known.issuperset(self.all[place].labels or ())]

    def sample(self, places: Sequence[int], most: int) -> list[int]:
        if len(places) <= most:
            return list(places)
        return sorted(np.random.default_rng(self._seed).choice(places, most, replace=False).tolist())

    def folds(self, places: Sequence[int]) -> list[tuple[list[int], list[int]]]:
        """For each fold, the rows to train on and the rows to score."""
        numbers = sorted({fold for place in places if (fold := self.all[place].fold) is not None})
        return [
            ([at for at in places if self.all[at].fold != fold], [at for at in places if self.all[at].fold == fold])
            for fold in numbers
        ]

    def set_aside(self, places: Sequence[int]) -> tuple[list[int], list[int]]:
        """The rows to train on, and an eighth of each label's to tune on."""
        by_label = defaultdict(list)
        for place in places:
            by_label[(self.all[place].labels or ())[:1]].append(place)
        aside = {place for group in by_label.values() for place in group[4::8]}
        return [place for place in places if place not in aside], sorted(aside)

    def build_index(self, model: Model, train: Sequence[int]) -> NeighbourIndex:
        """Of the training texts; where a label has only its name, of the unlabelled texts too."""
        named_only = set(self.task.labels).difference(*(self.all[place].labels or () for place in train))
        unlabelled = self.on("unlabelled") if named_only and self._has_names else []
        places = self.sample([*train, *unlabelled], INDEX_ROWS)
        if not places:
            return NeighbourIndex(np.zeros(0, np.int64), np.zeros((0, 0)))
        answering = as_model(model)
        embed = answering.embed if isinstance(answering, HasVectors) else lambda texts: answering.predict(texts).vectors
        return NeighbourIndex(
            np.array(places), np.concatenate([embed(texts) for texts in self._chunks(places, "index")])
        )

    def predict_rows(self, model: Model, index: NeighbourIndex, places: Sequence[int], task: str) -> RawPredictions:
        if not places:
            return RawPredictions(np.zeros(0, np.int64), np.zeros((0, len(self.task.labels))), np.zeros(0), {})
        parts = list(map(as_model(model).predict, self._chunks(places, task)))
        return RawPredictions(
            np.array(places),
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([index.familiarity(part.vectors, part.unknown) for part in parts]),
            _joined_branches([part.branches for part in parts]),
            np.concatenate([part.vectors.astype(np.float16) for part in parts]),
        )

    def _chunks(self, places: Sequence[int], task: str) -> Iterator[list[str]]:
        """The rows' texts, with progress."""
        texts, start = self.texts(places), 0
        characters = np.cumsum([len(text) for text in texts])
        for end in [*np.flatnonzero(np.diff(characters // _CHARACTERS_A_CHUNK)) + 1, len(texts)]:
            self._reporter.progress(task, start, len(texts))
            yield texts[start:end]
            start = int(end)
        self._reporter.progress(task, start, len(texts))


def _joined_branches(parts: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
