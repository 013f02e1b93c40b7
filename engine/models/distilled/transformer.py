"""The transformer student as it answers: an encoder's first layers in int8, and a vector for each label."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from topotext.engine.encoders.subwords import Subwords
from topotext.engine.encoders.tuned import Subwording
from topotext.engine.models.base import BaseModel
from topotext.engine.models.distilled.settings import TransformerSettings
from topotext.engine.models.tuned.member import TunedMember
from topotext.engine.records.models import ModelOutput, State
from topotext.engine.scoring.policy import to_probabilities
from topotext.engine.topology.tokens import words_of

_WORDS_TRIED = 32


class TransformerStudent(BaseModel):
    """The run holds all of it, so it needs neither its teacher nor the encoder's files."""

    settings: TransformerSettings
    member: TunedMember

    def load_state(self, state: State, encoder_folder: Path | None) -> None:
        self.member = TunedMember.restore(state.arrays, Subwording.restore(state), None)

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        logits, vectors, truncated = self.member.predict(texts)
        subwords = Subwords(self.member.encoder.subwording.tokenizer)
        words = (words_of(text, _WORDS_TRIED) for text in texts)
        unknown = np.array([not any(subwords.knows(word) for word in own if word[0].isalnum()) for own in words])
        return ModelOutput(to_probabilities(logits, self.task.multi_label), vectors, unknown, truncated)

    def state(self) -> State:
        own = self.member.encoder.subwording.state()
        return State(own.arrays | self.member.arrays(), own.values)
