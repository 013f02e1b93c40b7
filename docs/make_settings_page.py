"""Writes docs/settings.md from the settings classes and presets: python docs/make_settings_page.py"""

from pathlib import Path
from typing import Any

from topotext.engine import presets, registry
from topotext.engine.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
_INTRO = """# Settings

Give any of these as `--set KEY=VALUE`, in a TOML file with `--config`, or as `Classifier(settings=...)`. A flag wins
over the file, `--set` over a flag, and all of them over the preset. `docs/make_settings_page.py` writes this page.

`cscn` and `scn` have several networks, each with its own settings. A preset trains the first one below that lists it,
and `network` chooses another. A setting that needs another network, such as `width`, is refused unless `network` is
set. Any other that has no effect on the chosen network is named in a warning.
"""


def page() -> str:
    shared = presets.describe(Settings)
    rows = [[f"`{each.name}`", _shown(getattr(Settings(), each.name)), _meaning(each)] for each in shared]
    sections = [_INTRO, _table("Every model", ["setting", "default", "meaning"], rows)]
    networks = (
        (model, name, network)
        for model, entry in registry.entries().items()
        for name, network in (entry.networks or {None: entry}).items()
    )
    for model, network, entry in networks:
        named = {"model": model, "network": network}
        resolved = {preset: presets.resolve(named | {"preset": preset}) for preset in entry.presets()}
        rows = []
        for each in presets.describe(entry.settings_class()):
            values = [getattr(settings, each.name) for settings in resolved.values()]
            if each.name == "network" or all(each.name in settings.unused for settings in resolved.values()):
                continue
            if each not in shared:
                rows.append([f"`{each.name}`", *map(_shown, values), _meaning(each)])
            elif each.name not in ("model", "preset") and set(values) != {getattr(Settings(), each.name)}:
                rows.append([f"`{each.name}`", *map(_shown, values), "As above."])
        sections.append(
            _table(f"{model}, network {network}" if network else model, ["setting", *resolved, "meaning"], rows)
        )
    return "\n".join(sections)


def _shown(value: Any) -> str:
    if value in (None, (), ""):
        return "–"
    return str(value).lower() if isinstance(value, bool) else str(value).rpartition("/")[2]


def _meaning(setting: presets.SettingHelp) -> str:
    listed = setting.choices and not setting.is_switch
    return setting.description + (f" One of {', '.join(setting.choices)}." if listed else "")


def _table(title: str, headings: list[str], rows: list[list[str]]) -> str:
    return f"## {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
