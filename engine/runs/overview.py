"""The state of every run, cheaply enough to ask again each second."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from topotext.engine import presets
from topotext.engine.errors import TopotextError
from topotext.engine.records.runs import LIVE, Manifest, Status
from topotext.engine.records.scores import Metrics, Scores
from topotext.engine.runs.folder import MODEL_CARD, SETTINGS, Run
from topotext.engine.runs.store import list_runs
from topotext.engine.settings import Settings


@dataclass(frozen=True)
class RunSnapshot:
    """A run as it was at one moment."""

    run: Run
    manifest: Manifest
    status: Status
    has_weights: bool
    metrics: Metrics | None
    values: dict[str, Any]
    """The settings that apply; or all as stored, where its model is not installed."""
    is_export: bool = False
    stopping: bool = False
    """It is live, and has been asked to stop."""

    @property
    def live(self) -> bool:
        return self.status in LIVE

    @property
    def finished(self) -> bool:
        """Otherwise any scores are those of the weights saved so far."""
        return self.status == "finished"

    @property
    def resumable(self) -> bool:
        return not self.live and self.status != "finished"

    @property
    def scores(self) -> Scores | None:
        return self.metrics.scores if self.metrics else None


def snapshot_of(run: Run) -> RunSnapshot:
    status = run.status()  # First, so that a run seen as finished has its metrics.
    values = presets.read_config(run.file(SETTINGS))
    with suppress(TopotextError):
        applicable = presets.applicable_values(run.settings())
        values = {key: value for key, value in values.items() if key in applicable}
    is_export, stopping = run.file(MODEL_CARD).exists(), status in LIVE and run.stop_requested
    return RunSnapshot(run, run.manifest(), status, run.has_weights, run.metrics(), values, is_export, stopping)


def same_split(snapshots: Sequence[RunSnapshot]) -> bool:
    """Whether they are scored on the same rows. Out of fold, a tuned run is scored on fewer than others are."""
    scored = {each.scores.rows for each in snapshots if each.scores and each.scores.scored_by == "out of fold"}
    return len({each.manifest.fingerprint for each in snapshots}) <= 1 and len(scored) <= 1


def changed_settings(snapshot: RunSnapshot) -> dict[str, Any]:
    """What was trained, and the settings that differ from its preset's."""
    with suppress(TopotextError):
        shown = {"model", "preset", "network", *presets.changed_values(snapshot.run.settings())}
        return {key: value for key, value in snapshot.values.items() if key in shown}
    return snapshot.values


def survey(earlier: Sequence[RunSnapshot] = (), opened: Sequence[Run] = ()) -> tuple[RunSnapshot, ...]:
    """Every readable run, newest first, after the unlisted ones in `opened`, such as someone else's export.

    A run that had finished in `earlier` is not read again.
    """
    finished = {snapshot.run: snapshot for snapshot in earlier if snapshot.status == "finished"}
    snapshots = []
    listed = dict(list_runs())
    for run in [*(run for run in dict.fromkeys(opened) if run not in listed), *listed]:
        with suppress(TopotextError, OSError):  # Damaged, or deleted meanwhile.
            unchanged = run in finished and finished[run].manifest == listed.get(run)
            snapshots.append(finished[run] if unchanged else snapshot_of(run))
    return tuple(snapshots)


def differing_values(snapshots: Sequence[RunSnapshot]) -> dict[str, list[Any]]:
    """Each run's value of the settings on which they disagree. One that only one network has is no disagreement."""
    keys = dict.fromkeys(key for snapshot in snapshots for key in snapshot.values)
    differing = {}
    for key in keys:
        kinds = {snapshot.manifest.network for snapshot in snapshots if key in snapshot.values}
        shared = key in Settings.__struct_fields__
        values = [snapshot.values.get(key) for snapshot in snapshots if shared or snapshot.manifest.network in kinds]
        if any(value != values[0] for value in values):
            differing[key] = [snapshot.values.get(key) for snapshot in snapshots]
    return differing
