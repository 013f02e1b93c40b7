"""What the run folders and exports of earlier formats lack, or have in excess."""

from collections.abc import Mapping
from typing import Any


def network_of(settings: Mapping[str, Any], model: str) -> str:
    """Formats 1 and 2 name it in the settings alone, and not in the manifest."""
    return str(settings.get("network", model))


def details_of(details: dict[str, Any], network: str) -> dict[str, Any]:
    """Formats 2 and 3 gave the matching network an `eta` of 0, though it has no contrastive loss."""
    return {key: value for key, value in details.items() if (network, key) != ("matching", "eta")}


def checksum_of(metadata: Mapping[str, str] | None) -> str | None:
    """The safetensors files of formats 1 and 2 have none, and are read unchecked."""
    return (metadata or {}).get("checksum")


def held_out_of(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """An export of format 2 lacks each text's likeliest label, since no label had a threshold of its own."""
    return {"likeliest": None, **arrays}
