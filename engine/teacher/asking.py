"""Putting a plan's questions to a teacher, and saving each answer as it comes."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from topotext.engine.errors import TopotextError, as_topotext_error
from topotext.engine.projects.answers import add_to_step, answer_for
from topotext.engine.projects.edit_log import Answer, Answered, Change
from topotext.engine.projects.edits import LabelEdits, Labels
from topotext.engine.records.datasets import Row
from topotext.engine.records.teacher import Question, Reply
from topotext.engine.teacher.client import CUT, Teacher, TeacherError

COUNT, EXAMPLES = 500, 8
_FAILURES_IN_A_ROW, _NON_ANSWERS_IN_A_ROW = 3, 20
_LAST_ANSWER_SECONDS = 3


class Wanted(Struct, frozen=True):
    settings: dict[str, Any]
    model: str
    protocol: str
    count: int = COUNT
    """Saved answers included."""
    examples: int = EXAMPLES
    again: bool = False
    """Whether to ask anew where the saved answer is no label, or was given among other labels or descriptions."""


class Planned(Struct, frozen=True):
    row: Row
    """With the labels that a person gave it by reading it, if any."""
    text: str
    """What the model reads of it."""
    labels: list[int]
    """The likeliest first."""
    examples: list[int]


class Asked(Struct):
    asked: int = 0
    """The texts that were sent this time."""
    cached: int = 0
    failed: int = 0
    """Those of `asked` that got no label."""
    agreed: int = 0
    compared: int = 0
    """The texts that have both a person's label and this model's, saved ones included."""
    tokens_in: int = 0
    tokens_out: int = 0
    problems: dict[str, int] = {}

    @property
    def agreement(self) -> float | None:
        return self.agreed / self.compared if self.compared else None

    def compare(self, person: Labels, model: Labels) -> None:
        if person is not None and model is not None:
            self.compared += 1
            self.agreed += person == model

    def count(self, reply: Reply) -> None:
        self.asked += 1
        self.tokens_in += reply.tokens_in
        self.tokens_out += reply.tokens_out
        if reply.problem:
            self.failed += 1
            self.problems = dict(Counter(self.problems) + Counter([reply.problem]))


class Plan(Struct, kw_only=True):
    source: str
    labels: dict[str, str]
    question: int
    """Their hash."""
    multi_label: bool
    new_names: dict[str, str]
    saved: Asked
    outdated: int
    """The saved answers that `again` would ask anew."""
    undone: list[Answer]
    """Paid for and then undone. They count again, and are not asked for."""
    texts: list[Planned] = []
    examples: dict[int, tuple[str, tuple[str, ...]]] = {}
    """By their `example_key`."""


class Asking:
    """One step to undo, which begins with its first answer."""

    def __init__(self, plan: Plan, teacher: Teacher) -> None:
        self._plan, self._teacher, self._edits = plan, teacher, LabelEdits(plan.source)
        self._waiting, self._names, self._lock = deque(plan.texts), list(plan.labels), threading.Lock()
        self._step: Change | None = None
        self._failures = self._non_answers = 0
        self.done = replace(plan.saved)
        self.error: TopotextError | None = None
        """Why it gave up before the end."""

    def run(self, on_progress: Callable[[Asked], object], at_once: int = 1) -> None:
        """Until the end, or until the teacher's `stop` is set. An answer that is on its way then gets a moment."""
        if self._plan.undone or (self._plan.new_names and not self._waiting):
            self._save(self._plan.undone)
        threads = [threading.Thread(target=self._work, daemon=True) for _ in range(at_once)]
        try:
            for thread in threads:
                thread.start()
            # Not `join`: before Python 3.13, Ctrl+C in it marks the thread as ended, and its answer would be lost.
            while any(map(threading.Thread.is_alive, threads)) and not self._teacher.stop.is_set():
                on_progress(self.done)
                self._teacher.stop.wait(0.1)
        finally:
            self._teacher.stop.set()
            deadline = time.monotonic() + _LAST_ANSWER_SECONDS
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(0, deadline - time.monotonic()))
            with self._lock:
                if self._step:
                    self._edits.append(Answered(self._step.key))

    def _work(self) -> None:
        try:
            while planned := self._next():
                self._ask(planned)
        except Exception as error:
            self.error = self.error or as_topotext_error(error)
            self._teacher.stop.set()

    def _next(self) -> Planned | None:
        """After a failure, from the far end: texts that always fail are at the front of every later plan."""
        with self._lock:
            if self._teacher.stop.is_set() or not self._waiting:
                return None
            return self._waiting.pop() if self._non_answers % 2 else self._waiting.popleft()

    def _ask(self, planned: Planned) -> None:
        plan, teacher, failure = self._plan, self._teacher, None
        labels = {self._names[at]: plan.labels[self._names[at]] for at in planned.labels}
        examples = [plan.examples[at] for at in planned.examples]
        try:
            reply = teacher.ask(Question(planned.text, labels, examples, plan.multi_label))
        except TeacherError as error:
            failure, reply = error, Reply(None, error.cause.removeprefix(f"{teacher.address}: ").rstrip("."))
        with self._lock:
            if not failure:
                answer = answer_for(planned.row, reply.labels, teacher.model)
                sure = reply.probabilities.get(reply.labels[0]) if reply.labels and not plan.multi_label else None
                answer = replace(answer, protocol=teacher.address.protocol, question=plan.question, confidence=sure)
                self._save([replace(answer, examples=tuple(planned.examples))])
            self.done.count(reply)
            self.done.compare(planned.row.labels, reply.labels)
            if not teacher.stop.is_set():
                self._check(reply, failure)

    def _check(self, reply: Reply, failure: TeacherError | None) -> None:
        """Give up where going on would only cost time or money."""
        is_failure = failure and not failure.is_refusal
        self._failures = self._failures + 1 if is_failure or reply.problem == CUT else 0
        self._non_answers = self._non_answers + 1 if reply.problem else 0
        is_hopeless = self._failures >= _FAILURES_IN_A_ROW or self._non_answers >= _NON_ANSWERS_IN_A_ROW
        is_useless = not (self._waiting or self._step)
        if failure and (failure.is_final or is_hopeless or is_useless):
            raise failure
        if is_hopeless and reply.problem == CUT:
            cause = f"For {self._failures} texts in a row, {CUT}."
            advice = "Give the server a longer context, or send fewer labels or examples."
            raise TopotextError("The prompts are cut", cause, advice)
        if is_hopeless and self._waiting:
            cause = f"None of the last {self._non_answers} answers was a label. For the last, {reply.problem}."
            raise TopotextError("The teacher gives no labels", cause, "Try another model, or System One.")

    def _save(self, answers: list[Answer]) -> None:
        with self._edits.changing():
            step = self._step or self._edits.save(names=self._plan.new_names, teacher=self._teacher.model)
            add_to_step(self._edits, step, answers)
        self._step = step
