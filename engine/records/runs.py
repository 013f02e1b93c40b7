"""What a run says of itself."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from topotext.engine.records.datasets import Finding

if TYPE_CHECKING:
    from topotext.engine.records.models import Task

FORMAT = 3

Status = Literal["queued", "running", "finished", "stopped", "interrupted", "failed"]
LIVE: tuple[Status, ...] = ("queued", "running")


def kind_of_run(model: str, preset: str, network: str) -> str:
    return f"{model} {preset}" if network in ("", model) else f"{model} {preset} ({network})"


class Manifest(Struct, frozen=True, kw_only=True):
    """A run's `run.json`."""

    format: int = FORMAT
    name: str
    created: float
    data: str
    """The dataset's short name."""
    source_hash: str | None = None
    """In a copy without texts, what stands for the path of its data."""
    model: str
    preset: str
    network: str = ""
    """Which of the model's networks it is, or the model's name where there is only one."""
    seed: int
    labels: tuple[str, ...]
    multi_label: bool
    descriptions: dict[str, str] = {}
    """What the user said of a label, beyond its name."""
    named: tuple[str, ...] = ()
    """The labels that the user named, and that so exist whether or not a row has them."""
    teachers: tuple[str, ...] = ()
    """The names of the models whose answers its rows have."""
    id_column: str | None = None
    """The data's, named or found. Among the settings a found one would become a demand on further files."""
    label_values: list[str | bool | int | float] | None = None
    """The labels as the Python API was given them, in the order of `labels`."""
    indicator_columns: list[str | bool | int | float] | None = None
    """Where the Python API was given an indicator matrix, the label of each column."""
    counts: dict[str, int]
    """Rows in each split: train, validation, test and unlabelled."""
    notices: tuple[Finding, ...] = ()
    """What making the split had to say."""
    out_of_fold: bool = False
    fingerprint: str
    benchmark: str | None = None
    """The benchmark that it is part of."""
    trial: str | None = None
    """Which of that benchmark's trials it is, whatever it is renamed to."""

    @property
    def kind(self) -> str:
        return kind_of_run(self.model, self.preset, self.network)

    def task(self) -> "Task":
        from topotext.engine.records.models import Task  # It needs numpy, which listing runs does not.

        return Task(self.labels, self.multi_label, self.descriptions)
