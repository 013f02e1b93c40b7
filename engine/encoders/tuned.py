"""An encoder after tuning: an int8 graph that the run itself stores, and that answers with no torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from tokenizers import Tokenizer

from topotext.engine.encoders.encoder import CHARACTERS_A_TOKEN, Encoder
from topotext.engine.encoders.graph_checks import check_graph
from topotext.engine.encoders.onnx_backend import OnnxSession
from topotext.engine.errors import TopotextError
from topotext.engine.records.models import State


class Tokens(NamedTuple):
    ids: list[int]
    spans: np.ndarray
    """[tokens, 2]: where each starts and ends in the text; (0, 0) for special tokens and those of the prompt."""
    truncated: bool


@dataclass(frozen=True)
class Subwording:
    """From a text to the tokens that are read of it, and their pretrained vectors, which tuning leaves as they are."""

    tokenizer: Tokenizer
    prefix: str
    table: np.ndarray

    @classmethod
    def of(cls, encoder: Encoder, max_tokens: int) -> Self:
        tokenizer = Tokenizer.from_str(encoder.tokenizer.to_str())
        tokenizer.enable_truncation(min(max_tokens, encoder.reference["max_tokens"]))
        return cls(tokenizer, encoder.reference["prefix"], encoder.embedding_table)

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(Tokenizer.from_str(state.values["tokenizer"]), state.values["prefix"], state.arrays["table"])

    def state(self) -> State:
        values = {"tokenizer": self.tokenizer.to_str(), "prefix": self.prefix}
        return State({"table": self.table.astype(np.float16)}, values)

    @cached_property
    def max_tokens(self) -> int:
        return (self.tokenizer.truncation or {})["max_length"]

    def __call__(self, text: str) -> Tokens:
        most = self.max_tokens * CHARACTERS_A_TOKEN
        encoding = self.tokenizer.encode(self.prefix + text[:most])
        spans = np.maximum(np.array(encoding.offsets or [(0, 0)]) - len(self.prefix), 0)
        return Tokens(encoding.ids or [0], spans, len(text) > most or bool(encoding.overflowing))


@dataclass(frozen=True)
class TunedEncoder:
    graph: bytes
    subwording: Subwording

    def states(self, tokens: Sequence[Tokens]) -> Iterator[tuple[int, np.ndarray]]:
        """In any order: each text's index, and its last layer's states [tokens, size]."""
        return ((index, last) for index, [last] in self._session.hidden_states([each.ids for each in tokens], [-1]))

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be copied or pickled, so a copy opens its own."""
        return {"graph": self.graph, "subwording": self.subwording}

    @cached_property
    def _session(self) -> OnnxSession:
        table = self.subwording.table
        try:
            check_graph(memoryview(self.graph), "it")
            return OnnxSession(self.graph, lambda ids: table[ids].astype(np.float32, copy=False))
        except ValueError as error:
            advice = "Restore the run from a copy, or train again."
            raise TopotextError("Damaged run", f"The tuned encoder cannot be used: {error}.", advice) from None
