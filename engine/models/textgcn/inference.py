"""TextGCN's answers, without torch. A new text links to its known words, receives their messages, and sends none."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from topotext.engine.models.base import BaseModel
from topotext.engine.models.sparse_rows import unit_rows
from topotext.engine.models.textgcn.settings import TextgcnSettings
from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import CorpusView, Explanation, WordLink
from topotext.engine.records.models import ModelOutput, State
from topotext.engine.scoring.policy import to_probabilities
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


class TextgcnClassifier(BaseModel):
    settings: TextgcnSettings
    vocabulary: Vocabulary
    idf: np.ndarray
    """Times the supervised weights, where the settings ask for them."""
    degrees: np.ndarray
    _weights: Weights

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
            to_probabilities(logits, self.task.multi_label).astype(np.float32),
            unit_rows(states),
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
        explanation = super().explain(text)
        explanation.corpus = CorpusView(links, [], layers=2)
        return explanation

    def state(self) -> State:
        arrays = vars(self.weights()) | {"idf": self.idf, "degrees": self.degrees}
        return State(arrays, {"stems": self.vocabulary.stems, "forms": self.vocabulary.forms})

    def load_state(self, state: State, encoder_folder: Path | None) -> None:
        arrays = state.arrays
        self.vocabulary = Vocabulary(
            state.values["stems"], state.values["forms"], self.settings.language, self.settings.stem
        )
        self.idf, self.degrees = arrays["idf"], arrays["degrees"]
        self._weights = Weights(arrays["embeddings"], arrays["hidden"], arrays["output"])
