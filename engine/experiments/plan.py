"""What a benchmark trains: each variant on each dataset with each seed."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
import xxhash
from msgspec import Struct

from topotext.engine import presets, registry
from topotext.engine.errors import InputError
from topotext.engine.files import ASSETS
from topotext.engine.settings import Settings

_MOST_SEEDS = 1000
_ABLATED_ETA = 0.5


class Variant(Struct, frozen=True):
    name: str
    values: dict[str, Any]

    def settings(self, data: str, seed: int) -> Settings:
        # A stored plan may be from when a setting chose its network.
        return presets.resolve(presets.with_network(self.values) | {"data": data, "seed": seed})


class Plan(Struct, frozen=True):
    data: tuple[str, ...]
    variants: tuple[Variant, ...]
    seeds: tuple[int, ...]
    questions: dict[str, tuple[str, str]]
    """For each thing to judge, the variant with it and the variant without."""
    swept: str | None = None
    study: str | None = None
    """`verdict` or `ablation`, where the variants are that file's."""

    @property
    def size(self) -> int:
        return len(self.data) * len(self.variants) * len(self.seeds)

    @property
    def default_name(self) -> str:
        """The same for the same command, so that running it again resumes it, with more seeds if need be."""
        return f"bench-{xxhash.xxh32_hexdigest(msgspec.json.encode([self.data, self.variants], order='sorted'))}"


def make_plan(
    data: Sequence[str],
    values: Mapping[str, Any],
    seeds: str = "0-2",
    models: Sequence[str] = (),
    variant_files: Sequence[Path] = (),
    sweep: str | None = None,
    warn: Callable[[str], object] = lambda message: None,
    ablation: bool = False,
) -> Plan:
    """`values` holds for every variant that has the setting. With nothing to compare, the plan is the verdict's."""
    chosen: list[tuple[str, dict[str, Any]]] = [(model, {"model": model}) for model in models]
    chosen += [(path.stem, presets.read_config(path)) for path in variant_files]
    questions: dict[str, tuple[str, str]] = {}
    study = None
    if ablation and (chosen or sweep or "model" in values):
        raise InputError(
            "Nothing to choose", "The ablation has its own variants.", "Leave out the models and the sweep."
        )
    if ablation and values.get("preset", "paper") == "paper":
        # A search for η takes five trainings, and may choose no contrast.
        values = {"preset": "paper", "eta": _ABLATED_ETA, **values}
    if not chosen and (sweep or "model" in values):
        chosen = [(values.get("model", Settings().model), {})]
    if not chosen:
        study = "ablation" if ablation else "verdict"
        asked = tomllib.loads((ASSETS / f"{study}.toml").read_text(encoding="utf-8"))
        chosen = list(asked["variants"].items())
        questions = {subject: (pair[0], pair[1]) for subject, pair in asked["questions"].items()}

    swept = None
    if sweep:
        [(swept, listed)] = presets.parse_assignments([sweep]).items()
        points = [point.strip() for point in listed.split(",")]
        chosen = [
            (name, own) if point is None else _swept_variant(name, values, own, swept, point)
            for name, own in chosen
            for point in (points if swept in _settings_of(values, own) else [None])
        ]
    used = {key for _, own in chosen for key in _settings_of(values, own)}
    for key in {*values, *([swept] if swept else [])} - used:
        raise InputError("Unknown setting", f"None of these models has a setting {key!r}.", "Check its spelling.")

    taken = [_taken_by(values, own) for _, own in chosen]
    variants, seen = [], Counter[str]()
    for (name, own), fitting in zip(chosen, taken, strict=True):
        seen[name] += 1
        # A setting that no variant's network takes goes to them all, and is refused there.
        unfit = (_settings_of(values, own) & values.keys()).difference(*taken)
        shared = {key: value for key, value in values.items() if key in fitting | unfit}
        variants.append(Variant(name if seen[name] == 1 else f"{name} #{seen[name]}", shared | own))
        presets.resolve(variants[-1].values, warn).located()  # Refused now, and not an hour in.
    questions = questions or {
        f"{each.name} in place of {variants[0].name}": (each.name, variants[0].name) for each in variants[1:]
    }
    sources = tuple(str(Path(each).resolve()) if Path(each).exists() else each for each in data)
    return Plan(sources, tuple(variants), parse_seeds(seeds), questions, swept, study)


def parse_seeds(text: str) -> tuple[int, ...]:
    """As in "0-9" or "0,3,100-102"."""
    seeds: list[int] = []
    for part in text.split(","):
        span = re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9}))?\s*", part)
        if not span or not 0 <= int(span[2] or span[1]) - int(span[1]) < _MOST_SEEDS:
            advice = f"Give numbers or ranges of up to {_MOST_SEEDS:,}, as in 0-9 or 0,3,7."
            raise InputError("Invalid seeds", f"{part!r} is not a seed or a range of them.", advice)
        seeds += range(int(span[1]), int(span[2] or span[1]) + 1)
    return tuple(dict.fromkeys(seeds))


def seed_ranges(seeds: Iterable[int]) -> str:
    """As `parse_seeds` reads them."""
    spans = [
        [seed for _, seed in span] for _, span in groupby(enumerate(sorted(seeds)), lambda each: each[1] - each[0])
    ]
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def assignments(settings: Mapping[str, Any]) -> list[str]:
    """As `--set` takes them."""

    def written(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(written, value))
        if isinstance(value, bool):
            return str(value).lower()
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

    return [f"{key}={written(value)}" for key, value in sorted(settings.items())]


def _swept_variant(
    name: str, values: Mapping[str, Any], own: dict[str, Any], swept: str, point: str
) -> tuple[str, dict[str, Any]]:
    """A sweep of a setting that the preset's network lacks trains the network that has it, under that one's name."""
    own = own | {swept: point}
    chooses = _choice(values, own)
    if (network := presets.with_network(chooses).get("network")) != chooses.get("network"):
        name, own = f"{name} {network}", own | {"network": network}
    return f"{name} {swept}={point}", own


def _taken_by(values: Mapping[str, Any], own: Mapping[str, Any]) -> set[str]:
    """The keys of `values` that a variant takes with the network that it has."""
    chooses = _choice(values, own)
    return {
        key
        for key in _settings_of(values, own) & values.keys()
        if presets.with_network({key: values[key]} | chooses).get("network") == chooses.get("network")
    }


def _choice(values: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A variant's own values, and those of the shared ones that say which network it is."""
    return {key: values[key] for key in ("model", "preset", "network") if key in values} | dict(own)


def _settings_of(values: Mapping[str, Any], own: Mapping[str, Any]) -> set[str]:
    model = own.get("model") or values.get("model") or Settings().model
    return registry.entry(str(model).lower()).setting_names()
