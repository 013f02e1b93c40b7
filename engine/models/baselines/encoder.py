"""Logistic regression on a frozen encoder's vectors, and if asked on TF-IDF beside them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.models.base import BaseModel
from topotext.engine.models.baselines.linear import Learner, LinearHead, probabilities_of
from topotext.engine.models.baselines.settings import EncoderSettings
from topotext.engine.models.baselines.terms import Terms
from topotext.engine.records.explanations import TokenAttention
from topotext.engine.records.models import ModelOutput, State, Task, TrainingData

if TYPE_CHECKING:
    from topotext.engine.training.loop import Trainer

_COSTS = (10.0, 3.0, 30.0, 1.0, 100.0)


class EncoderModel(BaseModel):
    settings: EncoderSettings
    encoder: Encoder
    head: LinearHead
    cost: float

    def __init__(self, settings: EncoderSettings, task: Task, device: str) -> None:
        super().__init__(settings, task, device)
        self.terms = Terms() if settings.with_tfidf else None

    def fit(self, data: TrainingData, trainer: "Trainer") -> None:
        from scipy import sparse
        from sklearn.linear_model import LogisticRegression

        settings = self.settings
        self.encoder = Encoder.open(settings, self.device, trainer.report)
        if self.terms:
            self.terms.learn(data.train.texts, len(self.task.labels), trainer.report)
        texts = data.train.texts + data.validation.texts
        features = self.encoder.encode(texts, trainer.report)
        if self.terms:
            features = sparse.hstack([sparse.csr_matrix(features), self.terms.features(texts).to_scipy()], "csr")
        costs = [settings.cost] if settings.cost else _COSTS
        learner = Learner(lambda cost: LogisticRegression(C=cost, max_iter=150), costs, settings.balance)
        train, validation = features[: len(data.train)], features[len(data.train) :]
        self.head, self.cost = learner.fit(train, validation, data, self.task, trainer)

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        vectors = self.encoder.encode(texts)
        of_vectors, of_terms = np.split(self.head.weights, [vectors.shape[1]])
        logits = vectors.astype(np.float64) @ of_vectors + self.head.bias
        if self.terms:
            logits += self.terms.features(texts) @ of_terms
        probabilities = probabilities_of(logits, self.task)
        return ModelOutput(probabilities, vectors, np.zeros(len(texts), bool), self.encoder.truncated(texts))

    def token_attention(self, text: str) -> TokenAttention:
        return self.encoder.token_attention(text)

    def details(self) -> dict[str, str | int | float]:
        return {"parameters": self.head.parameters, "cost": self.cost}

    def state(self) -> State:
        arrays, values = dict(vars(self.head)), {"encoder": self.encoder.reference, "cost": self.cost}
        if self.terms:
            arrays["idf"], values["terms"] = self.terms.idf, self.terms.names
        return State(arrays, values)

    def load_state(self, state: State, encoder_folder: Path | None) -> None:
        self.encoder = Encoder.reopen(state.values["encoder"], self.device, encoder_folder)
        self.head, self.cost = LinearHead(state.arrays["weights"], state.arrays["bias"]), state.values["cost"]
        if self.terms:
            self.terms.names, self.terms.idf = state.values["terms"], state.arrays["idf"]
