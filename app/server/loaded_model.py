"""One model with its queues. A request stays with the model that it began with, so a reload drops none."""

import math
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from topotext.app.drawing.shape_layout import add_geometry
from topotext.app.server.batcher import Batcher
from topotext.app.server.bodies import Input
from topotext.app.server.metrics import Metrics
from topotext.app.server.schemas import Limits, ServedModel
from topotext.engine.inference.explainer import Explainer
from topotext.engine.inference.fallback import Pair
from topotext.engine.inference.predictor import Predictor
from topotext.engine.records.predictions import Prediction
from topotext.engine.records.questions import Question
from topotext.engine.runs.description import describe_model
from topotext.engine.runs.folder import WEIGHTS, Run
from topotext.engine.runs.weights import weights_hash
from topotext.engine.topology.ablation import AblatedComplex

_BATCH_SIZE = 64
_SHORT_TEXT, _SHORT_REQUEST = 500, 2_000


class _Asked(NamedTuple):
    input: Input
    label: str | None
    client_gone: Event


class _Passed(NamedTuple):
    input: Input
    own: Prediction


class LoadedModel:
    """Short requests, long ones and explanations each have a queue and a thread, so none waits for a slower kind.
    So do the texts that go on to a fallback.

    Results are encoded on those threads too, so that a large response does not hold up the event loop.
    """

    def __init__(self, run: Run, predictor: Predictor, limits: Limits, metrics: Metrics) -> None:
        self._explainer, self._limits, self._metrics = Explainer(predictor, run), limits, metrics
        # This reads all that is loaded late, such as the encoder, so that the folder may change afterwards.
        first = self._explainer.explain(Question("the first pass loads the encoder")).prediction
        if not (first and all(map(math.isfinite, first.probabilities.values()))):
            raise run.damaged(WEIGHTS, "its answers are not numbers")
        self._pair = pair = predictor if isinstance(predictor, Pair) else None
        self.fallback = pair.fallback if pair else None
        described = msgspec.structs.asdict(describe_model(run, predictor.policy))
        self.description = ServedModel(
            **described,
            id=f"{described['name']}@{weights_hash(run)}" + (f"+{pair.fallback.model.load(pair)}" if pair else ""),
            fallback=pair.fallback.model.name if pair else None,
            text_columns=run.settings().text_column or ("text",),
            precision_target=predictor.policy.target,
            rules=[rule._asdict() for rule in predictor.policy.rules],
        )
        self.has_texts = run.has_rows
        queue = partial(Batcher, self._predict_batch, _BATCH_SIZE, limits.predict_queue, lambda each: len(each.text))
        self._short, self._long = queue(), queue()
        further = partial(Batcher, self._pass_on, _BATCH_SIZE, limits.predict_queue, lambda each: len(each.own.text))
        self._short_passed, self._long_passed = further(), further()
        self._explaining = Batcher(self._explain_batch, 1, limits.explain_queue)

    @property
    def predictions_pending(self) -> int:
        return sum(each.pending for each in (self._short, self._long, self._short_passed, self._long_passed))

    @property
    def explanations_pending(self) -> int:
        return self._explaining.pending

    async def predict(self, inputs: list[Input]) -> list[Raw]:
        lengths = [len(each.text) for each in inputs]
        is_short = sum(lengths) <= _SHORT_REQUEST and max(lengths, default=0) <= _SHORT_TEXT
        answers = await (self._short if is_short else self._long).submit(inputs)
        passed = [each for each in answers if isinstance(each, _Passed)]
        further = iter(await (self._short_passed if is_short else self._long_passed).submit(passed))
        return [next(further) if isinstance(each, _Passed) else each for each in answers]

    async def explain(self, inputs: list[Input], label: str | None) -> list[Raw]:
        client_gone = Event()
        try:
            return await self._explaining.submit([_Asked(each, label, client_gone) for each in inputs])
        finally:
            client_gone.set()

    def _predict_batch(self, inputs: list[Input]) -> list[Raw | _Passed]:
        pair, texts = self._pair, [each.text for each in inputs]
        predictions = pair.own_answers(texts) if pair else self._explainer.predictor.classify(texts)
        goes_on = [bool(pair and pair.passes_on(each)) for each in predictions]
        self._metrics.count_batch(len(inputs))
        self._metrics.count_answers([each for each, passed in zip(predictions, goes_on, strict=True) if not passed])
        return [
            _Passed(each, answer) if passed else self._encoded(answer.as_json(), each)
            for answer, each, passed in zip(predictions, inputs, goes_on, strict=True)
        ]

    def _pass_on(self, batch: list[_Passed]) -> list[Raw]:
        assert self._pair
        predictions = self._pair.ask_fallback([each.own for each in batch])
        self._metrics.count_answers(predictions)
        for answer in predictions:
            self._metrics.passed.labels(answer.answered_by).inc()
        return [self._encoded(answer.as_json(), each.input) for answer, each in zip(predictions, batch, strict=True)]

    def _explain_batch(self, batch: list[_Asked]) -> list[Raw]:
        [asked] = batch
        question = Question(asked.input.text, asked.label)
        explanation = self._explainer.explain(question, effects=False)
        self._explainer.add_effects(question, explanation, asked.client_gone.is_set, self._limits.explain_characters)
        add_geometry(explanation, AblatedComplex(explanation.text, self._explainer.rule))
        return [self._encoded(explanation.as_json(), asked.input)]

    def _encoded(self, answer: dict[str, Any], asked: Input) -> Raw:
        return Raw(msgspec.json.encode(answer | {"model": self.description.id, "id": asked.id}))
