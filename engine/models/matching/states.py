"""From a text to its complex, a state for each of its words, and its sentence vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from topotext.engine.encoders.encoder import EncodedText, Encoder
from topotext.engine.encoders.subwords import subwords_in
from topotext.engine.records.complexes import ComplexRule
from topotext.engine.records.events import Report
from topotext.engine.topology.complex import Skeleton, build_skeleton
from topotext.engine.topology.tokens import tokens_of

_LONGEST_WORD = 100


class Sentences(NamedTuple):
    """Of a text that was cut into sentences."""

    spans: list[tuple[int, int]]
    """Of those that the encoder read, the main one first."""
    attention: np.ndarray | None
    """None where they were read together, in one piece."""
    all_words: list[str]
    """The distinct words of the whole text, read by the encoder or not."""


class TextStates(NamedTuple):
    skeleton: Skeleton
    words: np.ndarray
    """float16 [layers, words, size]. From a transformer, each is less its text's mean; past its reach, zero."""
    means: np.ndarray
    """[layers, size]: what was taken from each word's state."""
    vector: np.ndarray
    """[size]: the sentence vector, or without a transformer the mean of the words' vectors."""
    weights: np.ndarray | None = None
    """For each word, from the attention of its sentence. The largest is 1."""
    sentences: Sentences | None = None
    subject: "TextStates | None" = None
    scores: np.ndarray | None = None
    """A training text's first-pass scores for the labels, and then its words', with its own label left out."""


@dataclass(frozen=True)
class StateReader:
    rule: ComplexRule
    encoder: Encoder | None
    """Without one, words have no states, and only exact words, edges and triangles match."""
    contextual: bool
    """Whether the states come from the transformer, or from its table of subword vectors."""

    def __call__(self, texts: Sequence[str], report: Report | None = None) -> list[TextStates]:
        skeletons = [build_skeleton(text, self.rule) for text in texts]
        if self.encoder and self.contextual:
            return list(map(_in_context, texts, skeletons, self.encoder.encode_tokens(texts, report)))
        return list(map(self._from_table, skeletons))

    @cached_property
    def _table_mean(self) -> np.ndarray:
        assert self.encoder
        table = self.encoder.embedding_table
        return table[:: 1 + len(table) // 2000].mean(0, np.float32)

    def _from_table(self, skeleton: Skeleton) -> TextStates:
        """A word's state is the mean of its subwords' rows."""
        words = np.zeros((len(skeleton.words), self.encoder.token_size if self.encoder else 0), np.float32)
        if self.encoder:
            subwords = self.encoder.subwords.of([word[:_LONGEST_WORD] for word in skeleton.words])
            for number, rows in enumerate(subwords):
                if rows:
                    words[number] = self.encoder.embedding_table[rows].mean(0) - self._table_mean
        means = np.zeros((1, words.shape[1]), np.float32)
        return TextStates(skeleton, words[None].astype(np.float16), means, words.sum(0) / max(len(words), 1))


def _in_context(text: str, skeleton: Skeleton, encoded: EncodedText) -> TextStates:
    """A word's state is the mean over the subwords of all its occurrences."""
    token, subword = np.nonzero(subwords_in(islice(tokens_of(text), len(skeleton.sequence)), encoded.spans))
    shares = np.zeros((len(skeleton.words), len(encoded.spans)), np.float32)
    shares[np.array(skeleton.sequence, int)[token], subword] = 1
    shares /= np.maximum(shares.sum(1, keepdims=True), 1)
    states = encoded.states.astype(np.float32)
    means = states.mean(1)
    return TextStates(skeleton, (shares @ (states - means[:, None])).astype(np.float16), means, encoded.vector)
