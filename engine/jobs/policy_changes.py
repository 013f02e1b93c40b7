"""Changing a finished run's rules and thresholds. Its data keeps the rules and the target for later trainings."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.files import write_atomically
from topotext.engine.jobs.model_card import model_card
from topotext.engine.records.datasets import Row
from topotext.engine.runs.folder import ANSWERS, MODEL_CARD, Run
from topotext.engine.runs.kept_policy import KeptPolicy, keep_rules, keep_target
from topotext.engine.runs.stored_policy import StoredPolicy
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.router import Route, Router
from topotext.engine.scoring.rules import Rule, RuleMatcher, folded
from topotext.engine.scoring.target_wording import doubts
from topotext.engine.settings import Settings
from topotext.engine.tables.cells import label_key, storable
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
        kept, labels = KeptPolicy.of(run), stored.manifest.labels
        kept_rules = kept.rules(labels)  # Its data may have rules that came after this run.
        every = (*rules, *kept_rules)
        known, label = [*labels, *(rule.label for rule in every)], storable(label).strip()
        label = kept.name_among(labels, label) if label and label not in known else label
        label = label if label in known else {label_key(each): each for each in known}.get(label_key(label), label)
        given = list({folded(each): Rule(label, " ".join(storable(each).split())) for each in phrases}.values())
        given = _stored_rules(every, label, given) if remove else _checked(given, label, len(rules))
        phrases_given = {folded(rule.phrase) for rule in given}
        # To withdraw a rule leaves one with the same phrase and another label, in the run or in its data.
        spared = {rule for rule in every if remove and rule.label != label}
        rules = tuple(rule for rule in rules if rule in spared or folded(rule.phrase) not in phrases_given)
        rules += () if remove else tuple(given)
        still_kept = {folded(rule.phrase) for rule in spared.intersection(kept_rules)}
        policy = replace(stored.policy, rules=rules)
        change = RuleChange(rules, label, len(stored.rows), *_effect(stored, policy, given))
        if not dry_run:
            keep_rules(run, [rule for rule in given if folded(rule.phrase) not in still_kept], withdrawn=remove)
            _write(stored, replace(run.settings(), rules=rules), policy)
    return change


def adopt(
    run: Run, precision: float | None = None, min_confidence: float | None = None, min_familiarity: float | None = None
) -> None:
    """From now on the run uses those that are given. A confidence and a precision target replace each other."""
    with run.held():
        stored, settings, policy = _proposed(run, precision, min_confidence, min_familiarity)
        if precision is not None or (min_confidence is not None and KeptPolicy.of(run).precision):
            keep_target(run, precision)
        _write(stored, settings, policy)


def withdraw_target(run: Run) -> None:
    """The run goes back to its default threshold on confidence."""
    with run.held():
        settings = run.settings()
        if not (settings.precision or KeptPolicy.of(run).precision):
            raise InputError("No target", f"{run.manifest().name} has no precision target.", "Nothing was changed.")
        if settings.precision:
            stored, settings = _with_answers(run), replace(settings, precision=None)
            keep_target(run, None)
            _write(stored, settings, stored.following(settings))
        else:
            keep_target(run, None)


def preview_precision(run: Run, precision: float) -> Policy:
    return _proposed(run, precision, None, None)[2]


def _proposed(
    run: Run, precision: float | None, min_confidence: float | None, min_familiarity: float | None
) -> tuple[StoredPolicy, Settings, Policy]:
    if precision is not None and not 0 < precision < 1:
        raise InputError("Invalid precision", f"It cannot be {precision:g}.", "Give a fraction under 1, such as 0.95.")
    if precision is not None and min_confidence is not None:
        raise InputError("Two thresholds", "A precision target chooses the confidence itself.", "Give only one.")
    stored, settings = _with_answers(run), run.settings()
    if precision is not None or min_confidence is not None:
        settings = replace(settings, precision=precision, min_confidence=min_confidence)
    if min_familiarity is not None:
        settings = replace(settings, min_familiarity=min_familiarity)
    policy = stored.following(settings)
    if policy.target and policy.target.precision is None:
        raise InputError("Precision out of reach", " ".join(doubts(policy.target)), "The run is unchanged.")
    return stored, settings, policy


def _with_answers(run: Run) -> StoredPolicy:
    name = run.manifest().name
    if not run.has_rows:
        raise InputError("No texts to choose by", f"{name} was saved without its texts.", "Change the original.")
    if not (run.metrics() and run.file(ANSWERS).exists()):
        raise run.not_ready("No thresholds")
    return StoredPolicy(run)


def _write(stored: StoredPolicy, settings: Settings, policy: Policy) -> None:
    stored.write(policy)
    stored.run.write_settings(settings)
    if (card := stored.run.file(MODEL_CARD)).exists():
        write_atomically(card, model_card(stored.run).encode())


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
