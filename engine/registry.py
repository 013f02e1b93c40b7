"""The models and their networks, by name. Nothing here imports a model until it is asked for."""

import pkgutil
import tomllib
from dataclasses import dataclass, field, replace
from functools import cache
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
    networks: dict[str, "Entry"] = field(default_factory=dict, compare=False)
    """Where the model has several, of which the setting `network` chooses one."""
    preset_networks: dict[str, str] = field(default_factory=dict, compare=False)
    """The network that each preset then trains."""

    def settings_class(self) -> type[Settings]:
        return pkgutil.resolve_name(self.settings)

    def presets(self) -> dict[str, dict[str, Any]]:
        if self.networks:
            return {preset: self.networks[name].presets()[preset] for preset, name in self.preset_networks.items()}
        return _read_presets(self.presets_file)

    def setting_names(self) -> set[str]:
        """Of all its networks."""
        return {name for each in (self, *self.networks.values()) for name in each.settings_class().__struct_fields__}


@cache
def _read_presets(file: Path) -> dict[str, dict[str, Any]]:
    own = tomllib.loads(file.read_text(encoding="utf-8"))
    base = _read_presets(file.with_name(own.pop("extends"))) if "extends" in own else {}
    return {preset: base.get(preset, {}) | values for preset, values in own.items()}


def _built_in(presets: str, summary: str, package: str, settings: str, model: str, inference: str = "") -> Entry:
    at = f"topotext.engine.models.{package}."
    file = ASSETS / "presets" / f"{presets}.toml"
    return Entry(summary, f"{at}settings:{settings}", at + model, file, at + inference if inference else None)


_MATCHING = ("matching", "MatchingSettings", "training:TrainableMatchingModel", "model:MatchingModel")
_NETWORKS = {
    "cscn-matching": ("kernel ridge regression on the complex and the sentence vector", *_MATCHING),
    "scn-matching": ("kernel ridge regression on the complex", *_MATCHING),
    "cscn-tuned": (
        "the encoder tuned through both branches, mixed with the matching network on the frozen one",
        *("tuned", "TunedSettings", "training:TrainableTunedModel", "model:TunedModel"),
    ),
    "cscn-message-passing": ("the paper's two branches", "message_passing", "CscnSettings", "model:CscnModel"),
    "scn-message-passing": ("the paper's simplicial layers", "message_passing", "ScnSettings", "model:ScnModel"),
    "scn-transformer": (
        "the first layers of an encoder in int8, tuned on a teacher's answers; it reads no complex",
        *("distilled", "TransformerSettings", "transformer_training:TrainableTransformerStudent"),
        "transformer:TransformerStudent",
    ),
    "scn-linear": (
        "a linear model on words and edges",
        *("distilled", "LinearSettings", "training:TrainableLinearScn", "model:LinearScn"),
    ),
}


def _with_networks(model: str, summary: str, **preset_networks: str) -> Entry:
    own = {name: each for name, each in _NETWORKS.items() if name.startswith(model)}
    networks = {name.partition("-")[2]: _built_in(name, *each) for name, each in own.items()}
    return replace(networks["message-passing"], summary=summary, networks=networks, preset_networks=preset_networks)


_PRESETS = {"fast": "matching", "accurate": "matching", "paper": "message-passing"}
_OTHERS = {
    "gowtopgcn": (
        "longer texts, many labels: a graph with topics",
        "gowtopgcn",
        "GowtopgcnSettings",
        "model:GowtopgcnModel",
    ),
    "textgcn": (
        "baseline: a graph of words and documents, with no transformer",
        *("textgcn", "TextgcnSettings", "model:TextgcnModel", "inference:TextgcnClassifier"),
    ),
    "encoder": (
        "baseline: a linear head on the frozen encoder",
        "baselines",
        "EncoderSettings",
        "encoder:EncoderModel",
    ),
    "tfidf": ("baseline: a linear model on TF-IDF", "baselines", "TfidfSettings", "tfidf:TfidfModel"),
}
_BUILT_IN = {
    "cscn": _with_networks(
        "cscn", "short texts, few labels: a complex and a transformer", **_PRESETS | {"accurate": "tuned"}
    ),
    "scn": _with_networks("scn", "the complex alone, with no transformer", **_PRESETS, distilled="linear"),
    **{name: _built_in(name, *each) for name, each in _OTHERS.items()},
}


def entries() -> dict[str, Entry]:
    from importlib.metadata import entry_points

    added = {point.name: point.load() for point in entry_points(group="topotext.models") if point.name not in _BUILT_IN}
    return _BUILT_IN | added


def entry(name: str) -> Entry:
    known = _BUILT_IN if name in _BUILT_IN else entries()
    if name not in known:
        raise InputError("Unknown model", f"There is no model {name!r}.", f"Choose from {', '.join(known)}.")
    return known[name]


def network(model: str, name: str | None) -> Entry:
    """One of a model's networks, or the model itself if it has only one."""
    found = entry(model)
    if found.networks and name not in found.networks:
        raise InputError(
            "Invalid setting", f"{model} has no network {name!r}.", f"Choose from {', '.join(found.networks)}."
        )
    return found.networks.get(str(name), found)


def network_summary(model: str, name: str) -> str | None:
    return _NETWORKS.get(f"{model}-{name}", [None])[0]


def training_class(settings: Settings) -> Any:
    return pkgutil.resolve_name(_chosen(settings).model)


def inference_class(settings: Settings) -> Any:
    return pkgutil.resolve_name(_chosen(settings).inference or _chosen(settings).model)


def _chosen(settings: Settings) -> Entry:
    return network(settings.model, getattr(settings, "network", None))
