"""From texts to what the network takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.models.message_passing.batches import Indexed, index_text
from topotext.engine.records.complexes import ComplexRule
from topotext.engine.records.events import Report

_CELLS_A_CHUNK = 8192


@dataclass(frozen=True)
class Inputs:
    texts: Sequence[str]
    complexes: Sequence[Indexed]
    encoded: Tensor | None = None
    """The encoder's vectors [texts, size], where they are known already."""

    @classmethod
    def of(cls, texts: Sequence[str], rule: ComplexRule, frozen: Encoder | None, report: Report | None = None) -> Self:
        complexes = []
        for text in texts:
            complexes.append(index_text(text, rule))
            if report and (len(complexes) % 1000 == 0 or len(complexes) == len(texts)):
                report("build", len(complexes), len(texts), "texts")
        if frozen is None or not texts:
            return cls(texts, complexes)
        return cls(texts, complexes, torch.from_numpy(frozen.encode(texts, report)))

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: "Inputs") -> "Inputs":
        if not len(other):
            return self
        encoded = None if self.encoded is None or other.encoded is None else torch.cat([self.encoded, other.encoded])
        return Inputs([*self.texts, *other.texts], [*self.complexes, *other.complexes], encoded)

    def take(self, indices: np.ndarray) -> "Inputs":
        encoded = None if self.encoded is None else self.encoded[indices]
        return Inputs([self.texts[at] for at in indices], [self.complexes[at] for at in indices], encoded)

    def chunks(self) -> list["Inputs"]:
        """Cut into parts of bounded size."""
        load = np.cumsum([len(each.words) + len(each.edges) + len(each.pairs) for each in self.complexes])
        cuts = np.flatnonzero(np.diff(load // _CELLS_A_CHUNK)) + 1
        return [self.take(indices) for indices in np.split(np.arange(len(self)), cuts)]
