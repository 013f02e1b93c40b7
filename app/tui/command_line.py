"""The shell command that does what the Train form would."""

import shlex

from topotext.app.drawing.run_settings import setting_text
from topotext.engine.presets import changed_values
from topotext.engine.settings import ReadOptions, Settings, flag_words

_FLAGS = ("model", "preset", "encoder", "shots", "hide_labels", "unlabelled", "label", "seed", "device")
_SWITCHES = {"test": "--no-test", "edits": "--no-edits"}


def train_command(settings: Settings, name: str | None = None) -> str:
    usual = Settings()
    chosen = {
        key: getattr(settings, key) for key in ("model", "preset") if getattr(settings, key) != getattr(usual, key)
    }
    values = chosen | changed_values(settings)
    values.pop("rules", None)  # They have no flag, and carry over by themselves.
    words = ["topotext", "train", values.pop("data", ""), *values.pop("more_data", ())]
    for key, value in values.items():
        if key in _SWITCHES and value is False:
            words.append(_SWITCHES[key])
        elif key in _FLAGS or key in ReadOptions.__struct_fields__:
            words += flag_words(key, value)
        else:
            words += ["--set", f"{key}={setting_text(value)}"]
    return shlex.join([*words, *(["--name", name] if name else [])])
