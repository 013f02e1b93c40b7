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
from topotext.engine.inference.predictor import Predictor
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


class LoadedModel:
    """Short requests, long ones and explanations each have a queue and a thread, so none waits for a slower kind.

    Results are encoded on those threads too, so that a large response does not hold up the event loop.
    """

    def __init__(self, run: Run, predictor: Predictor, limits: Limits, metrics: Metrics) -> None:
        self._explainer, self._limits, self._metrics = Explainer(predictor, run), limits, metrics
        # This reads all that is loaded late, such as the encoder, so that the folder may change afterwards.
        first = self._explainer.explain(Question("the first pass loads the encoder")).prediction
        if not (first and all(map(math.isfinite, first.probabilities.values()))):
            raise run.damaged(WEIGHTS, "its answers are not numbers")
        described = msgspec.structs.asdict(describe_model(run, predictor.policy))
        self.description = ServedModel(
            **described,
            id=f"{described['name']}@{weights_hash(run)}",
            text_columns=run.settings().text_column or ("text",),
            precision_target=predictor.policy.target,
            rules=[rule._asdict() for rule in predictor.policy.rules],
        )
        self.has_texts = run.has_rows
        queue = partial(Batcher, self._predict_batch, _BATCH_SIZE, limits.predict_queue, lambda each: len(each.text))
        self._short, self._long = queue(), queue()
        self._explaining = Batcher(self._explain_batch, 1, limits.explain_queue)

    @property
    def predictions_pending(self) -> int:
        return self._short.pending + self._long.pending

    @property
    def explanations_pending(self) -> int:
        return self._explaining.pending

    async def predict(self, inputs: list[Input]) -> list[Raw]:
        lengths = [len(each.text) for each in inputs]
        is_short = sum(lengths) <= _SHORT_REQUEST and max(lengths, default=0) <= _SHORT_TEXT
        return await (self._short if is_short else self._long).submit(inputs)

    async def explain(self, inputs: list[Input], label: str | None) -> list[Raw]:
        client_gone = Event()
        try:
            return await self._explaining.submit([_Asked(each, label, client_gone) for each in inputs])
        finally:
            client_gone.set()

    def _predict_batch(self, inputs: list[Input]) -> list[Raw]:
        predictions = self._explainer.predictor.classify([each.text for each in inputs])
        self._metrics.count_batch(predictions)
        return [self._encoded(answer.as_json(), each) for answer, each in zip(predictions, inputs, strict=True)]

    def _explain_batch(self, batch: list[_Asked]) -> list[Raw]:
        [asked] = batch
        question = Question(asked.input.text, asked.label)
        explanation = self._explainer.explain(question, effects=False)
        self._explainer.add_effects(question, explanation, asked.client_gone.is_set, self._limits.explain_characters)
        add_geometry(explanation, AblatedComplex(explanation.text, self._explainer.rule))
        return [self._encoded(explanation.as_json(), asked.input)]

    def _encoded(self, answer: dict[str, Any], asked: Input) -> Raw:
        return Raw(msgspec.json.encode(answer | {"model": self.description.id, "id": asked.id}))
