"""What a benchmark trains: each variant on each dataset with each seed."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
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
) -> Plan:
    """`values` holds for every variant that has the setting. With nothing to compare, the plan is the verdict's."""
    chosen: list[tuple[str, dict[str, Any]]] = [(model, {"model": model}) for model in models]
    chosen += [(path.stem, presets.read_config(path)) for path in variant_files]
    questions: dict[str, tuple[str, str]] = {}
    if not chosen and (sweep or "model" in values):
        chosen = [(values.get("model", Settings().model), {})]
    if not chosen:
        verdict = tomllib.loads((ASSETS / "verdict.toml").read_text(encoding="utf-8"))
        chosen = list(verdict["variants"].items())
        questions = {subject: (pair[0], pair[1]) for subject, pair in verdict["questions"].items()}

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
    return Plan(sources, tuple(variants), parse_seeds(seeds), questions, swept)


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
