"""Which network the settings choose, and what the user is told of it."""

from pathlib import Path

import pytest

from topotext.engine import presets, registry
from topotext.engine.errors import InputError

FIXTURES = Path(__file__).parents[1] / "fixtures"


def resolved(**values):
    warnings = []
    return presets.resolve(values, warnings.append), warnings


@pytest.mark.parametrize(
    "given", [{"batch_size": "64"}, {"tuned_layers": "1"}, {"eta": 0}, {"mix": "mean"}, {"word_vectors": "scratch"}]
)
def test_a_setting_of_another_network_is_refused_until_that_is_named(given):
    with pytest.raises(InputError, match=f"matching network, which does not take {next(iter(given))}=") as refusal:
        resolved(**given)
    assert "--set network=message-passing" in refusal.value.advice
    settings, warnings = resolved(**given, network="message-passing")
    assert (settings.network, warnings) == ("message-passing", [])


@pytest.mark.parametrize(
    ("given", "network"),
    [
        ({"preset": "accurate", "tuned_layers": 0}, "matching"),
        ({"model": "scn", "preset": "distilled", "layers": 2}, "transformer"),
    ],
)
def test_the_refusal_names_the_networks_that_take_the_setting(given, network):
    with pytest.raises(InputError) as refusal:
        resolved(**given)
    assert f"--set network={network}" in refusal.value.advice
    assert resolved(**given, network=network)[0].network == network


@pytest.mark.parametrize(
    ("given", "idle"),
    [
        ({"network": "matching"}, {"width": 8}),
        ({"preset": "paper"}, {"components": 8}),
        ({"model": "scn"}, {"pooling": "cls"}),
        ({"model": "tfidf"}, {"max_tokens": 64}),
    ],
)
def test_a_setting_with_no_effect_is_named_and_not_shown(given, idle):
    settings, [warning] = resolved(**given, **idle)
    [name] = idle
    assert warning.startswith(f"{name} has no effect")
    assert name not in presets.applicable_values(settings)


def test_every_network_s_presets_repeat_from_their_values_with_no_warning():
    for model, entry in registry.entries().items():
        for network in entry.networks or [None]:
            for preset in entry.presets():
                settings, _ = resolved(model=model, preset=preset, network=network)
                assert resolved(**presets.as_values(settings)) == (settings, [])
                assert resolved(model=model, preset=preset, **presets.changed_values(settings)) == (settings, [])


@pytest.mark.parametrize(
    ("run", "network"),
    [
        ("1/runs/cscn", "message-passing"),
        ("1/runs/distilled", "message-passing"),
        ("2/runs/cscn", "matching"),
        ("2/runs/distilled", "linear"),
    ],
)
def test_a_released_settings_file_chooses_the_network_that_it_did(run, network):
    values = presets.read_config(FIXTURES / f"format-{run}" / "settings.toml")
    assert presets.resolve(values).network == presets.stored(values).network == network


def test_a_network_that_the_model_lacks_is_refused():
    with pytest.raises(InputError, match="cscn has no network 'linear'"):
        resolved(network="linear")
