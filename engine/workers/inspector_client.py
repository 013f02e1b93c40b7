"""One run's newest answer, and the earlier one that it is compared with, for a text that keeps changing."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from topotext.engine.errors import TopotextError
from topotext.engine.mail.preparation import Preparation
from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import Explanation
from topotext.engine.records.predictions import Prediction
from topotext.engine.records.questions import Answer, Question, Ready
from topotext.engine.runs.folder import Run
from topotext.engine.runs.history import History
from topotext.engine.workers.client import Inspector


class InspectorClient:
    """It keeps the last answer on show until the next one comes, so that typing does not flicker."""

    def __init__(self, run: Run) -> None:
        manifest = run.manifest()
        self.run, self.name, self.labels = run, manifest.name, manifest.labels
        self.settings = run.settings()
        self.rule = self.settings.complex_rule
        self.preparation: Preparation | None = None
        """Known once the model is loaded."""
        self.ready = False
        self.ended = False
        self.error: TopotextError | None = None
        self._inspector = Inspector(run)
        self._weights = self.run.weights_stamp
        self.history = History(run)
        self._question: Question | None = None
        self._reference: Question | None = None
        self._answer: Answer | None = None
        self._sent: Question | None = None
        self._before: Answer | None = None
        self.last_complete: Explanation | None = None
        """The newest explanation that has its effects and matches."""

    @property
    def explanation(self) -> Explanation | None:
        """It may be of an earlier question."""
        return self._answer.explanation if self._answer else None

    @property
    def prediction(self) -> Prediction | None:
        return self.explanation.prediction if self.explanation else None

    @property
    def answered(self) -> bool:
        return self._answer is not None and self._answer.question == self._question

    @property
    def has_effects(self) -> bool:
        """Whether the explanation is of the current question, and has its effects."""
        return self.answered and self._answer is not None and self._answer.final

    @property
    def before(self) -> Prediction | None:
        """The answer to the question that the current one is compared with."""
        known = self._before and _model_input(self._before.question) == _model_input(self._reference)
        return self._before.explanation.prediction if self._before and known else None

    def ask(self, question: Question | None, reference: Question | None = None) -> None:
        if self._answer and _model_input(self._answer.question) == _model_input(reference):
            self._before = self._answer
        if question != self._question:
            self._sent = None
        self._question, self._reference = question, reference
        if question is None:
            self._answer = self.last_complete = None
        self._send_what_is_missing()

    def follow_weights(self) -> None:
        """A run that is still training replaces its weights, and then the same question has a new answer."""
        self.history.update()
        if (stamp := self.run.weights_stamp) != self._weights and self.has_effects:
            assert self._answer
            self._weights, self._before, self._sent = stamp, None, None
            self._answer = Answer(self._answer.question, self._answer.explanation, final=False)
            self._send_what_is_missing()

    async def changes(self) -> AsyncIterator[TopotextError | None]:
        """Run the worker, and yield whenever there is something new to show: None, or what went wrong."""
        async with aclosing(self._inspector.replies()) as replies:
            async for reply in replies:
                if isinstance(reply, TopotextError):
                    self.error, self._answer = reply, None
                    yield reply
                    continue
                self.ready, self.error = True, None
                if isinstance(reply, Ready):
                    self.preparation = Preparation.stored_in(reply.preparation)
                else:
                    self._take(reply)
                yield None
        self.ended = True

    def _take(self, answer: Answer) -> None:
        if _model_input(answer.question) == _model_input(self._reference):
            self._before = answer
        if answer.question == self._question or (self._question and not self.answered):
            self._answer = answer
            self.last_complete = answer.explanation if answer.final else self.last_complete
        self._send_what_is_missing()

    def _send_what_is_missing(self) -> None:
        """The worker keeps only the newest question, so the reference waits until the current one is done."""
        wanted = self._question if not self.has_effects else None if self.before else self._reference
        if wanted and wanted != self._sent:
            self._sent = wanted
            self._inspector.ask(wanted)


def _model_input(question: Question | None) -> tuple[str, tuple[Piece, ...]] | None:
    """What decides the prediction."""
    return (question.text, question.off) if question else None
