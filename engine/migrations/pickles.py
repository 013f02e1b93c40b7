"""The parameters of a pickled `Classifier`. Its run is in the pickle as files, which open as any stored run does."""

from collections.abc import Callable, Mapping
from typing import Any

PICKLE_FORMAT = 4
"""Pickles of the formats before it carry no number."""


def parameters(state: Mapping[str, Any], with_network: Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
    """Up to format 3 a setting such as `width` chose its network, which must now be named for `fit` to work again."""
    stored = dict(state["parameters"])
    if "format" not in state and (settings := stored["settings"]):
        chosen = with_network({"model": stored["model"], "preset": stored["preset"], **settings})
        if "network" in chosen:
            stored["settings"] = {**settings, "network": chosen["network"]}
    return stored
