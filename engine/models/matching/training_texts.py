"""Which texts one fit reads: the labelled ones, the labels' names, and samples of the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from topotext.engine.models.matching import self_training
from topotext.engine.models.matching.settings import MatchingSettings
from topotext.engine.records.models import Task, TrainingData
from topotext.engine.topology.label_text import label_text

MOST_CENTRES = 2048
"""Up to this many rows are fitted exactly. Beyond it, a sample of this size learns the kernels' weights and serves
as the centres of Nyström's method."""
MOST_VALIDATION_ROWS = 1024
"""For the curves alone. The run's scores and calibration use every row."""
_FEWEST_CENTRES_A_LABEL = 32
_TEXTS_FOR_SHARES = 2000


@dataclass(frozen=True)
class TrainingTexts:
    rows: list[str]
    """The labelled texts, and then the labels' names."""
    labels: np.ndarray
    """Of the rows, as `Examples.targets`."""
    is_name: np.ndarray
    counts: np.ndarray
    """Labelled texts for each label."""
    names: list[str]
    """Each label's name as a text, or "" where it is not used."""
    centres: np.ndarray
    unlabelled: list[str]
    validated: np.ndarray
    """The validation rows that draw the curves."""
    weighs_kernels: bool
    """Not where most labels are a language model's: the weights would follow its habits, and cost accuracy."""

    @classmethod
    def choose(cls, data: TrainingData, task: Task, settings: MatchingSettings) -> Self:
        train, generator = data.train, np.random.default_rng(settings.seed)
        counts = train.targets.sum(0) if task.multi_label else np.bincount(train.targets, minlength=len(task.labels))
        names = name_texts(task, counts, settings)
        named = np.flatnonzero(names)
        rows = train.texts + [names[number] for number in named]
        labels = np.concatenate([train.targets, one_hot(named, len(names)) if task.multi_label else named])

        def sample(size: int, most: int) -> np.ndarray:
            return np.sort(generator.permutation(size)[:most])

        centres = _centres(labels, len(train), counts, generator)
        most = min(settings.self_training, len(data.unlabelled))
        if len(centres) < len(rows):
            most = min(most, _TEXTS_FOR_SHARES * (not task.multi_label))
        unlabelled = [
            data.unlabelled[at] for at in sample(len(data.unlabelled), most * (most >= self_training.FEWEST_TEXTS))
        ]
        validated = sample(len(data.validation), MOST_VALIDATION_ROWS)
        is_name, by_people = np.arange(len(rows)) >= len(train), 2 * data.model_labelled < len(train)
        return cls(rows, labels, is_name, counts, names, centres, unlabelled, validated, by_people)

    def targets(self, rows: np.ndarray | slice) -> np.ndarray:
        """Zeros and ones [rows, labels]."""
        labels = self.labels[rows]
        return labels.astype(np.float32) if labels.ndim > 1 else one_hot(labels, len(self.names))


def name_texts(task: Task, counts: np.ndarray, settings: MatchingSettings) -> list[str]:
    """Each label's name as a text, or "" where it is not used. That of a label with no example always is."""
    return [
        label_text(label, task.descriptions.get(label, ""), not count) if settings.label_names or not count else ""
        for label, count in zip(task.labels, counts, strict=True)
    ]


def _centres(labels: np.ndarray, texts: int, counts: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """The names, which follow the `texts`, and a sample of those in which every label has some rows."""
    order = generator.permutation(len(labels))
    if len(labels) > MOST_CENTRES:
        rarest = labels if labels.ndim == 1 else np.where(labels > 0, counts, np.inf).argmin(1)
        by_label = order[np.argsort(rarest[order], kind="stable")]
        rank = np.empty(len(labels), int)
        rank[by_label] = np.arange(len(labels)) - np.searchsorted(rarest[by_label], rarest[by_label])
        fewest = min(_FEWEST_CENTRES_A_LABEL, max(MOST_CENTRES // 2 // len(counts), 1))
        # With thousands of labels, the names of those with examples would leave no room for texts.
        needed = counts[rarest] <= (np.inf if len(counts) <= MOST_CENTRES // 4 else 0)
        rank[texts:] = np.where(needed[texts:], -1, fewest)
        order = order[np.argsort(np.minimum(rank, fewest)[order], kind="stable")]
    return np.sort(order[:MOST_CENTRES])


def one_hot(numbers: np.ndarray, size: int) -> np.ndarray:
    return (numbers[:, None] == np.arange(size)).astype(np.float32)
