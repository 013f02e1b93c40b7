"""The models by name. Nothing here imports a model until it is asked for."""

import pkgutil
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from topotext.engine.errors import InputError
from topotext.engine.files import ASSETS
from topotext.engine.settings import Settings


@dataclass(frozen=True)
class Entry:
    """A model. Another package adds one by naming its `Entry` in the entry-point group `topotext.models`."""

    summary: str
    settings: str
    """`module:Class` of its settings, which must not import torch."""
    model: str
    """`module:Class` of the `TrainableModel`."""
    presets_file: Path
    inference: str | None = None
    """`module:Class` of a lighter `Model` that only answers. Without one, `model` answers too."""

    def settings_class(self) -> type[Settings]:
        return pkgutil.resolve_name(self.settings)

    def model_class(self) -> Any:
        return pkgutil.resolve_name(self.model)

    def presets(self) -> dict[str, dict[str, Any]]:
        return tomllib.loads(self.presets_file.read_text(encoding="utf-8"))


def _built_in(
    name: str, package: str, module: str, stem: str, summary: str, inference: str | None = None
) -> tuple[str, Entry]:
    package = f"topotext.engine.models.{package}"
    settings, model = f"{package}.settings:{stem}Settings", f"{package}.{module}:{stem}Model"
    presets = ASSETS / "presets" / f"{name}.toml"
    return name, Entry(summary, settings, model, presets, inference and f"{package}.{inference}")


_BUILT_IN = dict(
    [
        _built_in("cscn", "message_passing", "model", "Cscn", "short texts, few labels: a complex and a transformer"),
        _built_in("scn", "message_passing", "model", "Scn", "the complex alone, with no transformer"),
        _built_in("gowtopgcn", "gowtopgcn", "model", "Gowtopgcn", "longer texts, many labels: a graph with topics"),
        _built_in(
            "textgcn",
            "textgcn",
            "model",
            "Textgcn",
            "baseline: a graph of words and documents, with no transformer",
            inference="inference:TextgcnClassifier",
        ),
        _built_in("encoder", "baselines", "encoder", "Encoder", "baseline: a linear head on the frozen encoder"),
        _built_in("tfidf", "baselines", "tfidf", "Tfidf", "baseline: a linear model on TF-IDF"),
    ]
)


def entries() -> dict[str, Entry]:
    from importlib.metadata import entry_points

    added = {point.name: point.load() for point in entry_points(group="topotext.models") if point.name not in _BUILT_IN}
    return _BUILT_IN | added


def entry(name: str) -> Entry:
    known = _BUILT_IN if name in _BUILT_IN else entries()
    if name not in known:
        raise InputError("Unknown model", f"There is no model {name!r}.", f"Choose from {', '.join(known)}.")
    return known[name]


def training_class(settings: Settings) -> Any:
    return pkgutil.resolve_name(_classes(settings)[0])


def inference_class(settings: Settings) -> Any:
    return pkgutil.resolve_name(_classes(settings)[1])


def _classes(settings: Settings) -> tuple[str, str]:
    found = entry(settings.model)
    return settings.model_classes or (found.model, found.inference or found.model)
