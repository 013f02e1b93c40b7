import asyncio
import threading

import pytest

from topotext.app.server.batcher import BATCH_CHARACTERS, Batcher, QueueFull


class Gated:
    """Doubles numbers once its gate is open, and keeps the batches that it was given."""

    def __init__(self):
        self.gate, self.batches = threading.Event(), []

    def __call__(self, numbers):
        self.batches.append(numbers)
        assert self.gate.wait(30)
        if 13 in numbers:
            raise ValueError("unlucky")
        return [2 * number for number in numbers]


async def submitted(batcher, *requests):
    tasks = [asyncio.create_task(batcher.submit(request)) for request in requests]
    await asyncio.sleep(0)
    return tasks


async def test_requests_that_arrive_during_a_batch_share_the_next_and_get_their_own_results():
    tasks = await submitted(Batcher(double := Gated(), 4, 100), [1], [2, 3], [], [4], [5], [6])
    double.gate.set()
    assert await asyncio.gather(*tasks) == [[2], [4, 6], [], [8], [10], [12]]
    assert double.batches == [[1], [2, 3, 4, 5], [6]]


async def test_the_next_batch_waits_for_the_client_that_was_just_answered(monkeypatch):
    monkeypatch.setattr("topotext.app.server.batcher._DELAY_SHARE", 1e9)
    monkeypatch.setattr("topotext.app.server.batcher._LONGEST_DELAY", 30)
    batcher = Batcher(double := Gated(), 4, 100)
    first, *others = await submitted(batcher, [1], [2], [3])
    double.gate.set()
    assert await first == [2]
    assert await asyncio.gather(*others, batcher.submit([4])) == [[4], [6], [8]]
    assert double.batches == [[1], [2, 3, 4]]


async def test_a_small_request_does_not_wait_for_the_whole_of_a_large_one():
    tasks = await submitted(Batcher(double := Gated(), 2, 100), [1, 2, 3, 4, 5, 6], [7])
    double.gate.set()
    assert await asyncio.gather(*tasks) == [[2, 4, 6, 8, 10, 12], [14]]
    assert double.batches[:2] == [[1, 2], [7]]


async def test_one_failure_or_cancellation_leaves_the_other_requests_whole():
    batcher = Batcher(double := Gated(), 4, 100)
    first, unlucky, cancelled, last = await submitted(batcher, [1], [13], [2], [3])
    cancelled.cancel()
    double.gate.set()
    assert (await first, await last) == ([2], [6])
    with pytest.raises(ValueError, match="unlucky"):
        await unlucky
    assert batcher.pending == 0


async def test_a_full_queue_refuses_until_it_has_room():
    batcher = Batcher(double := Gated(), 2, 3)
    tasks = await submitted(batcher, [1], [2, 3])
    with pytest.raises(QueueFull):
        await batcher.submit([4])
    double.gate.set()
    await asyncio.gather(*tasks)
    assert await batcher.submit([4, 5, 6]) == [8, 10, 12]


async def test_a_batch_is_bounded_by_length_and_leaves_out_what_was_cancelled():
    batcher = Batcher(double := Gated(), 64, 100, length=lambda number: number * BATCH_CHARACTERS // 10)
    first, gone, *others = await submitted(batcher, [1], [2], [4, 5, 20, 3], [6])
    gone.cancel()
    double.gate.set()
    assert await asyncio.gather(first, *others) == [[2], [8, 10, 40, 6], [12]]
    assert double.batches == [[1], [4, 5], [6], [20], [3]]
