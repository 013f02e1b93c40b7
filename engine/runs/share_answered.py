"""The share of new texts that a run answers, from texts whose labels it has not trained on."""

from collections.abc import Sequence

import numpy as np

from topotext.engine.records.datasets import Row
from topotext.engine.records.scores import FEWEST_TEXTS, Metrics
from topotext.engine.runs.weights import Answers
from topotext.engine.scoring.router import Router


def share_answered(rows: Sequence[Row], answers: Answers | None, router: Router, metrics: Metrics) -> float | None:
    """Of the unlabelled texts, which have the real mix of labels, or else of the scored rows.

    None where both are too few, or where a label has no labelled row at all, since its texts may fare otherwise.
    """
    if answers is not None:
        answers = answers.where(answers.held_out)
        unlabelled = answers.where(np.array([rows[at].split == "unlabelled" for at in answers.rows], bool))
        if len(unlabelled.rows) >= FEWEST_TEXTS:
            routes = router([rows[at].text for at in unlabelled.rows], unlabelled.probabilities, unlabelled.familiarity)
            return sum(route.reason is None for route in routes) / len(routes)
    scores, unseen = metrics.scores, set(metrics.unscored).difference(*(row.labels or () for row in rows))
    return scores.coverage if scores and scores.rows >= FEWEST_TEXTS and not unseen else None
