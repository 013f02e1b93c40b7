"""The figures of a run's report."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from topotext.engine.records.review import ConfusedPair
from topotext.engine.records.routing import Routed
from topotext.engine.records.runs import Manifest
from topotext.engine.records.scores import NOT_FINAL, Scores
from topotext.engine.review.confusion import worst_pairs
from topotext.engine.runs.curves import Curve
from topotext.engine.runs.folder import Run
from topotext.engine.runs.history import History
from topotext.engine.runs.stored_policy import StoredPolicy
from topotext.engine.scoring.metrics import confusion_cells
from topotext.engine.scoring.parents import top_level
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.router import Router

_MOST_PAIRS = 8
_EXAMPLES_A_PAIR = 2
_POINTS = 100
_FEWEST_ANSWERS = 10


@dataclass
class Report:
    manifest: Manifest
    policy: Policy
    scores: Scores | None
    curves: list[Curve]
    caveats: list[str]
    """What the scores do not cover: a label with no scored row, or a mix of labels unlike that of the real texts."""
    doubling_gain: float | None = None
    pairs: list[ConfusedPair] = field(default_factory=list)
    trade_off: list[Routed] = field(default_factory=list)
    """The scored rows that are answered, as one threshold on the confidence falls. Empty without the run's texts."""
    trade_off_with_parents: list[Routed] = field(default_factory=list)
    examples: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """For a confused pair, the most confident mistakes."""


def read_report(run: Run, with_texts: bool = False) -> Report:
    if (metrics := run.metrics()) is None:
        raise run.not_ready("Nothing to review")
    stored, history = StoredPolicy(run), History(run)
    scores = metrics.scores and stored.rescored(metrics.scores, stored.policy)
    caveats = [notice.message for notice in history.notices if notice.kind in ("unscored", "mix", "sample")]
    caveats += [NOT_FINAL] * bool(scores and run.status() != "finished")
    report = Report(stored.manifest, stored.policy, scores, history.averaged_curves, caveats, metrics.doubling_gain)
    if report.scores:
        report.pairs = worst_pairs(report.scores)[:_MOST_PAIRS]
        _add_answers(report, stored, report.scores, with_texts)
    return report


def _add_answers(report: Report, stored: StoredPolicy, scores: Scores, with_texts: bool) -> None:
    rows, answers = stored.scored(scores.scored_by)
    if not rows:
        return
    router = Router(stored.policy.with_thresholds(0, None), stored.manifest.labels)
    routes = router([row.text for row in rows], answers.probabilities, answers.familiarity)
    truths = [set(row.labels or ()) for row in rows]
    confidence = np.array([-1 if route.reason else route.confidence for route in routes])
    right = np.array([truth == set(route.labels) for truth, route in zip(truths, routes, strict=True)])
    report.trade_off = _trade_off(confidence, right, confidence, right)
    if router.parents:
        names, sums = router.parents.likeliest(answers.probabilities)
        given = (confidence >= 0) & [name in router.parents for name in names]
        parent_right = np.array([name in map(top_level, truth) for name, truth in zip(names, truths, strict=True)])
        report.trade_off_with_parents = _trade_off(confidence, right, np.where(given, sums, -1), parent_right)
    mistakes = defaultdict(list)
    for index in np.argsort(-confidence, kind="stable") if with_texts else ():
        for cell in confusion_cells(truths[index], set(routes[index].labels)):
            mistakes[cell].append(rows[index].text)
    cells = ((pair.truth, pair.guess) for pair in report.pairs)
    report.examples = {cell: mistakes[cell][:_EXAMPLES_A_PAIR] for cell in cells if cell in mistakes}


def _trade_off(confidence: np.ndarray, right: np.ndarray, fallback: np.ndarray, its_right: np.ndarray) -> list[Routed]:
    """A text under the threshold gets its fallback, where that reaches it. A confidence of -1 never does."""
    given = np.concatenate([confidence, fallback])
    given = given[given >= 0]
    points = []
    for threshold in np.unique(np.quantile(given, np.linspace(0, 1, _POINTS)) if len(given) else [])[::-1]:
        first = confidence >= threshold
        second = ~first & (fallback >= threshold)
        points.append(Routed(int((first | second).sum()), int(right[first].sum() + its_right[second].sum())))
    return [point for point in points if point.rows >= _FEWEST_ANSWERS]
