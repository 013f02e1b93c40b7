"""Training the tuned network: fit the frozen member, tune, and let held-out rows mix the two."""

import gc
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from topotext.engine.encoders.onnx_backend import converts
from topotext.engine.encoders.tunable import TunableEncoder
from topotext.engine.models.matching.training import TrainableMatchingModel
from topotext.engine.models.matching.training_texts import name_texts
from topotext.engine.models.tuned.mixing import Mix, choose_mix
from topotext.engine.models.tuned.model import TunedModel
from topotext.engine.models.tuned.network import TunedNetwork, TuningSet
from topotext.engine.models.tuned.schedule import Draw, continuing, plan
from topotext.engine.records.models import Examples, ModelOutput, State, TrainingData
from topotext.engine.scoring.agreement import agreement
from topotext.engine.scoring.metrics import log_loss
from topotext.engine.training.loop import Trainer
from topotext.engine.training.stage import Validation

_FEWEST_ROWS_A_LABEL, _FEWEST_HELD_OUT = 3, 10
_SMALLEST_SHARE = 0.1
_MOST_HELD_OUT, _MOST_IN_CURVES = 1000, 128
_MOST_UNLABELLED = 1000
_SOFT_LABEL_WEIGHT = 0.5
_NOT_TUNED = "not tuned"
_ENCODING_COST = {torch.float32: 0.25, torch.int8: 0.33, torch.bfloat16: 0.12}
"""The time that a text takes through an int8 graph, where a step of tuning on it in this type takes 1."""


class TrainableTunedModel(TunedModel):
    uses_torch = True
    frozen: TrainableMatchingModel
    _left_out: Mapping[str, Mix] = {}
    """For each held-out text, the mix that the other rows call for."""

    def fit(self, data: TrainingData, trainer: Trainer) -> None:
        self.frozen = TrainableMatchingModel(self.settings, self.task, self.device)
        self.frozen.fit(data, trainer)
        trainer.save()
        if reason := self._reason_not_to_tune(data, trainer):
            trainer.chosen[_NOT_TUNED] = reason
            trainer.notice("not_tuned", f"The encoder stays frozen: {reason}.")
            return
        gc.collect()  # An earlier fit's encoders are hundreds of MB, which reference cycles keep alive.
        generator, settings = np.random.default_rng(self.settings.seed), self.settings
        examples = self._tuning_set(data, generator)
        encoder = TunableEncoder(
            self.encoder.folder, None, settings.tuned_layers, settings.rank, self.device, settings.mixed_precision
        )
        network = TunedNetwork(encoder, self.subwording, self.rule, len(self.task.labels))
        earlier = network.start(examples, self.task.multi_label, trainer, self.encoder)
        rows_a_label = len(data.train) / len(self.task.labels)
        held_out = _HeldOut(self, data.validation, generator, rows_a_label)
        self._tune(network, examples, np.arange(earlier or len(data.train), len(data.train)), held_out, trainer)

        self.tuned = network.member()
        if held_out.texts:
            self.mix, self._left_out, _ = held_out.judge(self.tuned.predict(held_out.texts)[0])
            trainer.chosen |= self.mix._asdict()
        else:
            self.mix = Mix(*(trainer.planned[name] for name in Mix._fields))
        if self.mix.share < _SMALLEST_SHARE:
            self.tuned, trainer.reporter.weights_from = None, (trainer.fit, "", 0)
        elif held_out.texts:
            network.keep_for_final_fit(len(data.train), trainer)

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        """A held-out text is answered by a mix that its own label had no part in, so that it may be scored."""
        if not (self.tuned and self._left_out):
            return super().predict(texts)
        mixes = np.array([self._left_out.get(text, self.mix) for text in texts]).T.reshape(2, -1, 1)
        return self._mixed(self.frozen.predict(texts), self.tuned.predict(self.within_reach(texts))[0], Mix(*mixes))

    @property
    def temperature_spread(self) -> float:
        """Held-out rows have set the tuned member's scale already, so the same few should not count in full again."""
        return 0.1 if self.tuned else 0.2

    @property
    def shares(self) -> np.ndarray | None:
        return self.frozen.shares

    def details(self) -> dict[str, str | int | float]:
        if not self.tuned:
            return self.frozen.details() | {"tuned_share": 0.0}
        eta = self.settings.eta if self.rule else 0.0
        frozen = {name: value for name, value in self.frozen.details().items() if name != "parameters"}
        return {"parameters": self._parameters} | frozen | {"eta": eta, "tuned_share": round(self.mix.share, 2)}

    def state(self) -> State:
        frozen = self.frozen.state()
        arrays = self.tuned.arrays() | {"tuned_prior": self.prior} if self.tuned else {}
        return State(frozen.arrays | arrays, frozen.values | {"mix": self.tuned and self.mix})

    def _reason_not_to_tune(self, data: TrainingData, trainer: Trainer) -> str | None:
        if _NOT_TUNED in trainer.planned:
            return trainer.planned[_NOT_TUNED]
        if not converts(self.encoder.folder, quantize=True):
            return "only the families of BERT, RoBERTa, MPNet and DistilBERT are tuned by this network"
        fewest = max(self.settings.min_tuning_rows, _FEWEST_ROWS_A_LABEL * len(self.task.labels))
        can_be_judged = len(data.validation) >= _FEWEST_HELD_OUT or "share" in trainer.planned
        if len(data.train) < fewest or not can_be_judged:
            needs = f"{fewest} training rows, and {_FEWEST_HELD_OUT} held-out rows to show whether it helps"
            return f"tuning needs {needs}, but the rows split into {len(data.train):,} and {len(data.validation):,}"
        if trainer.planned.get("share", 1) < _SMALLEST_SHARE:
            return "tuning did not improve on it for held-out rows"
        return None

    def _tuning_set(self, data: TrainingData, generator: np.random.Generator) -> TuningSet:
        """The training rows and the labels' names, then unlabelled texts with the frozen member's answers."""
        task, settings, each_label = self.task, self.settings, np.eye(len(self.task.labels), dtype=np.float32)
        given = data.train.targets if task.multi_label else each_label[data.train.targets]
        names = name_texts(task, given.sum(0), settings)
        texts, targets = data.train.texts + list(filter(None, names)), [given, each_label[np.flatnonzero(names)]]
        labelled, priors = len(texts), np.zeros((2, len(task.labels)), np.float32)
        if not task.multi_label:
            priors[0] = np.log(given.sum(0) + 1)
            priors[1] = priors[0] / (1 + settings.balance) if self.shares is None else np.log(self.shares + 1e-6)
        self.prior = priors[1]
        drawn = generator.permutation(len(data.unlabelled))[: _MOST_UNLABELLED if settings.unlabelled_share else 0]
        if unlabelled := [data.unlabelled[at] for at in drawn]:
            texts += unlabelled
            targets.append(self.frozen.predict(unlabelled).probabilities)
        weights = np.where(np.arange(len(texts)) < labelled, 1, _SOFT_LABEL_WEIGHT)
        return TuningSet(self.within_reach(texts), np.concatenate(targets, dtype=np.float32), labelled, weights, priors)

    def _tune(
        self, network: TunedNetwork, examples: TuningSet, new: np.ndarray, held_out: "_HeldOut", trainer: Trainer
    ) -> None:
        """Where some rows are `new`, the network has been tuned on the others already."""
        settings, labelled = self.settings, examples.labelled
        tokens = np.mean(
            [len(network.subwording(text).ids) for text in examples.texts[: labelled : 1 + labelled // 200]]
        )
        epochs, rows = plan(labelled, float(tokens), settings.epochs)
        every, unlabelled = np.arange(labelled), np.arange(labelled, len(examples.texts))
        draws = continuing(new[: rows // 2], every, 1) if len(new) else [Draw(every, rows)]
        size = sum(each.count for each in draws)
        draws.append(Draw(unlabelled, min(len(unlabelled), round(settings.unlabelled_share * size))))
        batch_size, eta = round(settings.batch_size * (1 + draws[-1].count / size)), settings.eta if self.rule else 0.0
        curves, multi_label = partial(held_out.curves, network), self.task.multi_label
        stage = network.stage(examples, draws, epochs, batch_size, curves, settings, multi_label, bool(len(new)), eta)
        later, held = trainer.later, held_out.rows
        further_epochs, most = plan(labelled + held, float(tokens), settings.epochs)
        further = later.final_fit * further_epochs * min(2 * held, most)
        encoded = later.encodings + 2 * held * (1 + later.folds)
        texts = further + later.folds * epochs * size + _ENCODING_COST[network.encoder.dtype] * encoded
        stage = replace(stage, followed_by=texts / size)
        self._parameters = network.tuned_parameters
        targets = held_out.targets[:_MOST_IN_CURVES] if held_out.texts else None
        saving = trainer.save_best and self._saving_if_better(network, held_out, trainer.save_best)
        validated = [trainer.rows[at] for at in held_out.indices[:_MOST_IN_CURVES]] if trainer.rows else []
        replace(trainer, targets=targets, rows=validated, save_best=saving).run(stage)

    def _saving_if_better(
        self, network: TunedNetwork, held_out: "_HeldOut", save: Callable[[], object]
    ) -> Callable[[], None]:
        """So that a stop keeps the best model so far, which at first is the frozen member alone."""
        lowest = log_loss(held_out.frozen, held_out.targets) if held_out.texts else -math.inf

        def saving() -> None:
            nonlocal lowest
            mix, left_out, loss = held_out.judge(held_out.logits(network))
            if loss < lowest and mix.share >= _SMALLEST_SHARE:
                self.tuned, self.mix, self._left_out, lowest = network.member(), mix, left_out, loss
                save()

        return saving


class _HeldOut:
    """Validation rows, in random order, with the frozen member's answers."""

    def __init__(self, model: TunedModel, rows: Examples, generator: np.random.Generator, rows_a_label: float) -> None:
        self.indices = chosen = generator.permutation(len(rows))[:_MOST_HELD_OUT]
        self.rows, self._whole, self.targets = len(rows), [rows.texts[at] for at in chosen], rows.targets[chosen]
        self.frozen = model.frozen.predict(self._whole).probabilities if self._whole else np.zeros(0)
        self.texts = model.within_reach(self._whole)
        self._prior, self._rows_a_label = model.prior, rows_a_label
        self._latest = np.zeros(0)

    def judge(self, logits: np.ndarray) -> tuple[Mix, dict[str, Mix], float]:
        """From the tuned member's logits for the first rows: their mix, each one's without it, and the loss."""
        frozen, targets = self.frozen[: len(logits)], self.targets[: len(logits)]
        mix, without_each = choose_mix(frozen, logits, self._prior, targets, self._rows_a_label)
        left_out = dict(zip(self._whole, without_each, strict=False))
        return mix, left_out, log_loss(self._mixed(mix, logits)[0], targets)

    def curves(self, network: TunedNetwork) -> Validation:
        self._latest, views = network.logits_and_views(self.texts[:_MOST_IN_CURVES])
        agreed = agreement(views[1], views[0]) if network.rule else None
        return Validation(*self._mixed(self.judge(self._latest)[0], self._latest), agreement=agreed)

    def logits(self, network: TunedNetwork) -> np.ndarray:
        """Of every row, after an epoch. Those that its point on the curves has are not read again."""
        others = self.texts[len(self._latest) :]
        return np.concatenate([self._latest, network.predict(others)]) if others else self._latest

    def _mixed(self, mix: Mix, logits: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        return mix.probabilities(self.frozen[: len(logits)], logits, self._prior, self.targets.ndim == 2)
