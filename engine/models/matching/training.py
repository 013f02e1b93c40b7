"""Training the matching network, in NumPy and SciPy. `fit` has the steps, in the order of docs/cscn.md."""

from collections.abc import Iterator

import numpy as np

from topotext.engine.errors import DownloadError
from topotext.engine.models.matching import setup
from topotext.engine.models.matching.attention_training import learn_sentence_attention, learn_word_attention
from topotext.engine.models.matching.documents import DocumentReader
from topotext.engine.models.matching.features import SENTENCE, Featurizer
from topotext.engine.models.matching.model import FEATURIZER_ARRAYS, SCORERS, MatchingModel, lone_words
from topotext.engine.models.matching.names import balanced_mean, name_scorer, name_vectors
from topotext.engine.models.matching.regression import Regression
from topotext.engine.models.matching.self_training import self_train
from topotext.engine.models.matching.stacking import Stacker
from topotext.engine.models.matching.states import TextStates
from topotext.engine.models.matching.training_texts import TrainingTexts
from topotext.engine.records.models import State, TrainingData
from topotext.engine.training.loop import Trainer
from topotext.engine.training.reporter import Stopped
from topotext.engine.training.stage import Validation

_TEXTS_A_BATCH = 512


class TrainableMatchingModel(MatchingModel):
    temperature_spread = 0.15
    """It calibrates itself on every labelled row, so a few validation rows should move its temperature little."""
    shares: np.ndarray | None = None
    _learned: dict[str, float] = {}

    def fit(self, data: TrainingData, trainer: Trainer) -> None:
        self._open_encoder(trainer)
        self.lone_words = lone_words(data.train.texts, self.settings.language)
        texts = TrainingTexts.choose(data, self.task, self.settings)
        centres = self._learn_to_read(texts, trainer)
        unlabelled = self.reader(texts.unlabelled, trainer.report)
        regression = self._regression(texts, centres, unlabelled, trainer)
        validation = self.reader([data.validation.texts[at] for at in texts.validated], trainer.report)
        epochs, self_training_share = self.settings.epochs if len(data.train) else 0, 0.0
        try:
            steps = self._epochs(regression, epochs, self.featurizer(validation))
            trainer.iterate("train", epochs, len(centres), steps, texts.validated)
            exact = len(centres) == len(texts.rows)
            coefficients = None if exact else regression.coefficients_for(self._all(texts, trainer))
            weights, bias = regression.linear(coefficients)
            if unlabelled:
                features = self.featurizer(unlabelled, trainer.report)
                weights, bias, self_training_share, self.shares = self_train(
                    regression, features, trainer.report, coefficients
                )
        except Stopped:
            self._adopt(*regression.linear(), regression.features)
            trainer.save()
            raise
        self._adopt(weights, bias, regression.features)
        learned = regression.learned() | {"self_training_weight": self_training_share}
        self._learned = {name: round(float(value), 3) for name, value in learned.items()}

    def details(self) -> dict[str, str | int | float]:
        source = "contextual" if self.read_states.contextual else "encoder" if self.encoder else "scratch"
        return {"parameters": self.weights.size + self.bias.size, "word_vectors": source, **self._learned}

    def state(self) -> State:
        featurizer = self.featurizer
        arrays = {name: getattr(featurizer, name) for name in FEATURIZER_ARRAYS}
        if featurizer.word_evidence is not None:
            arrays["word_evidence"] = featurizer.word_evidence
        for name in SCORERS:
            if scorer := getattr(self.reader, name):
                arrays |= {f"{name}.{key}": value for key, value in vars(scorer).items()}
        reader = {
            name: getattr(self.reader, name)
            for name in ("budget", "longest_whole", "most_whole", "together", "has_subject")
        }
        values = {
            "reader": reader,
            "kernels": featurizer.kernels,
            "words": featurizer.vocabulary,
            "branch_weights": self.branch_weights,
        }
        return State(
            arrays | {"weights": self.weights.astype(np.float32), "bias": self.bias},
            values | {"lone_words": self.lone_words, "encoder": self.encoder and self.encoder.reference},
        )

    def _open_encoder(self, trainer: Trainer) -> None:
        try:
            self.encoder = setup.open_encoder(self.settings, self.device, trainer.report)
        except DownloadError as error:
            if self.settings.has_transformer or self.settings.word_vectors != "auto":
                raise
            trainer.notice("word_vectors", f"{error.cause} Without word vectors, only exact words and edges match.")

    @property
    def _attends(self) -> bool:
        return self.settings.attention and self.settings.has_transformer

    def _learn_to_read(self, texts: TrainingTexts, trainer: Trainer) -> list[TextStates]:
        """Set the reader, and give the centres' states."""
        rows = [texts.rows[at] for at in texts.centres]
        if not self._attends:
            self.reader = DocumentReader(self.read_states)
            return self.reader(rows, trainer.report)
        reader = DocumentReader(
            self.read_states, self.settings.max_tokens, has_subject=len(self.settings.text_column) > 1
        )
        targets, is_name = texts.targets(texts.centres), texts.is_name[texts.centres]
        self.reader, states = learn_sentence_attention(reader, rows, targets, is_name, texts.unlabelled, trainer.report)
        return states

    def _regression(
        self, texts: TrainingTexts, centres: list[TextStates], unlabelled: list[TextStates], trainer: Trainer
    ) -> Regression:
        """Fit the featurizer, and then the regression with the kernels' first weights."""
        reader, is_name = self.reader, texts.is_name[texts.centres]
        first = setup.first_weights(
            self.settings, self.encoder is not None, reader.longest_whole == 0, reader.has_subject, self._attends
        )
        targets, states = texts.targets(texts.centres), centres + unlabelled
        vectors = np.array([each.vector for each in states])
        labelled, names = vectors[: (~is_name).sum()], name_vectors(self.read_states, texts.names)
        mean = balanced_mean(labelled, targets[~is_name], names, vectors[len(centres) :])
        if self.task.multi_label:
            mean = vectors.mean(0)
        featurizer = Featurizer.fit(states, mean, list(first), self.settings.components)
        if self._attends:
            featurizer, centres = learn_word_attention(featurizer, centres, targets)
        self.featurizer = featurizer
        sampling = texts.counts / np.maximum(targets[~is_name].sum(0), 1)
        stacker = Stacker(
            texts.counts, int((~texts.is_name).sum()), self.task.multi_label, self.settings.balance, sampling
        )
        scorer = name_scorer(names, mean, vectors, texts.counts, bool(unlabelled))
        features = featurizer(centres, trainer.report)
        return Regression(featurizer, list(first.values()), features, targets, is_name, scorer, stacker)

    def _epochs(
        self, regression: Regression, count: int, validation: np.ndarray
    ) -> Iterator[tuple[dict[str, float], Validation]]:
        for epoch in range(count):
            losses = {"leave-one-out": regression.step(1 - epoch / count)}
            if len(validation):
                self._adopt(*regression.linear(), regression.features)
                yield losses, Validation(*self.probabilities(self.branch_logits(validation)))
            else:
                yield losses, Validation()

    def _all(self, texts: TrainingTexts, trainer: Trainer) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for start in range(0, len(texts.rows), _TEXTS_A_BATCH):
            trainer.report("fit", start, len(texts.rows))
            batch = slice(start, start + _TEXTS_A_BATCH)
            yield self.featurizer(self.reader(texts.rows[batch])), texts.targets(batch), texts.is_name[batch]

    def _adopt(self, weights: np.ndarray, bias: np.ndarray, labelled: np.ndarray) -> None:
        """Answer with these weights, and measure each branch's share on the features of some labelled texts."""
        self.set_weights(weights, bias, {})
        if SENTENCE in self.featurizer.kernels[:-1]:
            spreads = self.branch_logits(labelled[:: 1 + len(labelled) // 256]).std(1).mean(1) + 1e-6
            transformer, simplicial = (spreads / spreads.sum()).tolist()
            self.branch_weights = {"complex": simplicial, "transformer": transformer}
