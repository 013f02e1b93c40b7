"""Adding and withdrawing a run's rules, and what that changes among its texts."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.reading.cells import label_key, storable
from topotext.engine.records.datasets import Row
from topotext.engine.runs.folder import Run
from topotext.engine.runs.stored_policy import StoredPolicy
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.router import Route, Router
from topotext.engine.scoring.rules import Rule, RuleMatcher, folded
from topotext.engine.wording import listing, quoted

MOST_RULES = 1_000
LONGEST_PHRASE = 200


@dataclass(frozen=True)
class Changed:
    row: Row
    before: Route
    after: Route


@dataclass(frozen=True)
class RuleChange:
    rules: tuple[Rule, ...]
    """All of the run's, afterwards."""
    label: str
    texts: int
    """The run's. An export may have none."""
    matched: list[Row]
    """Those that have one of the phrases."""
    changed: list[Changed]
    """Those of them whose answer differs. A large run stores answers for only some of its texts."""

    @property
    def contradicted(self) -> list[Row]:
        """The matched texts that someone gave another label."""
        return [row for row in self.matched if row.labels is not None and self.label not in row.labels]


def change_rules(run: Run, label: str, phrases: list[str], remove: bool = False, dry_run: bool = False) -> RuleChange:
    """A phrase has one rule, so a new one replaces the old. To `remove` with no phrase withdraws all of the label's."""
    with run.held():
        stored = StoredPolicy(run)
        rules = stored.policy.rules
        known = [*(rule.label for rule in rules), *stored.manifest.labels]
        label = storable(label).strip()
        label = label if label in known else {label_key(each): each for each in known}.get(label_key(label), label)
        given = list({folded(each): Rule(label, " ".join(storable(each).split())) for each in phrases}.values())
        given = _stored_rules(rules, label, given) if remove else _checked(given, label, len(rules))
        replaced = {folded(rule.phrase) for rule in given}
        rules = (*(rule for rule in rules if folded(rule.phrase) not in replaced), *(() if remove else given))
        policy = replace(stored.policy, rules=rules)
        change = RuleChange(rules, label, len(stored.rows), *_effect(stored, policy, given))
        if not dry_run:
            stored.write(policy)
            run.write_settings(replace(run.settings(), rules=tuple((rule.label, rule.phrase) for rule in rules)))
    return change


def _checked(rules: list[Rule], label: str, already: int) -> list[Rule]:
    if not (label and rules and all(folded(rule.phrase) for rule in rules)):
        raise InputError("Empty rule", "A rule needs a label and a phrase.", 'Try `legal --phrase "ombudsman"`.')
    if any(len(rule.phrase) > LONGEST_PHRASE for rule in rules):
        raise InputError("Phrase too long", f"The limit is {LONGEST_PHRASE} characters.", "Give its key words.")
    if already + len(rules) > MOST_RULES:
        raise InputError("Too many rules", f"The limit is {MOST_RULES:,}.", "Label such texts and train on them.")
    return rules


def _stored_rules(rules: tuple[Rule, ...], label: str, given: list[Rule]) -> list[Rule]:
    own = {folded(rule.phrase): rule for rule in rules if rule.label == label}
    missing = [quoted(rule.phrase) for rule in given if folded(rule.phrase) not in own]
    if missing or not own:
        cause = f"{quoted(label)} has no rule" + (f" for {listing(missing, conjunction='or')}." if missing else ".")
        raise InputError("No such rule", cause, "`topotext runs rule RUN` lists them.")
    return given or list(own.values())


def _effect(stored: StoredPolicy, policy: Policy, given: list[Rule]) -> tuple[list[Row], list[Changed]]:
    matches = RuleMatcher(given)
    matched = {index: row for index, row in enumerate(stored.rows) if matches(row.text)}
    answers = stored.answers.where(np.isin(stored.answers.rows, list(matched)))
    rows = [matched[index] for index in answers.rows.tolist()]
    before, after = (
        Router(each, stored.manifest.labels)([row.text for row in rows], answers.probabilities, answers.familiarity)
        for each in (stored.policy, policy)
    )
    pairs = map(Changed, rows, before, after)
    changed = [
        each for each in pairs if (each.before.labels, each.before.reason) != (each.after.labels, each.after.reason)
    ]
    return list(matched.values()), changed
