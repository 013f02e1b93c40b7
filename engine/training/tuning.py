"""A batch through an encoder that is being trained, when it outgrows one device or is shared among several.

The contrast needs the whole batch's vectors at once, but not the activations behind them. So the vectors are found
first with no graph, the loss is taken over all of them, and the encoder then goes over its share again, a piece at a
time, to receive their gradient (Gao et al., 2021).
"""

from collections.abc import Iterable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from topotext.engine.training.distributed import ProcessGroup


class Pooler(Protocol):
    device: str

    @property
    def size(self) -> int: ...

    def pool(self, texts: Sequence[str]) -> Tensor:
        """[texts, size], differentiably."""


class Tuning:
    def __init__(self, encoder: Pooler, weights: Iterable[Tensor], group: ProcessGroup | None = None) -> None:
        self._encoder, self._group = encoder, group
        self._weights = [each for each in weights if each.requires_grad]
        self._at_once: int | None = None

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """As the encoder's `pool`, with the same gradient."""
        if not self._group and self._at_once is None:
            return self._encoder.pool(texts)
        job = list(texts), int(torch.randint(2**31, ()))
        if self._group:
            self._group.broadcast(job)
        vectors = self._forward(*job).requires_grad_()
        vectors.register_hook(lambda gradient: self._backward(*job, gradient))
        return vectors

    def halve(self, batch_size: int) -> bool:
        """Take half as many texts at once from now on, if that can be done."""
        at_once = self._at_once or batch_size
        self._at_once = max(1, at_once // 2)
        return at_once > 1 and not self._group

    def run_worker(self) -> None:
        """In a group's other processes: do a share of each batch, for ever."""
        assert self._group
        while job := self._group.broadcast(None):
            texts, seed = job
            self._backward(texts, seed, self._forward(texts, seed))
            for weight in self._weights:
                weight.grad = None

    @torch.no_grad()
    def _forward(self, texts: list[str], seed: int) -> Tensor:
        if self._group:
            self._group.broadcast_tensors(self._weights)
        vectors = torch.zeros(len(texts), self._encoder.size, device=self._encoder.device)
        for indices in self._pieces(len(texts)):
            vectors[indices] = self._pool(texts, indices, seed)
        if self._group:
            self._group.all_reduce([vectors])
        return vectors

    @torch.enable_grad()
    def _backward(self, texts: list[str], seed: int, gradient: Tensor) -> None:
        gradient = gradient.contiguous()
        if self._group:
            self._group.broadcast_tensors([gradient])
        for indices in self._pieces(len(texts)):
            self._pool(texts, indices, seed).backward(gradient[indices])
        if self._group:
            for weight in self._weights:
                weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
            self._group.all_reduce([weight.grad for weight in self._weights if weight.grad is not None])

    def _pieces(self, size: int) -> list[list[int]]:
        share = list(range(self._group.rank, size, self._group.size) if self._group else range(size))
        step = self._at_once or size
        return [share[start : start + step] for start in range(0, len(share), step)]

    def _pool(self, texts: list[str], indices: list[int], seed: int) -> Tensor:
        """Under a seed of its own, so that both passes meet the same dropout."""
        device = torch.device(self._encoder.device)
        with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
            torch.manual_seed(seed + indices[0])
            return self._encoder.pool([texts[index] for index in indices])
