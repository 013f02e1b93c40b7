"""A real Ray cluster on loopback, with two workers."""

import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import Mock

import psutil
import pytest

from tests.conftest import themed_rows
from topotext.engine.experiments.plan import make_plan
from topotext.engine.experiments.store import Benchmark
from topotext.engine.experiments.trials import run_benchmark
from topotext.engine.inference import file_prediction as labelling
from topotext.engine.inference.predictor import Predictor
from topotext.engine.runs import store
from topotext.engine.workers import cluster as clusters


def kill_a_worker(task):
    """One that is in the middle of this task. Ray names its workers after what they are doing."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        for process in psutil.Process().children(recursive=True):
            try:
                if " ".join(process.cmdline()).startswith(f"ray::{task}"):
                    return process.kill()
            except psutil.Error:
                pass
        time.sleep(0.01)
    raise AssertionError(f"no worker took up {task}")


@pytest.mark.system
def test_a_cluster_gives_the_local_results_though_workers_are_killed(
    topotext, trained, tickets, tiny_encoder, tmp_path, monkeypatch, capsys
):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    local = [trained(f"local-{seed}", seed=seed) for seed in range(3)]
    plan = make_plan([str(tickets)], {"shots": 10, "encoder": str(encoder), "device": "cpu"}, "0-2", ["cscn"])
    benchmark, texts = Benchmark(name="away", plan=plan), [text for text, _ in themed_rows(100, seed=2)]
    (tmp_path / "new.txt").write_text("\n".join(texts))
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2}')
    monkeypatch.setattr(labelling, "CHUNK_ROWS", 20)

    def wait(*_):
        if encoder.exists():
            encoder.rename(tmp_path / "gone")  # From here on, only what travelled with the tasks can serve.

    with clusters.connected("local") as cluster, ThreadPoolExecutor() as threads:
        assert [node["NodeManagerAddress"] for node in cluster._ray.nodes()] == ["127.0.0.1"]
        killed = threads.submit(kill_a_worker, "train")  # A worker's first task, with its imports, is the longest.
        run_benchmark(benchmark, wait, cluster)
        killed.result()
        assert capsys.readouterr().out == ""
        (tmp_path / "gone").rename(encoder)
        returned = {its.seed: run for run, its in store.list_runs() if its.benchmark}
        for seed, run in enumerate(local):
            assert benchmark.trials[seed].calibration_error == run.metrics().test.calibration_error
            assert Predictor.load(returned[seed]).classify(texts[:5]) == Predictor.load(run).classify(texts[:5])

        def with_a_death(chunks):
            for number, chunk in enumerate(chunks):
                if number == 3:
                    kill_a_worker("classify")
                yield chunk

        @contextmanager
        def already_connected(address):
            yield cluster if address else None

        classify = cluster.classify
        monkeypatch.setattr(
            cluster, "classify", lambda run, chunks, *rest, **named: classify(run, with_a_death(chunks), *rest, **named)
        )
        monkeypatch.setattr(clusters, "connected", already_connected)
        for name, flags in (("here.csv", ()), ("there.csv", ("--ray", "local"))):
            assert (
                topotext("predict", "local-0", "--file", tmp_path / "new.txt", "--out", tmp_path / name, *flags).code
                == 0
            )
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()


def test_without_the_extra_it_says_what_to_install(topotext, tickets, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    outcome = topotext("bench", tickets, "--ray", "local")
    assert (outcome.code, "topotext[ray]" in outcome.err) == (2, True)


def test_a_client_address_without_the_client_says_what_to_install(topotext, tickets, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", Mock())
    monkeypatch.setitem(sys.modules, "grpc", None)
    outcome = topotext("bench", tickets, "--ray", "ray://127.0.0.1:10001")
    assert (outcome.code, "ray[client]" in outcome.err) == (2, True)


def test_what_rays_threads_print_stays_out_of_the_results(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray", Mock())
    with clusters.connected("auto"):
        listener = threading.Thread(target=print, args=["A worker died"])
        listener.start()
        listener.join()
        print("a result")
    assert capsys.readouterr() == ("a result\n", "A worker died\n")


@pytest.mark.parametrize(
    ("resources", "device", "gpus"),
    [
        ({"GPU": 1, "accelerator_type:M2-Pro": 1}, "auto", 0),
        ({"GPU": 2, "accelerator_type:M1": 1, "accelerator_type:M60": 1}, "auto", 1),
        ({"GPU": 1, "accelerator_type:T4": 1}, "cpu", 0),
        ({}, "auto", 0),
    ],
)
def test_a_task_asks_for_a_gpu_but_never_for_apples(resources, device, gpus):
    ray = Mock(cluster_resources=lambda: resources)
    clusters.Cluster(ray)._remote(print, device)
    assert ray.remote.call_args.kwargs["num_gpus"] == gpus
