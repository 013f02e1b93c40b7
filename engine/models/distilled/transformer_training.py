"""Tuning the transformer student on the labelled texts and on a teacher's probabilities for the unlabelled ones."""

from dataclasses import replace

import numpy as np

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.encoders.onnx_backend import converts
from topotext.engine.encoders.tunable import TunableEncoder
from topotext.engine.encoders.tuned import Subwording
from topotext.engine.errors import InputError
from topotext.engine.models.distilled.transformer import TransformerStudent
from topotext.engine.models.tuned.network import TunedNetwork, TuningSet
from topotext.engine.models.tuned.schedule import Draw, continuing
from topotext.engine.records.models import TrainingData
from topotext.engine.scoring.policy import to_probabilities
from topotext.engine.training.loop import Trainer
from topotext.engine.training.stage import Validation

_TEXT_BUDGET = 60_000
_FEWEST_STEPS = 60


class TrainableTransformerStudent(TransformerStudent):
    uses_torch = True
    _details: dict[str, str | int | float] = {}

    def fit(self, data: TrainingData, trainer: Trainer) -> None:
        settings, multi_label = self.settings, self.task.multi_label
        examples, network = self._tuning_set(data), self._network(trainer)
        rows, earlier = np.arange(len(examples.texts)), network.start(examples, multi_label, trainer)
        draws = continuing(np.arange(earlier, len(data.train)), rows, 4) if earlier else [Draw(rows, len(rows))]
        size = sum(each.count for each in draws)
        epochs = min(settings.epochs, max(1, _TEXT_BUDGET // len(rows)))
        batch_size = min(settings.batch_size, max(4, size * epochs // _FEWEST_STEPS))

        def validate() -> Validation:
            return Validation(to_probabilities(network.predict(data.validation.texts), multi_label))

        def save() -> None:
            self.member = network.member()
            trainer.save()

        stage = network.stage(
            examples, draws, epochs, batch_size, validate, settings, multi_label, further=bool(earlier)
        )
        replace(trainer, save_best=trainer.save_best and save).run(stage)
        network.keep_for_final_fit(len(data.train), trainer)
        self.member = network.member()
        self._details = {"parameters": network.tuned_parameters, "layers": network.encoder.architecture.depth}

    def details(self) -> dict[str, str | int | float]:
        return self._details

    def _network(self, trainer: Trainer) -> TunedNetwork:
        settings = self.settings
        encoder = Encoder.open(settings, self.device, trainer.report)
        if not converts(encoder.folder, quantize=True):
            cause = f"{settings.encoder} is not of the family of BERT, RoBERTa, MPNet or DistilBERT."
            raise InputError("Unsuitable encoder", cause, "Choose another with --set encoder=NAME.")
        layers = TunableEncoder(
            encoder.folder, settings.layers, settings.tuned_layers, None, self.device, settings.mixed_precision
        )
        return TunedNetwork(layers, Subwording.of(encoder, settings.max_tokens), None, len(self.task.labels))

    def _tuning_set(self, data: TrainingData) -> TuningSet:
        labels, texts = len(self.task.labels), data.train.texts
        targets = data.train.targets if self.task.multi_label else np.eye(labels)[data.train.targets]
        if data.teacher_probabilities is not None:
            texts, targets = texts + data.unlabelled, np.concatenate([targets, data.teacher_probabilities])
        return TuningSet(texts, targets.astype(np.float32), len(data.train), np.ones(len(texts)), np.zeros((2, labels)))
