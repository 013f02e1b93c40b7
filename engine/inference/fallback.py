"""A run with a fallback: the run answers what it is sure of, and another run or a language model gets the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.inference.fallback_run import FallbackRun
from topotext.engine.inference.fallback_thresholds import confidence_for_pair, confidence_to_keep, share_passed
from topotext.engine.inference.predictor import Predictor
from topotext.engine.records.predictions import Prediction
from topotext.engine.records.routing import FallbackThresholds
from topotext.engine.runs import weights
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import find_run
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.precision import NEVER
from topotext.engine.scoring.router import Router, parent_threshold
from topotext.engine.teacher.address import Address, is_address

if TYPE_CHECKING:
    from topotext.engine.teacher.client import Teacher


class FallbackModel(Protocol):
    name: str
    policy: Policy
    """That which its probabilities and familiarity are on the scale of."""

    def load(self, predictor: Predictor) -> str:
        """Read now what the first text would. Gives what tells it from any other model."""

    def ask(self, predictor: Predictor, own: Sequence[Prediction]) -> tuple[np.ndarray, np.ndarray, list[bool]]:
        """For texts that `predictor` has answered: calibrated probabilities, which are NaN where it has no answer,
        familiarity, and whether it read only the start."""

    def notices(self) -> list[str]:
        """What to tell the user after the last text."""


@dataclass(frozen=True)
class FallbackChoice:
    """What the user asked for. It is made afresh for each command or call, and never stored."""

    reference: str | None = None
    """A run's name or folder, or a language model's URL. None is the fallback that the run holds, if it has one."""
    share: float | None = None
    device: str = "auto"
    min_confidence: float | None = None
    min_familiarity: float | None = None
    warn: Callable[[str], object] = lambda message: None
    teacher_model: str = ""
    seconds: float = 30
    """For each request to a language model."""
    retries: int = 2

    def open(
        self, run: Run, keep: Callable[[Run], Run] = lambda run: run, own: "Fallback | None" = None
    ) -> "Fallback | None":
        """Checked, with its thresholds chosen, and not loaded.

        `keep` may put a copy in the place of a named run. `own` stands for the one that the run holds.
        """
        if self.share is not None and not 0 <= self.share <= 1:
            raise InputError("Invalid share", f"The fallback's share cannot be {self.share}.", "Give 0 to 1.")
        stored: FallbackThresholds | None = None
        if self.reference and is_address(self.reference):
            model = self._teacher(run, self.reference)
        elif self.teacher_model:
            raise InputError("No address", "A model was named, and no server.", "Give its URL as the fallback.")
        elif self.reference:
            model = FallbackRun(run, keep(find_run(self.reference, needs_weights=True)), self.device, self.warn)
        elif held := own.held if own else run.fallback():
            model = own.model if own else FallbackRun(run, held[0], self.device, self.warn)
            stored = held[1] if self.share is None else None
        elif self.share is None:
            return None
        else:
            raise InputError("No fallback", "A share was given, and nothing to pass it on to.", "Name a fallback.")
        policy = weights.read_policy(run).with_thresholds(self.min_confidence, self.min_familiarity)
        kept = stored.kept if stored else confidence_to_keep(run, policy, self.share, self.warn)
        answered = stored.answered if stored else None
        if isinstance(model, FallbackRun) and run.has_rows:  # With its texts, an export's target can have changed.
            answered = confidence_for_pair(run, policy, kept, model.run)
        min_confidence = run.settings().min_confidence if self.min_confidence is None else self.min_confidence
        return Fallback(run, model, FallbackThresholds(kept, answered), min_confidence, self.min_familiarity)

    def _teacher(self, run: Run, url: str) -> FallbackModel:
        from topotext.engine.inference.fallback_teacher import FallbackTeacher
        from topotext.engine.teacher.client import Teacher

        if not self.teacher_model.strip():
            advice = "Give --teacher-model, or in Python teacher_model, with the name that its server uses."
            raise InputError("Which model?", "The fallback is an address, and no model was named.", advice)
        teacher = Teacher(Address.parse(url), self.teacher_model, self.seconds, self.retries)
        return FallbackTeacher(run, teacher, self.warn)

    def load(self, run: Run, fallback: "Fallback | None" = None) -> Predictor:
        """The run, with its fallback if there is one. `fallback` is what `open` has given already."""
        fallback = fallback or self.open(run)
        predictor = Predictor.load(run, self.device, self.min_confidence, self.min_familiarity)
        return Pair.of(predictor, fallback) if fallback else predictor


@dataclass(frozen=True)
class Fallback:
    run: Run
    """The one that passes texts on."""
    model: FallbackModel
    thresholds: FallbackThresholds
    min_confidence: float | None
    min_familiarity: float | None
    """Those that the user set, which hold for both models."""

    @property
    def held(self) -> tuple[Run, FallbackThresholds] | None:
        """What a copy or an export can hold of it, which is nothing of a language model."""
        return (self.model.run, self.thresholds) if isinstance(self.model, FallbackRun) else None

    @property
    def teacher(self) -> "Teacher | None":
        return getattr(self.model, "teacher", None)

    def expected_share(self) -> float | None:
        """Of texts like the run's held-out ones, how many go on."""
        policy = weights.read_policy(self.run).with_thresholds(self.min_confidence, self.min_familiarity)
        return share_passed(self.run, policy, self.thresholds.kept)

    def policy(self, own: Policy) -> Policy:
        """For the fallback's answers: the run's rules and target, and otherwise the fallback's own thresholds."""
        policy = replace(self.model.policy, rules=own.rules).with_thresholds(self.min_confidence, self.min_familiarity)
        if not own.target:
            return policy
        target, answered = own.target.target, self.thresholds.answered
        policy = policy.with_thresholds(target if answered is None else answered, None)
        return replace(policy, min_parent_confidence=max(target, policy.min_confidence))


@dataclass(frozen=True)
class Pair(Predictor):
    """Its answers are the pair's. `outputs` and `probabilities`, and so explanations, are the run's own."""

    fallback: Fallback

    @classmethod
    def of(cls, own: Predictor, fallback: Fallback) -> Self:
        return cls(own.model, own.task, own.policy, own.index, own.preparation, own.pooling, fallback)

    def best_guesses(self, texts: Sequence[str]) -> list[tuple[str, ...]]:
        return [each.guess for each in self.classify(texts)]

    def classify(self, texts: Sequence[str]) -> list[Prediction]:
        return self.completed(self.own_answers(texts))

    def own_answers(self, texts: Sequence[str]) -> list[Prediction]:
        return super().classify(texts)

    def completed(self, own: Sequence[Prediction]) -> list[Prediction]:
        """The run's answers, with the fallback's in the place of those that go on."""
        passed = {at: each for at, each in enumerate(own) if self.passes_on(each)}
        passed = dict(zip(passed, self.ask_fallback([*passed.values()]), strict=True))
        return [passed.get(at, each) for at, each in enumerate(own)]

    def passes_on(self, own: Prediction) -> bool:
        """What it would abstain on, and what is under the threshold. With one label a text, a rule has decided."""
        kept = self.fallback.thresholds.kept
        if own.rule and self.task.multi_label:
            confidence = self.policy.confidence(np.array([[*own.probabilities.values()]]))[0]
            return bool(confidence < max(kept, self.policy.min_confidence))
        return not own.rule and own.reason != "blank" and (own.abstained or own.confidence < kept)

    def ask_fallback(self, own: Sequence[Prediction]) -> list[Prediction]:
        if not own:
            return []
        probabilities, familiarity, truncated = self.fallback.model.ask(self, own)
        router, unanswered = Router(self.fallback.policy(self.policy), self.task.labels), np.isnan(probabilities).any(1)
        theirs = router.predictions([each.text for each in own], np.nan_to_num(probabilities), familiarity, truncated)
        return [
            self._abstained(mine) if failed else replace(answer, answered_by="fallback")
            for mine, answer, failed in zip(own, theirs, unanswered.tolist(), strict=True)
        ]

    def _abstained(self, own: Prediction) -> Prediction:
        """As if it were under the run's own threshold, so a parent label or a rule may still answer."""
        if own.abstained:
            return own
        policy = replace(self.policy.with_thresholds(NEVER, None), min_parent_confidence=parent_threshold(self.policy))
        probabilities = np.array([[*own.probabilities.values()]])
        return Router(policy, self.task.labels).predictions([own.text], probabilities, np.ones(1), [own.truncated])[0]


def storable(reference: str | None) -> str | None:
    """For a fallback that will be stored, and so must be a run."""
    if reference and is_address(reference):
        cause = "An address is never stored, so that no saved model can send texts by itself."
        advice = "Give it each time: to --fallback of predict, evaluate or serve, or to Classifier.classify."
        raise InputError("Unsuitable fallback", cause, advice)
    return reference
