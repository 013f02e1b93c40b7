"""Training the matching network, in NumPy and SciPy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topotext.engine.errors import DownloadError
from topotext.engine.models.matching import self_training, setup, stacking
from topotext.engine.models.matching.features import SENTENCE, Featurizer
from topotext.engine.models.matching.model import (
    FEATURIZER_ARRAYS,
    MatchingModel,
    is_stop_word_or_mark,
    without_punctuation,
)
from topotext.engine.models.matching.ridge import INTERCEPT, KernelWeights, nystrom_coefficients
from topotext.engine.models.matching.self_training import SelfTraining
from topotext.engine.models.matching.stacking import Stacker, combine
from topotext.engine.models.matching.states import TextStates
from topotext.engine.models.message_passing.settings import CscnSettings
from topotext.engine.records.models import State, TrainingData
from topotext.engine.scoring.metrics import log_loss
from topotext.engine.topology.tokens import words_of
from topotext.engine.training.loop import Trainer
from topotext.engine.training.reporter import Stopped
from topotext.engine.training.stage import Validation

MOST_CENTRES = 2048
"""Up to this many rows are fitted exactly. Beyond it, a sample of this size learns the kernels' weights and serves
as the centres of Nyström's method."""
_MOST_VALIDATION_ROWS = 1024
"""For the curves alone. The run's scores and calibration use every row."""
_FOLDS = 5
_SHORT_TEXT = 30
_TEXTS_A_BATCH = 512


@dataclass(frozen=True)
class _Rows:
    """The labelled texts, and then the labels' names."""

    texts: list[str]
    labels: np.ndarray
    """As `Examples.targets`."""
    is_name: np.ndarray


class TrainableMatchingModel(MatchingModel):
    temperature_spread = 0.15
    """It calibrates itself on every labelled row, so a few validation rows should move its temperature little."""
    _learned: dict[str, str | int | float] = {}

    def fit(self, data: TrainingData, trainer: Trainer) -> None:
        try:
            self.encoder = setup.open_encoder(self.settings, self.device, trainer.report)
        except DownloadError as error:
            if isinstance(self.settings, CscnSettings) or self.settings.word_vectors != "auto":
                raise
            trainer.notice("word_vectors", f"{error.cause} Without word vectors, only exact words and edges match.")
        short = (without_punctuation(list(set(words_of(text)))) for text in data.train.texts if len(text) < _SHORT_TEXT)
        lone = {words[0] for words in short if len(words) == 1}
        self.lone_words = sorted(word for word in lone if is_stop_word_or_mark(word, self.settings.language))
        fitting = _Fitting(self, data, trainer)
        epochs = self.settings.epochs if len(data.train) else 0
        try:
            trainer.iterate("train", epochs, len(fitting.features), fitting.epochs(epochs), fitting.validated)
            fitting.finish()
        except Stopped:
            fitting.set_weights()
            trainer.save()
            raise
        self._learned = fitting.details()

    def details(self) -> dict[str, str | int | float]:
        source = "contextual" if self.read_states.contextual else "encoder" if self.encoder else "scratch"
        # `eta` is a public key of C-SCN's details. This network has no contrastive loss.
        contrast = {"eta": 0.0} if self.read_states.contextual else {}
        return {"parameters": self.weights.size + self.bias.size, "word_vectors": source, **contrast, **self._learned}

    def state(self) -> State:
        featurizer = self.featurizer
        arrays = {name: getattr(featurizer, name) for name in FEATURIZER_ARRAYS}
        values = {"kernels": featurizer.kernels, "words": featurizer.vocabulary, "branch_weights": self.branch_weights}
        return State(
            arrays | {"weights": self.weights.astype(np.float32), "bias": self.bias},
            values | {"lone_words": self.lone_words, "encoder": self.encoder and self.encoder.reference},
        )


class _Fitting:
    """One fit: learn the kernels' weights, solve for all the rows, self-train, and fold it all into one matrix."""

    def __init__(self, model: MatchingModel, data: TrainingData, trainer: Trainer) -> None:
        self.model, self.trainer = model, trainer
        settings, task, train = model.settings, model.task, data.train
        counts = train.targets.sum(0) if task.multi_label else np.bincount(train.targets, minlength=len(task.labels))
        self.stacker = Stacker(counts, len(train), task.multi_label, settings.balance)
        names = [
            setup.name_text(label, task.descriptions.get(label, ""), not count)
            if settings.label_names or not count
            else ""
            for label, count in zip(task.labels, counts, strict=True)
        ]
        self.rows = self._with_names(data, names)
        generator = np.random.default_rng(settings.seed)
        centres = _sample(generator, len(self.rows.texts), MOST_CENTRES)
        unlabelled = [data.unlabelled[at] for at in _sample(generator, len(data.unlabelled), self._to_self_train(data))]
        self.validated = _sample(generator, len(data.validation), _MOST_VALIDATION_ROWS)
        validation = [data.validation.texts[at] for at in self.validated]
        texts = [*(self.rows.texts[at] for at in centres), *unlabelled, *validation]
        states = model.read_states(texts, trainer.report)
        self.unlabelled = states[len(centres) : len(centres) + len(unlabelled)]
        self.is_text = ~self.rows.is_name[centres]
        first = setup.first_weights(settings, has_states=model.encoder is not None)
        # A few labelled texts give a poor centre, and so does a label that has only its name.
        centred_by = int(self.is_text.sum()) if self.stacker.scarcity < 0.5 or not unlabelled else 0
        model.featurizer = Featurizer.fit(
            states[: len(states) - len(validation)], centred_by, list(first), settings.components
        )
        self.features = self._features(states[: len(centres)])
        self.validation = self._features(states[len(states) - len(validation) :])
        self.name_weights = self._name_weights(names)
        self.targets = self._one_hot(self.rows.labels[centres])
        blocks = (self.features[:, columns] for columns in model.featurizer.blocks.values())
        kernels = np.array([block @ block.T for block in blocks])
        self.kernel_weights = KernelWeights(kernels, list(first.values()), self._centred(self.targets), ~self.is_text)
        self.coefficients = self.stacker.fit(self._held_out(), self.targets[self.is_text], self.stacker.prior())
        self.self_training_share = 0.0

    def epochs(self, count: int) -> Iterator[tuple[dict[str, float], Validation]]:
        """Each is one step on the kernels' weights. Its loss is that of every row, left out in turn."""
        targets, errors = self.targets[self.is_text], np.zeros_like(self.targets)
        for epoch in range(count):
            errors[self.is_text] = self.stacker.errors(combine(self.coefficients, self._held_out()), targets)
            self.kernel_weights.step(self.coefficients[stacking.RIDGE] * errors, 1 - epoch / count)
            held_out = self._held_out()
            self.coefficients = self.stacker.fit(held_out, targets, self.stacker.prior(), self.coefficients)
            probabilities = self.stacker.probabilities(combine(self.coefficients, held_out))
            loss = log_loss(probabilities, targets if self.stacker.multi_label else targets.argmax(1))
            if len(self.validation):
                self.set_weights()
                yield {"label": loss}, Validation(*self.model.probabilities(self.model.branch_logits(self.validation)))
            else:
                yield {"label": loss}, Validation()

    def set_weights(self) -> None:
        """Give the model the weights as they stand, from the centres alone."""
        self._set(*self._linear(self.kernel_weights.solution.coefficients))

    def finish(self) -> None:
        exact = len(self.features) == len(self.rows.texts)
        weights, bias = self._linear(self.kernel_weights.solution.coefficients if exact else self._on_all_rows())
        self._set(weights, bias)
        if self.unlabelled:
            self._set(*self._self_train(weights, bias))

    def details(self) -> dict[str, str | int | float]:
        shares = self.kernel_weights.weights / self.kernel_weights.weights.sum()
        facts = {f"{name}_weight": share for name, share in zip(self.model.featurizer.kernels, shares, strict=True)}
        facts["names_weight"] = self.coefficients[stacking.NAMES] / max(self.coefficients[stacking.RIDGE], 1e-6)
        facts["self_training_weight"] = self.self_training_share
        return {name: round(float(value), 3) for name, value in facts.items()}

    def _on_all_rows(self) -> np.ndarray:
        rows, scaled = self.rows, self.features * self._column_weights

        def batches() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
            for start in range(0, len(rows.texts), _TEXTS_A_BATCH):
                self.trainer.report("fit", start, len(rows.texts))
                batch = slice(start, start + _TEXTS_A_BATCH)
                kernel = self.model.featurizer(self.model.read_states(rows.texts[batch])) @ scaled.T + INTERCEPT
                targets = self._centred(self._one_hot(rows.labels[batch]))
                yield kernel, targets, self.kernel_weights.ridge(rows.is_name[batch])

        return nystrom_coefficients(self.kernel_weights.kernel(), batches())

    def _self_train(self, weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each fold self-trains afresh without its own labels, and its scores decide how far to trust the result."""
        stacker, solution, root = self.stacker, self.kernel_weights.solution, np.sqrt(self._column_weights)
        features = self._features(self.unlabelled)
        logits, names = features @ weights + bias, features @ self.name_weights
        features *= root
        to_labelled = features @ (self.features * root).T + np.float32(INTERCEPT)
        second = SelfTraining(features @ features.T + np.float32(INTERCEPT))
        texts = np.flatnonzero(self.is_text)
        by_label = texts[np.argsort(self.targets[texts].argmax(1), kind="stable")]
        own, learned = combine(self.coefficients, self._held_out()), np.zeros_like(self.targets[texts])
        for number in range(min(_FOLDS, len(texts))):
            self.trainer.report("self-train", number, _FOLDS, "folds")
            fold = by_label[number::_FOLDS]
            without = combine(
                self.coefficients, stacker.inputs(to_labelled @ solution.coefficients_without(fold), names)
            )
            learned[fold] = to_labelled[:, fold].T @ second.coefficients(without, stacker)
        self.trainer.report("self-train", _FOLDS, _FOLDS, "folds")
        prior = self_training.mixed_prior(stacker)
        mix = stacker.fit(stacker.inputs(own, own * 0, learned), self.targets[texts], prior)
        first_share, second_share = mix[[stacking.RIDGE, stacking.SELF_TRAINING]].tolist()
        self.self_training_share = second_share / max(first_share + second_share, 1e-6)
        coefficients = second_share * second.coefficients(logits, stacker)
        return (
            first_share * weights + root[:, None] * (features.T @ coefficients),
            first_share * bias + INTERCEPT * coefficients.sum(0),
        )

    def _linear(self, ridge_coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and bias that give the stacked logits straight from the features."""
        ridge, names, _, balance, constant = self.coefficients.tolist()
        weights = ridge * self._column_weights[:, None] * (self.features.T @ ridge_coefficients)
        bias = ridge * INTERCEPT * ridge_coefficients.sum(0) + balance * self.stacker.log_inverse_frequency + constant
        return weights + names * self.name_weights, bias.astype(np.float32)

    def _set(self, weights: np.ndarray, bias: np.ndarray) -> None:
        model, shares = self.model, {}
        model.set_weights(weights, bias, {})
        if SENTENCE in model.featurizer.kernels[:-1]:
            parts = model.branch_logits(self.features[:: 1 + len(self.features) // 256])
            transformer, simplicial = parts.std(1).mean(1) + 1e-6
            shares = {"complex": simplicial, "transformer": transformer}
        model.branch_weights = {name: float(share / sum(shares.values())) for name, share in shares.items()}

    def _held_out(self) -> np.ndarray:
        return self.stacker.inputs(self.kernel_weights.solution.held_out_scores, self._name_cosines)[:, self.is_text]

    @cached_property
    def _name_cosines(self) -> np.ndarray:
        return self.features @ self.name_weights

    def _name_weights(self, names: list[str]) -> np.ndarray:
        """[features, labels]: they give a text's cosine to each name, where every label has one."""
        featurizer = self.model.featurizer
        weights = np.zeros((featurizer.size, len(names)), np.float32)
        if all(names) and (size := len(featurizer.vector_mean)):
            weights[:size] = featurizer.vectors(self.model.read_states(names)).T  # The first block begins with it.
        return weights

    def _with_names(self, data: TrainingData, names: list[str]) -> _Rows:
        named = np.flatnonzero(names)
        labels = self._identity(named) if self.stacker.multi_label else named
        texts = data.train.texts + [names[number] for number in named]
        return _Rows(texts, np.concatenate([data.train.targets, labels]), np.arange(len(texts)) >= len(data.train))

    def _to_self_train(self, data: TrainingData) -> int:
        """How many unlabelled texts. Beside thousands of labelled ones, they have little to add."""
        count = min(self.model.settings.self_training, len(data.unlabelled))
        useful = count >= self_training.FEWEST_TEXTS and len(self.rows.texts) <= MOST_CENTRES
        return count if useful and not self.stacker.multi_label else 0

    def _features(self, states: Sequence[TextStates]) -> np.ndarray:
        features = np.empty((len(states), self.model.featurizer.size), np.float32)
        for start in range(0, len(states), _TEXTS_A_BATCH):
            self.trainer.report("build", start, len(states))
            features[start : start + _TEXTS_A_BATCH] = self.model.featurizer(states[start : start + _TEXTS_A_BATCH])
        return features

    def _one_hot(self, labels: np.ndarray) -> np.ndarray:
        return labels.astype(np.float32) if self.stacker.multi_label else self._identity(labels)

    def _identity(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers[:, None] == np.arange(len(self.stacker.counts))).astype(np.float32)

    def _centred(self, targets: np.ndarray) -> np.ndarray:
        return targets if self.stacker.multi_label else targets - np.float32(1 / targets.shape[1])

    @property
    def _column_weights(self) -> np.ndarray:
        return self.model.featurizer.by_column(self.kernel_weights.weights)


def _sample(generator: np.random.Generator, size: int, most: int) -> np.ndarray:
    return np.sort(generator.permutation(size)[:most])
