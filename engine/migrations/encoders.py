"""Format 1 rounded an encoder to the levels −127 to 127 everywhere, and only on processors with VNNI."""

from typing import Any, Literal

import numpy as np


def migrated(reference: dict[str, Any]) -> dict[str, Any]:
    """The reference by which a run finds its encoder. That of format 1 has no number."""
    return {"format": 1, **reference}


def earlier_precisions(version: int, quantize: bool) -> list[Literal["float32", "int8-symmetric"]] | None:
    """Where they are not today's: the one that this processor uses, then the one that an export needs for others."""
    if version > 1 or not quantize:
        return None
    return ["int8-symmetric", "float32"] if _has_vnni() else ["float32", "int8-symmetric"]


def _has_vnni() -> bool:
    found = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    return not {"AVX512_CLX", "AVX512_ICL"}.isdisjoint(found)
