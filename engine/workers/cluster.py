"""Many trainings, or bulk prediction, on a Ray cluster. No disk is shared: files travel with each task."""

import logging
import os
import re
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO, cast

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import read_files
from topotext.engine.jobs.export import Held, export_run
from topotext.engine.records.predictions import Prediction
from topotext.engine.runs import store
from topotext.engine.runs.folder import MANIFEST, Run
from topotext.engine.settings import Settings
from topotext.engine.workers import tasks
from topotext.engine.workers.launch import prepare_run

_TASKS_A_CPU = 2
_APPLE_GPU = re.compile(r"accelerator_type:M\d(-\w+)?")  # As in M2 or M3-Max. NVIDIA's M60 has two digits.


@contextmanager
def connected(address: str | None) -> Iterator["Cluster | None"]:
    """The cluster at `address`; with "local", one started on loopback; with None, none."""
    if address is None:
        yield None
        return
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this is what keeps Ray to loopback.
    try:
        import ray
    except ImportError:
        advice = 'In the clone, run pip install ".[ray]".'
        raise InputError("Ray is not installed", "--ray needs the extra topotext[ray].", advice) from None
    if address.startswith("ray://") and not find_spec("grpc"):
        advice = 'In the clone, run pip install ".[ray]".'
        raise InputError("Ray's client is not installed", "An address with ray:// needs ray[client].", advice)
    with redirect_stdout(cast(TextIO, _OwnOutput())):
        try:
            ray.init(address, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError) as error:
            advice = "Check it with `ray status`, or use --ray local."
            raise TopotextError("Cannot reach the cluster", f"Ray at {address} does not answer.", advice) from error
        try:
            yield Cluster(ray)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        finally:
            ray.shutdown()


class _OwnOutput:
    """Standard output for this thread, and standard error for any other.

    A thread of Ray's prints such news as a worker's death among the results, and Ray has no option to stop it.
    """

    def __init__(self) -> None:
        self._thread, self._stdout = threading.current_thread(), sys.stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stdout if threading.current_thread() is self._thread else sys.stderr, name)


class Cluster:
    """Ray schedules the tasks, and runs one again when its worker or its machine dies."""

    def __init__(self, ray: Any) -> None:
        self._ray = ray

    def train(self, wanted: Mapping[str, tuple[str, Settings]], benchmark: str) -> Iterator[Run]:
        """A finished, listed run for each trial, from its name and settings, in the order in which they end."""
        ray, queued = self._ray, iter(wanted.items())
        shipped = cache(lambda path: ray.put(read_files(path)))
        running: dict[Any, tuple[Any, ...]] = {}
        while True:
            for trial, (name, given) in islice(queued, max(0, self._window - len(running))):
                split, settings = prepare_run(given)
                if settings.teacher_folder:
                    raise InputError(
                        "Cannot distil on a cluster", "A teacher stays on its machine.", "Leave out --ray."
                    )
                with TemporaryDirectory() as folder:
                    files = read_files(store.write_run(Path(folder), split, settings, name=name).path)
                local = {key: shipped(path) for key, path in settings.local_paths().items()}
                task = self._remote(tasks.train, settings.device).remote(files, **local)
                running[task] = split, settings, name, trial
            if not running:
                return
            [ended], _ = ray.wait(list(running))
            files, (split, settings, name, trial) = ray.get(ended), running.pop(ended)
            run = store.create_run(split, settings, name, benchmark=benchmark, trial=trial)
            tasks.unpack({name: content for name, content in files.items() if name != MANIFEST}, run.path)
            yield run

    def classify(
        self,
        run: Run,
        chunks: Iterator[list[str]],
        device: str,
        *thresholds: float | None,
        fallback: Held | None = None,
    ) -> Iterator[list[Prediction]]:
        """The answers for each chunk, in order. Only a few chunks are under way at once, so any file fits."""
        with TemporaryDirectory() as folder:
            model = self._ray.put(read_files(export_run(run, Path(folder), fallback=fallback).path))
        task, running = self._remote(tasks.classify, device), deque[Any]()
        for chunk in chunks:
            running.append(task.remote((model,), chunk, device, *thresholds))
            if len(running) >= self._window:
                yield self._ray.get(running.popleft())
        yield from map(self._ray.get, running)

    @property
    def _window(self) -> int:
        return _TASKS_A_CPU * max(1, int(self._ray.cluster_resources().get("CPU", 1)))

    def _remote(self, function: Any, device: str) -> Any:
        on_gpu = device != "cpu" and _has_gpus(self._ray.cluster_resources())
        # With a GPU, Ray would otherwise start a new worker, and load the model again, for every task.
        return self._ray.remote(num_cpus=1, num_gpus=int(on_gpu), max_calls=0)(function)


def _has_gpus(resources: Mapping[str, float]) -> bool:
    """Ray counts an Apple chip as one GPU, and would run one task at a time on a Mac if each asked for it."""
    return resources.get("GPU", 0) > sum(count for name, count in resources.items() if _APPLE_GPU.fullmatch(name))
