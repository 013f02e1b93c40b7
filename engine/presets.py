"""From plain values (flags, a form, a TOML file) to a model's validated settings."""

import difflib
import math
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from topotext.engine import registry
from topotext.engine.errors import InputError
from topotext.engine.files import typed_path
from topotext.engine.migrations import stored_settings
from topotext.engine.settings import MULTILINGUAL_ENCODER, ReadOptions, Settings, Wording, column_setting
from topotext.engine.wording import listing

_PLAIN_WORDS = {
    r"^Invalid enum value.*": "It is not one of the choices",
    r"^Expected str matching.*": "It is not in the right form",
    r"^Expected": "It must be",
    r"\bint\b": "a whole number",
    r"\bfloat\b": "a number",
    r"\bbool\b": "true or false",
    r"\bstr\b": "text",
}
_TURNED_OFF = {"tuned_layers": "0", "devices": "1"}
"""Values that ask for nothing that a network without the setting does not do."""


class SettingHelp(NamedTuple):
    name: str
    description: str = ""
    choices: tuple[str, ...] = ()
    is_switch: bool = False
    is_list: bool = False
    wording: Wording = Wording()


def resolve(values: Mapping[str, Any], warn: Callable[[str], object] = lambda message: None) -> Settings:
    """The model's defaults, then its preset, then `values`. Strings are converted, and None counts as not given.

    `warn` is called with a message for the values that have no effect.
    """
    given = {key: value for key, value in values.items() if value is not None}
    defaults = Settings()
    model = given["model"] = str(given.get("model", defaults.model)).lower()
    preset = given["preset"] = str(given.get("preset", defaults.preset)).lower()
    entry = registry.entry(model)
    presets, known = entry.presets(), entry.setting_names()
    if preset not in presets:
        raise InputError("Unknown preset", f"{model} has no preset {preset!r}.", f"Choose from {', '.join(presets)}.")
    for key in given.keys() - known:
        raise _unknown_setting(key, model, known)
    if isinstance(given.get("text_column"), str):
        given["text_column"] = [given["text_column"]]
    if "encoder" in given:
        given["encoder"] = _encoder_name(str(given["encoder"]))
    if entry.networks and "network" not in given:
        given["network"] = entry.preset_networks[preset]
        if needed := _needed_network(entry, given):
            raise _other_network(entry, given, *needed)
    network = registry.network(model, given.get("network"))
    kind = network.settings_class()
    base = network.presets().get(preset, presets[preset]) | kind.implied(given)
    try:
        settings = _convert(base | given, entry, strict=False)
    except msgspec.ValidationError as error:
        raise _invalid_setting(str(error), given, kind) from None
    for key, value in as_values(settings).items():
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError("Invalid setting", f"{key} cannot be {value}.", "Give a finite number.")
    usual, applied = as_values(kind()) | base, applicable_values(settings)
    if idle := [key for key in given if key not in applied and given[key] != usual.get(key)]:
        about = f"the {given['network']} network of {model}" if entry.networks else model
        warn(f"{listing(idle)} {'has' if len(idle) == 1 else 'have'} no effect on {about}.")
    return settings


def read_options(values: Mapping[str, Any]) -> ReadOptions:
    """From flags or a form. Strings are converted, and None counts as not given."""
    given = {key: value for key, value in values.items() if value is not None}
    given["label_column"] = column_setting(given.get("label_column", ()))
    try:
        return msgspec.convert(given, ReadOptions, strict=False)
    except msgspec.ValidationError as error:
        raise _invalid_setting(str(error), given, ReadOptions) from None


def with_network(values: Mapping[str, Any]) -> dict[str, Any]:
    """With the network named, where `values` name none and their preset's own cannot take them."""
    given, defaults = {key: value for key, value in values.items() if value is not None}, Settings()
    given["model"] = str(given.get("model", defaults.model)).lower()
    entry = registry.entry(given["model"])
    usual = entry.preset_networks.get(str(given.get("preset", defaults.preset)).lower())
    needed = usual and "network" not in given and _needed_network(entry, given | {"network": usual})
    return {**values, "network": needed[0]} if needed else dict(values)


def _needed_network(entry: registry.Entry, given: Mapping[str, Any]) -> tuple[str, list[str]] | None:
    """The network that some settings need in place of `given["network"]`, with those settings."""
    own, paper = entry.networks[given["network"]], entry.networks["message-passing"]
    lacking = paper.setting_names() - own.setting_names()
    keys = [
        key
        for key, value in given.items()
        if _TURNED_OFF.get(key) != str(value)
        and (key in lacking or (not _accepts(own, given, key) and _accepts(paper, given, key)))
    ]
    if keys:
        return "message-passing", keys
    if given["network"] == "tuned" and str(given.get("tuned_layers")) == "0":
        return "matching", ["tuned_layers"]
    return None


def _accepts(network: registry.Entry, given: Mapping[str, Any], key: str) -> bool:
    try:
        msgspec.convert({"model": given["model"], key: given[key]}, network.settings_class(), strict=False)
    except msgspec.ValidationError:
        return False
    return True


def _other_network(entry: registry.Entry, given: Mapping[str, Any], needed: str, keys: list[str]) -> InputError:
    others = [name for name, each in entry.networks.items() if all(_accepts(each, given, key) for key in keys)]
    names = [needed] if needed == "matching" else dict.fromkeys([needed, *others])
    return InputError(
        "Setting of another network",
        f"The preset {given['preset']} trains the {given['network']} network, which does not take "
        f"{listing([f'{key}={given[key]}' for key in keys])}.",
        f"Leave {'it' if len(keys) == 1 else 'them'} out, or add {' or '.join(f'--set network={n}' for n in names)}, "
        "which trains a different model, usually a less accurate one.",
    )


def stored(values: Mapping[str, Any]) -> Settings:
    """A saved run's settings. Its preset is not consulted: that may have changed, and the run has not."""
    return _convert(stored_settings.with_unstated(values), registry.entry(str(values.get("model"))), strict=True)


def _convert(values: Mapping[str, Any], entry: registry.Entry, strict: bool) -> Settings:
    """Without the settings that only the model's other networks have."""
    kind = registry.network(values["model"], values.get("network")).settings_class()
    others = entry.setting_names() - set(kind.__struct_fields__)
    return msgspec.convert({key: value for key, value in values.items() if key not in others}, kind, strict=strict)


def as_values(settings: Settings) -> dict[str, Any]:
    """The values from which `resolve` makes these settings again."""
    return {key: value for key, value in msgspec.structs.asdict(settings).items() if value is not None}


def applicable_values(settings: Settings) -> dict[str, Any]:
    """Those that have an effect, which are the ones to show."""
    return {key: value for key, value in as_values(settings).items() if key not in settings.unused}


def changed_values(settings: Settings) -> dict[str, Any]:
    """The values that differ from the preset's, with the network wherever that is not the preset's own."""
    values, named = as_values(settings), {"model": settings.model, "preset": settings.preset}
    plain = as_values(resolve(named | {"network": values.get("network")}))
    plain["network"] = as_values(resolve(named)).get("network")
    return {key: value for key, value in values.items() if plain.get(key) != value}


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError("Invalid setting", f"{assignment!r} has no value.", "Write it as KEY=VALUE.")
        name = key.strip().lower().replace("-", "_")
        if values.setdefault(name, value.strip()) != value.strip():
            raise InputError("Repeated setting", f"{name} is set twice, to different values.", "Set it once.")
    return values


def read_config(path: Path) -> dict[str, Any]:
    advice = "Give a TOML file of KEY = VALUE lines, such as a run's settings.toml."
    try:
        return stored_settings.migrated(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError("Cannot read the settings", f"{path}: {error.strerror}.", advice) from None
    except ValueError as error:
        raise InputError("Cannot read the settings", f"{path}: {error}.", advice) from None


def describe(kind: type[ReadOptions]) -> list[SettingHelp]:
    """Each setting's description and choices, for the flags, the forms and the reference."""
    info = inspect.type_info(kind)
    assert isinstance(info, inspect.StructType)
    return [_describe(SettingHelp(field.name), field.type) for field in info.fields]


def _describe(setting: SettingHelp, kind: inspect.Type) -> SettingHelp:
    match kind:
        case inspect.Metadata():
            description = (kind.extra_json_schema or {}).get("description", "")
            return _describe(setting._replace(description=description, **kind.extra or {}), kind.type)
        case inspect.UnionType():
            is_list = any(isinstance(each, inspect.VarTupleType) for each in kind.types)
            return _describe(setting._replace(is_list=is_list), kind.types[0])
        case inspect.VarTupleType():
            return setting._replace(is_list=True)
        case inspect.LiteralType():
            return setting._replace(choices=tuple(map(str, kind.values)))
        case inspect.BoolType():
            return setting._replace(choices=("true", "false"), is_switch=True)
    return setting


def _encoder_name(name: str) -> str:
    folder = typed_path(name)
    if name and folder.is_dir():
        return str(folder.resolve())
    return MULTILINGUAL_ENCODER if name == "multilingual" else name


def _unknown_setting(key: str, model: str, known: set[str]) -> InputError:
    close = difflib.get_close_matches(key, known, n=1)
    advice = f"Did you mean {close[0]}?" if close else f"Its settings are {', '.join(sorted(known))}."
    return InputError("Unknown setting", f"{model} has no setting {key!r}.", advice)


def _invalid_setting(problem: str, given: Mapping[str, Any], kind: type[ReadOptions]) -> InputError:
    index = re.search(r" - at `\$\.(\w+)", problem)
    if not index:
        return InputError("Invalid settings", problem)
    setting = next(setting for setting in describe(kind) if setting.name == index[1])
    advice = f"Choose from {', '.join(setting.choices)}." if setting.choices else f"{index[1]}: {setting.description}"
    reason = re.sub(r"`| \| null|, got .*", "", problem[: index.start()])
    for jargon, words in _PLAIN_WORDS.items():
        reason = re.sub(jargon, words, reason)
    return InputError("Invalid setting", f"{index[1]} cannot be {given.get(index[1])!r}. {reason}.", advice)
