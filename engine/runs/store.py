"""All of a user's runs: making, listing, finding, renaming and deleting them."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, get_args

import msgspec
import xxhash

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import data_home, typed_path, write_atomically
from topotext.engine.records.datasets import FAIR, Split, SplitName
from topotext.engine.records.runs import LIVE, Manifest
from topotext.engine.runs.folder import CONTENTS, MANIFEST, Run
from topotext.engine.settings import Settings

LATEST = "latest"
OUT_OF_FOLD = "-folds"
"""Ends the fingerprint of a run that is scored out of fold."""
_POINTER = ".path"
_LONGEST_NAME = 100


def runs_home() -> Path:
    return data_home() / "runs"


def create_run(
    split: Split,
    settings: Settings,
    name: str | None = None,
    out: Path | None = None,
    benchmark: str | None = None,
    stem: str | None = None,
    trial: str | None = None,
) -> Run:
    """A listed run that is ready for a worker. Without a name, it gets a free one that begins with `stem`.

    A trial's name, which a trial of another benchmark may have too, is made valid and free.
    """
    from filelock import FileLock

    runs_home().mkdir(parents=True, exist_ok=True)
    with FileLock(data_home() / "names.lock"):
        if trial and name:
            printable = "".join(each if each.isprintable() and each != "/" else "-" for each in name)
            name = _first_free(printable[-_LONGEST_NAME + 10 :], _names().__contains__, "{} ({})")
        check_destination(name, out)
        if name is None:
            name = _free_name(out.resolve().name if out else stem or f"{split.name}-{settings.model}")
        folder = out or runs_home() / _first_free(_slug(name), lambda name: (runs_home() / name).exists())
        try:
            run = write_run(folder, split, settings, name=name, benchmark=benchmark, trial=trial)
            if out:
                write_atomically(_pointer(run), bytes(run.path))
        except OSError:  # Half a run would only take up a full disk, and its folder's name.
            _remove(Run(folder.resolve()))
            raise
    return run


def write_run(folder: Path, split: Split, settings: Settings, **manifest: Any) -> Run:
    """Lay out a new run in `folder`, without listing it."""
    folder.mkdir(parents=True, exist_ok=True)
    run = Run(folder.resolve())
    out_of_fold = settings.cheap_to_refit and len({row.fold for row in split.rows if row.origin in FAIR} - {None}) > 1
    rows = [
        msgspec.structs.replace(row, split="train")
        if out_of_fold and (row.fold is not None or row.split == "validation")
        else row
        for row in split.rows
    ]
    sizes = Counter(row.split for row in rows)
    run.write_settings(settings)
    run.write_rows(rows)
    run.events.path.touch()
    described = Manifest(
        created=time.time(),
        data=split.name,
        model=settings.model,
        preset=settings.preset,
        network=getattr(settings, "network", settings.model),
        seed=settings.seed,
        labels=split.labels,
        multi_label=split.multi_label,
        descriptions=split.descriptions,
        named=split.named,
        teachers=split.teachers,
        id_column=split.id_column,
        counts={name: sizes[name] for name in get_args(SplitName)},
        notices=split.notices,
        out_of_fold=out_of_fold,
        fingerprint=split.fingerprint + (OUT_OF_FOLD if out_of_fold else ""),
        **manifest,
    )
    run.write(MANIFEST, described)  # Last, since it is what makes the folder a run.
    return run


def adopt_run(run: Run) -> None:
    """List a run that was written elsewhere, under its folder's name."""
    runs_home().mkdir(parents=True, exist_ok=True)
    _pointer(run).unlink(missing_ok=True)
    run.write(MANIFEST, msgspec.structs.replace(run.manifest(), name=_free_name(run.path.name)))
    write_atomically(_pointer(run), bytes(run.path))


def check_destination(name: str | None, out: Path | None) -> None:
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError("Folder in use", f"{out} exists and is not an empty folder.", "Give a new or empty folder.")
    if name is None:
        return
    if not name.strip() or not name.isprintable() or name == LATEST or "/" in name or len(name) > _LONGEST_NAME:
        advice = f"Use up to {_LONGEST_NAME} printable characters and no slash; {LATEST!r} is reserved."
        raise InputError("Invalid run name", f"{name!r} cannot name a run.", advice)
    if any(manifest.name == name for _, manifest in list_runs()):
        raise InputError("Name in use", f"There is already a run named {name!r}.", "Choose another name.")


def list_runs(on_unreadable: Callable[[TopotextError], object] | None = None) -> list[tuple[Run, Manifest]]:
    """Every readable run, newest first."""
    listed = {}
    for path in runs_home().glob("*"):
        with suppress(FileNotFoundError):  # Deleted meanwhile.
            run = Run((Path(path.read_bytes().decode()) if path.suffix == _POINTER else path).resolve())
            try:
                if run.exists:
                    listed[run] = run.manifest()
            except TopotextError as error:
                if on_unreadable:
                    on_unreadable(error)
    return sorted(listed.items(), key=lambda item: -item[1].created)


def find_run(reference: str, needs_weights: bool = False) -> Run:
    """The run that a folder, a name or `latest` stands for."""
    run = Run(typed_path(reference).resolve())
    if not run.exists:
        run = _latest(needs_weights) if reference == LATEST else _named(reference)
    run.manifest()  # Refuses one that is damaged, or of a newer format.
    if needs_weights and not run.has_weights:
        raise run.not_ready("Run has no weights", "has saved no weights")
    return run


def find_for_deletion(reference: str) -> tuple[Run, str]:
    """As `find_run`, with what to call it. In the usual folder, a run too damaged to be listed is found too.

    An export or a copy has its original's name, and so is called by its folder.
    """
    try:
        run = find_run(reference)
        name = run.manifest().name
        has_name = [listed for listed, manifest in list_runs() if manifest.name == name]
        return run, name if has_name == [run] else str(run.path)
    except TopotextError:
        for path in (Path(reference).resolve(), (runs_home() / _slug(reference)).resolve()):
            if Run(path).exists and path.parent == runs_home().resolve():
                return Run(path), path.name
        raise


def rename_run(run: Run, name: str) -> None:
    """The folder keeps its path, so that a worker or a script that holds it carries on."""
    if name != run.manifest().name:
        check_destination(name, None)
        run.write(MANIFEST, msgspec.structs.replace(run.manifest(), name=name))


def delete_run(run: Run) -> None:
    """Remove what topotext wrote. Anything else that was put in the folder stays, and so does the folder then."""
    from topotext.engine.runs.kept_policy import keep_before_deleting

    if run.status() in LIVE:
        raise InputError("Run in use", f"{run.manifest().name} is still {run.status()}.", "Stop it first.")
    keep_before_deleting(run)
    _remove(run)


def _remove(run: Run) -> None:
    for path in [*(run.path / name for name in (MANIFEST, *CONTENTS)), *run.path.glob(".*.part")]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    _pointer(run).unlink(missing_ok=True)
    with suppress(OSError):
        run.path.rmdir()


def _latest(needs_weights: bool) -> Run:
    for run, manifest in list_runs():
        if manifest.benchmark is None and (run.has_weights or not needs_weights):
            return run
    cause = "No run has weights yet." if needs_weights else "There are no runs yet."
    raise InputError("Run not found", cause, "Train one with `topotext train sample`.")


def _named(name: str) -> Run:
    for run, manifest in list_runs():
        if manifest.name == name:
            return run
    unreadable = Run(runs_home() / _slug(name))
    if unreadable.exists:
        unreadable.manifest()  # Raises the reason that it is not listed, if that is why.
    raise InputError("Run not found", f"{name!r} is neither a run's name nor its folder.", "See `topotext runs list`.")


def _pointer(run: Run) -> Path:
    return runs_home() / (xxhash.xxh3_64_hexdigest(bytes(run.path)) + _POINTER)


def _slug(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "run"


def _names() -> set[str]:
    return {LATEST, *(manifest.name for _, manifest in list_runs())}


def _free_name(stem: str) -> str:
    return _first_free(_slug(stem), _names().__contains__)


def _first_free(stem: str, is_taken: Callable[[str], bool], numbered: str = "{}-{}") -> str:
    names = (stem if number == 1 else numbered.format(stem, number) for number in count(1))
    return next(name for name in names if not is_taken(name))


def own_data(run: Run) -> str | None:
    """What it was trained on, if that is here. An export names files on another machine, which are not ours to read."""
    data = run.settings().data
    can_find = data and (not Path(data).is_absolute() or Path(data).exists())
    return data if can_find and any(run == listed for listed, _ in list_runs()) else None
