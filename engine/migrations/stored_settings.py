"""A run's `settings.toml`, as formats 1 and 2 wrote it."""

from collections.abc import Mapping
from typing import Any

_UNSTATED = {"prepare": False}
"""What a run meant that was stored before these settings existed, where that is not their default."""

_LISTED_BY_FORMAT_1 = {"model", "preset", "seed", "edits", "hide_labels", "width", "text_budget", "edge_words"}
"""A run lists every setting, so these tell its file from one that a person wrote."""


def migrated(values: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had one network and named none. Format 2 let the matching network have mix = mean, as the product."""
    if "network" not in values and values.keys() >= _LISTED_BY_FORMAT_1:
        return {**values, "network": "message-passing"}
    if values.get("network") == "matching" and values.get("mix") == "mean":
        return {**values, "mix": "product"}
    return dict(values)


def with_unstated(values: Mapping[str, Any]) -> dict[str, Any]:
    return {**_UNSTATED, **values}
