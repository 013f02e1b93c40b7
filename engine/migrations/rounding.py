"""Format 1 rounded an encoder to the levels −127 to 127 everywhere, and only on processors with VNNI."""

from typing import Literal

import numpy as np

Format1Precision = Literal["float32", "int8-symmetric"]


def format_1_precisions(quantize: bool) -> list[Format1Precision]:
    """The one that this processor uses, and then any that an export needs for other processors."""
    if not quantize:
        return ["float32"]
    return ["int8-symmetric", "float32"] if _has_vnni() else ["float32", "int8-symmetric"]


def _has_vnni() -> bool:
    found = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    return not {"AVX512_CLX", "AVX512_ICL"}.isdisjoint(found)
