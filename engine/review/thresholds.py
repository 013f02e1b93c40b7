"""Changing the thresholds below which a finished run abstains."""

from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.records.review import ThresholdSetting
from topotext.engine.review.run_predictions import read_predictions, unfinished
from topotext.engine.runs.folder import Run
from topotext.engine.runs.stored_policy import StoredPolicy
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.promise import doubts
from topotext.engine.settings import Settings


def adopt_threshold(run: Run, setting: ThresholdSetting, value: float) -> None:
    adopt(run, **{setting: value})


def adopt(
    run: Run, precision: float | None = None, min_confidence: float | None = None, min_familiarity: float | None = None
) -> Policy:
    """From now on the run, its exports and its retrains use those that are given. Its scores are counted again.

    A confidence and a precision target replace each other.
    """
    with run.held():
        stored, settings, policy = _proposed(run, precision, min_confidence, min_familiarity)
        stored.write(policy)
        run.write_settings(settings)
    return policy


def preview_precision(run: Run, precision: float) -> Policy:
    return _proposed(run, precision, None, None)[2]


def _proposed(
    run: Run, precision: float | None, min_confidence: float | None, min_familiarity: float | None
) -> tuple[StoredPolicy, Settings, Policy]:
    if precision is not None and not 0 < precision < 1:
        raise InputError("Invalid precision", f"It cannot be {precision:g}.", "Give a fraction under 1, such as 0.95.")
    if precision is not None and min_confidence is not None:
        raise InputError("Two thresholds", "A precision target chooses the confidence itself.", "Give only one.")
    read_predictions(run)  # A run without them is refused before anything is written.
    if run.metrics() is None:
        raise unfinished(run)
    stored, settings = StoredPolicy(run), run.settings()
    if precision is not None or min_confidence is not None:
        settings = replace(settings, precision=precision, min_confidence=min_confidence)
    if min_familiarity is not None:
        settings = replace(settings, min_familiarity=min_familiarity)
    policy = stored.following(settings)
    if policy.target and policy.target.precision is None:
        raise InputError("Precision out of reach", " ".join(doubts(policy.target)), "The run is unchanged.")
    return stored, settings, policy
