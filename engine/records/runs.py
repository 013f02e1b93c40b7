"""What a run says of itself."""

from typing import Literal

from msgspec import Struct

from topotext.engine.records.rows import Finding

FORMAT = 1

Status = Literal["queued", "running", "finished", "stopped", "interrupted", "failed"]
LIVE: tuple[Status, ...] = ("queued", "running")


class Manifest(Struct, frozen=True, kw_only=True):
    """A run's `run.json`."""

    format: int = FORMAT
    name: str
    created: float
    data: str
    """The dataset's short name."""
    model: str
    preset: str
    seed: int
    labels: tuple[str, ...]
    multi_label: bool
    label_values: list[str | bool | int | float] | None = None
    """The labels as the Python API was given them, in the order of `labels`."""
    counts: dict[str, int]
    """Rows by side: train, validation, test and unlabelled."""
    notices: tuple[Finding, ...] = ()
    """What making the split had to say."""
    out_of_fold: bool = False
    fingerprint: str
    benchmark: str | None = None
    """The benchmark that it is part of."""
