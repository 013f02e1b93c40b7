"""The matching network over a fixed set of texts, taking one more label at once.

The texts are encoded once. A new label then costs one kernel column and a rank-one update of the ridge's inverse.
The kernels keep their first weights.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from topotext.engine.devices import choose_device
from topotext.engine.models.matching import self_training, setup, stacking
from topotext.engine.models.matching.features import Featurizer
from topotext.engine.models.matching.ridge import INTERCEPT, NAME_RIDGE, RIDGE, GrowingInverse, Solution
from topotext.engine.models.matching.self_training import SelfTraining
from topotext.engine.models.matching.settings import MatchingSettings
from topotext.engine.models.matching.stacking import Stacker
from topotext.engine.models.matching.states import StateReader
from topotext.engine.records.events import Report
from topotext.engine.scoring.policy import to_probabilities
from topotext.engine.topology.label_text import label_text

_COMPONENTS = 64
_SELF_TRAINING_TEXTS = 2000
_SELF_TRAINING_ROUNDS = 2
_MOST_STACKED_CELLS = 30_000

_Key = int | str
"""A labelled text's number, or the text of a label's name."""


class OnlineLearner:
    def __init__(self, texts: Sequence[str], settings: MatchingSettings, report: Report | None = None) -> None:
        encoder = setup.open_encoder(settings, choose_device(settings.device), report)
        self._read = StateReader(settings.complex_rule, encoder, settings.has_transformer)
        self._balance = settings.balance
        states, weights = self._read(texts, report), setup.first_weights(settings)
        self._featurizer = Featurizer.fit(states, 0, list(weights), min(settings.components, _COMPONENTS))
        self._scale = np.sqrt(self._featurizer.by_column(list(weights.values())))
        self._features = self._featurizer(states, report)
        self._features *= self._scale
        self.vectors = self._featurizer.vectors(states)
        """Centred unit sentence vectors [texts, size]."""
        count = min(settings.self_training, _SELF_TRAINING_TEXTS, len(texts))
        self._sample = np.sort(np.random.default_rng(settings.seed).permutation(len(texts))[:count])
        self._descriptions: dict[str, str] = {}
        self._given: dict[int, tuple[str, ...]] = {}
        self._names: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        """The features and the vector of each name's text."""
        self._keys: list[_Key] = []
        self._columns = np.empty((0, len(texts)), np.float32)
        """The kernel from each key to every text, with room to grow."""
        self._inverse = GrowingInverse()
        self._result: np.ndarray | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(set(self._descriptions).union(*self._given.values())))

    def set_names(self, descriptions: Mapping[str, str]) -> None:
        """The labels known by name, each with its description or ""."""
        self._descriptions, self._result = dict(descriptions), None

    def set_labels(self, labels: Mapping[int, str | tuple[str, ...]]) -> None:
        """All the labels as they now stand, by the text's number. A text with several is shared among them."""
        self._given = {at: (each,) if isinstance(each, str) else each for at, each in labels.items() if each}
        self._result = None

    def probabilities(self) -> np.ndarray:
        """[texts, labels]."""
        if self._result is None:
            labels = len(self.labels)
            self._result = self._solve() if labels > 1 else np.ones((len(self.vectors), labels), np.float32)
        return self._result

    def _solve(self) -> np.ndarray:
        labels, used = self.labels, set().union(*self._given.values())
        names = [label_text(label, self._descriptions.get(label, ""), label not in used) for label in labels]
        wanted: dict[_Key, tuple[str, ...]] = {}
        for name, label in zip(names, labels, strict=True):
            if name:  # Labels such as sign_in and sign-in share a text.
                wanted[name] = (*wanted.get(name, ()), label)
        wanted |= self._given.items()
        self._update_keys(wanted)
        numbers, targets = (
            {label: at for at, label in enumerate(labels)},
            np.zeros((len(wanted), len(labels)), np.float32),
        )
        for row, key in zip(targets, self._keys, strict=True):
            row[[numbers[label] for label in wanted[key]]] = 1 / len(wanted[key])
        rows = [row for row, key in enumerate(self._keys) if isinstance(key, int)]
        texts = np.array([self._keys[row] for row in rows], int)
        stacker = Stacker(targets[rows].sum(0), len(rows), False, self._balance)
        solution = Solution(self._inverse.matrix.astype(np.float32), stacker.centred(targets))
        scores = self._columns[: len(targets)].T @ solution.coefficients
        cosines = self.vectors @ np.array([self._names[name][1] for name in names]).T if all(names) else 0 * scores
        held_out = stacker.inputs(solution.held_out_scores[rows], cosines[texts])
        every = 1 + held_out[0].size // _MOST_STACKED_CELLS
        weights = stacker.fit(held_out[:, ::every], targets[rows][::every], stacker.prior()).astype(np.float32)
        logits = weights[stacking.RIDGE] * scores + weights[stacking.NAMES] * cosines
        logits += weights[stacking.BALANCE] * stacker.log_inverse_frequency.astype(np.float32)
        if len(self._sample) >= self_training.FEWEST_TEXTS:
            second, to_sample = self._self_training
            # Nothing here checks it on held-out labels, so its share shrinks as labels arrive.
            share = self_training.prior_share(stacker) * stacker.scarcity
            learned = to_sample @ second.coefficients(logits[self._sample], stacker, _SELF_TRAINING_ROUNDS)
            logits = np.float32(1 - share) * logits + np.float32(share) * learned
        return to_probabilities(logits, False)

    @cached_property
    def _self_training(self) -> tuple[SelfTraining, np.ndarray]:
        to_sample = self._features @ self._features[self._sample].T + np.float32(INTERCEPT)
        return SelfTraining(to_sample[self._sample]), to_sample

    def _update_keys(self, wanted: Mapping[_Key, object]) -> None:
        """Bring the columns and the inverse into line with the rows that are wanted."""
        kept = np.array([key in wanted for key in self._keys], bool)
        if not kept.all():
            self._inverse.keep(kept)
            self._columns[: kept.sum()] = self._columns[: len(kept)][kept]
            self._keys = [key for key in self._keys if key in wanted]
        known = set(self._keys)
        if not (new := [key for key in wanted if key not in known]):
            return
        if unread := [key for key in new if isinstance(key, str) and key not in self._names]:
            states = self._read(unread)
            pairs = zip(self._featurizer(states) * self._scale, self._featurizer.vectors(states), strict=True)
            self._names |= zip(unread, pairs, strict=True)
        features = np.array([self._names[key][0] if isinstance(key, str) else self._features[key] for key in new])
        start, self._keys = len(self._keys), [*self._keys, *new]
        if len(self._keys) > len(self._columns):
            self._columns = np.resize(self._columns, (2 * len(self._keys), len(self.vectors)))
        columns = self._columns[start : len(self._keys)] = features @ self._features.T + np.float32(INTERCEPT)
        kernel = [
            features @ self._names[key][0] + INTERCEPT if isinstance(key, str) else columns[:, key]
            for key in self._keys
        ]
        self._inverse.add(np.array(kernel), np.array([NAME_RIDGE if isinstance(key, str) else RIDGE for key in new]))
