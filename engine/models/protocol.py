"""The one shape of every model, and the further shapes that only some have."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np

from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import Explanation, TokenAttention
from topotext.engine.records.topics import Topic

if TYPE_CHECKING:
    from topotext.engine.models.encoders.encoder import Encoder
    from topotext.engine.training.loop import Trainer
    from topotext.engine.training.team import Team


@dataclass(frozen=True)
class Task:
    labels: tuple[str, ...]
    multi_label: bool = False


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
    taught: np.ndarray | None = None
    """Where the settings name a teacher, its probabilities for the unlabelled texts [texts, labels]."""


@dataclass(frozen=True)
class Reading:
    """What a model makes of some texts. No value depends on the other texts in the batch."""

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


@dataclass(frozen=True)
class State:
    """A fitted model as plain data, which the run folder stores as one safetensors file."""

    arrays: dict[str, np.ndarray]
    values: dict[str, Any]
    """Anything that JSON holds. A model with an encoder keeps `Encoder.reference` under "encoder"."""


class Model(Protocol):
    def __init__(self, settings: Any, task: Task, device: str) -> None: ...

    def fit(self, data: TrainingData, trainer: "Trainer") -> None:
        """Train, by handing each stage to `trainer.run`.

        A resumed run calls this again from the top and the trainer skips what is done, so everything between
        stages must follow from the data and the seed.
        """

    def read(self, texts: Sequence[str]) -> Reading:
        """Answer one or more texts, none of them blank."""

    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        """The text's complex, with the attention or corpus view that the model has. `off` holds no words."""

    def details(self) -> dict[str, str | int | float]:
        """Facts worth keeping beside the scores, such as "parameters"."""

    def state(self) -> State: ...

    @classmethod
    def restore(cls, state: State, settings: Any, task: Task, device: str, encoder_folder: Path | None) -> Self:
        """The model that gave `state`. `encoder_folder` is an exported run's own copy of its encoder."""


@runtime_checkable
class ReadsComplex(Protocol):
    """A model in which an edge or a triangle can be switched off."""

    def read_without(self, text: str, removals: Sequence[Sequence[Piece]]) -> Reading:
        """Answer the text once for each set of edges and triangles taken from its complex."""


@runtime_checkable
class ReadsWithEncoder(Protocol):
    @property
    def encoder(self) -> "Encoder | None": ...


@runtime_checkable
class HasTokenAttention(Protocol):
    def token_attention(self, text: str) -> TokenAttention | None: ...


@runtime_checkable
class HasTopics(Protocol):
    def topics(self) -> list[Topic]: ...


@runtime_checkable
class SharesTraining(Protocol):
    """A model whose `fit` gives work to `Trainer.team`, where its settings ask for several processes."""

    def help(self, team: "Team") -> None:
        """Called in place of `fit` in each of the other processes. It does not return."""


@runtime_checkable
class Transductive(Protocol):
    """A model that can train with the test texts present and their labels hidden."""

    def admit(self, texts: Sequence[str]) -> None:
        """Called before `fit`. A model whose settings do not ask for them keeps none."""

    def admitted_probabilities(self) -> np.ndarray | None:
        """The answers for those texts from inside the model, or None if it kept none."""
