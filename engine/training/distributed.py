"""One training on several devices of a machine, through Accelerate.

The first process is the run's ordinary worker: it alone keeps the clock, the events and the checkpoints. The others,
one for each further device, do what it broadcasts and end when it does.
"""

import os
import socket
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from topotext.engine.errors import InputError
from topotext.engine.training.reporter import Stopped

if TYPE_CHECKING:
    from torch import Tensor


class ProcessGroup:
    """Every process calls the same methods in the same order."""

    def __init__(self, on_cpu: bool) -> None:
        from accelerate import PartialState, utils

        self._state, self._operations = PartialState(cpu=on_cpu), utils
        self.rank: int = self._state.process_index
        self.size: int = self._state.num_processes
        self.device = "cpu" if on_cpu else str(self._state.device)

    def broadcast(self, message: Any) -> Any:
        """The first process's message."""
        return self._operations.broadcast_object_list([message])[0]

    def broadcast_tensors(self, tensors: Iterable["Tensor"]) -> None:
        """Overwrite each with the first process's."""
        self._operations.broadcast([each.detach() for each in tensors])

    def all_reduce(self, tensors: Iterable["Tensor"]) -> None:
        """Overwrite each with its sum over the processes."""
        for each in tensors:
            each.copy_(self._operations.reduce(each, "sum"))

    def close(self) -> None:
        """Under NCCL this waits for the others. The first process tells them, with a last message of None."""
        if self.rank == 0:
            with suppress(RuntimeError):  # They have left already.
                self.broadcast(None)
        self._state.destroy_process_group()
        self._state._reset_state()  # Accelerate has no public way to allow a second group in one process.

    def abort(self) -> None:
        """After a failure, when the others may be in the middle of any step: leave without waiting for them."""
        from torch.distributed import distributed_c10d

        if self.device != "cpu":
            distributed_c10d._abort_process_group()  # torch has no public name for it yet.
        self._state.destroy_process_group()
        self._state._reset_state()


@contextmanager
def process_group(size: int, device: str, worker_command: list[str]) -> Iterator[ProcessGroup | None]:
    """Start the other processes, on loopback. A single process needs no group."""
    if size == 1:
        yield None
        return
    import torch

    if device != "cpu" and (device != "cuda" or size > torch.cuda.device_count()):
        cause = f"devices is {size}, which takes that many CUDA devices; torch finds {torch.cuda.device_count()}."
        raise InputError("Not enough devices", cause, "Lower devices, and choose among them with CUDA_VISIBLE_DEVICES.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}

    def environment(rank: int) -> dict[str, str]:
        return meeting | {
            "RANK": str(rank),
            "LOCAL_RANK": str(rank),
            "WORLD_SIZE": str(size),
            "LOCAL_WORLD_SIZE": str(size),
        }

    before = dict(os.environ)
    workers = [
        subprocess.Popen([*worker_command, device], stdin=subprocess.PIPE, env=before | environment(rank))
        for rank in range(1, size)
    ]
    os.environ.update(environment(0))
    try:
        group = ProcessGroup(device == "cpu")
        try:
            yield group
        except BaseException as error:
            (group.close if isinstance(error, Stopped) else group.abort)()
            raise
        group.close()
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
