"""Whether a comparison shows that a new run can take an old one's place."""

from collections.abc import Iterator

from msgspec.structs import replace

from topotext.engine.records.review import PairedRuns
from topotext.engine.runs.folder import Run
from topotext.engine.runs.kept_policy import KeptPolicy, work_of
from topotext.engine.runs.weights import read_policy
from topotext.engine.scoring.significance import (
    MARGIN,
    SIGNIFICANCE,
    fisher_tails,
    rows_to_rule_out_loss,
    rules_out_loss,
)
from topotext.engine.wording import counted, listing, quoted


def checked(paired: PairedRuns, old: Run, new: Run, source: str, unseen_changed: float | None) -> PairedRuns:
    """`unseen_changed` is the share of changed answers among the texts that neither run trained on."""
    failures, needed = [*_losses(paired, old, new, source)], 0
    learned_unknown_rows = not new.has_rows and any(map(new.was_trained_on, work_of([source])))
    ruled_out = not learned_unknown_rows and rules_out_loss(paired.fixed, paired.broken, paired.rows)
    if paired.verdict == "worse":
        failures.append("The new run is worse.")
    elif learned_unknown_rows:
        failures.append(
            "The new run trained on this data and was saved without its texts, so its answers here are no evidence. "
            "Compare the original run, or give other data."
        )
    elif not ruled_out and (doubt := _why_not_alike(paired, old, new)):
        differing = max(paired.changed or 0, 2 * MARGIN if unseen_changed is None else unseen_changed, MARGIN)
        needed = rows_to_rule_out_loss(paired.fixed, paired.broken, paired.rows, differing)
        failures.append(
            f"There are too few rows to rule out a loss of {100 * MARGIN:g} points, and {doubt}. "
            f"About {needed:,} more labels, on texts that neither trained on, would settle it."
        )
    return replace(paired, loss_ruled_out=ruled_out, labels_needed=needed, failures=failures)


def _why_not_alike(paired: PairedRuns, old: Run, new: Run) -> str | None:
    """Runs that seldom differ cannot be far apart, unless they agree only because both have learned the texts."""
    if paired.changed is None:
        return "the data has no texts"
    if paired.changed >= MARGIN:
        return f"the runs differ on {100 * paired.changed:.1f} % of all the texts"
    before, after = (metrics and metrics.scores for metrics in (old.metrics(), new.metrics()))
    if before and after and before.accuracy - after.accuracy >= MARGIN:
        right_before, right_after = (round(scores.accuracy * scores.rows) for scores in (before, after))
        if fisher_tails(right_after, after.rows, right_before, before.rows)[0] <= SIGNIFICANCE:
            fall = f"from {100 * before.accuracy:.1f} % to {100 * after.accuracy:.1f} %"
            return f"their own held-out accuracy fell {fall}"
    return None


def _losses(paired: PairedRuns, old: Run, new: Run, source: str) -> Iterator[str]:
    if paired.lost_labels:
        yield f"Labels lost: {listing([*map(quoted, paired.lost_labels)], 20)}."
    rules, precision = KeptPolicy.of(new, old, also=source).lacking_in(new)
    if rules:
        named = listing([f"{quoted(phrase)} gives {quoted(label)}" for label, phrase in rules])
        yield f"The new run lacks {counted(len(rules), 'rule')} that nobody withdrew: {named}."
    if precision:
        yield f"The new run lacks the precision target of {100 * precision:g} %, which nobody withdrew."
    if (target := read_policy(new).target) and target.precision is None:
        yield f"The new run cannot reach its precision target of {100 * target.target:g} %, so it always abstains."
