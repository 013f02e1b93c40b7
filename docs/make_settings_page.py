"""Writes docs/settings.md from the settings classes and presets: python docs/make_settings_page.py"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from topotext.engine import presets, registry
from topotext.engine.settings import ReadOptions, Settings

PAGE = Path(__file__).with_name("settings.md")
_SPLITS = ("shots", "hide_labels", "train_share", "test", "test_rows", "refit")
_INTRO = """# Settings

Give any of these as `--set KEY=VALUE`, in a TOML file with `--config`, or as `Classifier(settings=...)`. A flag wins
over the file, `--set` over a flag, and all of them over the preset. `docs/make_settings_page.py` writes this page.

## Everyday settings

The flags for [reading a file](data.md) are settings too: {reading}.
"""
_RESEARCH = """## Research settings

`cscn` and `scn` have several [networks](cscn.md). A preset trains the first one below that lists it, and `network`
chooses another. A setting that needs another network, such as `width`, is refused unless `network` is set. Any other
that has no effect is named in a warning.

Each setting is described once, and a name comes again only with another meaning. Under a table are the settings from
further up that the network also has, and their values where those differ.
"""

Described = dict[tuple[str, str], dict[str, Any]]
"""By a setting's name and description, its values in the table that has it, by preset."""


def page() -> str:
    default, reading = presets.resolve({}), ReadOptions.__struct_fields__
    shared = [each for each in presets.describe(Settings) if each.name not in reading]
    described: Described = {each[:2]: {"fast": getattr(default, each.name)} for each in shared}
    sections = [
        _INTRO.format(reading=_listed(reading)),
        _table([each for each in shared if each.name not in _SPLITS], {"default": default}),
        _RESEARCH,
        "### Splits for experiments\n",
        _table([each for each in shared if each.name in _SPLITS], {"default": default}),
    ]
    for model, whole in registry.entries().items():
        for network, entry in (whole.networks or {None: whole}).items():
            named = {"model": model, "network": network}
            resolved = {preset: presets.resolve(named | {"preset": preset}) for preset in entry.presets()}
            sections.append(f"### {model}, network {network}\n" if network else f"### {model}\n")
            sections += _network(entry.settings_class(), resolved, described)
    return "\n".join(sections)


def _network(kind: type[Settings], resolved: dict[str, Settings], described: Described) -> Iterator[str]:
    """The table of its settings that are not yet `described`, which it adds to those, and a list of its others."""
    apart = {"model", "preset", "network", *ReadOptions.__struct_fields__}
    apart |= set.intersection(*(settings.unused for settings in resolved.values()))
    own = [each for each in presets.describe(kind) if each.name not in apart]
    new, known = [each for each in own if each[:2] not in described], [each for each in own if each[:2] in described]
    if new:
        yield _table(new, resolved)
    inherited = [each.name for each in known if each.name not in Settings.__struct_fields__]
    lines = [f"- It also has {_listed(inherited)}.\n"] if inherited else []
    for preset, settings in resolved.items():
        changed = [
            f"{each.name}={_shown(value)}"
            for each in known
            if (value := getattr(settings, each.name)) != _described_value(described[each[:2]], preset)
        ]
        lines += [f"- `{preset}` sets {_listed(changed)}.\n"] if changed else []
    if lines:
        yield "".join(lines)
    for each in new:
        described[each[:2]] = {preset: getattr(settings, each.name) for preset, settings in resolved.items()}


def _described_value(values: dict[str, Any], preset: str) -> Any:
    """What a reader takes from a table that may have no column for this preset."""
    return values.get(preset, values.get("fast", next(iter(values.values()))))


def _table(settings: list[presets.SettingHelp], resolved: dict[str, Settings]) -> str:
    """Presets that agree throughout share a column."""
    columns: dict[tuple[str, ...], list[str]] = {}
    for preset, values in resolved.items():
        columns.setdefault(tuple(_shown(getattr(values, each.name)) for each in settings), []).append(preset)
    headings = ["setting", *map(", ".join, columns.values()), "meaning"]
    rows = ([f"`{each.name}`", *values, _meaning(each)] for each, *values in zip(settings, *columns, strict=True))
    return "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])


def _listed(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _shown(value: Any) -> str:
    if value in (None, (), ""):
        return "–"
    return str(value).lower() if isinstance(value, bool) else str(value).rpartition("/")[2]


def _meaning(setting: presets.SettingHelp) -> str:
    listed = setting.choices and not setting.is_switch
    return setting.description + (f" One of {', '.join(setting.choices)}." if listed else "")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
