"""Several processes, running out of memory, and what only a GPU can show."""

import json
import shutil

import numpy as np
import psutil
import pytest
import torch

from tests.conftest import themed_rows
from topotext.engine.encoders import torch_backend
from topotext.engine.encoders.encoder import Encoder
from topotext.engine.inference.predictor import Predictor
from topotext.engine.jobs.fit import train_run
from topotext.engine.runs.history import History
from topotext.engine.settings import Settings
from topotext.engine.training.tuning import Tuning
from topotext.engine.workers.launch import follow, start_worker

TEXTS = [text for text, _ in themed_rows(3, seed=4)]
TUNED = {"preset": "paper", "epochs": 3, "eta": 1.0, "width": 8, "joint_width": 8, "dropout": 0.0, "batch_size": 15}
TUNED |= {"learning_rate": 3e-3, "encoder_learning_rate": 3e-3, "mixed_precision": False, "patience": 0}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(scope="module")
def steady_encoder(tiny_encoder, tmp_path_factory):
    """Without dropout, whose draws depend on how a batch is divided."""
    folder = shutil.copytree(tiny_encoder, tmp_path_factory.mktemp("steady") / "encoder")
    config = json.loads((folder / "config.json").read_text())
    config |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def history_of(run):
    return History(run)


def assert_trained_alike(run, whole, device="cpu"):
    losses, expected = ([list(e.losses.values()) for e in history_of(r).curves[0].epochs] for r in (run, whole))
    assert np.shape(expected) == (3, 2)  # The labels and the contrast, which would be lower over half a batch.
    np.testing.assert_allclose(losses, expected, atol=1e-3)
    answers = [Predictor.load(each, device).probabilities(TEXTS)[0] for each in (run, whole)]
    np.testing.assert_allclose(*answers, atol=5e-3)


@pytest.mark.system
def test_two_processes_train_as_one_does(trained, new_run, steady_encoder):
    run = new_run(**TUNED, encoder=steady_encoder, devices=2)
    start_worker(run)
    worker, helpers = psutil.Process(run.events.last().pid), set()
    for _ in follow(run):
        if run.status() == "running":
            helpers.update(worker.children())
    assert_trained_alike(run, trained(**TUNED, encoder=steady_encoder))
    assert [helper.is_running() for helper in helpers] == [False]


def test_out_of_memory_halves_the_pieces_and_keeps_the_batch(trained, new_run, steady_encoder, monkeypatch):
    whole, run, pool = trained(**TUNED, encoder=steady_encoder), new_run(**TUNED, encoder=steady_encoder), Encoder.pool

    def four_at_most(encoder, texts):
        if torch.is_grad_enabled() and len(texts) > 4:
            raise torch.OutOfMemoryError
        return pool(encoder, texts)

    monkeypatch.setattr(Encoder, "pool", four_at_most)
    train_run(run)
    assert_trained_alike(run, whole)
    assert [notice.kind for notice in history_of(run).notices].count("memory") == 1


def test_a_batch_in_pieces_gets_the_gradient_of_its_own_dropout(tiny_encoder):
    encoder = Encoder.open(Settings(encoder=tiny_encoder), "cpu")
    weight = encoder.tunable(-1, mixed_precision=False)[-1]  # The last layer's bias, which adds to every vector.
    encoder.transformer.train()
    tuning = Tuning(encoder, encoder.transformer.parameters())
    tuning.halve(len(TEXTS))
    before = encoder.transformer.encoder.layer[-1].output.LayerNorm.weight
    vectors = tuning(TEXTS)
    vectors.sum().backward()
    # A vector is scale × normalised state + bias, so the scale's gradient gives away the second pass's states.
    torch.testing.assert_close(before.grad * before + len(TEXTS) * weight, vectors.sum(0), atol=1e-4, rtol=0)


def test_mixed_precision_learns_as_full_precision_does(trained, new_run, steady_encoder, monkeypatch):
    whole = trained(**TUNED, encoder=steady_encoder)
    monkeypatch.setattr(torch_backend, "has_bfloat16", lambda _: True)
    train_run(run := new_run(**TUNED | {"mixed_precision": True}, encoder=steady_encoder))
    mixed, full = ([epoch.loss for epoch in history_of(each).curves[0].epochs] for each in (run, whole))
    assert mixed != full
    assert mixed == pytest.approx(full, abs=0.1)


def test_several_devices_need_a_tuned_encoder(topotext, tickets):
    outcome = topotext("train", tickets, "--set", "network=message-passing", "--set", "devices=2")
    assert (outcome.code, "tuned_layers" in outcome.err) == (2, True)


ON_A_GPU = {
    "fast": {},
    "accurate": {"preset": "accurate", "epochs": 3, "min_tuning_rows": 12},
    "paper": TUNED | {"mixed_precision": True},
    "student": {"model": "scn", "network": "transformer", "layers": 1},
    "gowtopgcn": {"model": "gowtopgcn", "topics": 3},
    "gowtopgcn-paper": {"model": "gowtopgcn", "preset": "paper", "topics": 3, "epochs": 3, "feature_epochs": 2},
    "textgcn": {"model": "textgcn"},
}


@needs_cuda
@pytest.mark.parametrize("values", ON_A_GPU.values(), ids=ON_A_GPU)
def test_a_run_trained_on_a_gpu_answers_alike_on_a_cpu(new_run, values):
    train_run(run := new_run(**values, device="cuda", quantize=False))
    np.testing.assert_allclose(*(Predictor.load(run, on).probabilities(TEXTS)[0] for on in ("cpu", "cuda")), atol=1e-3)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there are fewer than two CUDA devices")
def test_two_gpus_train_as_one_does(trained, new_run, steady_encoder):
    start_worker(run := new_run(**TUNED, encoder=steady_encoder, device="cuda", devices=2))
    list(follow(run))
    assert_trained_alike(run, trained(**TUNED, encoder=steady_encoder, device="cuda"))
