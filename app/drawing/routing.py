"""A run's policy as the command line prints it: its thresholds, its rules, and its coverage."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from topotext.app.drawing.figures import percent
from topotext.app.drawing.tables import list_table
from topotext.app.drawing.text import plain
from topotext.app.drawing.ticket import preview
from topotext.engine.records.scores import Scores
from topotext.engine.wording import counted, quoted

if TYPE_CHECKING:
    from topotext.engine.jobs.policy_changes import RuleChange
    from topotext.engine.scoring.policy import Policy
    from topotext.engine.scoring.router import Route
    from topotext.engine.scoring.rules import Rule

_MOST_CHANGES = 10
_MOST_LABELS = 8
_NOTABLE = 0.05


def routing_facts(scores: Scores) -> list[tuple[str, str]]:
    coverage = f"{percent(scores.coverage)} of these rows"
    if not (routing := scores.routing):
        return [("coverage", coverage)]
    model, rule, parent = routing.by_model, routing.by_rule, routing.by_parent
    if answers := model.rows + rule.rows:
        coverage += f", at a precision of {percent((model.right + rule.right) / answers)}"
    if rule.rows:
        coverage += f"; {percent(rule.rows / scores.rows)} by a rule"
    if parent.rows:
        coverage += f"; another {percent(parent.rows / scores.rows)} get only a parent, at {percent(parent.precision)}"
    parents = [] if routing.parent_accuracy is None else [("parents", f"{percent(routing.parent_accuracy)} accuracy")]
    return [*parents, ("coverage", coverage)]


def threshold_table(policy: "Policy", own: dict[str, float]) -> Table:
    """The shared thresholds, and the labels whose own differ most."""
    table = Table("abstains below", Column("", justify="right"), box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_row("confidence", f"{policy.min_confidence:.2f}")
    distances = {label: abs(value - policy.min_confidence) for label, value in own.items()}
    notable = sorted((label for label in own if distances[label] >= _NOTABLE), key=lambda label: -distances[label])
    for label in sorted(notable[:_MOST_LABELS], key=lambda label: -own[label]):
        table.add_row(plain(f"  for {label}"), f"{own[label]:.2f}")
    if rest := notable[_MOST_LABELS:]:
        table.add_row(f"  and {counted(len(rest), 'more label')}: see --json", "")
    if policy.min_parent_confidence is not None:
        table.add_row("a parent's confidence", f"{policy.min_parent_confidence:.2f}")
    table.add_row("familiarity", f"{policy.min_familiarity:.2f}")
    return table


def rule_table(rules: Sequence["Rule"]) -> RenderableType:
    table = list_table(("rule", "gives"), ((phrase, label) for label, phrase in rules))
    return table if rules else Text("The run has no rules.")


def effect_in_words(change: "RuleChange", removed: bool) -> str:
    if not change.texts:
        return "This run has no texts to try that on, and its stored scores do not reflect it."
    words = f"It matches {len(change.matched):,} of the run's {counted(change.texts, 'text')}"
    words += f", and {'withdrawing it ' * removed}changes {counted(len(change.changed), 'answer')}."
    if not removed and change.contradicted:
        words += (
            f" Of those it matches, {len(change.contradicted):,} had been labelled other than {quoted(change.label)}."
        )
    return words


def rule_effect(change: "RuleChange", removed: bool) -> RenderableType:
    table = list_table(("text", "labelled", "before", "after"), ())
    for each in change.changed[:_MOST_CHANGES]:
        labels = "–" if each.row.labels is None else ", ".join(each.row.labels)
        table.add_row(
            plain(preview(each.row.text), width=120), plain(labels), _answer(each.before), _answer(each.after)
        )
    if len(change.changed) > _MOST_CHANGES:
        table.add_row(f"and {len(change.changed) - _MOST_CHANGES:,} more: see --json")
    return Group(plain(effect_in_words(change, removed)), *[table] * bool(change.changed))


def _answer(route: "Route") -> Text:
    return plain("abstains" if route.reason else ", ".join(route.labels))
