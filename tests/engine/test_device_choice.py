import os
import subprocess
import sys

import pytest

from topotext.engine import devices
from topotext.engine.errors import InputError
from topotext.engine.presets import resolve


@pytest.fixture
def apple(monkeypatch):
    monkeypatch.setattr(devices, "sys", type("sys", (), {"platform": "darwin"}))
    monkeypatch.setattr(devices.platform, "machine", lambda: "arm64")
    monkeypatch.setattr(devices, "_available", lambda device: device == "mps")


@pytest.mark.parametrize(
    ("values", "chosen"),
    [
        ({"preset": "paper"}, "mps"),
        ({"preset": "paper", "tuned_layers": 0}, "cpu"),
        ({"preset": "fast"}, "cpu"),
        ({"preset": "accurate"}, "cpu"),
        ({"model": "scn", "preset": "distilled", "network": "transformer"}, "cpu"),
        ({"model": "textgcn", "transductive": True}, "cpu"),
    ],
)
def test_apples_gpu_is_chosen_only_to_tune_in_batches_of_a_few_shapes(apple, values, chosen):
    assert devices.choose_device("auto", resolve(values).suits_apple_gpu) == chosen


def test_apples_gpu_never_runs_a_small_network():
    assert [devices.network_device(each) for each in ("mps", "cuda:1")] == ["cpu", "cuda:1"]


@pytest.mark.parametrize(("has_driver", "chosen"), [(True, "cuda"), (False, "cpu")])
def test_torch_is_asked_only_where_there_is_a_driver(monkeypatch, tmp_path, has_driver, chosen):
    monkeypatch.setattr(devices, "_GPU_DRIVERS", [tmp_path if has_driver else tmp_path / "absent"])
    monkeypatch.setattr(devices, "_available", lambda _: True)
    monkeypatch.setattr(devices, "_cuda_fault", lambda _: None)
    assert devices.choose_device("auto") == chosen


def test_a_card_that_torch_has_no_kernels_for_is_passed_over_or_named(monkeypatch, tmp_path):
    def ones(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nCompile with...")

    monkeypatch.setattr(devices, "_GPU_DRIVERS", [tmp_path])
    monkeypatch.setattr(devices, "_available", lambda device: device == "cuda")
    monkeypatch.setattr("torch.ones", ones)
    assert devices.choose_device("auto") == "cpu"
    with pytest.raises(InputError, match="no kernel image"):
        devices.choose_device("cuda")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_torch_computes_in_a_child_that_was_forked_after_it_used_two_threads():
    script = """if True:
        import os, signal, torch, topotext.engine.devices
        torch.set_num_threads(2)
        torch.ones(1 << 20).exp().sum()
        if not os.fork():
            signal.alarm(10)
            torch.ones(1 << 20).exp().sum()
            os._exit(0)
        print(os.wait()[1])
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0\n"
