"""Answering with the tuned network, with no torch. Attention is the members' mean, by their weights."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.encoders.tuned import Subwording
from topotext.engine.models.base import BaseModel
from topotext.engine.models.matching.model import MatchingModel
from topotext.engine.models.tuned.member import TunedMember
from topotext.engine.models.tuned.mixing import Mix
from topotext.engine.models.tuned.settings import TunedSettings
from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.records.explanations import Explanation, Neighbour, TokenAttention
from topotext.engine.records.models import ModelOutput, State


class TunedModel(BaseModel):
    """The vectors are the frozen member's. The tuned one's gather by label, so they would hide a wrong label from the
    search for suspects, and make every text look familiar."""

    settings: TunedSettings
    frozen: MatchingModel
    tuned: TunedMember | None = None
    """None until tuning has improved on the frozen member, and for good if it never does."""
    mix = Mix(0.0, 1.0)
    prior: np.ndarray
    """[labels]: added to the tuned member's logits."""

    def load_state(self, state: State, encoder_folder: Path | None) -> None:
        self.frozen = MatchingModel.restore(state, self.settings, self.task, self.device, encoder_folder)
        if mix := state.values["mix"]:
            self.mix, self.prior = Mix(*mix), state.arrays["tuned_prior"]
            self.tuned = TunedMember.restore(state.arrays, self.subwording, self.rule)

    @property
    def encoder(self) -> Encoder:
        assert self.frozen.encoder
        return self.frozen.encoder

    @property
    def rule(self) -> ComplexRule | None:
        """That of the tuned member's complex branch, if it has one."""
        return None if self.settings.mix == "transformer" else self.settings.complex_rule

    @cached_property
    def subwording(self) -> Subwording:
        return Subwording.of(self.encoder, self.settings.tuned_tokens)

    def within_reach(self, texts: Sequence[str]) -> list[str]:
        """What the tuned member is given: of a text too long for it, the sentences that the frozen one attends to."""
        return [self.frozen.attended_text(text) if self.subwording(text).truncated else text for text in texts]

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        output = self.frozen.predict(texts)
        return self._mixed(output, self.tuned.predict(self.within_reach(texts))[0]) if self.tuned else output

    def predict_without(self, text: str, removals: Sequence[Sequence[Piece]]) -> ModelOutput:
        output = self.frozen.predict_without(text, removals)
        if not self.tuned:
            return output
        return self._mixed(output, self.tuned.logits_without(self.within_reach([text])[0], removals))

    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        explanation = self.frozen.explain(text, off)
        if self.tuned:
            explanation.branch_weights = {"frozen": 1 - self.mix.share, "tuned": self.mix.share}
            self.tuned.add_attention(explanation, self.within_reach([text])[0], off, self.mix.share)
        return explanation

    def two_views(self, texts: Sequence[str], off: Sequence[Piece] = ()) -> tuple[np.ndarray, np.ndarray] | None:
        return self.tuned.two_views(self.within_reach(texts), off) if self.tuned and self.rule else None

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self.frozen.embed(texts)

    def add_matches(self, explanation: Explanation, text: str, labelled: Sequence[Neighbour]) -> None:
        self.frozen.add_matches(explanation, text, labelled)

    def token_attention(self, text: str) -> TokenAttention | None:
        return self.frozen.token_attention(text)

    def _mixed(self, output: ModelOutput, logits: np.ndarray, mix: Mix | None = None) -> ModelOutput:
        mix = mix or self.mix
        whole, members = mix.probabilities(output.probabilities, logits, self.prior, self.task.multi_label)
        return replace(output, probabilities=whole, branches=members)
