"""A checkpoint for each stage of a training, from which it can resume."""

import math
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from safetensors import SafetensorError, safe_open

from topotext.engine.files import replacing
from topotext.engine.training.stage import Stage

if TYPE_CHECKING:
    from torch import Tensor, nn

Weights = dict[str, "Tensor"]


class StageProgress(msgspec.Struct):
    epoch: int = 0
    best_epoch: int = 0
    best_score: tuple[float, float] | None = msgspec.field(default=None, name="best_merit")  # As stored.
    lowest_loss: float | None = None
    stale: int = 0
    done: bool = False
    log_size: int = 0
    """The event log's length at this point, to which resuming cuts it back."""

    def record(self, patience: int, loss: float | None, accuracy: float | None) -> bool:
        """Take in an epoch's validation, and say whether to keep its weights. The loss breaks ties in accuracy."""
        if loss is None:
            return True
        self._record_loss(loss)
        score = (accuracy or 0.0, -loss)
        if patience and self.best_score is not None and score <= self.best_score:
            return False
        self.best_score = score
        return True

    def _record_loss(self, loss: float) -> None:
        if loss < (math.inf if self.lowest_loss is None else self.lowest_loss):
            self.lowest_loss, self.stale = loss, 0
        else:
            self.stale += 1


@dataclass
class Checkpoint:
    progress: StageProgress = field(default_factory=StageProgress)
    best: Weights = field(default_factory=dict)


def snapshot(module: "nn.Module") -> Weights:
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in module.state_dict().items()}


class Checkpoints:
    """A file for each stage that has begun, numbered in the order in which the stages run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, number: int, stage: Stage, checkpoint: Checkpoint) -> None:
        import torch
        from safetensors.torch import save_file

        tensors = {f"best/{name}": tensor for name, tensor in checkpoint.best.items()}
        if not checkpoint.progress.done:
            tensors |= {f"now/{name}": tensor for name, tensor in snapshot(stage.module).items()}
            for index, moments in stage.optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer/{index}/{name}": torch.as_tensor(value) for name, value in moments.items()}
        self.folder.mkdir(exist_ok=True)
        with replacing(self._path(number)) as draft:
            progress = msgspec.json.encode(checkpoint.progress).decode()
            save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, draft, {"standing": progress})

    def restore(self, number: int, stage: Stage) -> Checkpoint | None:
        """Put the stage's module and optimizer back as they were."""
        import torch

        progress = self._progress(number)
        if progress is None:
            return None
        parts: dict[str, Weights] = {"best": {}, "now": {}, "optimizer": {}}
        with safe_open(self._path(number), "pt") as file:
            for key in file.keys():  # noqa: SIM118 (safe_open is not iterable)
                part, _, name = key.partition("/")
                parts[part][name] = file.get_tensor(key).clone()
        stage.module.load_state_dict(parts["best" if progress.done else "now"])
        moments: dict[int, dict[str, Any]] = {}
        for key, tensor in parts["optimizer"].items():
            index, _, name = key.partition("/")
            moments.setdefault(int(index), {})[name] = tensor
        stage.optimizer.load_state_dict(stage.optimizer.state_dict() | {"state": moments})
        for parameter, own in stage.optimizer.state.items():
            # A fused optimizer takes a moment to lie in memory as its parameter does, which may be transposed.
            own |= {name: torch.empty_like(parameter).copy_(each) for name, each in own.items() if each.dim()}
        return Checkpoint(progress, parts["best"])

    def has(self, number: int) -> bool:
        return self._path(number).exists()

    def log_size(self) -> int:
        """How much of the event log the sound checkpoints account for. Those after a damaged one are dropped."""
        size, number = 0, 0
        while progress := self._progress(number):
            size, number = progress.log_size, number + 1
        for path in self.folder.glob("*"):
            if path not in map(self._path, range(number)):
                path.unlink()
        return size

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, number: int) -> Path:
        return self.folder / f"stage-{number}.safetensors"

    def _progress(self, number: int) -> StageProgress | None:
        try:
            with safe_open(self._path(number), "np") as file:
                return msgspec.json.decode(file.metadata()["standing"], type=StageProgress)
        except (OSError, SafetensorError, KeyError, TypeError, ValueError):
            return None
