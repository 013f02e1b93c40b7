"""Scores from probabilities and targets, in NumPy alone so that the interface can use them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from topotext.engine.records.datasets import Origin, Row
from topotext.engine.records.models import Task
from topotext.engine.records.routing import Routed, RoutingScores
from topotext.engine.records.scores import FEWEST_FOR_ESTIMATE, LabelScore, ScoredBy, Scores, SideBySide
from topotext.engine.scoring.basis import count_origins
from topotext.engine.scoring.parents import parent_of, top_level
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.router import Route, Router

NO_LABEL = "(none)"
_BINS = 10


def targets_of(rows: Sequence[Row], task: Task) -> np.ndarray:
    """As in `Examples`. A label that the task lacks is -1, or is left out of a list."""
    numbers = {label: number for number, label in enumerate(task.labels)}
    if not task.multi_label:
        return np.array([numbers.get(row.labels[0], -1) if row.labels else -1 for row in rows], np.int64)
    targets = np.zeros((len(rows), len(numbers)), np.float32)
    for index, row in enumerate(rows):
        targets[index, [numbers[label] for label in row.labels or () if label in numbers]] = 1
    return targets


def log_loss(probabilities: np.ndarray, targets: np.ndarray) -> float:
    return float(log_losses(probabilities, targets).sum() / len(targets))


def log_losses(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each row's."""
    if targets.ndim == 1:
        given = probabilities[np.arange(len(targets)), targets, None]
    else:
        given = np.where(targets > 0, probabilities, 1 - probabilities)
    return -np.log(np.maximum(given, 1e-12)).sum(1)


def curve_accuracy(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """Accuracy; with several labels, where exact matches move too rarely to draw, micro-F1."""
    if targets.ndim == 1:
        return float((probabilities.argmax(1) == targets).mean())
    chosen = probabilities >= 0.5
    return float(2 * targets[chosen].sum() / max(chosen.sum() + targets.sum(), 1))


def wilson_interval(right: float, rows: float, z: float = 1.959964) -> tuple[float, float]:
    middle = (right + z * z / 2) / (rows + z * z)
    reach = z * math.sqrt(right * (rows - right) / rows + z * z / 4) / (rows + z * z)
    return middle - reach if right else 0.0, middle + reach if right < rows else 1.0


def reliability(confidence: np.ndarray, right: np.ndarray) -> list[tuple[float, float, int]]:
    """Mean confidence, accuracy and rows, for each tenth of confidence that has any."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    inside = (bins == number for number in np.unique(bins))
    return [(float(confidence[rows].mean()), float(right[rows].mean()), int(rows.sum())) for rows in inside]


def score(
    rows: Sequence[Row],
    probabilities: np.ndarray,
    familiarity: np.ndarray,
    policy: Policy,
    task: Task,
    scored_by: ScoredBy,
) -> Scores:
    """Score calibrated probabilities. A true label that the model does not know is an error made."""
    router = Router(policy, task.labels)
    routes = router([row.text for row in rows], probabilities, familiarity)
    return score_routes(rows, routes, probabilities, router, scored_by)


def score_routes(
    rows: Sequence[Row], routes: Sequence[Route], probabilities: np.ndarray, router: Router, scored_by: ScoredBy
) -> Scores:
    """A rule's answer counts in place of the model's, except in the calibration error."""
    guesses = [set(route.labels) for route in routes]
    truths = [set(row.labels or ()) for row in rows]
    hits = Counter(label for truth, guess in zip(truths, guesses, strict=True) for label in truth & guess)
    support, guessed = (Counter(label for labels in sets for label in labels) for sets in (truths, guesses))
    per_label = {
        label: _label_score(hits[label], guessed[label], support[label])
        for label in sorted(support.keys() | guessed.keys())
    }
    right = np.array([truth == guess for truth, guess in zip(truths, guesses, strict=True)])
    own, confidence = right.copy(), np.array([route.confidence for route in routes])
    ruled = [at for at, route in enumerate(routes) if route.rule]
    own[ruled] = [truths[at] == set(each) for at, each in zip(ruled, router.guesses(probabilities[ruled]), strict=True)]
    confidence[ruled] = router.policy.confidence(probabilities[ruled])
    bins = reliability(confidence, own)
    effective = effective_rows(rows, right)
    surely_right = right & [not row.suspected for row in rows]
    lowest, highest = (wilson_interval(float(each.mean()) * effective, effective) for each in (surely_right, right))
    return Scores(
        accuracy=float(right.mean()),
        interval=(lowest[0], highest[1]),
        macro_f1=sum(each.f1 for each in per_label.values()) / max(len(per_label), 1),
        micro_f1=2 * hits.total() / max(support.total() + guessed.total(), 1),
        calibration_error=sum(abs(said - was) * n for said, was, n in bins) / len(rows),
        coverage=sum(route.reason is None for route in routes) / len(rows),
        rows=len(rows),
        scored_by=scored_by,
        per_label=per_label,
        confusion=_confusion(truths, guesses),
        routing=_routing(truths, routes, bool(router.parents)),
        rests_on=count_origins(rows),
        effective_rows=effective if effective < len(rows) else None,
        teacher=_beside_teacher(rows, right),
    )


def side_by_side(outcomes: Sequence[tuple[bool, bool]], origin: Origin = "random") -> SideBySide | None:
    """From whether the teacher was right on each text, and whether its student was."""
    if len(outcomes) < FEWEST_FOR_ESTIMATE:
        return None
    count, (teacher, student) = len(outcomes), map(sum, zip(*outcomes, strict=True))
    intervals = wilson_interval(teacher, count), wilson_interval(student, count)
    return SideBySide(count, teacher / count, intervals[0], student / count, intervals[1], origin)


def _beside_teacher(rows: Sequence[Row], right: np.ndarray) -> SideBySide | None:
    """Never on chosen rows: those are mostly where the two disagree."""
    origins: tuple[Origin, ...] = "random", "file"
    for origin in origins:
        answered = [at for at, row in enumerate(rows) if row.answer is not None and row.origin == origin]
        if found := side_by_side([(rows[at].answer == rows[at].labels, bool(right[at])) for at in answered], origin):
            return found
    return None


def effective_rows(rows: Sequence[Row], right: np.ndarray) -> float:
    """Near copies tend to be right or wrong together. This is the rows over their design effect (Kish, 1965)."""
    share, errors = float(right.mean()), defaultdict[object, float](float)
    for at, (row, is_right) in enumerate(zip(rows, right.tolist(), strict=True)):
        errors[(at,) if row.group is None else row.group] += is_right - share
    variance = sum(error**2 for error in errors.values()) / len(rows) ** 2
    if len(errors) == len(rows) or not variance:
        return len(errors)
    return min(share * (1 - share) / variance, len(rows))


def _routing(truths: Sequence[set[str]], routes: Sequence[Route], has_parents: bool) -> RoutingScores:
    pairs = list(zip(truths, routes, strict=True))
    answered = [(truth, route) for truth, route in pairs if route.reason is None]
    parented = [(route, route.parent in map(top_level, truth)) for truth, route in pairs if route.parent]
    parents_right = (set(map(top_level, truth)) == set(map(top_level, route.labels)) for truth, route in pairs)
    return RoutingScores(
        by_model=_routed(truth == set(route.labels) for truth, route in answered if not route.rule),
        by_rule=_routed(truth == set(route.labels) for truth, route in answered if route.rule),
        by_parent=_routed(right for route, right in parented if route.reason),
        per_label=_routed_by_name((label, label in truth) for truth, route in answered for label in route.labels),
        per_parent=_routed_by_name((route.parent or "", right) for route, right in parented),
        parent_accuracy=_routed(parents_right).precision if has_parents else None,
    )


def _routed(outcomes: Iterable[bool]) -> Routed:
    counts = Counter(outcomes)
    return Routed(counts.total(), counts[True])


def _routed_by_name(outcomes: Iterable[tuple[str, bool]]) -> dict[str, Routed]:
    counts = Counter(outcomes)
    names = sorted({name for name, _ in counts})
    return {name: Routed(counts[name, True] + counts[name, False], counts[name, True]) for name in names}


def parent_scores(scores: Scores) -> dict[str, LabelScore]:
    """Each parent label's, from the best guesses."""
    if not (scores.routing and scores.routing.parent_accuracy is not None):
        return {}
    hits, support, guessed = Counter[str](), Counter[str](), Counter[str]()
    for truth, guesses in scores.confusion.items():
        for guess, count in guesses.items():
            support[top_level(truth)] += count
            guessed[top_level(guess)] += count
            hits[top_level(truth)] += count * (top_level(truth) == top_level(guess))
    parents = sorted({parent for label in scores.per_label if (parent := parent_of(label))})
    return {name: _label_score(hits[name], guessed[name], support[name]) for name in parents}


def _label_score(hits: int, guessed: int, support: int) -> LabelScore:
    return LabelScore(hits / max(guessed, 1), hits / max(support, 1), 2 * hits / (guessed + support), support)


def confusion_cells(truth: set[str], guess: set[str]) -> list[tuple[str, str]]:
    """The (true, predicted) cells in which a row counts. Each missed label pairs with each wrongly given one."""
    cells = [(label, label) for label in truth & guess]
    if truth != guess:
        cells += [(missed, extra) for missed in truth - guess or [NO_LABEL] for extra in guess - truth or [NO_LABEL]]
    return cells


def _confusion(truths: Sequence[set[str]], guesses: Sequence[set[str]]) -> dict[str, dict[str, int]]:
    counts = Counter(cell for pair in zip(truths, guesses, strict=True) for cell in confusion_cells(*pair))
    confusion: dict[str, dict[str, int]] = defaultdict(dict)
    for (truth, guess), count in sorted(counts.items()):
        confusion[truth][guess] = count
    return dict(confusion)
