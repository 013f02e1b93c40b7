"""What a Ray worker does: the same functions as a local run, in a temporary folder."""

from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from topotext.engine.files import read_files, write_atomically
from topotext.engine.records.predictions import Prediction
from topotext.engine.runs.folder import EVENTS, Run

if TYPE_CHECKING:
    from topotext.engine.inference.predictor import Predictor

Files = dict[str, bytes]
"""As `read_files` gives them."""


def unpack(files: Files, path: Path) -> None:
    for name in files.keys() - {EVENTS}:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path / name, files[name])
    if EVENTS in files:  # Last, as they say that the run has finished; and in place, as they may have a reader.
        (path / EVENTS).write_bytes(files[EVENTS])


def train(files: Files, **local: Files) -> Files:
    """Train a run's folder and send it back. `local` has the files behind each setting that is a path."""
    from topotext.engine.jobs.fit import train_run
    from topotext.engine.runs import weights

    with TemporaryDirectory() as folder:
        run = Run(Path(folder, "run"))
        unpack(files, run.path)
        settings = run.settings()
        here = {key: Path(folder, key, Path(getattr(settings, key)).name) for key in local}
        for key, path in here.items():
            unpack(local[key], path)
        run.write_settings(replace(settings, **{key: str(path) for key, path in here.items()}))
        train_run(run)
        run.write_settings(settings)
        state, policy, index = weights.read_model(run)
        if "encoder" in here and state.values.get("encoder"):
            state.values["encoder"]["name"] = settings.encoder
            weights.write_model(run, state, policy, index)
        return read_files(run.path)


def classify(model: tuple[Any], texts: list[str], device: str, *thresholds: float | None) -> list[Prediction]:
    """`model` holds the reference to an exported run. Inside a tuple, Ray does not fetch it for every task."""
    return _predictor(model[0], device, *thresholds)[0].classify(texts)


@lru_cache(1)
def _predictor(
    reference: Any, device: str, min_confidence: float | None = None, min_familiarity: float | None = None
) -> tuple["Predictor", TemporaryDirectory[str]]:
    """With its folder, which lasts as long as it is remembered."""
    import ray

    from topotext.engine.inference.fallback import FallbackChoice

    folder = TemporaryDirectory()
    unpack(ray.get(reference), Path(folder.name))
    return FallbackChoice(None, None, device, min_confidence, min_familiarity).load(Run(Path(folder.name))), folder
