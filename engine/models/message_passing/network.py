"""The whole network: one branch or both, and how their outputs are mixed."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from topotext.engine.devices import network_device
from topotext.engine.encoders.encoder import Encoder
from topotext.engine.models.message_passing.batches import collate
from topotext.engine.models.message_passing.branches import (
    Branch,
    Contrast,
    SimplicialBranch,
    TransformerBranch,
    mean_of_probabilities,
)
from topotext.engine.models.message_passing.extra_layers import simplicial_branch
from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.models.message_passing.words import Words
from topotext.engine.records.models import Task
from topotext.engine.training.objective import to_probabilities


class Output(NamedTuple):
    logits: Tensor
    branches: dict[str, Branch]
    vectors: Tensor
    """The texts in the model's most general space: the encoder's, where there is one."""


class Predictions(NamedTuple):
    probabilities: np.ndarray
    branches: dict[str, np.ndarray]
    vectors: np.ndarray
    views: dict[str, np.ndarray]
    """Each branch's own vectors [texts, size]."""


class Network(nn.Module):
    def __init__(self, settings: Any, task: Task, words: Words, encoder: Encoder | None, device: str) -> None:
        super().__init__()
        self.task, self.words, self.encoder = task, words, encoder
        self.device = network_device(device)
        """Of the branches. The encoder may be on another."""
        self.complex: SimplicialBranch | None = None
        self.transformer: TransformerBranch | None = None
        self.contrast: Contrast | None = None
        self.tuned = nn.ParameterList()
        """The encoder's weights that train. The rest are not part of the state."""
        self.mix = "complex"
        if settings.has_transformer:
            assert encoder
            self.mix = settings.mix
            self.transformer = TransformerBranch(encoder.size, settings.joint_width, len(task.labels), settings.dropout)
            self.contrast = Contrast(settings.temperature) if settings.mix != "transformer" else None
            if settings.tuned_layers:
                self.tuned.extend(encoder.tunable(settings.tuned_layers, settings.mixed_precision))
        if self.mix != "transformer":
            self.complex = simplicial_branch(settings, words, len(task.labels))
        for part in filter(None, (self.complex, self.transformer, self.contrast)):
            part.to(self.device)

    def train(self, mode: bool = True) -> Self:
        if self.encoder and len(self.tuned):
            self.encoder.transformer.train(mode)
        return super().train(mode)

    def forward_complexes(self, inputs: Inputs) -> Branch:
        assert self.complex
        return self.complex(collate(inputs.complexes, self.device), self.words.batch(inputs, self.device))

    def forward(self, inputs: Inputs) -> Output:
        if not self.transformer:
            alone = self.forward_complexes(inputs)
            return Output(alone.logits, {"complex": alone}, alone.vectors)
        assert self.encoder
        encoded = (self.encoder.pool(inputs.texts) if inputs.encoded is None else inputs.encoded).to(self.device)
        transformer = self.transformer(encoded)
        if not self.complex:
            return Output(transformer.logits, {"transformer": transformer}, encoded)
        simplicial = self.forward_complexes(inputs)
        if self.mix == "mean":
            logits = mean_of_probabilities(simplicial.logits, transformer.logits, self.task.multi_label)
        else:
            logits = (simplicial.logits + transformer.logits) / 2
        return Output(logits, {"complex": simplicial, "transformer": transformer}, encoded)

    @torch.no_grad()
    def predict(self, inputs: Inputs) -> Predictions:
        """`forward` as probabilities and unit vectors, for any number of texts."""
        logits, branches, vectors = zip(*map(self, inputs.chunks()), strict=True)

        def probabilities(parts: list[Tensor]) -> np.ndarray:
            return to_probabilities(torch.cat(parts), self.task).cpu().numpy()

        names = branches[0] if len(branches[0]) > 1 else ()
        return Predictions(
            probabilities(list(logits)),
            {name: probabilities([each[name].logits for each in branches]) for name in names},
            nn.functional.normalize(torch.cat(vectors), dim=1).cpu().numpy(),
            {name: torch.cat([each[name].vectors for each in branches]).cpu().numpy() for name in branches[0]},
        )
