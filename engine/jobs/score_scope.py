"""What a run's scores cover, and what they leave out."""

from collections.abc import Iterator, Mapping

import numpy as np

from topotext.engine.records.scores import Scores
from topotext.engine.scoring.basis import HOW_TO_SCORE, is_random
from topotext.engine.wording import listing, quoted

_FAR_APART = 0.2
"""The share of the texts that would have to change their label for one mix to become the other."""


def unscored_labels(labels: tuple[str, ...], scores: Scores | None) -> tuple[str, ...]:
    scored = {label for label, each in scores.per_label.items() if each.support} if scores else set()
    return tuple(label for label in labels if label not in scored)


def scope_notices(
    labels: tuple[str, ...], scores: Scores | None, shares: Mapping[str, float] | None
) -> Iterator[tuple[str, str]]:
    """The kind and message of each notice. `shares` are those of a run with one label a text."""
    if scores is None:
        return
    if unscored := unscored_labels(labels, scores):
        them = "it" if len(unscored) == 1 else "them"
        cause = f"No scored row is {listing([quoted(label) for label in unscored], conjunction='or')}"
        yield "unscored", f"{cause}, so the scores say nothing of {them}. Label a few texts of each to score {them}."
    elif shares and not is_random(scores.rests_on):
        scored, estimated = np.array([(scores.per_label[label].support, shares[label]) for label in labels]).T
        scored /= scored.sum()
        if np.abs(scored - estimated).sum() / 2 > _FAR_APART:
            at = int(np.abs(scored - estimated).argmax())
            seems = "rarer" if estimated[at] < scored[at] else "commoner"
            cause = f"{quoted(labels[at])} is {scored[at]:.0%} of the scored rows, and seems far {seems}"
            yield "mix", f"{cause} among the unlabelled texts, so the scores may not hold for those. {HOW_TO_SCORE}"
