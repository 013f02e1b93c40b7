"""The transformer student as it answers: an encoder's first layers in int8, and a vector for each label."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from topotext.engine.encoders.subwords import Subwords
from topotext.engine.encoders.tuned import Subwording
from topotext.engine.models.distilled.settings import TransformerSettings
from topotext.engine.models.tuned.member import TunedMember
from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import Explanation
from topotext.engine.records.models import ModelOutput, State, Task
from topotext.engine.scoring.policy import to_probabilities
from topotext.engine.topology.complex import build_complex
from topotext.engine.topology.tokens import words_of

_WORDS_TRIED = 32


class TransformerStudent:
    """The run holds all of it, so it needs neither its teacher nor the encoder's files."""

    uses_torch = False
    member: TunedMember

    def __init__(self, settings: TransformerSettings, task: Task, device: str) -> None:
        self.settings, self.task, self.device = settings, task, device

    @classmethod
    def restore(
        cls, state: State, settings: TransformerSettings, task: Task, device: str, encoder_folder: Path | None
    ) -> Self:
        model = cls(settings, task, device)
        model.member = TunedMember.restore(state.arrays, Subwording.restore(state), None)
        return model

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        logits, vectors, truncated = self.member.read(texts)
        subwords = Subwords(self.member.encoder.subwording.tokenizer)
        words = (words_of(text, _WORDS_TRIED) for text in texts)
        unknown = np.array([not any(subwords.knows(word) for word in own if word[0].isalnum()) for own in words])
        return ModelOutput(to_probabilities(logits, self.task.multi_label), vectors, unknown, truncated)

    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        return Explanation.of(build_complex(text, self.settings.complex_rule, off))

    def state(self) -> State:
        own = self.member.encoder.subwording.state()
        return State(own.arrays | self.member.arrays(), own.values)
