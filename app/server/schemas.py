"""The bodies of requests and responses, and their limits."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from topotext.engine.records.explanations import Explanation
from topotext.engine.records.predictions import Prediction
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


class PredictRequest(Struct, forbid_unknown_fields=True):
    """Either of the two."""

    texts: list[str] | None = None
    records: list[dict[str, Any]] | None = None
    """Each has the run's text columns, and may have an `id`, which its answer repeats."""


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
    """The run's name and a hash of its weights and policy, as NAME@HASH."""
    text_columns: tuple[str, ...]
    """The fields of a record that it reads."""
    precision_target: PrecisionTarget | None
    rules: list[dict[str, str]]
    """Each has a `label` and a `phrase`."""


class Predictions(Struct):
    predictions: list[ServedPrediction]


class Explanations(Struct):
    explanations: list[ServedExplanation]


class Health(Struct):
    status: str


class Problem(Struct):
    error: str
    detail: str


_BODIES = (PredictRequest, ExplainRequest, Predictions, Explanations, ServedModel, Health, Problem)
_REFERENCE = "#/components/schemas/{name}"


def components() -> dict[str, Any]:
    """For OpenAPI. FastAPI can only derive schemas from Pydantic's models, and the engine's records are msgspec's."""
    return {
        "schemas": msgspec.json.schema_components(_BODIES, ref_template=_REFERENCE)[1],
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }


def content(body: type) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(name=body.__name__)}}}}
