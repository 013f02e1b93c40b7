"""A run's rows by their positions, and a model's answers for some of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from msgspec import structs

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.inference.pooling import PartPooling
from topotext.engine.inference.protocol import HasVectors, Model
from topotext.engine.jobs.training_parts import training_parts
from topotext.engine.mail.preparation import Preparation
from topotext.engine.records.datasets import ENOUGH, FAIR, SplitName
from topotext.engine.records.models import Examples
from topotext.engine.runs.folder import Run
from topotext.engine.runs.weights import Answers
from topotext.engine.scoring.basis import scoring_rows
from topotext.engine.scoring.metrics import targets_of
from topotext.engine.scoring.policy import INDEX_ROWS, UNKNOWN, NeighbourIndex, Policy
from topotext.engine.topology.label_text import label_text
from topotext.engine.training.reporter import Reporter

_CHARACTERS_A_CHUNK = 100_000
_MOST_WEIGHED = 1_000
_LOW_SHARE = 0.1
_NAME_MARGIN = 0.08
"""The vectors are centred among the labelled texts, which lowers the cosines of any other label's."""


@dataclass(frozen=True)
class RawPredictions:
    """Predictions before calibration, with the rows that they are for."""

    indices: np.ndarray
    probabilities: np.ndarray
    familiarity: np.ndarray
    branches: dict[str, np.ndarray]
    vectors: np.ndarray | None = None
    """None where the answers come from several models, whose spaces differ."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.familiarity for part in parts]),
            _joined_branches([part.branches for part in parts]),
        )

    def where(self, chosen: Sequence[int]) -> Self:
        at = np.array(chosen, np.int64)
        branches = {name: probabilities[at] for name, probabilities in self.branches.items()}
        return type(self)(self.indices[at], self.probabilities[at], self.familiarity[at], branches)

    def moved(self, earlier: NeighbourIndex, later: NeighbourIndex) -> Self:
        """With the familiarity on the scale of a later model, whose texts have more neighbours or another space."""
        shift = later.own_familiarity().mean() - earlier.own_familiarity().mean()
        return replace(self, familiarity=np.where(self.familiarity > UNKNOWN, self.familiarity + shift, UNKNOWN))

    def answers(self, policy: Policy, held_out: bool = True) -> Answers:
        """For the run folder."""
        assert self.vectors is not None
        calibrated = policy.calibrate(self.probabilities).astype(np.float32)
        return Answers(self.indices, calibrated, np.full(len(self.indices), held_out), self.familiarity, self.vectors)

    def replacing(self, answers: Answers, policy: Policy) -> Answers:
        """`answers`, in which these held-out predictions have taken the place of those for the same rows."""
        at = np.searchsorted(answers.rows, self.indices)
        answers.probabilities[at], answers.familiarity[at] = policy.calibrate(self.probabilities), self.familiarity
        answers.held_out[at] = True
        return answers


class RunRows:
    def __init__(self, run: Run, reporter: Reporter, device: str) -> None:
        manifest = run.manifest()
        self.all = run.rows()
        self.task, self._named = manifest.task(), manifest.named
        self._seed, self._reporter = manifest.seed, reporter
        self._settings, self._device = run.settings(), device
        self.preparation, self._texts = Preparation(), [row.text for row in self.all]
        self._chosen: dict[int, str] = {}

    def prepare_for(self, train: Sequence[int]) -> None:
        """Fit the preparation to one fit's own rows, so that no scored row's text or label shapes it."""
        settings = self._settings
        unlabelled = (structs.replace(self.all[index], labels=None) for index in self.on("unlabelled"))
        fitted = Preparation.fit(
            [*(self.all[index] for index in train), *unlabelled], len(settings.text_column) > 1, settings.prepare
        )
        if fitted != self.preparation:
            self.preparation, self._texts = fitted, [fitted.main_text(row.text) for row in self.all]
        weighed = self.sample(train, _MOST_WEIGHED) if settings.has_transformer else []
        parts, self._chosen = [fitted.parts(self.all[index].text) for index in weighed], {}
        if any(len(own) > 1 for own in parts):
            encode = partial(
                Encoder.open(settings, self._device, self._reporter.progress).encode, report=self._reporter.progress
            )
            labels = [self.all[index].labels or () for index in weighed]
            self._chosen = dict(zip(weighed, training_parts(parts, labels, encode), strict=True))

    def on(self, split: SplitName) -> list[int]:
        return [index for index, row in enumerate(self.all) if row.split == split]

    def texts(self, indices: Sequence[int]) -> list[str]:
        """The main texts or, for a row that the present fit trains on, the part that goes with its label."""
        return [self._chosen.get(index, self._texts[index]) for index in indices]

    def examples(self, indices: Sequence[int]) -> Examples:
        return Examples(self.texts(indices), targets_of([self.all[index] for index in indices], self.task))

    def learnable(self, indices: Sequence[int]) -> list[int]:
        """Without the rows whose label may not score, or is their only one and one that the model cannot give."""
        known, fair = set(self.task.labels), (index for index in indices if self.all[index].origin in FAIR)
        return [index for index in fair if self.task.multi_label or known.issuperset(self.all[index].labels or ())]

    def scoring(self, raw: RawPredictions) -> RawPredictions:
        """Those that scores and thresholds rest on."""
        return raw.where(scoring_rows([self.all[index] for index in raw.indices]))

    def sample(self, indices: Sequence[int], most: int) -> list[int]:
        if len(indices) <= most:
            return list(indices)
        return sorted(np.random.default_rng(self._seed).choice(indices, most, replace=False).tolist())

    def has_sample(self, indices: Sequence[int]) -> bool:
        """Whether these rows are scored by the random sample among them."""
        return sum(self.all[index].origin == "random" for index in indices) >= ENOUGH

    def folds(self, indices: Sequence[int], merge: bool = False) -> list[tuple[list[int], list[int]]]:
        """For each fold, the rows to train on and the rows to score.

        With `merge`, the folds are one if they have at most a third of the rows, as a sample among many labels has.
        """
        folded = [index for index in indices if self.all[index].fold is not None]
        if merge and 3 * len(folded) <= len(indices):
            return [([index for index in indices if self.all[index].fold is None], folded)]
        numbers = sorted({fold for index in indices if (fold := self.all[index].fold) is not None})
        return [
            ([at for at in indices if self.all[at].fold != fold], [at for at in indices if self.all[at].fold == fold])
            for fold in numbers
        ]

    def set_aside(self, indices: Sequence[int]) -> tuple[list[int], list[int]]:
        """The rows to train on, and an eighth of each label's to tune on."""
        by_label = defaultdict(list)
        for unit, index in {self._unit(index): index for index in self.learnable(indices)}.items():
            by_label[(self.all[index].labels or ())[:1]].append(unit)
        units = {unit for each in by_label.values() for unit in each[4::8]}
        aside = {index for index in indices if self._unit(index) in units}
        return [index for index in indices if index not in aside], sorted(aside)

    def _unit(self, index: int) -> int:
        """Equal for near copies."""
        return self.all[index].group or -index

    def name_only(self) -> list[str]:
        """The labels that the saved model learns from their names, since no training row has them."""
        trained = set().union(*(self.all[index].labels or () for index in self.on("train")))
        return [label for label in self.task.labels if label not in trained] if self._settings.learns_from_names else []

    def without_own_labels(self, raw: RawPredictions, train: Sequence[int]) -> RawPredictions:
        """A label that exists only because a held-out row was given it must not be an answer for that row.

        Such rows stand for the new texts whose label nobody has met yet. A file is taken to have all the labels.
        """
        known = set(self._named).union(*(self.all[index].labels or () for index in train))
        hidden = np.outer(
            np.array([self.all[index].origin != "file" for index in raw.indices], bool),
            [label not in known for label in self.task.labels],
        )
        if not (known and hidden.any()):
            return raw

        def masked(probabilities: np.ndarray) -> np.ndarray:
            kept = np.where(hidden, 0, np.maximum(probabilities, 1e-30))
            return kept if self.task.multi_label else kept / kept.sum(1, keepdims=True)

        branches = {name: masked(each) for name, each in raw.branches.items()}
        return replace(raw, probabilities=masked(raw.probabilities), branches=branches)

    def build_index(self, model: Model, train: Sequence[int]) -> NeighbourIndex:
        """Of the training texts. Where a label has only its name, of the unlabelled texts and of that name too."""
        name_only = self.name_only()
        indices = self.sample([*train, *(self.on("unlabelled") if name_only else [])], INDEX_ROWS)
        if not indices:
            return NeighbourIndex(np.zeros(0, np.int64), np.zeros((0, 0)))
        embed = model.embed if isinstance(model, HasVectors) else lambda texts: model.predict(texts).vectors
        index = NeighbourIndex(
            np.array(indices),
            np.concatenate([embed(self.texts(chunk)) for chunk in self._chunks(indices, "index")]),
        )
        labelled = [(at, labels[0]) for at, row in enumerate(indices) if (labels := self.all[row].labels)]
        if name_only and labelled:
            # A text passes if it is as near that name as the labelled texts are to their own.
            worded = [label_text(label, self.task.descriptions.get(label, ""), True) for label in self.task.labels]
            vectors = embed(worded)
            vectors = vectors - vectors.mean(0)  # What all the names share, any foreign text has too.
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
            names = dict(zip(self.task.labels, vectors, strict=True))
            own = np.quantile([index.vectors[at] @ names[label] for at, label in labelled], _LOW_SHARE)
            index.names = np.array([names[label] for label in name_only], np.float32)
            index.name_offset = float(np.quantile(index.own_familiarity(), _LOW_SHARE) - own) + _NAME_MARGIN
        return index

    def predict_rows(
        self, model: Model, index: NeighbourIndex, indices: Sequence[int], task: str, own: bool = False
    ) -> RawPredictions:
        """With `own`, a labelled row too is familiar only through the others."""
        if not indices:
            return RawPredictions(np.zeros(0, np.int64), np.zeros((0, len(self.task.labels))), np.zeros(0), {})
        pooling = PartPooling(model, index, self.task.multi_label)
        parts = [
            pooling.predict([self.preparation.parts(self.all[at].text) for at in chunk])[0]
            for chunk in self._chunks(indices, task)
        ]
        familiarity = np.concatenate([index.familiarity(part.vectors, part.unknown, part.closeness) for part in parts])
        # A text that is in the index would be familiar through itself.
        _, at, in_index = np.intersect1d(indices, index.rows, return_indices=True)
        if len(at) and (own or self.all[indices[at[0]]].split == "unlabelled"):
            known = [part.closeness for part in parts if part.closeness is not None]
            closeness = np.concatenate(known)[at] if known else 1
            familiarity[at] = np.minimum(familiarity[at], index.own_familiarity()[in_index] * closeness)
        return RawPredictions(
            np.array(indices),
            np.concatenate([part.probabilities for part in parts]),
            familiarity,
            _joined_branches([part.branches for part in parts]),
            np.concatenate([part.vectors.astype(np.float16) for part in parts]),
        )

    def _chunks(self, indices: Sequence[int], task: str) -> Iterator[Sequence[int]]:
        """The rows, a few at a time, with progress."""
        characters, start = np.cumsum([len(self.all[index].text) for index in indices]), 0
        for end in [*np.flatnonzero(np.diff(characters // _CHARACTERS_A_CHUNK)) + 1, len(indices)]:
            self._reporter.progress(task, start, len(indices))
            yield indices[start:end]
            start = int(end)
        self._reporter.progress(task, start, len(indices))


def _joined_branches(parts: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {
        name: np.concatenate([part[name] for part in parts]) for name in parts[0] if all(name in part for part in parts)
    }
