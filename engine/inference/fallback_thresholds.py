"""Choosing, from held-out answers, which texts go on to a fallback and which of its answers count."""

from collections.abc import Callable

import numpy as np

from topotext.engine.errors import InputError
from topotext.engine.records.scores import FEWEST_TEXTS
from topotext.engine.runs.folder import Run
from topotext.engine.runs.stored_policy import StoredPolicy
from topotext.engine.runs.weights import read_held_out
from topotext.engine.scoring.calibration import FEWEST_ROWS
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.precision import NEVER, further_threshold
from topotext.engine.scoring.router import Router

USUAL_SHARE = 0.2


def is_kept(
    policy: Policy, kept: float, confidence: np.ndarray, familiarity: np.ndarray, likeliest: np.ndarray | None
) -> np.ndarray:
    """Which texts the run answers by itself."""
    answered = [reason is None for reason in policy.reasons(confidence, familiarity, likeliest)]
    return np.array(answered, bool) & (confidence >= kept)


def confidence_to_keep(run: Run, policy: Policy, share: float | None, warn: Callable[[str], object]) -> float:
    """That at which `share` of the held-out texts go on, those abstained on included.

    With no share it is the one that distilling chose, or else that for the least sure fifth.
    """
    if share is None and (metrics := run.metrics()) and metrics.fallback:
        return metrics.fallback.confidence
    if share in (0, 1):
        return NEVER if share else 0.0
    if (held := read_held_out(run)) is None or len(held.confidence) < FEWEST_ROWS:
        cause = f"{run.manifest().name} has too few held-out texts to say which are its least sure."
        if share is None:
            warn(f"{cause} Only those that it abstains on go on to the fallback.")
            return 0.0
        advice = "Give the fallback a share of 0, which passes on what it abstains on, and a minimum confidence."
        raise InputError("No threshold for the fallback", cause, advice)
    answered = is_kept(policy, 0, held.confidence, held.familiarity, held.likeliest)
    further = round((USUAL_SHARE if share is None else share) * len(answered)) - int((~answered).sum())
    return threshold_above(np.sort(held.confidence[answered]), further)


def threshold_above(ascending: np.ndarray, count: int) -> float:
    """The confidence that the first `count` are under."""
    if count <= 0:
        return 0.0
    return NEVER if count >= len(ascending) else float(ascending[count - 1 : count + 1].astype(float).mean())


def share_passed(run: Run, policy: Policy, kept: float) -> float | None:
    if (held := read_held_out(run)) is None or len(held.confidence) < FEWEST_ROWS:
        return None
    return 1 - float(is_kept(policy, kept, held.confidence, held.familiarity, held.likeliest).mean())


def confidence_for_pair(run: Run, policy: Policy, kept: float, fallback: Run) -> float | None:
    """What the run's precision target needs of the fallback, from the labelled texts that both runs held out.

    The fallback's own thresholds would not do: they count on the easy texts, which it never gets.
    """
    if not (policy.target and run.has_rows and fallback.has_rows):
        return None
    first, second = StoredPolicy(run), StoredPolicy(fallback)
    rows, own, shares = first.evidence()
    shared, theirs = second.held_out_of(rows)
    if len(shared) < FEWEST_TEXTS:
        return None
    own = own.where(shared)
    labels, truths = first.manifest.labels, [set(rows[at].labels or ()) for at in shared]
    stays = is_kept(policy, kept, policy.confidence(own.probabilities), own.familiarity, own.probabilities.argmax(1))
    guesses = (
        Router(policy, labels).guesses(own.probabilities),
        Router(second.policy, labels).guesses(theirs.probabilities),
    )
    right = np.array([set(guesses[not stays[at]][at]) == truth for at, truth in enumerate(truths)])
    offered = ~stays & (theirs.familiarity >= second.policy.min_familiarity)
    confidence = second.policy.confidence(theirs.probabilities)
    shares = None if policy.multi_label else shares
    return further_threshold(labels, confidence, right, stays, offered, truths, policy.target.target, shares)
