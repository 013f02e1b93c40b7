"""An encoder's JSON and safetensors files, read with NumPy alone."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from topotext.engine.errors import InputError, TopotextError

WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
_FLOATS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class Weights:
    """The float tensors of a folder, mapped into memory: a row of an embedding table costs nothing until it is used.

    safetensors' own NumPy reader copies whole tensors, and cannot read bfloat16.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._tensors: dict[str, np.ndarray] = {}
        for path in weight_files(folder):
            with reading(folder):
                self._tensors |= _mapped(path)

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> np.ndarray:
        return self.rows(name, slice(None))

    def rows(self, name: str, chosen: np.ndarray | slice) -> np.ndarray:
        """As float32."""
        if name not in self._tensors:
            raise missing_weights(self.folder, name)
        with reading(self.folder):
            rows = self._tensors[name][chosen]
        if rows.dtype == np.uint16:  # bfloat16 is the upper half of a float32.
            return (rows.astype(np.uint32) << 16).view(np.float32)
        return rows.astype(np.float32, copy=False)

    def ending_with(self, ending: str) -> str | None:
        """The shortest such name. A checkpoint saved with a task's head puts the model's name before each."""
        return min((name for name in self._tensors if name.endswith(ending)), key=len, default=None)


class EncoderWeights(Weights):
    """By their names in the bare model, whatever head or framework the checkpoint was saved with."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._prefix = (self.ending_with(WORD_EMBEDDINGS) or "").removesuffix(WORD_EMBEDDINGS)

    def rows(self, name: str, chosen: np.ndarray | slice) -> np.ndarray:
        name = self._prefix + name
        from_tensorflow = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        return super().rows(from_tensorflow if from_tensorflow in self else name, chosen)


def weight_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("model.safetensors")) or sorted(folder.glob("model-*-of-*.safetensors"))


def read_json(path: Path) -> Any:
    """An absent file declares nothing."""
    with reading(path.parent):
        return json.loads(path.read_bytes()) if path.exists() else {}


def missing_weights(folder: Path, name: str) -> InputError:
    cause = f"The weights in {folder} lack {name}, which the model needs."
    return InputError("Not a usable encoder", cause, "Give a whole model, saved with save_pretrained.")


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """For opening an encoder's files. Their libraries raise errors of many kinds, down to `Exception` itself."""
    try:
        yield
    except (MemoryError, ImportError, TopotextError):
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        advice = "Restore them. For a downloaded encoder, delete its folder in the cache, and it is fetched again."
        raise TopotextError("Damaged encoder", f"The files in {folder} cannot be read: {reason}.", advice) from error


def _mapped(path: Path) -> dict[str, np.ndarray]:
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    tensors = {}
    for name, entry in json.loads(content[8:start].tobytes()).items():
        if kind := _FLOATS.get(entry.get("dtype")):
            shape, offset = entry["shape"], start + entry["data_offsets"][0]
            tensors[name] = np.frombuffer(content, kind, prod(shape), offset).reshape(shape)
    return tensors
