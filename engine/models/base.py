"""What the built-in models share of the `Model` protocol, and of `Transductive`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import Explanation
from topotext.engine.records.models import State, Task
from topotext.engine.topology.complex import build_complex


class BaseModel:
    uses_torch = False

    def __init__(self, settings: Any, task: Task, device: str) -> None:
        self.settings, self.task, self.device = settings, task, device

    @classmethod
    def restore(cls, state: State, settings: Any, task: Task, device: str, encoder_folder: Path | None) -> Self:
        model = cls(settings, task, device)
        model.load_state(state, encoder_folder)
        return model

    def load_state(self, state: State, encoder_folder: Path | None) -> None:
        raise NotImplementedError

    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        """The text's complex, to which a model adds what it knows."""
        return Explanation.of(build_complex(text, self.settings.complex_rule, off))


class TransductiveModel(BaseModel):
    uses_torch = True
    _test_texts: Sequence[str] = ()
    _test_probabilities: np.ndarray | None = None

    def admit(self, texts: Sequence[str]) -> None:
        self._test_texts = texts if self.settings.transductive else ()

    def admitted_probabilities(self) -> np.ndarray | None:
        return self._test_probabilities
