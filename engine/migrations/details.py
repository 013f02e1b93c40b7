"""The facts that a run keeps beside its scores."""

from typing import Any


def migrated(details: dict[str, Any], network: str) -> dict[str, Any]:
    """Formats 2 and 3 gave the matching network an `eta` of 0, though it has no contrastive loss."""
    return {key: value for key, value in details.items() if (network, key) != ("matching", "eta")}
