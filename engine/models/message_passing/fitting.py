"""The stages in which SCN and C-SCN train, and their losses."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.models.message_passing.network import Network, Output
from topotext.engine.records.models import Examples
from topotext.engine.scoring.agreement import agreement
from topotext.engine.scoring.metrics import curve_accuracy, log_loss
from topotext.engine.training.checkpoints import snapshot
from topotext.engine.training.loop import Trainer
from topotext.engine.training.objective import label_loss, label_weights
from topotext.engine.training.stage import Stage, Validation
from topotext.engine.training.tuning import Tuning

ETA_GRID = (0.0, 0.25, 0.5, 0.75, 1.0)
# A large ε turns Adam towards plain descent, in which a word seen once moves less than a frequent one.
_EVIDENCE_EPSILON = 0.03
_FEWEST_EPOCHS = 3


@dataclass
class Fitting:
    network: Network
    settings: Any
    trainer: Trainer
    validation: Inputs

    def __post_init__(self) -> None:
        encoder = self.network.encoder
        self._tuning = Tuning(encoder, self.network.tuned, self.trainer.group) if encoder and encoder.is_tuned else None

    def run(self, inputs: Inputs, targets: np.ndarray) -> float:
        """Train, and give the η that was used."""
        settings, eta, name = self.settings, 0.0, "train"
        if self.network.contrast:
            if settings.contrast_epochs:
                self._contrast_alone(inputs, settings.contrast_epochs)
            elif settings.eta is None and self.trainer.targets is not None:
                return self._search_eta(inputs, targets, self.trainer.targets)
            elif settings.eta is None:
                eta = self.trainer.planned.get("eta", ETA_GRID[len(ETA_GRID) // 2])
                name = _search_stage(eta)
            else:
                eta = settings.eta
        self.trainer.run(self.label_stage(name, inputs, targets, eta))
        return eta

    def _search_eta(self, inputs: Inputs, targets: np.ndarray, truth: np.ndarray) -> float:
        """Train once for each η from the same start, and keep the most accurate on validation."""
        start = best = snapshot(self.network)
        best_score, best_eta = (-1.0, 0.0), ETA_GRID[0]
        for eta in ETA_GRID:
            self.network.load_state_dict(start)
            stage = self.label_stage(_search_stage(eta), inputs, targets, eta)
            self.trainer.run(replace(stage, answers=eta == ETA_GRID[0]))
            given = self.network.predict(self.validation).probabilities
            if (score := (curve_accuracy(given, truth), -log_loss(given, truth))) > best_score:
                best, best_score, best_eta = snapshot(self.network), score, eta
                self.trainer.save()
        self.network.load_state_dict(best)
        self.trainer.chosen["eta"] = best_eta
        return best_eta

    def _contrast_alone(self, inputs: Inputs, epochs: int) -> None:
        stage = self._stage("contrast", inputs, lambda output, _: {"contrast": self._contrast(output)})
        stage = replace(stage, validate=lambda: Validation(agreement=self._validate().agreement))
        self.trainer.run(replace(stage, epochs=epochs, patience=0, answers=False))

    def _validate(self) -> Validation:
        given = self.network.predict(self.validation)
        agreed = agreement(given.views["complex"], given.views["transformer"]) if self.network.contrast else None
        return Validation(given.probabilities, given.branches, agreement=agreed)

    def label_stage(self, name: str, inputs: Inputs, targets: np.ndarray, eta: float) -> Stage:
        network = self.network
        wanted = torch.from_numpy(targets).to(network.device)
        soft = targets.ndim == 2 and not network.task.multi_label
        loss: Callable[..., Tensor] = functional.cross_entropy if soft else label_loss
        examples = Examples(list(inputs.texts), targets.argmax(1) if soft else targets)
        weights = label_weights(examples, network.task).to(network.device) if self.settings.balance else None

        def losses(output: Output, batch: np.ndarray) -> dict[str, Tensor]:
            # Under a product, each branch has its own loss, or the quicker would leave the other no gradient.
            fitted = [each.logits for each in output.branches.values()] if network.mix == "product" else [output.logits]
            parts = {"label": torch.stack([loss(logits, wanted[batch], weights) for logits in fitted]).mean()}
            return parts | {"contrast": eta * self._contrast(output)} if eta else parts

        return self._stage(name, inputs, losses)

    def _contrast(self, output: Output) -> Tensor:
        assert self.network.contrast
        return self.network.contrast(output.branches["complex"].vectors, output.branches["transformer"].vectors)

    def _stage(self, name: str, inputs: Inputs, losses: Callable[[Output, np.ndarray], dict[str, Tensor]]) -> Stage:
        settings, epochs = self.settings, self.settings.epochs
        if settings.text_budget:
            epochs = min(epochs, max(_FEWEST_EPOCHS, settings.text_budget // len(inputs)))
        batch_size, tuning = min(settings.batch_size, math.ceil(len(inputs) / settings.min_batches)), self._tuning

        def step(batch: np.ndarray) -> dict[str, Tensor]:
            taken = inputs.take(batch)
            return losses(self.network(replace(taken, encoded=tuning(taken.texts)) if tuning else taken), batch)

        return Stage(
            name=name,
            module=self.network,
            optimizer=torch.optim.Adam(self._parameter_groups(), settings.learning_rate, fused=True),
            size=len(inputs),
            batch_size=batch_size,
            step=step,
            halve_microbatch=lambda: bool(tuning and tuning.halve(batch_size)),
            validate=self._validate,
            epochs=epochs,
            patience=settings.patience,
            decay=settings.decay,
        )

    def _parameter_groups(self) -> list[dict[str, Any]]:
        network, settings = self.network, self.settings
        groups: list[dict[str, Any]] = []
        if network.complex and settings.word_evidence:
            scores = [network.complex.evidence]
            groups.append({"params": scores, "lr": settings.evidence_learning_rate, "eps": _EVIDENCE_EPSILON})
        if len(network.tuned):
            groups.append({"params": list(network.tuned), "lr": settings.encoder_learning_rate})
        grouped = {id(parameter) for group in groups for parameter in group["params"]}
        return [{"params": [each for each in network.parameters() if id(each) not in grouped]}, *groups]


def _search_stage(eta: float) -> str:
    return f"train with η = {eta}"
