"""What a model is given, what it gives back, and its stored state."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Task:
    labels: tuple[str, ...]
    multi_label: bool = False
    descriptions: dict[str, str] = field(default_factory=dict, compare=False)
    """What the user said of a label, beyond its name."""


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    targets: np.ndarray
    """Label numbers, int64 [texts]; with several labels, float32 zeros and ones [texts, labels]."""

    def __len__(self) -> int:
        return len(self.texts)


@dataclass(frozen=True)
class TrainingData:
    train: Examples
    """A label of the task may have no example here."""
    validation: Examples
    """Empty in a final fit on everything: take the defaults, and the trainer knows how long to run."""
    unlabelled: list[str] = field(default_factory=list)
    teacher_probabilities: np.ndarray | None = None
    """Where the settings name a teacher, its probabilities for the unlabelled texts [texts, labels]."""
    model_labelled: int = 0
    """How many of the training labels a language model gave."""


@dataclass(frozen=True)
class ModelOutput:
    """A model's output for some texts. No value depends on the other texts in the batch."""

    probabilities: np.ndarray
    """[texts, labels], before calibration."""
    vectors: np.ndarray
    """[texts, size], of length 1 (or 0): the space for nearest texts and for what counts as unfamiliar."""
    unknown: np.ndarray
    """[texts], True where the model knows nothing in the text."""
    truncated: np.ndarray
    """[texts], True where it read only the start."""
    branches: dict[str, np.ndarray] = field(default_factory=dict)
    """Each branch's own probabilities."""
    closeness: np.ndarray | None = None
    """[texts], up to 1. Centring hides how far a text lies from all the training texts, so this scales familiarity."""


@dataclass(frozen=True)
class State:
    """A fitted model as plain data, which the run folder stores as one safetensors file."""

    arrays: dict[str, np.ndarray]
    values: dict[str, Any]
    """Anything that JSON holds. A model with an encoder keeps `Encoder.reference` under "encoder"."""
