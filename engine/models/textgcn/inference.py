"""TextGCN's answers, without torch. A new text links to its known words, receives their messages, and sends none."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse, special

from topotext.engine.models.textgcn.settings import TextgcnSettings
from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import CorpusView, Explanation, WordLink
from topotext.engine.records.models import ModelOutput, State, Task
from topotext.engine.topology.complex import build_complex
from topotext.engine.topology.corpus_graph import NO_TOPIC, Links, tf_idf, word_counts
from topotext.engine.topology.vocabulary import Documents, Vocabulary


@dataclass(frozen=True)
class Weights:
    """All that a document needs of the trained network."""

    embeddings: np.ndarray
    """The words' rows of W₀ [words, width]."""
    hidden: np.ndarray
    """The words' states after the first layer [words, width]."""
    output: np.ndarray
    """W₁ [width, labels]"""


class TextgcnClassifier:
    uses_torch = False
    vocabulary: Vocabulary
    idf: np.ndarray
    """Times the supervised weights, where the settings ask for them."""
    degrees: np.ndarray
    _weights: Weights

    def __init__(self, settings: TextgcnSettings, task: Task, device: str) -> None:
        self.settings, self.task, self.device = settings, task, device

    def weights(self) -> Weights:
        return self._weights

    def edges(self, documents: Documents) -> sparse.csr_array:
        """[documents, words]"""
        counts = word_counts(documents, len(self.vocabulary), self.settings.opening_weight)
        return tf_idf(counts, self.idf, self.settings.damped_counts, self.settings.unit_length)

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        documents, weights = self.vocabulary.documents(texts), self.weights()
        links = Links.of(self.edges(documents), self.degrees)
        hidden = np.maximum(links.to_hubs @ weights.embeddings, 0)
        states = links.to_hubs @ weights.hidden + links.to_self[:, None] * hidden
        logits = states.astype(np.float64) @ weights.output
        return ModelOutput(
            (special.expit(logits) if self.task.multi_label else special.softmax(logits, 1)).astype(np.float32),
            states / np.maximum(np.linalg.norm(states, axis=1, keepdims=True), 1e-12),
            unknown=documents.lengths == 0,
            truncated=np.zeros(len(texts), bool),
        )

    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        edges = self.edges(self.vocabulary.documents([text]))
        shares = edges.data / np.linalg.norm(edges.data)
        links = [
            WordLink(self.vocabulary.forms[edges.indices[index]], float(shares[index]), NO_TOPIC)
            for index in np.argsort(-shares, kind="stable")
        ]
        explanation = Explanation.of(build_complex(text))
        explanation.corpus = CorpusView(links, [])
        return explanation

    def state(self) -> State:
        arrays = vars(self.weights()) | {"idf": self.idf, "degrees": self.degrees}
        return State(arrays, {"stems": self.vocabulary.stems, "forms": self.vocabulary.forms})

    @classmethod
    def restore(
        cls, state: State, settings: TextgcnSettings, task: Task, device: str, encoder_folder: Path | None
    ) -> Self:
        model, arrays = cls(settings, task, device), state.arrays
        model.vocabulary = Vocabulary(state.values["stems"], state.values["forms"], settings.language, settings.stem)
        model.idf, model.degrees = arrays["idf"], arrays["degrees"]
        model._weights = Weights(arrays["embeddings"], arrays["hidden"], arrays["output"])
        return model
