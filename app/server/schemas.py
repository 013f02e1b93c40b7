"""The bodies of requests and responses, and their limits."""

from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from topotext.engine.records.explanations import Explanation
from topotext.engine.records.predictions import Prediction, Reason
from topotext.engine.records.routing import PrecisionTarget
from topotext.engine.runs.description import ModelDescription


class Limits(NamedTuple):
    body_bytes: int = 5_000_000
    body_seconds: float = 30
    """How long a body may take to arrive."""
    held_bytes: int = 40_000_000
    """The bodies of all unanswered requests together."""
    predict_texts: int = 1_000
    predict_queue: int = 4_000
    explain_texts: int = 32
    explain_queue: int = 128
    explain_characters: int = 12_000
    """How much one explanation may read again, to measure its words' effects."""
    options: int = 20_000
    """Those of a request's choices, and its yes-or-no questions, together."""


class PredictRequest(Struct, forbid_unknown_fields=True):
    """Either of the two."""

    texts: list[str] | None = None
    records: list[dict[str, Any]] | None = None
    """Each has the run's text columns, and may have an `id` or the run's id column, which its answer repeats."""


class ExplainRequest(PredictRequest):
    label: str | None = None
    """The label to explain, if not the likeliest."""


class ServedPrediction(Prediction, frozen=True, kw_only=True):
    model: str
    """The `id` that /model gave for the model which answered."""
    id: Any
    """The record's own."""


class ServedExplanation(Explanation, kw_only=True):
    model: str
    id: Any


class ServedModel(ModelDescription, frozen=True, kw_only=True):
    id: str
    """The run's name and a hash of its weights and policy, as NAME@HASH. A fallback's follows, after a +."""
    fallback: str | None
    """The name of the model that gets the texts which this one is unsure of."""
    text_columns: tuple[str, ...]
    """The fields of a record that it reads."""
    precision_target: PrecisionTarget | None
    rules: list[dict[str, str]]
    """Each has a `label` and a `phrase`."""


class Predictions(Struct):
    predictions: list[ServedPrediction]


class Explanations(Struct):
    explanations: list[ServedExplanation]


class Noul(Struct, tag="noul"):
    """A yes-or-no question: whether the label that it is named after applies."""


class Choice(Struct, tag="choice"):
    criteria: Annotated[dict[str, Any], Meta(min_length=1)]
    """Its keys are labels."""


class DecisionRequest(Struct):
    """The protocol's other fields, such as `model` and a question's `instructions`, are not read."""

    state: str | dict[str, Any] | list[Any]
    questions: Annotated[dict[str, Noul | Choice], Meta(min_length=1)]
    assets: dict[str, Any] | None = None
    """Refused."""


class NoulAnswer(Struct, tag="noul"):
    noul: float


class ChoiceAnswer(Struct, tag="choice"):
    choice: str
    confidence: float
    probabilities: dict[str, float]


class Usage(Struct):
    """The protocol counts billable tokens."""

    input_tokens: int = 0
    output_tokens: int = 0


class DecisionResponse(Struct):
    model: str
    answers: dict[str, NoulAnswer | ChoiceAnswer]
    usage: Usage
    reason: Reason | None
    """Why /predict abstains on this text. It is no part of the protocol."""


class ListedModel(Struct):
    name: str
    description: str
    release_date: str


class ModelList(Struct):
    models: list[ListedModel]


class Health(Struct):
    status: str


class Problem(Struct):
    error: str
    detail: str


_REQUESTS = (PredictRequest, ExplainRequest, DecisionRequest)
_BODIES = (*_REQUESTS, Predictions, Explanations, DecisionResponse, ServedModel, ModelList, Health, Problem)
_REFERENCE = "#/components/schemas/{name}"


def components() -> dict[str, Any]:
    """For OpenAPI. FastAPI can only derive schemas from Pydantic's models, and the engine's records are msgspec's."""
    return {
        "schemas": msgspec.json.schema_components(_BODIES, ref_template=_REFERENCE)[1],
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }


def content(body: type) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(name=body.__name__)}}}}
