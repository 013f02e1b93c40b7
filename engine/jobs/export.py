"""A run as a folder that works on a machine with no network."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from topotext.engine import presets
from topotext.engine.errors import TopotextError
from topotext.engine.files import copy_files, discard_drafts, new_folder
from topotext.engine.jobs.model_card import model_card
from topotext.engine.records.events import Ended, Epoch, Stage, Started
from topotext.engine.records.routing import FallbackThresholds
from topotext.engine.runs import folder, weights
from topotext.engine.runs.eventlog import Follower
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import check_destination

Held = tuple[Run, FallbackThresholds]
"""A fallback for a copy to hold, in the place of any that the run holds."""


def copy_run(run: Run, destination: Path, with_texts: bool = True, fallback: Held | None = None) -> Run:
    """Copy a trained run into a new or empty folder."""
    with _copying(run, destination, with_texts, fallback):
        return Run(destination.resolve())


def export_run(run: Run, destination: Path, with_texts: bool = False, fallback: Held | None = None) -> Run:
    """`copy_run`, with a model card, and the encoder's files and ONNX graph."""
    from topotext.engine.encoders.encoder import Encoder

    with _copying(run, destination, with_texts, fallback) as copies:
        for copy in reversed(copies):
            reference = weights.read_encoder_reference(copy)
            if reference and not any(copy.file(folder.ENCODER).glob("*.onnx")):  # A copy of an export has it already.
                if not (own := copies[copy].encoder()):
                    _fetch_licence(reference["name"], reference["revision"])
                Encoder.reopen(reference, "cpu", own).export(copy.file(folder.ENCODER))
            if not with_texts:
                _forget_paths(copy)
            copy.file(folder.MODEL_CARD).write_text(model_card(copy), "utf-8")
    return Run(destination.resolve())


def _forget_paths(copy: Run) -> None:
    """They name people and customers, and answering needs none. A folder's own name still says which model it was."""

    def hidden(name: str) -> str:
        return f"/…/{path.name}" if (path := PureWindowsPath(name)).anchor else name  # It reads both kinds of slash.

    settings = copy.settings()
    paths = {"encoder", "teacher", "word_vectors"}
    folders = {key: hidden(name) for key, name in presets.as_values(settings).items() if key in paths}
    copy.write_settings(replace(settings, **folders | {"data": "", "more_data": (), "unlabelled": None}))
    if settings.data:
        copy.write(folder.MANIFEST, replace(copy.manifest(), source_hash=folder.source_hash(settings.data)))
    if (reference := weights.read_encoder_reference(copy)) and hidden(reference["name"]) != reference["name"]:
        weights.write_encoder_reference(copy, reference | {"name": hidden(reference["name"])})


def _fetch_licence(name: str, revision: str) -> None:
    """A cache that another program filled lacks the encoder's README. With no network, the model card says so."""
    from topotext.engine.encoders import hub

    with suppress(TopotextError):
        if (snapshot := hub.cached_snapshot(name, revision)) and not (snapshot / "README.md").exists():
            hub.download(name, revision, None)


@contextmanager
def _copying(run: Run, destination: Path, with_texts: bool, fallback: Held | None) -> Iterator[dict[Run, Run]]:
    """Yield drafts of the run and any fallback, with their originals. They appear whole or not at all."""
    discard_drafts(destination)
    check_destination(None, destination)
    if not run.has_weights:
        raise run.not_ready("Run has no weights", "has saved no weights")
    with new_folder(destination, last=folder.MANIFEST) as draft:
        copies = {Run(draft): run}
        if fallback := fallback or run.fallback():
            (draft / folder.FALLBACK).mkdir()
            copies[Run(draft / folder.FALLBACK)] = fallback[0]
            Run(draft).write(folder.FALLBACK_THRESHOLDS, fallback[1])
        for copy, original in copies.items():
            _copy_files(original, copy, with_texts)
        yield copies


def _copy_files(run: Run, copy: Run, with_texts: bool) -> None:
    names = [folder.SETTINGS, folder.WEIGHTS, folder.METRICS, folder.TOPICS]
    for name in names + ([folder.ROWS, folder.ANSWERS, folder.MAP] if with_texts else []):
        if run.file(name).exists():
            shutil.copyfile(run.file(name), copy.file(name))
    if not copy.has_rows and (held_out := weights.read_held_out(run)):
        weights.write_held_out(copy, held_out)
    if encoder := run.encoder():
        # `copytree` would hide the cause of a failure.
        copy_files(filter(Path.is_file, encoder.rglob("*")), run.path, copy.path)
    # Notices can quote a text, so only the curves go with a copy that has none.
    for event in Follower(run.events.path).poll()[0]:
        if with_texts or isinstance(event, Started | Stage | Epoch | Ended):
            copy.events.append(event)
    manifest = run.manifest()
    copy.write(folder.MANIFEST, manifest if with_texts else replace(manifest, notices=()))
