"""Finding an encoder's files, and the reference by which a run finds them again."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import xxhash
from msgspec import Meta, Struct

from topotext.engine.encoders import hub
from topotext.engine.encoders.checkpoint import read_json
from topotext.engine.encoders.checkpoint import reading as reading
from topotext.engine.encoders.declared import absent_files, declared_usage, is_complete, module_files
from topotext.engine.encoders.hub import FILES, NOTICES
from topotext.engine.encoders.pooling import PoolingMode
from topotext.engine.errors import InputError
from topotext.engine.records.events import Report

_FOLDER_REVISION = "files-"


class Reference(Struct, frozen=True):
    """Everything that decides an encoder's output for a text."""

    name: str
    revision: str
    pooling: PoolingMode
    prefix: str
    max_tokens: int
    quantize: bool = False
    layers: tuple[int, ...] = (-1,)
    """Which hidden states are a text's token states. 0 is the embeddings, and -1 the last layer."""
    dense: tuple[Annotated[str, Meta(pattern=r"^\w[\w.-]*$")], ...] = ()
    """The folders of the Dense modules that follow pooling."""
    pool_prompt: bool = True
    lowercase: bool = False
    format: int = 2


def find(name: str, max_tokens: int, report: Report | None = None) -> tuple[Path, Reference]:
    """The encoder's folder and reference, downloading it on first use."""
    is_local = Path(name).is_dir()
    folder = _usable(Path(name) if is_local else hub.latest_snapshot(name, report), name)
    usage = declared_usage(folder, name)
    usage["max_tokens"] = min(max_tokens, usage["max_tokens"])
    revision = _folder_revision(folder, usage["dense"]) if is_local else folder.name
    return folder, Reference(name, revision, **usage)


def find_again(reference: Reference) -> Path:
    """The folder of the very encoder that a run was trained with."""
    name, revision = reference.name, reference.revision
    if not revision.startswith(_FOLDER_REVISION):
        folder = hub.cached_snapshot(name, revision)
        if folder and all((folder / path / "model.safetensors").exists() for path in reference.dense):
            return folder
        return _usable(hub.download(name, revision, None), name)
    folder = Path(name)
    if not folder.is_dir() or _folder_revision(folder, reference.dense) != revision:
        cause = f"The run was trained with the encoder in {folder}, which has since moved or changed."
        raise InputError("Encoder not found", cause, "Put it back, or train again.")
    return folder


def hidden_size(folder: Path) -> int | None:
    config = read_json(folder / "config.json")
    return config.get("hidden_size") or config.get("dim")


def files_of(folder: Path) -> list[Path]:
    modules = [] if absent_files(folder) else module_files(folder)
    return _matching(folder, [*FILES, *NOTICES, "1_Pooling/config.json", *modules])


def _matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def _usable(folder: Path, name: str) -> Path:
    if not is_complete(folder):
        cause = f"{name} lacks config.json, a tokenizer or safetensors weights."
        raise InputError("Not a usable encoder", cause, "Give a model and tokenizer saved with save_pretrained.")
    return folder


def _folder_revision(folder: Path, dense: Iterable[str]) -> str:
    digest = xxhash.xxh3_128()
    of_dense = [f"{path}/{file}" for path in dense for file in ("config.json", "model.safetensors")]
    for path in _matching(folder, [*FILES, "1_Pooling/config.json", *of_dense]):
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                digest.update(block)
    return _FOLDER_REVISION + digest.hexdigest()
