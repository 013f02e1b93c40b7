"""One result of a benchmark."""

from typing import Any

from msgspec import Struct


class Trial(Struct, frozen=True, kw_only=True):
    """The result of one variant on one dataset with one seed."""

    data: str
    variant: str
    seed: int
    model: str
    preset: str
    settings: dict[str, Any]
    """Those that differ from the preset's."""
    scored_rows: str
    """Equal for two trials only when they were scored on the same rows, and so can be paired."""
    accuracy: float
    macro_f1: float
    micro_f1: float
    calibration_error: float
    branches: dict[str, float]
    seconds: float
    test_seconds: float
    peak_memory: int
    parameters: int | None
    transductive_accuracy: float | None = None
    machine: str | None = None
    rows: int | None = None
    """How many it was scored on. Earlier releases did not record it."""
    multi_label: bool = False
