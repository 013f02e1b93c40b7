"""The frozen encoder on ONNX Runtime, for the CPU."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from topotext.engine.devices import thread_count
from topotext.engine.encoders.cache import make_room
from topotext.engine.encoders.checkpoint import WORD_EMBEDDINGS, EncoderWeights, reading, weight_files
from topotext.engine.encoders.families import Architecture, Precision
from topotext.engine.encoders.graph_checks import check_exported, is_whole, with_checksum
from topotext.engine.errors import TopotextError
from topotext.engine.files import cache_home, write_atomically

GRAPH_VERSION = 2
"""Raised whenever `graph.py` would write another graph, so that nothing cached from the old one is used."""
_BATCH_TOKENS = (
    256  # Enough to repay a pass over the weights, and few enough for the states to stay in the CPU's cache.
)
_MOST_CACHED_BYTES = 2 << 30
_MOST_GRAPH_BYTES = 2_000_000_000  # A protocol buffer holds 2 GiB.


def converts(folder: Path, quantize: bool) -> bool:
    stored = sum(path.stat().st_size for path in weight_files(folder))  # At worst, these are 16-bit floats.
    return Architecture.of(folder) is not None and stored * (0.5 if quantize else 2) < _MOST_GRAPH_BYTES


def exported_graph(folder: Path, precision: Precision) -> Path:
    return folder / f"encoder-{precision}.onnx"


def converted(folder: Path, precision: Precision) -> Path | bytes:
    """The graph's file in the cache, made now if need be; or the graph itself, where the cache cannot be written."""
    # Keyed by the files and not by the name that a run gives them, which in a stranger's run could be any.
    files = [path.resolve() for path in (folder / "config.json", *weight_files(folder))]
    identity = [GRAPH_VERSION, precision, *((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files)]
    path = cache_home() / "graphs" / f"{xxhash.xxh3_128_hexdigest(repr(identity).encode())}.onnx"
    if is_whole(path):
        return path
    if not find_spec("onnx"):
        cause = f"{folder} has no converted graph, and the package onnx, which makes one, is not installed."
        raise TopotextError("Cannot run the encoder", cause, "Export the run again with a full installation.")
    from topotext.engine.encoders.graph import build_graph

    architecture = Architecture.of(folder)
    assert architecture
    with reading(folder):
        graph = with_checksum(build_graph(architecture, EncoderWeights(folder).__getitem__, precision))
    with suppress(OSError):
        make_room(path.parent, _MOST_CACHED_BYTES)
        write_atomically(path, graph)
        return path
    return graph


def open_session(graph: Path | bytes, keeps_memory: bool = True) -> Any:
    """It runs on the thread that calls it."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For Windows' own builds, and a program that loaded it before topotext.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every shape.
    options.enable_cpu_mem_arena = keeps_memory
    options.log_severity_level = 4
    model = graph if isinstance(graph, bytes) else os.fspath(graph)
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


class OnnxSession:
    """Each batch runs on one thread, and several batches at once.

    For short texts that scales better than dividing each product. The result does not depend on the number of threads,
    and none outlives a call, so a forked process can go on using the session.
    """

    def __init__(self, graph: Path | bytes, embeddings: Callable[[np.ndarray], np.ndarray]) -> None:
        self._session = open_session(graph)
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._threads = thread_count()
        self._embeddings = embeddings

    def hidden_states(self, ids: Sequence[list[int]], layers: Sequence[int]) -> Iterator[tuple[int, list[np.ndarray]]]:
        """In any order: each text's index, and its [tokens, size] in each of the layers."""
        wanted = [self._outputs[layer] for layer in layers]
        distinct = list(dict.fromkeys(wanted))

        def run(indices: list[int]) -> list[tuple[int, list[np.ndarray]]]:
            batch = np.array([ids[index] for index in indices], np.int64)
            inputs = {"ids": batch, "embeddings": self._embeddings(batch)}
            states = dict(zip(distinct, self._session.run(distinct, inputs), strict=True))
            return [(index, [states[name][row] for name in wanted]) for row, index in enumerate(indices)]

        batches = list(_batches_of_one_length(ids))
        threads = min(len(batches), self._threads)
        if threads <= 1:
            for batch in batches:
                yield from run(batch)
            return
        with ThreadPoolExecutor(threads) as executor:
            for start in range(0, len(batches), 8 * threads):  # A round at a time, to bound what waits in memory.
                for results in executor.map(run, batches[start : start + 8 * threads]):
                    yield from results


class OnnxBackend(OnnxSession):
    """The session of a checkpoint's folder."""

    def __init__(self, folder: Path, precision: Precision, is_export: bool) -> None:
        self._arguments = folder, precision, is_export
        embeddings, own = partial(EncoderWeights(folder).rows, WORD_EMBEDDINGS), exported_graph(folder, precision)
        graph = None if is_export and own.exists() else converted(folder, precision)
        with reading(folder):
            super().__init__(graph or check_exported(own), embeddings)

    def __reduce__(self) -> tuple[type, tuple[Path, Precision, bool]]:
        """A session cannot be copied or pickled, so a copy opens its own."""
        return type(self), self._arguments


def _batches_of_one_length(ids: Sequence[list[int]]) -> Iterator[list[int]]:
    """Padding would change the last bits of a text's states, which rounding to 8 bits then magnifies."""
    order = sorted(range(len(ids)), key=lambda index: -len(ids[index]))
    for length, group in groupby(order, key=lambda index: len(ids[index])):
        indices, step = list(group), max(1, _BATCH_TOKENS // length)
        yield from (indices[start : start + step] for start in range(0, len(indices), step))
