import math

import numpy as np
import pytest
import torch

from topotext.engine.errors import TopotextError
from topotext.engine.records.events import Epoch, Notice
from topotext.engine.training.loop import Trainer
from topotext.engine.training.stage import Stage, Validation

TARGETS = np.array([0, 1] * 10)


def run(sureness, right=None, patience=2, broken_from=math.inf, answers=True):
    """A stage whose one weight counts the epochs, and whose validation follows a script."""
    module = torch.nn.Linear(1, 1, bias=False)
    module.weight.data.zero_()

    def step(_):
        return {"label": -module.weight.sum() * (math.nan if module.weight.item() + 1 >= broken_from else 1)}

    def validate():
        epoch = 0 if module.weight.isnan() else round(module.weight.item()) - 1
        guesses = np.where(np.arange(20) < (right[epoch] if right else 20), TARGETS, 1 - TARGETS)
        return Validation(np.where(np.eye(2)[guesses] > 0, sureness[epoch], 1 - sureness[epoch]))

    trainer, optimizer = Trainer(targets=TARGETS), torch.optim.SGD(module.parameters(), 1)
    common = {"name": "train", "size": 1, "batch_size": 1, "epochs": len(sureness), "patience": patience}
    trainer.run(Stage(module=module, optimizer=optimizer, step=step, validate=validate, answers=answers, **common))
    events = trainer.reporter.kept
    kinds = {event.kind for event in events if isinstance(event, Notice)}
    return round(module.weight.item()), sum(isinstance(event, Epoch) for event in events), kinds


def test_it_stops_on_the_loss_and_keeps_the_most_accurate():
    assert run([0.51, 0.8, 0.7, 0.6, 0.9], right=[20, 19, 19, 19, 20]) == (1, 4, set())


def test_without_patience_validation_chooses_nothing():
    assert run([0.9, 0.8, 0.7], patience=0) == (3, 3, set())


def test_a_loss_that_is_not_finite_stops_it_and_the_best_is_kept():
    assert run([0.6, 0.7, 0.8, 0.9], broken_from=3) == (2, 3, {"not_finite"})
    with pytest.raises(TopotextError, match="not finite"):
        run([0.6, 0.7], broken_from=1)


def test_notices_of_overfitting_and_chance():
    assert run([0.9] + [0.6] * 6, patience=6)[2] == {"overfit"}
    assert run([0.6], right=[11])[2] == {"chance"}
    assert run([0.6], right=[11], answers=False)[2] == set()
