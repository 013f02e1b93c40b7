"""A saved run that answers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from topotext.engine import randomness, registry
from topotext.engine.devices import choose_device
from topotext.engine.errors import TopotextError, as_topotext_error, is_out_of_memory
from topotext.engine.inference.pooling import PartPooling
from topotext.engine.inference.protocol import Model
from topotext.engine.limits import check_text_length
from topotext.engine.mail.preparation import Preparation
from topotext.engine.records.models import ModelOutput, Task
from topotext.engine.records.predictions import Prediction
from topotext.engine.runs import folder, weights
from topotext.engine.runs.folder import Run
from topotext.engine.scoring.policy import UNKNOWN, NeighbourIndex, Policy
from topotext.engine.scoring.router import Router

_TEXTS_A_CHUNK = 1024
_MISFIT = re.compile(r"state_dict|\b(size|shape)s?\b")
"""In torch's errors for weights that do not fit a network, which have the same class as those of a device."""


@dataclass(frozen=True)
class Predictor:
    model: Model
    task: Task
    policy: Policy
    index: NeighbourIndex
    preparation: Preparation
    pooling: PartPooling

    @classmethod
    def load(
        cls, run: Run, device: str = "auto", min_confidence: float | None = None, min_familiarity: float | None = None
    ) -> Self:
        """The thresholds default to the run's own."""
        manifest, settings = run.manifest(), run.settings()
        task = manifest.task()
        kind, own_encoder = registry.inference_class(settings), run.encoder()
        # Looking for a GPU costs torch's import, which a model that runs no encoder never repays.
        is_small = not settings.uses_encoder or settings.teacher_folder is not None
        device = choose_device("cpu" if device == "auto" and is_small else device)
        try:
            state, policy, index = weights.read_model(run)
            with randomness.own_generator(kind):
                model = kind.restore(state, settings, task, device, own_encoder)
        except (KeyError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise as_topotext_error(error) from error
            if isinstance(error, RuntimeError) and not _MISFIT.search(str(error)):
                reason = str(error).partition("\n")[0].rstrip(".")
                advice = "Try again." if device == "cpu" else "Use --device cpu, or check the device and its driver."
                raise TopotextError("Cannot load the run", f"On the device {device}: {reason}.", advice) from error
            raise run.damaged(folder.WEIGHTS, "it does not fit the run's settings") from error
        policy = policy.with_thresholds(min_confidence, min_familiarity)
        pooling = PartPooling(model, index, task.multi_label)
        return cls(model, task, policy, index, Preparation.stored_in(state.values), pooling)

    @cached_property
    def router(self) -> Router:
        return Router(self.policy, self.task.labels)

    def probabilities(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Calibrated probabilities [texts, labels] and familiarity [texts]. A blank text gets even odds."""
        probabilities = np.full((len(texts), len(self.task.labels)), self._even_odds)
        familiarity = np.full(len(texts), UNKNOWN)
        for indices, output in self.outputs(texts):
            probabilities[indices] = self.policy.calibrate(output.probabilities)
            familiarity[indices] = self.index.familiarity(output.vectors, output.unknown, output.closeness)
        return probabilities, familiarity

    def best_guesses(self, texts: Sequence[str]) -> list[tuple[str, ...]]:
        """Each text's labels, none for a blank one. For a small model, whole records would be half of the time."""
        if self.policy.rules:
            return [each.guess for each in self.classify(texts)]
        guesses: dict[int, tuple[str, ...]] = {}
        for indices, output in self.outputs(texts):
            own = output.probabilities  # Calibration changes a guess only where there is a threshold to pass.
            chosen = self.router.guesses(self.policy.calibrate(own) if self.task.multi_label else own)
            guesses.update(zip(indices, chosen, strict=True))
        return [guesses.get(index, ()) for index in range(len(texts))]

    def classify(self, texts: Sequence[str]) -> list[Prediction]:
        answered: dict[int, Prediction] = {}
        for indices, output in self.outputs(texts):
            answered.update(zip(indices, self.predictions([texts[at] for at in indices], output), strict=True))
        return [answered.get(index) or self._blank(text) for index, text in enumerate(texts)]

    def predictions(self, texts: Sequence[str], output: ModelOutput) -> list[Prediction]:
        """The records for an output that has been made already."""
        familiarity = self.index.familiarity(output.vectors, output.unknown, output.closeness)
        return self.router.predictions(
            texts, self.policy.calibrate(output.probabilities), familiarity, output.truncated
        )

    @property
    def _even_odds(self) -> float:
        return 0.0 if self.task.multi_label else 1 / len(self.task.labels)

    def _blank(self, text: str) -> Prediction:
        return Prediction(
            text=text,
            labels=() if self.task.multi_label else None,
            probabilities=dict.fromkeys(self.task.labels, self._even_odds),
            confidence=0.0,
            abstained=True,
            reason="blank",
        )

    def outputs(self, texts: Sequence[str]) -> Iterator[tuple[list[int], ModelOutput]]:
        """The texts that are not blank, a chunk at a time, with their places."""
        for number, text in enumerate(texts, 1):
            check_text_length(text, f"Text {number}")
        for start in range(0, len(texts), _TEXTS_A_CHUNK):
            chunk = enumerate(texts[start : start + _TEXTS_A_CHUNK], start)
            if filled := {index: self.preparation.parts(text) for index, text in chunk if text.strip()}:
                yield list(filled), self.pooling.predict(list(filled.values()))[0]
