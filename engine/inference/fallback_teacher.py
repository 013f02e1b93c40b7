"""A language model as the fallback. Its answer is evidence, which is combined with the run's own probabilities."""

import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import numpy as np

from topotext.engine.errors import InputError
from topotext.engine.inference.nearest import NearestTexts
from topotext.engine.inference.predictor import Predictor
from topotext.engine.records.predictions import Prediction
from topotext.engine.records.teacher import Question
from topotext.engine.runs import weights
from topotext.engine.runs.folder import Run
from topotext.engine.scoring.teacher import combine
from topotext.engine.teacher.asking import EXAMPLES
from topotext.engine.teacher.client import Teacher, TeacherError
from topotext.engine.wording import counted

_PARALLEL = 4
_FAILURES_WHEN_DOWN, _PAUSE_SECONDS = 3, 30


class FallbackTeacher:
    """Once it seems to be down it is left alone for a while, so that each text need not wait for a time-out."""

    def __init__(self, run: Run, teacher: Teacher, warn: Callable[[str], object]) -> None:
        weakref.finalize(self, teacher.close)
        self.teacher, self.name, self.policy = teacher, teacher.model, weights.read_policy(run)
        self._run, self._warn = run, warn
        self._nearest: NearestTexts | None = None
        self._lock, self._failures, self._paused_until = Lock(), 0, 0.0
        self._unanswered, self._problem = 0, ""
        known, name = (metrics := run.metrics()) and metrics.teacher, run.manifest().name
        self._reliability = known if known and (self.name in known.models or not known.models) else None
        if not self._reliability:
            warn(
                f"{name} has not measured how often {self.name} is right, and takes it to be 4 times in 5. "
                "`topotext labels ask`, and then a new training, would measure it."
            )
        elif not self._reliability.weight:
            cause = f"In training {name}, the answers of {self.name} were no better than chance."
            raise InputError("Unsuitable fallback", cause, "Choose another model. Nothing was sent.")

    def load(self, predictor: Predictor) -> str:
        self._nearest = self._nearest or NearestTexts(self._run, predictor.index, predictor.preparation)
        return self.name

    def ask(self, predictor: Predictor, own: Sequence[Prediction]) -> tuple[np.ndarray, np.ndarray, list[bool]]:
        """It may have to choose a label for any text, so its answer does not make an unfamiliar one familiar."""
        self.load(predictor)
        task, texts = predictor.task, {each.text: each for each in own}
        vectors = (vector for _, output in predictor.outputs([*texts]) for vector in output.vectors)
        questions = [self._question(predictor, *each) for each in zip(texts.values(), vectors, strict=True)]
        with ThreadPoolExecutor(_PARALLEL) as threads:
            said = dict(zip(texts, threads.map(self._labels, questions), strict=True))
        answered = np.array([said[each.text] is not None for each in own])
        answers = np.array([[label in (said[each.text] or ()) for label in task.labels] for each in own], np.float32)
        mine = np.array([[*each.probabilities.values()] for each in own])[answered]
        probabilities = np.full(answers.shape, np.nan)
        probabilities[answered] = combine(mine, answers[answered], self._reliability, task.labels, task.multi_label)
        self._unanswered += int((~answered).sum())
        familiarity = np.array([-np.inf if each.reason == "unfamiliar" else np.inf for each in own])
        return probabilities, familiarity, [each.truncated for each in own]

    def _question(self, predictor: Predictor, own: Prediction, vector: np.ndarray) -> Question:
        assert self._nearest
        task, likeliest = predictor.task, sorted(own.probabilities, key=lambda label: -own.probabilities[label])
        return Question(
            predictor.preparation.main_text(own.text),
            {label: task.descriptions.get(label, "") for label in likeliest},
            self._nearest.examples(vector, EXAMPLES),
            task.multi_label,
        )

    def _labels(self, question: Question) -> tuple[str, ...] | None:
        if time.monotonic() < self._paused_until:
            return None
        try:
            reply = self.teacher.ask(question)
        except TeacherError as error:
            with self._lock:
                self._failures, self._problem = self._failures + 1, error.cause
                if (error.is_final or self._failures >= _FAILURES_WHEN_DOWN) and time.monotonic() >= self._paused_until:
                    self._paused_until = time.monotonic() + _PAUSE_SECONDS
                    # Not the cause: a server's error may quote a text, and this goes to `serve`'s log.
                    self._warn(
                        f"{self.teacher.address} fails, and is not asked for {_PAUSE_SECONDS} seconds. {error.advice}"
                    )
            return None
        self._failures, self._problem = 0, f"{reply.problem}." if reply.problem else self._problem
        return reply.labels

    def notices(self) -> list[str]:
        lacking = f"{self.name} gave no label for {counted(self._unanswered, 'text')}, so the run's own guess stands"
        return [f"{lacking}, as abstained. The last cause: {self._problem}"] * bool(self._unanswered)
