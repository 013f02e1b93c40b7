"""A frozen linear layer in int8, forwards and backwards, which is twice as fast as float32 with AVX2.

As in SwitchBack (Wortsman et al., 2023), each token has its own scale in both directions. The products run on ONNX
Runtime, since torch's own are slower without VNNI, or deprecated.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from topotext.engine.encoders.graph import linear_graph
from topotext.engine.encoders.onnx_backend import open_session

_FEWEST_ROWS_A_THREAD = 32


class Int8Linear:
    """x Wᵀ + b. `weight` gives W each time, so that no copy is kept in float32."""

    def __init__(self, weight: Callable[[], np.ndarray], bias: np.ndarray, after_gelu: bool) -> None:
        self._weight = weight
        self.forwards = open_session(linear_graph(weight(), bias, after_gelu), keeps_memory=False)

    def __call__(self, states: Tensor) -> Tensor:
        return _Product.apply(states, self)

    @cached_property
    def backwards(self) -> Any:
        return open_session(linear_graph(self._weight().T), keeps_memory=False)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, layer: Int8Linear) -> Tensor:
        context.layer = layer
        return _run(layer.forwards, states)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _run(context.layer.backwards, *gradients), None


def _run(session: Any, states: Tensor) -> Tensor:
    """The rows are shared among torch's number of threads, which changes no result."""

    def product(rows: np.ndarray) -> np.ndarray:
        return session.run(None, {"rows": rows})[0]

    rows = states.detach().contiguous().numpy()
    threads = min(torch.get_num_threads(), len(rows) // _FEWEST_ROWS_A_THREAD)
    if threads <= 1:
        return torch.from_numpy(product(rows))
    with ThreadPoolExecutor(threads) as executor:
        return torch.from_numpy(np.concatenate(list(executor.map(product, np.array_split(rows, threads)))))
