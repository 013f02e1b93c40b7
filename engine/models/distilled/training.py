"""Training the linear SCN on the labelled texts and on a teacher's probabilities for the unlabelled ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from tokenizers import Tokenizer, models

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.errors import DownloadError
from topotext.engine.models.baselines.linear import probabilities_of
from topotext.engine.models.distilled.features import Vocabulary
from topotext.engine.models.distilled.model import LinearScn
from topotext.engine.models.distilled.static_vectors import StaticVectors
from topotext.engine.records.models import TrainingData
from topotext.engine.topology.label_text import label_text
from topotext.engine.training.loop import Trainer
from topotext.engine.training.stage import Validation

_TEXTS_A_CHUNK = 2000
_LABELLED_WEIGHT = 2.0
_BATCH_SIZE, _FEWEST_BATCHES = 128, 10
_TEXT_BUDGET, _FEWEST_EPOCHS = 500_000, 2
_LEARNING_RATES = {"scores": 0.5, "projection": 0.3, "bias": 0.1}
_DROPOUT = 0.15


class _Inputs(NamedTuple):
    pieces: sparse.csr_matrix
    vectors: np.ndarray


class TrainableLinearScn(LinearScn):
    def fit(self, data: TrainingData, trainer: Trainer) -> None:
        settings, labels = self.settings, len(self.task.labels)
        texts, targets, importance = self._examples(data)
        self.vocabulary = Vocabulary.learn(texts, labels, settings.complex_rule, trainer.report)
        self.vocabulary.static = self._static_vectors(self.vocabulary.words, trainer)
        inputs, held_out = self._inputs(texts, trainer), self._inputs(data.validation.texts, trainer)
        shapes = {"scores": inputs.pieces.shape[1:], "projection": inputs.vectors.shape[1:], "bias": ()}
        self.weights = {name: np.zeros((*shape, labels), np.float32) for name, shape in shapes.items()}
        epochs = min(settings.epochs, max(_FEWEST_EPOCHS, _TEXT_BUDGET // len(texts)))
        losses = self._descend(inputs, targets, importance, epochs, trainer)
        validate = bool(len(data.validation))
        steps = (
            ({"label": loss}, Validation(probabilities_of(self.logits(*held_out), self.task) if validate else None))
            for loss in losses
        )
        trainer.iterate("distil" if settings.teacher else "train", epochs, len(texts), steps)

    def _descend(
        self, inputs: _Inputs, targets: np.ndarray, importance: np.ndarray, epochs: int, trainer: Trainer
    ) -> Iterator[float]:
        """Adagrad on the cross-entropy, at a rate that falls to zero. Yields each epoch's loss."""
        generator, count = np.random.default_rng(self.settings.seed), len(targets)
        squares = {name: np.full_like(weight, 1e-6) for name, weight in self.weights.items()}
        batches = min(count, max(_FEWEST_BATCHES, count // _BATCH_SIZE))
        for epoch in range(epochs):
            total = 0.0
            for done, batch in enumerate(np.array_split(generator.permutation(count), batches)):
                trainer.reporter.check_stop()
                pieces, vectors = inputs.pieces[batch], _dropped_out(inputs.vectors[batch], generator)
                pieces.data = _dropped_out(pieces.data, generator)
                loss, gradients = self.gradients(pieces, vectors, targets[batch], importance[batch])
                total += loss * len(batch) / count
                decay = 1 - (epoch + done / batches) / epochs
                for name, (rows, gradient) in gradients.items():
                    squares[name][rows] = summed = squares[name][rows] + gradient**2
                    self.weights[name][rows] -= decay * _LEARNING_RATES[name] * gradient / np.sqrt(summed)
            yield total

    def gradients(
        self, pieces: sparse.csr_matrix, vectors: np.ndarray, targets: np.ndarray, importance: np.ndarray
    ) -> tuple[float, dict[str, tuple[np.ndarray | slice, np.ndarray]]]:
        """A batch's mean loss and, for each weight, the rows that it touches with their gradient."""
        probabilities = probabilities_of(self.logits(pieces, vectors), self.task)
        likelihood = targets * np.log(probabilities + 1e-30)
        if self.task.multi_label:
            likelihood += (1 - targets) * np.log(1 - probabilities + 1e-30)
        errors = ((probabilities - targets) * importance[:, None] / len(targets)).astype(np.float32)
        touched, columns = np.unique(pieces.indices, return_inverse=True)
        transposed = sparse.csc_matrix((pieces.data, columns, pieces.indptr), (len(touched), len(targets)))
        return -float(np.mean(likelihood.sum(1) * importance)), {
            "scores": (touched, transposed @ errors),
            "projection": (slice(None), vectors.T @ errors),
            "bias": (slice(None), errors.sum(0)),
        }

    def _inputs(self, texts: Sequence[str], trainer: Trainer) -> _Inputs:
        pieces, vectors = [], []
        for start in range(0, max(1, len(texts)), _TEXTS_A_CHUNK):
            features = self.vocabulary.features(texts[start : start + _TEXTS_A_CHUNK])
            pieces.append(features.pieces.to_scipy())
            vectors.append(features.vectors.astype(np.float16))
            if texts:
                trainer.report("build", min(start + _TEXTS_A_CHUNK, len(texts)), len(texts))
        return _Inputs(sparse.vstack(pieces, "csr"), np.concatenate(vectors))

    def details(self) -> dict[str, str | int | float]:
        parameters = sum(weight.size for weight in self.weights.values())
        words, edges = len(self.vocabulary.words) - 1, len(self.vocabulary.edges)
        return {"parameters": parameters, "words": words, "edges": edges}

    def _examples(self, data: TrainingData) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Every text to learn from, with its target [texts, labels] and its importance in the loss."""
        labels = self.task.labels
        names = [label_text(label, self.task.descriptions.get(label, "")) for label in labels]
        named = [at for at, name in enumerate(names) if name] * self.settings.label_names
        texts, each_label = data.train.texts + [names[at] for at in named], np.eye(len(labels), dtype=np.float32)
        targets = [
            data.train.targets if self.task.multi_label else each_label[data.train.targets],
            each_label[named],
        ]
        weights = np.full(len(texts), _LABELLED_WEIGHT)
        if data.teacher_probabilities is not None:
            texts, weights = texts + data.unlabelled, np.concatenate([weights, np.ones(len(data.unlabelled))])
            targets.append(data.teacher_probabilities)
        return texts, np.concatenate(targets, dtype=np.float32), weights / weights.mean()

    def _static_vectors(self, vocabulary: Sequence[str], trainer: Trainer) -> StaticVectors | None:
        settings = self.settings
        if file := settings.word_vector_file:
            from topotext.engine.models.message_passing.words import read_vector_file

            words, table = read_vector_file(file, vocabulary)
            assert isinstance(words, list)
            numbers = {word: number for number, word in enumerate([*words, "[UNK]"])}
            tokenizer = Tokenizer(models.WordLevel(numbers, unk_token="[UNK]"))
            return StaticVectors.of(tokenizer, np.vstack([table.numpy(), table.numpy().mean(0)]), vocabulary)
        if not settings.uses_encoder:
            return None
        try:
            encoder = Encoder.open(settings, "cpu", trainer.report)
        except DownloadError as error:
            if settings.word_vectors != "auto":
                raise
            trainer.notice("word_vectors", f"{error.cause} Only the words of the training texts will be known.")
            return None
        return StaticVectors.of(encoder.tokenizer, encoder.embedding_table, vocabulary)


def _dropped_out(values: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    return values.astype(np.float32) * (generator.random(values.shape, np.float32) >= _DROPOUT) / (1 - _DROPOUT)
