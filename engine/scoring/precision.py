"""Choosing the thresholds that give a precision, from held-out answers.

The method is conformal selection (Jin and Candès, 2023): take the lowest threshold at which the held-out answers, with
one more wrong answer added, still have the precision. On new texts like them, it then holds on average. Where a
slightly higher threshold can be shown to give the precision, that one is taken.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from topotext.engine.records.routing import PrecisionTarget
from topotext.engine.scoring.evidence import growth_to_show, last_shown, precision_interval
from topotext.engine.scoring.metrics import wilson_interval
from topotext.engine.scoring.parents import parent_of, top_level
from topotext.engine.scoring.policy import Policy, log_odds, to_probabilities
from topotext.engine.scoring.router import Router

NEVER = math.nextafter(1, 2)
"""A threshold that no confidence reaches."""
_PLATT_SPREADS = np.array([1, 0.3])
"""Of the Gaussian prior on Platt's intercept and slope, which is centred on the calibration that the run has."""
_LABEL_SPREAD = 0.7
"""Of the prior on a label's own intercept."""
_CHILD_MARGIN = 1.0
"""In log-odds. Where a label would barely do, its parent is far safer, and the mistakes saved let more through."""
_SCARCE_WEIGHT = 2
_LEAST_KEPT = 0.9
"""The share of its answers that a target keeps when its threshold is raised in order to show it."""
_TESTED_CUTS = 100
_PRIOR_ROWS = 3
"""Added to both sides of a label's weight, so that one or two rows cannot come to stand for most of the texts."""
_NEWTON_STEPS = 12


@dataclass(frozen=True)
class _Level:
    """The held-out answers at one level, the labels' or the parents'."""

    scores: np.ndarray
    """The log-odds of being right, by Platt scaling. They are -inf for an answer that is never given."""
    right: np.ndarray
    confidence: np.ndarray
    margins: np.ndarray | float = 0.0
    """By how much each must clear the cut."""

    @property
    def reach(self) -> np.ndarray:
        """The highest cut at which each is given."""
        return self.scores - self.margins

    def sums(self, weights: np.ndarray, cuts: np.ndarray, up_to: np.ndarray | float = np.inf) -> np.ndarray:
        """Over the answers that reach each cut, the sums that `_Sums` has."""
        scores = np.minimum(self.reach, up_to)
        order = np.argsort(-scores)
        parts = weights * np.array([np.ones(len(scores)), weights, self.right, _sigmoid(self.scores), self.confidence])
        return np.pad(parts[:, order].cumsum(1), [(0, 0), (1, 0)])[:, np.searchsorted(-scores[order], -cuts, "right")]


class _Sums:
    """At each cut from the highest down, for the labels by themselves and for all that is routed: [2, cuts]."""

    def __init__(self, children: _Level, parents: _Level, weights: np.ndarray) -> None:
        cuts = np.unique(np.concatenate([children.reach, parents.reach]))[::-1]
        self.cuts = cuts[np.isfinite(cuts)]
        labelled = children.sums(weights, self.cuts)
        routed = labelled + parents.sums(weights, self.cuts) - parents.sums(weights, self.cuts, up_to=children.reach)
        self.weight, squares, *sums = np.stack([labelled, routed], 1)
        self.count = self.weight**2 / np.maximum(squares, 1e-12)
        """Kish's: how many rows of equal weight would say as much."""
        self.precision, self.fitted, self.confidence = np.where(self.weight, sums / np.maximum(self.weight, 1e-12), 1)


def choose_thresholds(
    policy: Policy,
    labels: tuple[str, ...],
    probabilities: np.ndarray,
    familiarity: np.ndarray,
    truths: list[set[str]],
    target: float,
    shares: np.ndarray | None = None,
) -> Policy:
    """The policy with thresholds for `target`, and a record of how far the held-out answers bear them out.

    One cut on the chance of being right serves every label and both levels. The precision must hold for the labels by
    themselves, and for all that is routed. Rules are left out of it: the user vouches for them.
    `shares` are the labels' among the texts to come, where those are known.
    """
    router = Router(policy, labels)
    familiar = familiarity >= policy.min_familiarity
    row_weights = _weights(labels, truths, None if policy.multi_label else shares)
    weights = row_weights * familiar

    guesses = router.guesses(probabilities)
    right = np.array([set(guess) == truth for guess, truth in zip(guesses, truths, strict=True)], bool)
    confidence = policy.confidence(probabilities)
    platt = _Platt(confidence, right, weights)
    offsets, own = np.zeros(len(labels)), np.zeros(len(truths))
    if not policy.multi_label:
        offsets, own = _label_offsets(platt.scores, right, weights, probabilities.argmax(1), len(labels))
    margins = _CHILD_MARGIN * np.array([parent_of(label) in router.parents for label in labels])
    children = _Level(
        np.where(familiar, platt.scores + own, -np.inf), right, confidence, margins[probabilities.argmax(1)]
    )

    parents, parent_platt = _Level(np.full(len(truths), -np.inf), right, confidence), platt
    if router.parents:
        names, sums = router.parents.likeliest(probabilities)
        right = np.array([name in map(top_level, truth) for name, truth in zip(names, truths, strict=True)], bool)
        parent_platt, given = _Platt(sums, right, weights), np.array([name in router.parents for name in names], bool)
        parents = _Level(np.where(familiar & given, parent_platt.scores, -np.inf), right, sums)

    cut, record = _choose_cut(_Sums(children, parents, weights), target, len(truths))
    is_labelled = children.reach >= cut
    routed = is_labelled | (parents.reach >= cut)
    policy = replace(
        policy,
        min_confidence=platt.confidence_at(cut + float(np.median(margins))),
        label_thresholds=()
        if policy.multi_label
        else tuple(platt.confidence_at(cut - each) for each in offsets - margins),
        min_parent_confidence=parent_platt.confidence_at(cut) if router.parents else None,
    )
    record = replace(record, unchecked=tuple(sorted(set(labels).difference(*truths))))
    if row_weights.max(initial=0) >= _SCARCE_WEIGHT:
        record = replace(record, scarce_label=min(truths[row_weights.argmax()]))
    if routed.any():
        coverage = float(np.average(is_labelled, weights=row_weights))
        count = len(truths) / float(np.mean(row_weights**2))  # Kish's effective number of rows.
        record = replace(
            record,
            coverage=coverage,
            coverage_interval=wilson_interval(coverage * count, count),
            parent_coverage=float(np.average(routed & ~is_labelled, weights=row_weights)),
        )
    return replace(policy, target=record)


def further_threshold(
    labels: tuple[str, ...],
    confidence: np.ndarray,
    right: np.ndarray,
    given: np.ndarray,
    offered: np.ndarray,
    truths: list[set[str]],
    target: float,
    shares: np.ndarray | None,
) -> float:
    """The lowest confidence from which the answers `offered` can join those `given`, by the same selection."""
    weights = _weights(labels, truths, shares)
    order = np.flatnonzero(offered)[np.argsort(-confidence[offered])]
    fitted = _sigmoid(_Platt(confidence[order], right[order], weights[order]).scores)
    further = np.minimum(*((weights[order] * (each - target)).cumsum() for each in (right[order], fitted)))
    holding = np.flatnonzero(weights[given] @ (right[given] - target) + further >= target - 1e-9)
    return float(confidence[order[holding[-1]]]) - 1e-6 if len(holding) else NEVER


def _weights(labels: tuple[str, ...], truths: list[set[str]], shares: np.ndarray | None) -> np.ndarray:
    """With a mean of 1. People label about as many texts for each label, and the texts to come have another mix."""
    if shares is None or not truths:
        return np.ones(len(truths))
    counts = Counter(map(min, truths))
    expected = dict(zip(labels, (shares * len(truths)).tolist(), strict=True))
    ratios = {label: (expected.get(label, n) + _PRIOR_ROWS) / (n + _PRIOR_ROWS) for label, n in counts.items()}
    weights = np.array([ratios[min(truth)] for truth in truths])
    return weights / weights.mean()


class _Platt:
    """A logistic regression of being right on the log-odds of the confidence."""

    def __init__(self, confidence: np.ndarray, right: np.ndarray, weights: np.ndarray) -> None:
        inputs = np.stack([np.ones(len(right)), log_odds(confidence.astype(np.float64))], 1)
        fitted, prior = np.array([0.0, 1.0]), _PLATT_SPREADS**-2.0
        for _ in range(_NEWTON_STEPS):
            chance = _sigmoid(inputs @ fitted)
            gradient = inputs.T @ (weights * (right - chance)) - prior * (fitted - [0, 1])
            step = np.linalg.solve(inputs.T * (weights * chance * (1 - chance)) @ inputs + np.diag(prior), gradient)
            fitted += step / max(1, np.abs(step * [1, 4]).max())  # Far from the optimum, a whole step overshoots.
            fitted[1] = max(fitted[1], 0.05)  # A threshold needs a chance that rises with the confidence.
        self._intercept, self._slope = fitted.tolist()
        self.scores = inputs @ fitted

    def confidence_at(self, score: float) -> float:
        """A hair under it, so that rounding cannot lose the answer that has this very score."""
        return NEVER if score == np.inf else float(_sigmoid((score - self._intercept) / self._slope)) - 1e-6


def _label_offsets(
    scores: np.ndarray, right: np.ndarray, weights: np.ndarray, guesses: np.ndarray, labels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each label's own intercept, by partial pooling: it stays near 0 until the label's answers show otherwise.

    Also that of each answer's label with the answer left out, so that it is not judged by what it has fitted itself.
    """
    offsets, squares = np.zeros(labels), np.bincount(guesses, weights**2, labels)
    weights = weights * (np.bincount(guesses, weights, labels) / (squares + 1e-12))[guesses]  # As effective rows.
    for _ in range(_NEWTON_STEPS):
        chance = _sigmoid(scores + offsets[guesses])
        errors, curvatures = weights * (right - chance), weights * chance * (1 - chance)
        curvature = np.bincount(guesses, curvatures, labels) + _LABEL_SPREAD**-2
        offsets += ((np.bincount(guesses, errors, labels) - offsets * _LABEL_SPREAD**-2) / curvature).clip(-1, 1)
    return offsets, offsets[guesses] - errors / (curvature[guesses] - curvatures)


def _choose_cut(sums: _Sums, target: float, rows: int) -> tuple[float, PrecisionTarget]:
    """The cut, which is infinite where none holds, and what the held-out answers say of it."""
    # The fitted chances must reach the target too, which guards against a few lucky answers of low confidence.
    likely = np.minimum(sums.precision, sums.fitted)
    spare = np.where((likely >= target).all(0), sums.weight[1] * (sums.precision[1] - target), 0)
    holding = np.flatnonzero(spare >= target - 1e-9)
    if not len(holding):
        growth = target / spare.max() if spare.any() else np.inf
        needed = rows * (growth - 1) if rows else target / (1 - target)
        return np.inf, PrecisionTarget(target=target, rows=rows, rows_needed=_whole(needed))

    at = holding[-1]
    highest = int(np.argmax((sums.weight >= _LEAST_KEPT * sums.weight[:, [at]]).all(0)))
    tested = np.unique(np.linspace(0, len(sums.cuts) - 1, _TESTED_CUTS).round().astype(int))
    last = last_shown(sums.count[:, tested], sums.precision[:, tested], sums.confidence[:, tested], target)
    shown = last is not None and bool(tested[last] >= highest)
    at = tested[last] if shown else at
    precision = float(sums.precision[1, at])
    low, high = precision_interval(sums.count[1, at], precision, target)
    growth = max(growth_to_show(*each, target) for each in zip(sums.count[:, highest], likely[:, highest], strict=True))
    return float(sums.cuts[at]), PrecisionTarget(
        target=target,
        rows=rows,
        precision=precision,
        shown=shown,
        interval=(low, high),
        rows_needed=0 if shown else _whole(rows * (growth - 1)),
    )


def _whole(rows: float) -> int | None:
    return max(math.ceil(rows), 1) if rows < np.inf else None


def _sigmoid(scores: np.ndarray | float) -> np.ndarray:
    return to_probabilities(np.asarray(scores), multi_label=True)
