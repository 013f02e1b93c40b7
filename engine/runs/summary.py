"""A run in one record, as the commands report it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from topotext.engine.errors import TopotextError
from topotext.engine.migrations.runs import details_of
from topotext.engine.records.routing import FallbackPlan
from topotext.engine.records.runs import Status
from topotext.engine.records.scores import Reliability, Scores
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import list_runs


class RunSummary(Struct, kw_only=True):
    name: str
    run: str
    """Its folder."""
    status: Status
    created: float
    data: str
    model: str
    preset: str
    network: str
    seed: int
    labels: tuple[str, ...]
    multi_label: bool
    counts: dict[str, int]
    has_weights: bool
    test: Scores | None = None
    validation: Scores | None = None
    transductive_accuracy: float | None = None
    min_confidence: float | None = None
    min_familiarity: float | None = None
    seconds: float | None = None
    test_seconds: float | None = None
    peak_memory: int | None = None
    details: dict[str, Any] = {}
    shares: dict[str, float] | None = None
    unscored: tuple[str, ...] = ()
    answered: float | None = None
    doubling_gain: float | None = None
    teacher: Reliability | None = None
    fallback: FallbackPlan | None = None


def summarise_run(run: Run) -> RunSummary:
    manifest, metrics = run.manifest(), run.metrics()
    if metrics:
        metrics = replace(metrics, details=details_of(metrics.details, manifest.network))
    described = ("name", "created", "data", "model", "preset", "network", "seed", "labels", "multi_label", "counts")
    return RunSummary(
        run=str(run.path),
        status=run.status(),
        has_weights=run.has_weights,
        **{field: getattr(manifest, field) for field in described},
        **{field: getattr(metrics, field) for field in (metrics.__struct_fields__ if metrics else ())},
    )


def summarise_runs(on_unreadable: Callable[[TopotextError], object]) -> list[RunSummary]:
    """Newest first. One damaged run does not hide the others."""
    summaries = []
    for run, _ in list_runs(on_unreadable):
        try:
            summaries.append(summarise_run(run))
        except TopotextError as error:
            on_unreadable(error)
    return summaries
