"""How well a student agrees with its teacher on held-out texts, and so which texts it should pass on to it."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from topotext.engine.encoders.cache import unread
from topotext.engine.inference.fallback_thresholds import is_kept, threshold_above
from topotext.engine.inference.predictor import Predictor
from topotext.engine.records.routing import FallbackPlan
from topotext.engine.runs.folder import METRICS, Run
from topotext.engine.runs.stored_policy import StoredPolicy
from topotext.engine.scoring.calibration import FEWEST_ROWS
from topotext.engine.scoring.policy import Policy

_FEWEST, _MOST = 20, 300
_SHORTEST_TIME = 0.1
"""In seconds. Windows counts CPU time in steps of 16 ms."""
_ALLOWED_LOSS = {"transformer": 0.005}
_USUAL_LOSS = 0.01
"""In accuracy. Whoever chooses the transformer student has asked for accuracy before speed."""


def kept_from_student(unlabelled: Sequence[int], seed: int) -> set[int]:
    """A tenth of the unlabelled rows, if that is enough."""
    count = min(_MOST, len(unlabelled) // 10)
    return set(np.random.default_rng(seed).permutation(unlabelled)[:count].tolist()) if count >= _FEWEST else set()


def plan_fallback(run: Run, kept_out: set[int], device: str) -> None:
    """Add the plan to a finished student's metrics. Where it has no held-out texts, or no teacher now, it gets none."""
    stored, teacher = StoredPolicy(run), Run(Path(str(run.settings().teacher_folder)))
    if stored.metrics and teacher.has_weights and (plan := _plan(stored, teacher, kept_out, device)):
        run.write(METRICS, replace(stored.metrics, fallback=plan))


def _plan(stored: StoredPolicy, teacher_run: Run, kept_out: set[int], device: str) -> FallbackPlan | None:
    """From the unlabelled rows that were `kept_out`, or else from both runs' answers for held-out labelled rows."""
    rows = np.array(sorted(kept_out))
    if not kept_out:
        labelled, own = stored.held_out("train", "validation")
        shared, theirs = StoredPolicy(teacher_run).held_out_of(labelled)
        own = own.where(shared)
        rows = own.rows
    if len(rows) < FEWEST_ROWS:
        return None
    student, teacher = Predictor.load(stored.run, device), Predictor.load(teacher_run, device)
    texts = [stored.rows[at].text for at in rows[:_MOST]]
    (mine, familiarity, rate), (taught, _, teacher_rate) = _timed(student, texts), _timed(teacher, texts)
    if not kept_out:
        mine, familiarity, taught = own.probabilities, own.familiarity, theirs.probabilities
    policy = student.policy
    confidence, agrees = policy.confidence(mine), (policy.chosen(mine) == teacher.policy.chosen(taught)).all(1)
    # A disagreement costs little where the teacher too is unsure. This varies less than a count, and needs no labels.
    losses = teacher.policy.confidence(taught) - _chance(policy, mine, taught)
    # Under a precision target more texts go on, but that can be withdrawn, and the threshold must then still do.
    familiar = np.flatnonzero(familiarity >= policy.min_familiarity)
    order = familiar[np.argsort(confidence[familiar])]
    allowed = _ALLOWED_LOSS.get(stored.manifest.network, _USUAL_LOSS) * len(rows)
    threshold = threshold_above(confidence[order], int((losses[order].clip(0)[::-1].cumsum() > allowed).sum()))
    kept = is_kept(policy, threshold, confidence, familiarity, mine.argmax(1))
    share = 1 - float(kept.mean())
    return FallbackPlan(
        texts=len(rows),
        agreement_alone=float(agrees.mean()),
        confidence=threshold,
        share=share,
        agreement=float((agrees | ~kept).mean()),
        rate=1 / (1 / rate + share / teacher_rate),
        student_rate=rate,
        teacher_rate=teacher_rate,
    )


def _chance(policy: Policy, own: np.ndarray, teachers: np.ndarray) -> np.ndarray:
    """That the student's answer is right, by the teacher's probabilities."""
    chosen = policy.chosen(own)
    return np.where(chosen, teachers, 1 - teachers if policy.multi_label else 1).prod(1)


def _timed(predictor: Predictor, texts: list[str]) -> tuple[np.ndarray, np.ndarray, float]:
    """Its probabilities and familiarity, and its texts a second of CPU time, as if the texts were new."""
    with unread():
        predictor.probabilities(texts[:1])  # This loads the encoder.
        began, rounds = time.process_time(), 0
        while (seconds := time.process_time() - began) < _SHORTEST_TIME or not rounds:
            answers, rounds = predictor.probabilities(texts), rounds + 1
    return *answers, rounds * len(texts) / seconds
