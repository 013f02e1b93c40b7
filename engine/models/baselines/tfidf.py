"""A linear support vector machine on TF-IDF. It answers with NumPy alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from topotext.engine.models.base import BaseModel
from topotext.engine.models.baselines.linear import Learner, LinearHead
from topotext.engine.models.baselines.settings import TfidfSettings
from topotext.engine.models.baselines.terms import Terms
from topotext.engine.records.models import ModelOutput, State, Task, TrainingData

if TYPE_CHECKING:
    from topotext.engine.training.loop import Trainer

_COSTS = (1.0, 0.3, 3.0, 0.1)
_MARGIN_TO_LOG_ODDS = 4.0


class TfidfModel(BaseModel):
    settings: TfidfSettings
    head: LinearHead
    cost: float

    def __init__(self, settings: TfidfSettings, task: Task, device: str) -> None:
        super().__init__(settings, task, device)
        self.terms = Terms(settings.word_pairs, settings.characters)

    def fit(self, data: TrainingData, trainer: "Trainer") -> None:
        from sklearn.svm import LinearSVC

        settings, texts = self.settings, data.train.texts
        self.terms.learn(texts, len(self.task.labels), trainer.report)
        features = self.terms.features(texts + data.validation.texts).to_scipy()
        learner = Learner(
            lambda cost: LinearSVC(C=cost, dual=True, tol=1e-2, max_iter=200, random_state=settings.seed),
            [settings.cost] if settings.cost else _COSTS,
            settings.balance,
            _MARGIN_TO_LOG_ODDS,
        )
        self.head, self.cost = learner.fit(features[: len(texts)], features[len(texts) :], data, self.task, trainer)

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        features = self.terms.features(texts)
        return ModelOutput(
            self.head.probabilities(features, self.task),
            features.sketch(),
            unknown=np.diff(features.starts) == 0,
            truncated=np.zeros(len(texts), bool),
        )

    def details(self) -> dict[str, str | int | float]:
        return {"parameters": self.head.parameters, "terms": len(self.terms.names), "cost": self.cost}

    def state(self) -> State:
        return State(vars(self.head) | {"idf": self.terms.idf}, {"terms": self.terms.names, "cost": self.cost})

    def load_state(self, state: State, encoder_folder: Path | None) -> None:
        self.terms.names, self.terms.idf, self.cost = state.values["terms"], state.arrays["idf"], state.values["cost"]
        self.head = LinearHead(state.arrays["weights"], state.arrays["bias"])
