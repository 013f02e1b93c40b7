"""A run's precision target and rules, beside those that its data keeps for the next training."""

from topotext.engine.records.review import PolicyPart
from topotext.engine.runs.folder import Run
from topotext.engine.runs.kept_policy import KeptPolicy
from topotext.engine.runs.weights import read_policy
from topotext.engine.scoring.rules import folded


def policy_parts(run: Run) -> list[PolicyPart]:
    """Targets first. Where the run and its data disagree, each has a part of its own."""
    kept, settings, labels = KeptPolicy.of(run), run.settings(), run.manifest().labels
    target = read_policy(run).target if run.has_weights else None
    parts = [
        PolicyPart(
            precision=precision,
            in_run=precision == settings.precision,
            kept=precision == kept.precision,
            out_of_reach=bool(target and target.target == precision and target.precision is None),
            shown=target.shown if target and target.target == precision and target.precision is not None else None,
        )
        for precision in dict.fromkeys([settings.precision, kept.precision])
        if precision
    ]
    lacking = kept.lacking_in(run)[0]
    shared = {folded(rule.phrase) for rule in {*kept.rules(labels)}.difference(lacking)}
    parts += [
        PolicyPart(label=label, phrase=phrase, in_run=True, kept=folded(phrase) in shared)
        for label, phrase in settings.rules or ()
    ]
    return parts + [PolicyPart(label=label, phrase=phrase, in_run=False, kept=True) for label, phrase in lacking]
