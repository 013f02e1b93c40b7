"""One run's folder. Everything here is light: it reads JSON and TOML, and never the weights."""

import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from xxhash import xxh3_64_hexdigest

from topotext.engine import presets
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import Versioned, check_format, holding, is_locked, replacing, write_atomically
from topotext.engine.migrations.runs import network_of
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Ended, Failed, Queued
from topotext.engine.records.routing import FallbackThresholds
from topotext.engine.records.runs import FORMAT, LIVE, Manifest, Status
from topotext.engine.records.scores import Metrics
from topotext.engine.records.topics import Topic
from topotext.engine.runs.eventlog import EventLog
from topotext.engine.settings import Settings

T = TypeVar("T")

MANIFEST = "run.json"
SETTINGS = "settings.toml"
ROWS = "rows.jsonl"
EVENTS = "events.jsonl"
METRICS = "metrics.json"
TOPICS = "topics.json"
MAP = "map.jsonl"
WEIGHTS = "model.safetensors"
ANSWERS = "answers.safetensors"
HELD_OUT = "held-out.safetensors"
MODEL_CARD = "MODEL_CARD.md"
CHECKPOINTS = "checkpoints"
ENCODER = "encoder"
FALLBACK = "fallback"
FALLBACK_THRESHOLDS = "fallback.json"
WORKER_LOG = "worker.log"
STOP = "stop"
LOCK = "lock"
CONTENTS = (
    *(SETTINGS, ROWS, EVENTS, METRICS, TOPICS, MAP, WEIGHTS, ANSWERS, HELD_OUT, MODEL_CARD),
    *(CHECKPOINTS, ENCODER, FALLBACK, FALLBACK_THRESHOLDS, WORKER_LOG, STOP, LOCK),
)

_SECONDS_TO_START = 15


class _ShardIndex(msgspec.Struct):
    weight_map: dict[str, str]


def source_hash(source: str) -> str:
    return xxh3_64_hexdigest(source.encode(errors="replace"))


@dataclass(frozen=True)
class Run:
    """Every method reads the folder afresh, since another process may be writing or deleting it."""

    path: Path

    def file(self, name: str) -> Path:
        """A part of the run. A link could lead out of a stranger's folder, so none is followed."""
        path = self.path / name
        if path.is_symlink():
            raise self.damaged(name, "it is a link")
        return path

    def damaged(self, name: str, why: object) -> TopotextError:
        cause = f"{name} in {self.path} cannot be used: {why}."
        return TopotextError("Damaged run", cause, "Restore it from a copy, or delete the run and train again.")

    @property
    def exists(self) -> bool:
        return (self.path / MANIFEST).is_file()

    @property
    def weights_stamp(self) -> int | None:
        """It changes whenever the run saves new weights."""
        try:
            return self.file(WEIGHTS).stat().st_mtime_ns
        except FileNotFoundError:
            return None

    @property
    def has_weights(self) -> bool:
        return (self.path / WEIGHTS).is_file()

    @property
    def has_rows(self) -> bool:
        """False for a run exported without its texts."""
        return (self.path / ROWS).is_file()

    @property
    def events(self) -> EventLog:
        return EventLog(self.file(EVENTS))

    def manifest(self) -> Manifest:
        check_format(self._read(MANIFEST, Versioned), FORMAT, "Run", self.path)
        manifest = self._read(MANIFEST, Manifest)
        if not manifest.network:
            with suppress(TopotextError):
                network = network_of(presets.read_config(self.file(SETTINGS)), manifest.model)
                return msgspec.structs.replace(manifest, network=network)
        return manifest

    def settings(self) -> Settings:
        try:
            return presets.stored(presets.read_config(self.file(SETTINGS)))
        except msgspec.ValidationError as error:
            raise self.damaged(SETTINGS, error) from None

    def was_trained_on(self, source: str) -> bool:
        return self.settings().data == source or self.manifest().source_hash == source_hash(source)

    def rows(self) -> list[Row]:
        """The split, or nothing where the run was exported without its texts.

        A row that has been erased keeps its position, with no text and in no split.
        """
        try:
            return msgspec.json.Decoder(Row).decode_lines(self.file(ROWS).read_bytes()) if self.has_rows else []
        except ValueError as error:
            raise self.damaged(ROWS, error) from None

    def metrics(self) -> Metrics | None:
        return self._read(METRICS, Metrics) if self.file(METRICS).exists() else None

    def topics(self) -> list[Topic] | None:
        """A corpus model's topics, with `typical` as positions in `rows()`."""
        return self._read(TOPICS, list[Topic]) if self.file(TOPICS).exists() else None

    def encoder(self) -> Path | None:
        """An export's own copy of its encoder, unless something in it could lead out of the folder."""
        folder = self.file(ENCODER)
        if not folder.is_dir():
            return None
        if any(path.is_symlink() for path in folder.rglob("*")):
            raise self.damaged(ENCODER, "it holds a link")
        for index in folder.glob("*.index.json"):
            shards = self._read(f"{ENCODER}/{index.name}", _ShardIndex).weight_map.values()
            if any(Path(shard).name != shard or not shard.endswith(".safetensors") for shard in shards):
                raise self.damaged(ENCODER, "it names weights outside itself, or not in safetensors")
        if (folder / "adapter_config.json").exists():
            raise self.damaged(ENCODER, "it is an adapter for another model")
        return folder

    def fallback(self) -> "tuple[Run, FallbackThresholds] | None":
        """The run that a copy or an export holds as its fallback. A language model's address is never stored."""
        if not self.file(FALLBACK_THRESHOLDS).exists():
            return None
        if not (held := Run(self.file(FALLBACK))).has_weights:
            raise self.damaged(FALLBACK, "it holds no trained run")
        return held, self._read(FALLBACK_THRESHOLDS, FallbackThresholds)

    def status(self) -> Status:
        last = self.events.last()
        if not isinstance(last, Ended | Failed):
            if is_locked(self.file(LOCK)):
                return "queued" if last is None or isinstance(last, Queued) else "running"
            last = self.events.last()  # The writer may have ended between the two checks.
        if isinstance(last, Ended):
            return last.status
        if isinstance(last, Failed):
            return "failed"
        starting = last is None and self.exists and time.time() - self.manifest().created < _SECONDS_TO_START
        return "queued" if starting else "interrupted"

    def not_ready(
        self, title: str, lack: str = "has not scored its texts", otherwise: str = "choose another run"
    ) -> InputError:
        """For what needs a run to have got further, with the advice that suits how it stands."""
        status, last = self.status(), self.events.last()
        state, why, advice = f"was {status} and", "", "Resume it with `topotext runs resume`"
        if status in LIVE:
            title, state, advice = f"{title} yet", f"is still {status} and", "Wait for it"
        elif status == "finished":
            state, advice = "has finished, but", "Train it again with `topotext runs repeat`"
        elif isinstance(last, Failed):
            state, why, advice = "failed and", f" {last.cause}", "Put that right and use `topotext runs resume`"
        return InputError(title, f"{self.manifest().name} {state} {lack}.{why}", f"{advice}, or {otherwise}.")

    def request_stop(self) -> None:
        self.file(STOP).touch()

    @property
    def stop_requested(self) -> bool:
        return (self.path / STOP).exists() or not self.exists

    def held(self) -> AbstractContextManager[None]:
        """Be the run's one writer."""
        in_use = InputError("Run in use", f"Another process is writing {self.path}.", "Stop it first.")
        return holding(self.file(LOCK), 2, in_use)

    def write(self, name: str, record: Any) -> None:
        write_atomically(self.file(name), msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n")

    def write_settings(self, settings: Settings) -> None:
        write_atomically(self.file(SETTINGS), msgspec.toml.encode(presets.as_values(settings)))

    def write_rows(self, rows: list[Row]) -> None:
        with replacing(self.file(ROWS)) as draft, draft.open("wb") as file:
            file.writelines(msgspec.json.encode(row) + b"\n" for row in rows)

    def _read(self, name: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.file(name).read_bytes(), type=kind)
        except FileNotFoundError:
            raise InputError("Run not found", f"{self.path} holds no run.", "See `topotext runs list`.") from None
        except ValueError as error:
            raise self.damaged(name, error) from None
