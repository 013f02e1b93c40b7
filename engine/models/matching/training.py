"""Training the matching network, in NumPy and SciPy. `fit` has the steps, in the order of docs/cscn.md."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from topotext.engine.errors import DownloadError
from topotext.engine.models.matching import setup
from topotext.engine.models.matching.attention_training import learn_sentence_attention, learn_word_attention
from topotext.engine.models.matching.documents import DocumentReader
from topotext.engine.models.matching.evidence import score
from topotext.engine.models.matching.features import SENTENCE, Featurizer
from topotext.engine.models.matching.kernel_weights import learn_weights, weighted
from topotext.engine.models.matching.model import FEATURIZER_ARRAYS, SCORERS, MatchingModel, lone_words
from topotext.engine.models.matching.names import BLANK_NAME, balanced_mean, name_scorer, name_vectors
from topotext.engine.models.matching.pipeline import Pipeline, UnlabelledRows
from topotext.engine.models.matching.regression import INTERCEPT, Regression, Rows, centred
from topotext.engine.models.matching.self_training import Unlabelled
from topotext.engine.models.matching.states import TextStates
from topotext.engine.models.matching.training_texts import TrainingTexts
from topotext.engine.models.ridge import nystrom_coefficients
from topotext.engine.records.models import State, TrainingData
from topotext.engine.tables.copies import text_key
from topotext.engine.training.learning_curve import CurvePoint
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
        self._learn_features(texts, centres, unlabelled, trainer)
        validation = self.featurizer(self.reader([data.validation.texts[at] for at in texts.validated], trainer.report))
        try:
            trainer.learning_curve(self._steps(texts, unlabelled, validation, trainer), texts.validated)
        except Stopped:
            trainer.save()
            raise
        finally:
            del self._features

    def details(self) -> dict[str, str | int | float]:
        source = "contextual" if self.read_states.contextual else "encoder" if self.encoder else "scratch"
        return {"parameters": self.weights.size + self.bias.size, "word_vectors": source, **self._learned}

    def state(self) -> State:
        featurizer = self.featurizer
        arrays = {name: getattr(featurizer, name) for name in FEATURIZER_ARRAYS}
        if featurizer.word_evidence is not None:
            arrays["word_evidence"] = featurizer.word_evidence
        if self.own_logits:
            arrays["own_logits"] = np.array([*self.own_logits.values()])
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
            "usual_distance": self.usual_distance,
            "self_trained": [*self.own_logits],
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

    def _learn_features(
        self, texts: TrainingTexts, centres: list[TextStates], unlabelled: list[TextStates], trainer: Trainer
    ) -> None:
        """Fit the featurizer and the names' scorer, and set the centres' features and the kernels' first weights."""
        reader, is_name, targets = self.reader, texts.is_name[texts.centres], texts.targets(texts.centres)
        first = setup.first_weights(
            self.settings, self.encoder is not None, reader.longest_whole == 0, reader.has_subject, self._attends
        )
        vectors, names = (
            np.array([each.vector for each in centres + unlabelled]),
            name_vectors(reader.read, texts.names),
        )
        mean = vectors.mean(0)
        if not self.task.multi_label:
            mean = balanced_mean(vectors[: (~is_name).sum()], targets[~is_name], names, vectors[len(centres) :])
        self.featurizer = Featurizer.fit(centres + unlabelled, mean, list(first), self.settings.components)
        if self._attends:
            self.featurizer, centres = learn_word_attention(self.featurizer, centres, targets)
        self._features, self._kernel_weights = self.featurizer(centres, trainer.report), np.array(list(first.values()))
        if self.read_states.contextual and len(typical := centres[: (~is_name).sum()] + unlabelled):
            self.usual_distance = float(np.median(self.distances(typical)))
        blank = reader.read([BLANK_NAME])[0].vector if self.task.multi_label else None
        self._names = name_scorer(names, mean, vectors, texts.counts, blank)

    def _steps(
        self, texts: TrainingTexts, unlabelled: list[TextStates], validation: np.ndarray, trainer: Trainer
    ) -> Iterator[CurvePoint]:
        """Fit the pipeline, and give the validation texts' answers as the labelled texts and each later step come."""
        features, count, balance = self._features, int((~texts.is_name).sum()), self.settings.balance
        kernels = np.array([features[:, each] @ features[:, each].T for each in self.featurizer.blocks.values()])
        is_sample = len(texts.centres) < len(texts.rows)
        rows = Rows(
            kernels[0], texts.targets(texts.centres), texts.is_name[texts.centres], self._name_scores(features),
            self.task.multi_label, all_counts=texts.counts if is_sample else None,
        )  # fmt: skip
        regression = Regression(weighted(rows, kernels, np.r_[self._kernel_weights, rows.ridges]))

        def adopted(
            pipeline: Pipeline, coefficients: np.ndarray | None = None, more: np.ndarray | None = None
        ) -> Validation:
            self._adopt(pipeline, coefficients, more, texts.unlabelled)
            return Validation(*self.probabilities(self.branch_logits(validation)))

        adopted(Pipeline(regression, balance))
        if len(validation):
            curve = Pipeline(regression, balance).prefixes(self._to_rows(validation), self._name_scores(validation))
            yield from (CurvePoint(size, "", Validation(probabilities)) for size, probabilities in curve)
        steps = self.settings.epochs * (texts.weighs_kernels and len(kernels) > 1)
        for step, found in enumerate(learn_weights(kernels, self._kernel_weights, regression, steps)):
            trainer.report("weigh the kernels", step, steps, "steps")
            self._kernel_weights, regression = found
        del kernels
        coefficients = self._for_all_rows(regression, texts, trainer) if is_sample else None
        if steps or is_sample:
            step_name = "all the texts" if is_sample else "kernel weights"
            yield CurvePoint(count, step_name, adopted(Pipeline(regression, balance), coefficients))
        if unlabelled:
            more = self.featurizer(unlabelled, trainer.report)
            to_rows, name_scores = self._to_rows(more), self._name_scores(more)
            more *= np.sqrt(self.featurizer.by_column(self._kernel_weights))
            trainer.report("self-train", 0, len(more))
            second = Unlabelled(more @ more.T + np.float32(INTERCEPT), self.task.multi_label)
            pipeline = Pipeline(regression, balance, UnlabelledRows(second, to_rows, name_scores))
            yield CurvePoint(count, "unlabelled texts", adopted(pipeline, coefficients, more))

    def _name_scores(self, features: np.ndarray) -> np.ndarray:
        """The features begin with the text's vector."""
        return score(features[:, : len(self._names) - 1], self._names)

    def _to_rows(self, features: np.ndarray) -> np.ndarray:
        return features @ (self._features * self.featurizer.by_column(self._kernel_weights)).T + np.float32(INTERCEPT)

    def _for_all_rows(self, regression: Regression, texts: TrainingTexts, trainer: Trainer) -> np.ndarray:
        def batches() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
            for start in range(0, len(texts.rows), _TEXTS_A_BATCH):
                trainer.report("fit", start, len(texts.rows))
                batch = slice(start, start + _TEXTS_A_BATCH)
                kernel = self._to_rows(self.featurizer(self.reader(texts.rows[batch])))
                yield (
                    kernel,
                    regression.ridge_targets(texts.targets(batch)),
                    regression.rows.ridge(texts.is_name[batch]),
                )

        return nystrom_coefficients(regression.rows.kernel, batches())

    def _adopt(
        self, pipeline: Pipeline, coefficients: np.ndarray | None, more: np.ndarray | None, unlabelled: list[str]
    ) -> None:
        """Answer as the fitted pipeline does, straight from the features. `more` are the unlabelled texts', times the
        roots of the kernels' weights."""
        (head, self.shares, weight), features = pipeline.fit(coefficients), self._features
        own, others = np.split(head.coefficients.astype(np.float32), [len(features)])
        scale = self.featurizer.by_column(self._kernel_weights)[:, None]
        weights = scale * (features.T @ own) + (0 if more is None else np.sqrt(scale) * (more.T @ others))
        weights[: len(self._names) - 1] += self._names[:-1] * head.names
        bias = INTERCEPT * head.coefficients.sum(0) + self._names[-1] * head.names + head.bias
        self.set_weights(weights if self.task.multi_label else centred(weights), bias, {})
        if pipeline.unlabelled and weight:
            own_logits = pipeline.unlabelled.texts.own_logits(others).astype(np.float32)
            # By key, so that an export does not keep the order of the texts.
            self.own_logits = dict(sorted(zip(map(text_key, unlabelled), own_logits, strict=True), key=itemgetter(0)))
        if SENTENCE in self.featurizer.kernels[:-1]:
            spreads = self.branch_logits(features[:: 1 + len(features) // 256]).std(1).mean(1) + 1e-6
            transformer, simplicial = (spreads / spreads.sum()).tolist()
            self.branch_weights = {"complex": simplicial, "transformer": transformer}
        shares = self._kernel_weights / self._kernel_weights.sum()
        learned = {f"{name}_weight": share for name, share in zip(self.featurizer.kernels, shares, strict=True)}
        learned |= {"names_weight": pipeline.first.names_weight, "self_training_weight": weight}
        self._learned = {name: round(float(value), 3) for name, value in learned.items()}
