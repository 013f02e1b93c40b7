"""Starting a worker process, and setting one up from inside."""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, BinaryIO


def worker_command(module: str, *arguments: str) -> list[str]:
    # -P keeps the current folder off the path, where a stray `random.py` would be imported.
    return [sys.executable, "-P", "-m", f"topotext.engine.{module}", *arguments]


def worker_environment() -> dict[str, str]:
    """Idle threads spin only briefly, so that workers and the interface can share the cores."""
    return {"GOMP_SPINCOUNT": "20000", "KMP_BLOCKTIME": "1", **os.environ}


def start_detached(command: list[str], stdout: int, stderr: int | IO[bytes]) -> "subprocess.Popen[bytes]":
    """Start a worker that outlives this process, and that neither ctrl+c nor a closed terminal reaches."""
    detached: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":  # It has no sessions. A hidden console of its own does the same for the worker.
        detached = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    worker = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=worker_environment(), **detached
    )
    threading.Thread(target=worker.wait, daemon=True).start()
    return worker


def take_standard_input() -> BinaryIO:
    """Move the piped standard input to a descriptor of its own, and leave the null device in its place.

    On Windows, a library that is being loaded queries standard input, and waits as long as a thread is reading it.
    """
    piped = os.fdopen(os.dup(0), "rb")
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.close(null)
    return piped


def keep_few_kernels() -> None:
    """oneDNN keeps a kernel for each of 1,024 shapes, which lie between freed batches and make the heap grow.

    It reads this when it first runs.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8")


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Around a worker's imports. The garbage collector would walk a large library's objects again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(True)  # Vanishing gradients would slow a CPU many times over.
