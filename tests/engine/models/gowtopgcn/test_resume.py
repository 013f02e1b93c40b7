import numpy as np
import pytest

from topotext.engine.jobs.fit import train_run
from topotext.engine.presets import resolve
from topotext.engine.runs.store import write_run
from topotext.engine.runs.weights import read_model
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.training.reporter import Reporter, Throttle


def test_a_training_killed_after_every_epoch_ends_the_same(tmp_path, tickets, monkeypatch):
    quick = {"transformer": False, "width": 8, "topic_epochs": 1, "feature_epochs": 1, "epochs": 2}
    quick |= {"sequence_words": 16, "fusion": "joint", "layers": 2}
    settings = resolve({"model": "gowtopgcn", "data": str(tickets), "shots": 10, "device": "cpu"} | quick)
    runs = []
    for name in ("straight", "killed"):
        (tmp_path / name).mkdir()
        runs.append(write_run(tmp_path / name, prepare_split(settings)[1], settings, name=name))
    train_run(runs[0])

    checkpoint = Reporter.checkpoint

    def checkpoint_and_die(*arguments):
        checkpoint(*arguments)
        raise InterruptedError

    monkeypatch.setattr(Throttle, "due", True)
    monkeypatch.setattr(Reporter, "checkpoint", checkpoint_and_die)
    for _ in range(4):
        with pytest.raises(InterruptedError):
            train_run(runs[1])
    train_run(runs[1])
    np.testing.assert_equal(*(read_model(run)[0].arrays for run in runs))
