"""Choosing a device, and how to compute on it. torch is imported only where it is needed."""

import os
import platform
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from topotext.engine.errors import InputError

# MKL reads this at its first product. In strict mode a row's result does not depend on the other rows or on the
# thread count, so a cached vector is the same whichever batch made it, and the same seed gives the same model.
os.environ.setdefault("MKL_CBWR", "AUTO,STRICT")

# What the drivers of NVIDIA, Jetson, AMD and WSL put on Linux, and NVIDIA's on Windows.
_GPU_DRIVERS = (
    *map(Path, ("/dev/nvidiactl", "/proc/driver/nvidia", "/dev/nvmap", "/dev/kfd", "/dev/dxg")),
    Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "nvcuda.dll"),
)


def choose_device(wanted: str, suits_apple_gpu: bool = False) -> str:
    """Unless told: CUDA, then Apple's GPU for work that suits it, then the CPU."""
    if wanted == "auto":
        if any(map(os.path.exists, _GPU_DRIVERS)) and _available("cuda") and not _cuda_fault("cuda"):
            return "cuda"
        is_apple = sys.platform == "darwin" and platform.machine() == "arm64"
        return "mps" if suits_apple_gpu and is_apple and _available("mps") else "cpu"
    if wanted != "cpu" and not _available(wanted):
        raise InputError("Device not available", f"torch finds no {wanted} device here.", "Use --device auto or cpu.")
    if wanted.startswith("cuda") and (fault := _cuda_fault(wanted)):
        advice = "Install a build of torch that supports this card, or use --device cpu."
        raise InputError("Device not usable", f"torch finds {wanted}, and cannot compute on it: {fault}.", advice)
    return wanted


def network_device(device: str) -> str:
    """Where a small network runs while the encoder is on `device`.

    Never on MPS, which compiles and keeps a graph for every shape, and whose `index_add` returns uninitialised
    memory for an empty index, such as that of a text with no triangle.
    """
    return "cpu" if device == "mps" else device


def has_bfloat16(device: str) -> bool:
    """Whether it has instructions for it. Without them, mixed precision is slower."""
    import torch

    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities: dict = getattr(torch.cpu, "get_capabilities", dict)()  # Older versions of torch cannot say.
    return device == "cpu" and bool(capabilities.get("avx512_bf16"))


def is_x86(device: str) -> bool:
    return device == "cpu" and platform.machine().lower() in ("x86_64", "amd64")


def thread_count() -> int:
    """How many threads may compute: OMP_NUM_THREADS, or else one for each physical core that may be used."""
    chosen = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if chosen.isdecimal() and int(chosen):
        return int(chosen)
    import psutil

    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def processor() -> str:
    listed = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    found = re.search(r"model name\s*: (.*)", listed)
    return found[1] if found else platform.processor() or platform.machine()


@contextmanager
def sparing_a_core() -> Iterator[None]:
    """Leave one to the interface and the inspector, unless the user chose the thread count."""
    import torch

    threads = torch.get_num_threads()
    if "OMP_NUM_THREADS" not in os.environ and threads >= (os.cpu_count() or 1):
        torch.set_num_threads(max(1, threads - 1))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def peak_memory() -> int:
    """The most bytes that this process has had resident."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _available(device: str) -> bool:
    if not find_spec("torch"):
        return False
    import torch

    kind, _, number = device.partition(":")
    if kind == "cuda":
        return torch.cuda.is_available() and int(number or 0) < torch.cuda.device_count()
    return device == "mps" and torch.backends.mps.is_available()


def _cuda_fault(device: str) -> str | None:
    """torch calls a card available even where it was built with no kernels for it. Only running one shows that."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0].rstrip(".")
    return None


def _one_torch_thread() -> None:
    """A forked child has none of OpenMP's threads, and would wait for them for ever."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_one_torch_thread)
