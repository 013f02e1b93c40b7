import shlex

import pytest

from topotext.app.cli import train
from topotext.app.tui.command_line import train_command
from topotext.engine.errors import InputError
from topotext.engine.presets import resolve


@pytest.mark.parametrize(
    "values",
    [
        {"data": "sample"},
        {"data": "it's $HOME.csv", "model": "tfidf", "preset": "paper", "balance": True, "test": False, "seed": 3},
        {"data": "a.csv", "text_column": ("a b", "c"), "label_separator": ";", "edits": False, "train_share": 0.5},
        {"data": "a.csv", "multi_label": True, "label_column": ("a", "b"), "empty_list": "unlabelled"},
    ],
)
def test_the_command_gives_the_same_settings(values, topotext, monkeypatch):
    settings, started = resolve(values), []

    def start_training(settings, name, *_, **__):
        started.append((settings, name))
        raise InputError("Far enough", "")

    monkeypatch.setattr(train, "start_training", start_training)
    topotext(*shlex.split(train_command(settings, "my run"))[1:])
    assert started == [(settings, "my run")]
