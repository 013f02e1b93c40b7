"""What a retrain changed, told apart from what the label edits changed."""

from collections.abc import Callable, Collection, Iterable
from functools import cache

from topotext.engine.records.review import NewLabel, PairedAccuracy, RunComparison
from topotext.engine.review.summary import Summary
from topotext.engine.scoring.basis import count_origins
from topotext.engine.scoring.significance import mcnemar

_Renamer = Callable[[Iterable[str]], set[str]]


def compare_runs(before: Summary, after: Summary) -> RunComparison:
    """The earlier run's predictions are scored against the later labels, and under their later names.

    So neither a fixed label nor a merge counts as a better model. It could not predict a new label at all, so those
    are reported apart.
    """
    renamed_tuple = cache(before.renamed)

    def renamed(labels: Iterable[str]) -> set[str]:
        return set(renamed_tuple(tuple(sorted(labels))) or ())

    known = renamed(before.manifest.labels)
    new = [label for label in after.manifest.labels if label not in known]
    return RunComparison(
        paired=_paired_accuracy(before, after, renamed, new),
        merged=len(known) < len(before.manifest.labels),
        new_labels=_new_labels(after, new),
    )


def _paired_accuracy(before: Summary, after: Summary, renamed: _Renamer, new: Collection[str]) -> PairedAccuracy | None:
    if not (before.scored and after.scored):
        return None
    earlier = {row.text: guess for row, guess in zip(before.scored.rows, before.scored.guesses, strict=True)}
    pairs = zip(after.scored.rows, after.scored.guesses, strict=True)
    shared = [(row, guess) for row, guess in pairs if row.text in earlier and set(row.labels or ()).isdisjoint(new)]
    outcomes = [
        (renamed(earlier[row.text]) == set(row.labels or ()), guess == set(row.labels or ()), not guess.isdisjoint(new))
        for row, guess in shared
    ]
    if not outcomes:
        return None
    fixed = sum(now and not was for was, now, _ in outcomes)
    broken = sum(was and not now for was, now, _ in outcomes)
    return PairedAccuracy(
        scored_by=after.scored.scored_by,
        rests_on=count_origins([row for row, _ in shared]),
        rows=len(outcomes),
        before=sum(was for was, _, _ in outcomes) / len(outcomes),
        after=sum(now for _, now, _ in outcomes) / len(outcomes),
        fixed=fixed,
        broken=broken,
        broken_by_new_labels=sum(was and given_new for was, _, given_new in outcomes),
        verdict=mcnemar(fixed, broken)[0],
    )


def _new_labels(after: Summary, new: list[str]) -> list[NewLabel]:
    held_out = list(zip(after.scored.rows, after.scored.guesses, strict=True)) if after.scored else []
    unlabelled = after.predictions.guesses(after.predictions.on("unlabelled")) if after.predictions else []
    return [
        NewLabel(
            label=label,
            held_out=sum(label in (row.labels or ()) for row, _ in held_out),
            found=sum(label in (row.labels or ()) and label in guess for row, guess in held_out),
            unlabelled=len(unlabelled),
            predicted=sum(label in guess for guess in unlabelled),
        )
        for label in new
    ]
