"""Answering with the matching network, in NumPy alone."""

import unicodedata
from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from topotext.engine.chunks import chunks
from topotext.engine.encoders.encoder import Encoder
from topotext.engine.models.base import BaseModel
from topotext.engine.models.matching.documents import DocumentReader
from topotext.engine.models.matching.features import SENTENCE, Featurizer
from topotext.engine.models.matching.matches import add_matches
from topotext.engine.models.matching.sentence_attention import SentenceScorer
from topotext.engine.models.matching.settings import MatchingSettings
from topotext.engine.models.matching.shown_attention import add_attention
from topotext.engine.models.matching.states import StateReader, TextStates
from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import Explanation, Neighbour, TokenAttention
from topotext.engine.records.models import ModelOutput, State, Task
from topotext.engine.scoring.policy import to_probabilities
from topotext.engine.tables.copies import text_key
from topotext.engine.topology.stop_words import stop_words
from topotext.engine.topology.tokens import words_of

FEATURIZER_ARRAYS = ("idf", "layer_means", "word_axes", "vector_mean", "vector_axes")
SCORERS = ("scorer", "selector")
_TEXTS_A_BATCH = 128
_CACHED_TEXTS = 128
_LONGEST_CACHED = 20_000
_SHORT_TEXT = 30
_NEGLIGIBLE = 0.1


class MatchingModel(BaseModel):
    """logits = features · weights + bias. The sentence vector's features are the transformer branch."""

    settings: MatchingSettings
    reader: DocumentReader
    featurizer: Featurizer
    weights: np.ndarray
    """[features, labels]."""
    bias: np.ndarray
    branch_weights: dict[str, float]
    """Each branch's share of the logits' spread on the labelled texts. Empty with one branch."""
    lone_words: list[str]
    """The stop words and marks that were a labelled text by themselves."""

    own_logits: dict[int, np.ndarray]
    """By `text_key`, what an unlabelled training text's own pseudo-label adds to its logits. Answers leave it out."""

    usual_distance = 0.0
    """The training texts' median distance from their centre, before scaling. With 0, distance does not count."""

    def __init__(self, settings: MatchingSettings, task: Task, device: str) -> None:
        super().__init__(settings, task, device)
        self.encoder: Encoder | None = None
        self.own_logits = {}
        # An explanation asks about one text, and its nearest ones, many times.
        self._cached_states = lru_cache(_CACHED_TEXTS)(lambda text: self.reader([text])[0])

    def load_state(self, state: State, encoder_folder: Path | None) -> None:
        values, arrays = state.values, state.arrays
        if values["encoder"]:
            self.encoder = Encoder.reopen(values["encoder"], self.device, encoder_folder)
        own: dict[str, Any] = {name: arrays[name] for name in FEATURIZER_ARRAYS}
        self.featurizer = Featurizer(
            tuple(values["kernels"]), values["words"], **own, word_evidence=arrays.get("word_evidence")
        )
        scorers: dict[str, Any] = {
            name: SentenceScorer(*(arrays[f"{name}.{field.name}"] for field in fields(SentenceScorer)))
            for name in SCORERS
            if f"{name}.mean" in arrays
        }
        self.reader = DocumentReader(self.read_states, **values.get("reader", {}), **scorers)
        self.lone_words, self.usual_distance = values["lone_words"], values.get("usual_distance", 0.0)
        self.own_logits = dict(zip(values.get("self_trained", ()), arrays.get("own_logits", ()), strict=True))
        self.set_weights(arrays["weights"], arrays["bias"], values["branch_weights"])
        if self.weights.shape != (self.featurizer.size, len(self.task.labels)):
            raise KeyError("weights")

    def set_weights(self, weights: np.ndarray, bias: np.ndarray, branch_weights: dict[str, float]) -> None:
        # In double precision, the order in which a batch's product is summed changes no answer.
        self.weights = weights.astype(np.float32).astype(np.float64)
        self.bias, self.branch_weights = bias.astype(np.float32), branch_weights

    @cached_property
    def read_states(self) -> StateReader:
        return StateReader(self.settings.complex_rule, self.encoder, self.settings.has_transformer)

    def _states_of(self, text: str) -> TextStates:
        return self._cached_states(text) if len(text) <= _LONGEST_CACHED else self.reader([text])[0]

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        return self._output(texts, [self._states_of(texts[0])] if len(texts) == 1 else self.reader(texts))

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self.featurizer.vectors(self.reader(texts))

    def predict_without(self, text: str, removals: Sequence[Sequence[Piece]]) -> ModelOutput:
        whole = self._states_of(text)
        return self._output([text] * len(removals), [self.reader.without(text, whole, off) for off in removals])

    def attended_text(self, text: str) -> str:
        """The sentences that have nearly all of the attention, in their order, for a model that reads one piece."""
        if not (sentences := self._states_of(text).sentences):
            return text
        attention = np.ones(len(sentences.spans)) if sentences.attention is None else sentences.attention
        kept = np.flatnonzero(attention >= _NEGLIGIBLE * attention.max())
        return "\n".join(text[start:end] for start, end in sorted(sentences.spans[at] for at in kept))

    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        explanation = super().explain(text, off)
        explanation.branch_weights = dict(self.branch_weights)
        states = self.reader.without(text, self._states_of(text), off)
        if self.featurizer.kernels != (SENTENCE,):
            add_attention(explanation, states, self.featurizer.pieces(states))
        return explanation

    def add_matches(self, explanation: Explanation, text: str, labelled: Sequence[Neighbour]) -> None:
        if "words" in self.featurizer.kernels:
            add_matches(explanation, text, labelled, self.featurizer, self._states_of)

    def token_attention(self, text: str) -> TokenAttention | None:
        return self.encoder.token_attention(text) if self.encoder and self.read_states.contextual else None

    def branch_logits(self, features: np.ndarray) -> np.ndarray:
        """[2, texts, labels]: the transformer's part and the complex's, without the bias."""
        parts = np.zeros((2, len(features), self.weights.shape[1]))
        for kernel, columns in self.featurizer.blocks.items():
            parts[int(not kernel.endswith(SENTENCE))] += features[:, columns] @ self.weights[columns]
        return parts

    def probabilities(self, parts: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The whole's, and each branch's. The former is the geometric mean of the latter, by `branch_weights`."""
        by_name, multi_label = dict(zip(("transformer", "complex"), parts, strict=True)), self.task.multi_label
        branches = {
            name: to_probabilities(by_name[name] / weight + self.bias, multi_label)
            for name, weight in self.branch_weights.items()
        }
        return to_probabilities(parts.sum(0) + self.bias, multi_label), branches

    def _output(self, texts: Sequence[str], states: Sequence[TextStates]) -> ModelOutput:
        parts = np.empty((2, len(states), len(self.task.labels)))
        # In this order, the featurizer can stack more of a batch's texts.
        for rows in chunks(sorted(range(len(states)), key=lambda at: len(states[at].skeleton.words)), _TEXTS_A_BATCH):
            parts[:, rows] = self.branch_logits(self.featurizer([states[at] for at in rows]))
        shares = np.array([self.branch_weights.get("transformer", 1), self.branch_weights.get("complex", 0)])
        for at, text in enumerate(texts if self.own_logits else ()):
            if (own := self.own_logits.get(text_key(text))) is not None:
                parts[:, at] -= shares[:, None] * own
        probabilities, branches = self.probabilities(parts)
        unknown = np.array([not self._knows_any(each.skeleton.words) for each in states])
        truncated = np.array([each.skeleton.truncated for each in states])
        if self.encoder and self.read_states.contextual:
            whole = [at for at, each in enumerate(states) if not each.sentences]
            truncated[whole] |= self.encoder.truncated([texts[at] for at in whole])
        closeness = np.minimum(self.usual_distance / self.distances(states), 1) ** 2 if self.usual_distance else None
        return ModelOutput(probabilities, self.featurizer.vectors(states), unknown, truncated, branches, closeness)

    def distances(self, states: Sequence[TextStates]) -> np.ndarray:
        """From the training texts' centre. It falls as a text's uncentred cosine to those texts rises."""
        return np.linalg.norm(np.array([each.vector for each in states]) - self.featurizer.vector_mean, axis=1) + 1e-6

    def _knows_any(self, words: Sequence[str]) -> bool:
        """Whether one was met in training or is in the encoder's vocabulary. Marks count where nothing else is.

        A lone mark or stop word says nothing, unless it was a labelled text by itself.
        """
        words, known = without_punctuation(words), self.featurizer.numbers
        if len(words) == 1 and is_stop_word_or_mark(words[0], self.settings.language):
            return words[0] in self.lone_words
        return any(word in known or (self.encoder and self.encoder.subwords.knows(word)) for word in words)


def lone_words(texts: Sequence[str], language: str) -> list[str]:
    """The stop words and marks that are a text by themselves."""
    short = (without_punctuation(list(set(words_of(text)))) for text in texts if len(text) < _SHORT_TEXT)
    return sorted({words[0] for words in short if len(words) == 1 and is_stop_word_or_mark(words[0], language)})


def without_punctuation(words: Sequence[str]) -> Sequence[str]:
    """Without the marks, unless there is nothing else."""
    return [word for word in words if any(map(str.isalnum, word))] or words


def is_stop_word_or_mark(word: str, language: str) -> bool:
    return word in stop_words(language) or (len(word) == 1 and unicodedata.category(word).startswith("P"))
