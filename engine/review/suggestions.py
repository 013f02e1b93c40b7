"""The unlabelled texts most worth labelling.

The least sure texts alone are a poor choice: they are odd, and often alike. So each pick is the text that stands
best for the uncertain texts that nothing labelled, and no earlier pick, stands for yet (greedy facility location).
"""

import heapq
import math

import numpy as np

from topotext.engine.data.copies import text_key
from topotext.engine.data.edits import LabelEdits
from topotext.engine.records.review import Suggestion, Suggestions
from topotext.engine.review.evidence import Evidence, opinion

_MOST_CANDIDATES = 4096
_OWN_WORTH = 0.1
_OWN_DOUBT = 0.25
"""The power of a text's own weight in its gain. A label that the model already gives teaches it little."""
_LEAST_WEIGHT = 0.01
"""Even a text that the model is sure of counts for something, so that the order stays varied to its end."""


def suggest_texts(evidence: Evidence, edits: LabelEdits | None, limit: int) -> Suggestions:
    """A text that has been labelled since the run counts as labelled, so the order moves on without a retrain."""
    rows, answers = evidence.rows, evidence.answers
    labelled, edited = evidence.on(*evidence.learnt).tolist(), 0
    candidates: dict[int, int] = {}
    for place in evidence.on("unlabelled").tolist():
        edit = edits.edit_of(rows[place]) if edits else None
        if edit is None:
            candidates.setdefault(text_key(rows[place].text), place)
        elif edit.labels is not None:
            labelled.append(place)
            edited += 1
    unlabelled = sum(row.side == "unlabelled" for row in evidence.split) - edited
    if not candidates:
        return Suggestions([], unlabelled)

    # The keys are hashes, so their order is a shuffle that the order of the file does not change.
    pool = [candidates[key] for key in sorted(candidates)[:_MOST_CANDIDATES]]
    vectors = answers.vectors[pool].astype(np.float32)
    covered = np.zeros(len(pool), np.float32)
    for part in np.array_split(labelled, math.ceil(len(labelled) / 1024)) if labelled else ():
        covered = np.maximum(covered, (vectors @ answers.vectors[part].astype(np.float32).T).max(1))
    weights = np.maximum(_uncertainty(evidence, answers.probabilities[pool]), _LEAST_WEIGHT).astype(np.float32)
    likeness = vectors @ vectors.T
    # Every text gains the same from its own label. Counting its full likeness to itself would put oddities first.
    np.fill_diagonal(likeness, covered + _OWN_WORTH)
    cases = []
    for at, count in representatives(likeness, covered, weights, limit):
        said = opinion(rows[pool[at]], answers.probabilities[pool[at]], evidence.task.labels, evidence.policy)
        cases.append(Suggestion(stands_for=count, **said))
    return Suggestions(cases, unlabelled)


def representatives(
    likeness: np.ndarray, covered: np.ndarray, weights: np.ndarray, limit: int
) -> list[tuple[int, int]]:
    """Pick, one by one, the text that most raises Σ weightⱼ · coveredⱼ, and count the texts that it raises."""

    def gain(candidate: int) -> float:
        return float(np.maximum(likeness[candidate] - covered, 0) @ weights * weights[candidate] ** _OWN_DOUBT)

    # A gain can only shrink, so a stale one is an upper bound and few need working out again.
    waiting = [(-gain(candidate), candidate) for candidate in range(len(weights))]
    heapq.heapify(waiting)
    picks: list[tuple[int, int]] = []
    while waiting and len(picks) < limit:
        _, candidate = heapq.heappop(waiting)
        fresh = gain(candidate)
        if waiting and fresh < -waiting[0][0]:
            heapq.heappush(waiting, (-fresh, candidate))
        else:
            picks.append((candidate, max(1, int((likeness[candidate] > covered).sum()))))
            covered = np.maximum(covered, likeness[candidate])
    return picks


def _uncertainty(evidence: Evidence, probabilities: np.ndarray) -> np.ndarray:
    if evidence.task.multi_label:
        return 1 - evidence.policy.confidence(probabilities)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return 1 - (first - second)
