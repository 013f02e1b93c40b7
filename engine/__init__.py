"""The Python API. Its exports load on first use, so that importing the engine does not import torch."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from topotext.engine.classifier import Classifier
    from topotext.engine.errors import InputError, TopotextError
    from topotext.engine.records.explanations import Explanation
    from topotext.engine.records.predictions import Prediction

__all__ = ["Classifier", "Explanation", "InputError", "Prediction", "TopotextError"]

_HOMES = {
    "Classifier": "classifier",
    "Explanation": "records.explanations",
    "InputError": "errors",
    "Prediction": "records.predictions",
    "TopotextError": "errors",
}

# These three report to their makers unless told not to before they load. Workers inherit the setting.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
# After a matrix product, numpy's idle threads spin and take the cores from the encoder, which can double the time of a
# prediction. This is their shortest wait. OpenBLAS reads it when numpy is first imported.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
