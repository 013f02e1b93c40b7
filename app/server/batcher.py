"""Gathers the texts of concurrent requests into batches, which run off the event loop."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from topotext.engine.chunks import bounded_chunks

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_CHARACTERS = 6_000
_DELAY_SHARE = 0.25  # Of the time that the last batch took.
_LONGEST_DELAY = 0.03


class QueueFull(Exception):
    pass


class _Part(NamedTuple):
    items: Sequence
    characters: int
    results: asyncio.Future


class Batcher(Generic[Item, Result]):
    """A batch is whatever has arrived while the last one ran, so a lone client is never delayed.

    One batch runs at a time. The encoder spreads it over the cores, and smaller batches would cost more for each text.
    For that reason the next batch also waits briefly for the clients that were just answered to ask again. Without the
    wait, busy clients settle into two halves that take turns.

    A batch has at most `batch_size` items and, unless it has only one, `BATCH_CHARACTERS` by their `length`.
    """

    def __init__(
        self,
        compute: Callable[[list[Item]], list[Result]],
        batch_size: int,
        capacity: int,
        length: Callable[[Item], int] = lambda item: 0,
    ) -> None:
        self.pending = 0
        """Items that have been accepted and not yet answered."""
        self._compute, self._batch_size, self._capacity, self._length = compute, batch_size, capacity, length
        self._waiting: deque[_Part] = deque()
        self._executor = ThreadPoolExecutor(1, "model")
        self._busy = False
        self._expected = 0
        """How many items the next batch waits for, until the deadline."""
        self._deadline: asyncio.TimerHandle | None = None

    async def submit(self, items: Sequence[Item]) -> list[Result]:
        """A result for each item. A large request queues one batch at a time, so that small ones get their turns.

        Cancelling it drops whatever has not begun.
        """
        if self.pending + len(items) > self._capacity:
            raise QueueFull
        self.pending += len(items)
        results: list[Result] = []
        try:
            for chunk in bounded_chunks(items, self._batch_size, BATCH_CHARACTERS, self._length):
                part = _Part(chunk, sum(map(self._length, chunk)), asyncio.get_running_loop().create_future())
                self._waiting.append(part)
                self._start_batch()
                results += await part.results
        finally:
            self.pending -= len(items)
        return results

    def _start_batch(self) -> None:
        if self._busy or not self._waiting or self._waiting_items() < self._expected:
            return
        if self._deadline:
            self._deadline.cancel()
        if batch := self._next_batch():
            self._busy = True
            done = asyncio.get_running_loop().run_in_executor(self._executor, self._outcomes, batch)
            done.add_done_callback(partial(self._finish_batch, batch, time.monotonic()))

    def _next_batch(self) -> list[_Part]:
        batch: list[_Part] = []
        items, characters = self._batch_size, BATCH_CHARACTERS
        while self._waiting:
            part = self._waiting[0]
            if not part.results.cancelled():
                items, characters = items - len(part.items), characters - part.characters
                if batch and min(items, characters) < 0:
                    break
                batch.append(part)
            self._waiting.popleft()
        return batch

    def _waiting_items(self) -> int:
        """Counted only as far as one batch."""
        return sum(len(part.items) for part in islice(self._waiting, self._batch_size))

    def _stop_waiting(self) -> None:
        self._expected = 0
        self._start_batch()

    def _outcomes(self, batch: list[_Part]) -> list[list[Result] | Exception]:
        """Each part's results or error. After a failure the parts run singly, so that one cannot fail the others."""
        try:
            results = iter(self._compute([item for part in batch for item in part.items]))
            return [[next(results) for _ in part.items] for part in batch]
        except Exception as error:
            return [error] if len(batch) == 1 else [self._outcomes([part])[0] for part in batch]

    def _finish_batch(self, batch: list[_Part], began: float, done: asyncio.Future) -> None:
        self._busy = False
        self._expected = min(self._batch_size, self._waiting_items() + len(batch))
        delay = _DELAY_SHARE * (time.monotonic() - began)
        self._deadline = asyncio.get_running_loop().call_later(min(delay, _LONGEST_DELAY), self._stop_waiting)
        self._start_batch()
        for part, outcome in zip(batch, done.result(), strict=True):
            if part.results.cancelled():
                continue
            if isinstance(outcome, Exception):
                part.results.set_exception(outcome)
            else:
                part.results.set_result(outcome)
