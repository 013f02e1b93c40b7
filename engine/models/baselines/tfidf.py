"""A linear support vector machine on TF-IDF. It answers without torch."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from topotext.engine.models.baselines.linear import Learner, LinearHead
from topotext.engine.models.baselines.settings import TfidfSettings
from topotext.engine.models.protocol import Reading, State, Task, TrainingData
from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import Explanation
from topotext.engine.topology.complex import build_complex
from topotext.engine.topology.tokens import words_of

if TYPE_CHECKING:
    from topotext.engine.training.loop import Trainer

_COSTS = (1.0, 0.3, 3.0, 0.1)
_MOST_WEIGHTS = 50_000_000
_MOST_TERMS = 500_000
_MARGIN_TO_LOG_ODDS = 4.0
_SKETCH_SIZE = 512


class TfidfModel:
    terms: list[str]
    idf: np.ndarray
    head: LinearHead
    cost: float

    def __init__(self, settings: TfidfSettings, task: Task, device: str) -> None:
        self.settings = settings
        self.task = task

    def fit(self, data: TrainingData, trainer: "Trainer") -> None:
        settings, texts = self.settings, data.train.texts
        spread: Counter[str] = Counter()
        for done, text in enumerate(texts, 1):
            spread.update(dict.fromkeys(self._terms_of(text), 1))
            if done % 1000 == 0 or done == len(texts):
                trainer.report("count words", done, len(texts), "texts")
        # A word seen once is still a clue; a pair or a run of characters seen once only repeats its words.
        worthwhile = [term for term, count in spread.most_common() if count > 1 or " " not in term]
        self.terms = worthwhile[: min(_MOST_TERMS, _MOST_WEIGHTS // len(self.task.labels))]
        self.idf = 1 + np.log((1 + len(texts)) / (1 + np.array([spread[term] for term in self.terms], np.float32)))
        features = self._vectorizer.transform(texts + data.validation.texts)
        learner = Learner(
            lambda cost: LinearSVC(C=cost, dual=True, tol=1e-2, max_iter=200, random_state=settings.seed),
            [settings.cost] if settings.cost else _COSTS,
            settings.balance,
            _MARGIN_TO_LOG_ODDS,
        )
        self.head, self.cost = learner.fit(features[: len(texts)], features[len(texts) :], data, self.task, trainer)

    def read(self, texts: Sequence[str]) -> Reading:
        features = self._vectorizer.transform(texts)
        return Reading(
            self.head.probabilities(features, self.task),
            normalize((features @ self._sketch).toarray()),
            unknown=np.diff(features.indptr) == 0,
            truncated=np.zeros(len(texts), bool),
        )

    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        return Explanation.of(build_complex(text))

    def details(self) -> dict[str, str | int | float]:
        return {"parameters": self.head.parameters, "terms": len(self.terms), "cost": self.cost}

    def state(self) -> State:
        return State(vars(self.head) | {"idf": self.idf}, {"terms": self.terms, "cost": self.cost})

    @classmethod
    def restore(
        cls, state: State, settings: TfidfSettings, task: Task, device: str, encoder_folder: Path | None
    ) -> Self:
        model = cls(settings, task, device)
        model.terms, model.idf, model.cost = state.values["terms"], state.arrays["idf"], state.values["cost"]
        model.head = LinearHead(state.arrays["weights"], state.arrays["bias"])
        return model

    def _terms_of(self, text: str) -> list[str]:
        """Words, then pairs and runs of characters, which are told from words by holding a space."""
        words = words_of(text)
        terms = list(words)
        if self.settings.word_pairs:
            terms += map(" ".join, pairwise(words))
        if self.settings.characters:
            terms += [" " + f"<{word}>"[at : at + 4] for word in words for at in range(len(word) - 1)]
        return terms

    @cached_property
    def _vectorizer(self) -> TfidfVectorizer:
        vectorizer = TfidfVectorizer(
            analyzer=self._terms_of, vocabulary=self.terms, sublinear_tf=True, dtype=np.float32
        )
        vectorizer.idf_ = self.idf
        return vectorizer

    @cached_property
    def _sketch(self) -> sparse.csr_array:
        """Sends each term to one column with a sign, which keeps cosines nearly as they were in far fewer columns."""
        # Terms go by frequency, so the commonest never share a column. The hash is Knuth's multiplicative one.
        numbers = np.arange(len(self.terms), dtype=np.int64)
        signs = 1 - 2 * ((numbers * 2654435761 >> 16) & 1).astype(np.float32)
        return sparse.csr_array((signs, (numbers, numbers % _SKETCH_SIZE)), (len(numbers), _SKETCH_SIZE))
