"""Bringing a run's stored policy, and the scores that depend on it, in line with its settings.

The settings say what was asked for. The policy, which is stored with the weights, has what that comes to.
"""

import numpy as np
from msgspec.structs import replace

from topotext.engine.records.datasets import Row, SplitName
from topotext.engine.records.scores import Metrics, ScoredBy, Scores
from topotext.engine.runs import weights
from topotext.engine.runs.folder import METRICS, Run
from topotext.engine.runs.share_answered import share_answered
from topotext.engine.runs.weights import Answers
from topotext.engine.scoring.basis import count_origins, is_random, scoring_rows
from topotext.engine.scoring.calibration import default_min_confidence
from topotext.engine.scoring.metrics import score
from topotext.engine.scoring.parents import parent_of
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.precision import choose_thresholds
from topotext.engine.scoring.router import Router
from topotext.engine.scoring.rules import Rule
from topotext.engine.scoring.target_wording import doubts, target_in_words
from topotext.engine.settings import Settings

SCORED_SPLITS: dict[ScoredBy, SplitName] = {
    "test split": "test",
    "out of fold": "train",
    "validation split": "validation",
}
_FOLLOW_THE_POLICY = (
    "accuracy",
    "interval",
    "effective_rows",
    "macro_f1",
    "micro_f1",
    "coverage",
    "per_label",
    "confusion",
    "routing",
)
_FEWEST_UNLABELLED = 100


class StoredPolicy:
    def __init__(self, run: Run) -> None:
        self.run, self.manifest, self.metrics = run, run.manifest(), run.metrics()
        self.policy = weights.read_policy(run)
        self.rows, self.answers = run.rows(), weights.read_answers(run) or self._no_answers()

    @property
    def chosen_on(self) -> ScoredBy:
        """Thresholds never come from the test rows, which would then flatter them."""
        return "out of fold" if self.manifest.out_of_fold else "validation split"

    def held_out(self, *splits: SplitName) -> tuple[list[Row], Answers]:
        in_split = np.array([self.rows[at].split in splits for at in self.answers.rows], bool)
        answers = self.answers.where(in_split & self.answers.held_out)
        return [self.rows[at] for at in answers.rows], answers

    def held_out_of(self, others: list[Row]) -> tuple[np.ndarray, Answers]:
        """Which of another run's rows this one has held out too, but not for its test, and its answers for those."""
        rows, answers = self.held_out("train", "validation")
        places = {row.text: at for at, row in enumerate(rows)}
        shared = np.flatnonzero([row.text in places for row in others])
        return shared, answers.where(np.array([places[others[at].text] for at in shared], np.int64))

    def scored(self, scored_by: ScoredBy) -> tuple[list[Row], Answers]:
        """The held-out rows that scores and thresholds rest on."""
        rows, answers = self.held_out(SCORED_SPLITS[scored_by])
        chosen = scoring_rows(rows)
        return [rows[at] for at in chosen], answers.where(np.array(chosen, np.int64))

    def following(self, settings: Settings) -> Policy:
        """The policy that these settings ask for. Nothing is written."""
        policy = self.policy.with_thresholds(settings.min_confidence, settings.min_familiarity)
        policy = replace(policy, rules=tuple(Rule(*each) for each in settings.rules or ()))
        if settings.precision is not None:
            return self.for_precision(policy, settings.precision)
        return policy.with_thresholds(self._default_confidence(), None) if policy.target else policy

    def _default_confidence(self) -> float:
        """As training chose it, before a target took its place."""
        if set(self.manifest.labels).difference(*(row.labels or () for row in self.rows if row.split == "train")):
            return 0.0
        return default_min_confidence(self.policy.confidence(self.scored(self.chosen_on)[1].probabilities))

    def evidence(self) -> tuple[list[Row], Answers, np.ndarray | None]:
        """The rows and answers that a precision target rests on, and the labels' shares to weight them to."""
        rows, answers = self.scored(self.chosen_on)
        # Near copies are one piece of evidence, and a random sample has the real mix of labels already.
        distinct = sorted({row.group or -at: at for at, row in enumerate(rows)}.values())
        rows, answers = [rows[at] for at in distinct], answers.where(np.array(distinct, np.int64))
        return rows, answers, None if is_random(count_origins(rows)) else self.shares()

    def for_precision(self, policy: Policy, target: float) -> Policy:
        rows, answers, shares = self.evidence()
        rests_on, labels, truths = count_origins(rows), self.manifest.labels, [set(row.labels or ()) for row in rows]
        policy = choose_thresholds(policy, labels, answers.probabilities, answers.familiarity, truths, target, shares)
        return replace(policy, target=policy.target and replace(policy.target, rests_on=rests_on))

    def shares(self) -> np.ndarray | None:
        """The labels' among the unlabelled texts, where there are enough of those."""
        if self.metrics and self.metrics.shares:
            return np.array([self.metrics.shares[label] for label in self.manifest.labels])
        unlabelled = self.answers.probabilities[[self.rows[at].split == "unlabelled" for at in self.answers.rows]]
        return unlabelled.mean(0, np.float64) if len(unlabelled) >= _FEWEST_UNLABELLED else None

    def rescored(self, scores: Scores, policy: Policy) -> Scores:
        """An export without its texts keeps the scores that it has."""
        rows, answers = self.scored(scores.scored_by)
        if not rows:
            return scores
        fresh = score(rows, answers.probabilities, answers.familiarity, policy, self.manifest.task(), scores.scored_by)
        return replace(scores, **{name: getattr(fresh, name) for name in _FOLLOW_THE_POLICY})

    def write(self, policy: Policy) -> None:
        """The caller holds the run."""
        weights.write_policy(self.run, policy)
        self.policy = policy
        if self.metrics:
            self.run.write(METRICS, self._recounted(self.metrics))

    def _recounted(self, old: Metrics) -> Metrics:
        new = replace(
            old,
            test=old.test and self.rescored(old.test, self.policy),
            validation=old.validation and self.rescored(old.validation, self.policy),
            min_confidence=min(self.policy.min_confidence, 1.0),
            min_familiarity=self.policy.min_familiarity,
        )
        if self.policy.target:  # Self-training makes the unlabelled texts more confident than new ones will be.
            return replace(new, answered=self.policy.target.coverage)
        router = Router(self.policy, self.manifest.labels)
        return replace(new, answered=share_answered(self.rows, self.answers, router, new)) if self.rows else new

    def _no_answers(self) -> Answers:
        nothing = np.zeros((0, len(self.manifest.labels)))
        return Answers(np.zeros(0, int), nothing, np.zeros(0, bool), np.zeros(0), nothing)


def routing_columns(run: Run, has_fallback: bool = False) -> dict[str, str]:
    """The further columns of a labelled file, each with its field of a prediction. Only those that the run can fill."""
    manifest, rules = run.manifest(), weights.read_policy(run).rules
    has_parents = not manifest.multi_label and any(map(parent_of, [*manifest.labels, *(rule.label for rule in rules)]))
    can_fill = {"predicted_parent": has_parents, "rule": rules, "answered_by": has_fallback or run.fallback()}
    return {column: column.removeprefix("predicted_") for column, can in can_fill.items() if can}


def follow_settings(run: Run) -> list[str]:
    """At the end of a training, put the precision target and the rules in force. Gives what to tell the user."""
    settings = run.settings()
    if not run.has_weights or not (settings.precision or settings.rules):
        return []
    stored = StoredPolicy(run)
    stored.write(stored.following(settings))
    target = stored.policy.target
    if target and target.precision is None:
        return [
            *doubts(target),
            "So the model abstains on every text. `topotext runs threshold` lowers or removes the target.",
        ]
    return [target_in_words(target), *doubts(target, bool(settings.teacher_folder))] if target else []
