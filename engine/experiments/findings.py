"""From trials to means, paired differences and a verdict."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct

from topotext.engine.experiments.plan import Plan
from topotext.engine.records.trials import Trial

Verdict = Literal["better", "worse", "no difference", "too few seeds", "too few rows", "not paired"]
_NEGLIGIBLE = 0.01
"""There is no difference only where the whole interval lies within this much accuracy of zero."""
_FEWEST_CHANGED = 6
"""Fewer rows than this all go one way by chance more than once in twenty."""
_UNSEEN = 3
"""Where none of n rows has changed, up to this many in n may still do so: the rule of three."""
_BY_SEED = ("accuracy", "macro_f1", "micro_f1", "calibration_error", "seconds", "test_seconds", "peak_memory")


class Result(Struct, frozen=True, kw_only=True):
    """One variant on one dataset. Each list has an entry for each seed."""

    data: str
    variant: str
    model: str
    preset: str
    settings: dict[str, Any]
    parameters: int | None
    seeds: list[int]
    accuracy: list[float]
    macro_f1: list[float]
    micro_f1: list[float]
    calibration_error: list[float]
    seconds: list[float]
    test_seconds: list[float]
    peak_memory: list[int]
    branches: dict[str, list[float]]


class Comparison(Struct, frozen=True, kw_only=True):
    data: str
    subject: str
    variant: str
    baseline: str
    pairs: int
    difference: float | None
    """The mean paired difference in accuracy."""
    interval: tuple[float, float] | None
    """Its 95 % interval, by Student's t over the seeds."""
    verdict: Verdict


class Findings(Struct, frozen=True):
    results: list[Result]
    comparisons: list[Comparison]
    verdicts: dict[str, str]
    """A sentence for each dataset."""


def findings_of(plan: Plan, trials: Iterable[Trial]) -> Findings:
    grouped: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        grouped[trial.data][trial.variant].append(trial)
    results = [_result(own) for variants in grouped.values() for own in variants.values()]
    comparisons = {
        data: [
            compare(subject, variants[has], variants[lacks])
            for subject, (has, lacks) in plan.questions.items()
            if has in variants and lacks in variants
        ]
        for data, variants in grouped.items()
    }
    verdicts = {data: _sentence(data, own) for data, own in comparisons.items() if own}
    return Findings(results, [each for own in comparisons.values() for each in own], verdicts)


def compare(subject: str, trials: list[Trial], baseline: list[Trial]) -> Comparison:
    against = {(each.seed, each.scored_rows): each.accuracy for each in baseline}
    paired = [each for each in trials if (each.seed, each.scored_rows) in against]
    differences = [each.accuracy - against[each.seed, each.scored_rows] for each in paired]
    mean = statistics.fmean(differences) if differences else None
    interval: tuple[float, float] | None = None
    verdict: Verdict = "not paired" if mean is None else "too few seeds"
    if mean is not None and (margin := margin_of(differences)) is not None:
        interval = (max(mean - margin, -1.0), min(mean + margin, 1.0))
        # On a few rows the seeds often agree exactly, and the interval then has no width.
        rows = sum({each.scored_rows: each.rows or math.inf for each in paired}.values())
        if abs(mean) > margin:
            verdict = "too few rows" if abs(mean) * rows + 0.5 < _FEWEST_CHANGED else "better" if mean > 0 else "worse"
        elif abs(mean) + margin <= _NEGLIGIBLE:
            verdict = "too few rows" if _NEGLIGIBLE * rows < _UNSEEN else "no difference"
    return Comparison(
        data=trials[0].data,
        subject=subject,
        variant=trials[0].variant,
        baseline=baseline[0].variant,
        pairs=len(differences),
        difference=mean,
        interval=interval,
        verdict=verdict,
    )


def margin_of(values: Sequence[float]) -> float | None:
    """Half of their mean's 95 % interval, by Student's t. One value has none."""
    if len(values) < 2:
        return None
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, 0.975)) * statistics.stdev(values) / math.sqrt(len(values))


def _result(trials: list[Trial]) -> Result:
    first = trials[0]
    by_seed: dict[str, Any] = {name: [getattr(each, name) for each in trials] for name in _BY_SEED}
    return Result(
        **{name: getattr(first, name) for name in ("data", "variant", "model", "preset", "settings", "parameters")},
        **by_seed,
        seeds=[each.seed for each in trials],
        branches={name: [each.branches[name] for each in trials] for name in first.branches},
    )


def _sentence(data: str, comparisons: list[Comparison]) -> str:
    def subjects(verdict: Verdict, with_points: bool = False) -> str:
        return ", ".join(
            each.subject + (f" ({100 * (each.difference or 0):+.1f} points)" if with_points else "")
            for each in comparisons
            if each.verdict == verdict
        )

    clauses = {
        "accuracy is gained by": subjects("better", with_points=True),
        "accuracy is lost by": subjects("worse", with_points=True),
        "less than a point of accuracy depends on": subjects("no difference"),
        "the seeds are too few to tell the effect of": subjects("too few seeds", with_points=True),
        "the test rows are too few to tell the effect of": subjects("too few rows", with_points=True),
        "different test rows leave no way to judge": subjects("not paired"),
    }
    return f"On {data}, " + "; ".join(f"{opening} {named}" for opening, named in clauses.items() if named) + "."
