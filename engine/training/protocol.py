"""What every model does to train, and the further things that only some do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from topotext.engine.inference.protocol import Model
from topotext.engine.records.models import State, Task, TrainingData

if TYPE_CHECKING:
    from topotext.engine.training.loop import Trainer


class TrainableModel(Model, Protocol):
    """Usually a subclass of the class that answers, which can then do without the libraries that training needs.

    A class that needs no torch sets `uses_torch = False`, and is spared its import.
    """

    def __init__(self, settings: Any, task: Task, device: str) -> None: ...

    def fit(self, data: TrainingData, trainer: "Trainer") -> None:
        """Train, by handing each stage to `trainer.run`.

        A resumed run calls this again from the top and the trainer skips what is done, so everything between
        stages must follow from the data and the seed.
        """

    def details(self) -> dict[str, str | int | float]:
        """Facts worth keeping beside the scores, such as "parameters"."""

    def state(self) -> State: ...


@runtime_checkable
class SelfCalibrating(Protocol):
    """A model whose probabilities are calibrated already, for however many rows it trains on."""

    temperature_spread: float
    """How far the log temperature may be expected to lie from 0."""


@runtime_checkable
class EstimatesShares(Protocol):
    shares: np.ndarray | None
    """Each label's share of the unlabelled texts, which the probabilities assume. None where it was not estimated."""


@runtime_checkable
class Transductive(Protocol):
    """A model that can train with the test texts present and their labels hidden."""

    def admit(self, texts: Sequence[str]) -> None:
        """Called before `fit`. A model whose settings do not ask for them keeps none."""

    def admitted_probabilities(self) -> np.ndarray | None:
        """The answers for those texts from inside the model, or None if it kept none."""
