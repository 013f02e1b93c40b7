"""The HTTP routes."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from topotext.app.server import schemas
from topotext.app.server.bodies import inputs_of, parse
from topotext.app.server.guard import Guard, Refusal, json_response
from topotext.app.server.origins import LocalOnly
from topotext.app.server.reloading import Reloader
from topotext.app.server.schemas import ExplainRequest, PredictRequest
from topotext.app.server.system_one import Questions, model_list

_REFUSALS = {
    400: "The body is not JSON.",
    413: "The body, the number of texts or one text is past its limit.",
    422: "The JSON has the wrong shape.",
    503: "The queue is full.",
}


def create_app(
    models: Reloader, token: str | None = None, origins: Sequence[str] = (), hosts: Sequence[str] | None = ()
) -> FastAPI:
    """With a token, every route but /health needs it. Pages of `origins` may call it from a browser.

    Unless `hosts` is None, it answers only requests for loopback or one of them, and from no other page.
    """
    limits, metrics = models.limits, models.metrics
    metrics.queued.labels("/predict").set_function(lambda: models.current.predictions_pending)
    metrics.queued.labels("/explain").set_function(lambda: models.current.explanations_pending)

    # FastAPI's own pages of documentation load scripts from another site.
    app = FastAPI(title="topotext", version="1", docs_url=None, redoc_url=None, redirect_slashes=False)
    app.add_middleware(Guard, token=token, limits=limits, metrics=metrics)
    if origins:  # Outside the guard, since a browser's preflight has no token, and a page must be able to read errors.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "HEAD", "POST"],
            allow_headers=["Authorization"],
            expose_headers=["Retry-After"],
            allow_private_network=True,
        )
    if hosts is not None:
        app.add_middleware(LocalOnly, origins=origins, hosts=hosts, metrics=metrics)

    @app.post("/predict", **_documented(schemas.Predictions, PredictRequest))
    async def predict(request: Request) -> Response:
        """A label for each text or record, in order."""
        body, model = parse(await request.body(), PredictRequest), models.current
        inputs = inputs_of(body, model.description, limits.predict_texts)
        return json_response({"predictions": await model.predict(inputs)})

    @app.post("/explain", **_documented(schemas.Explanations, ExplainRequest))
    async def explain(request: Request) -> Response:
        """Each text's complex, with its prediction and the effect of each word, edge and triangle."""
        body, model = parse(await request.body(), ExplainRequest), models.current
        inputs = inputs_of(body, model.description, limits.explain_texts)
        return json_response({"explanations": await model.explain(inputs, body.label)})

    @app.post("/v1/systemone", **_documented(schemas.DecisionResponse, schemas.DecisionRequest))
    async def system_one(request: Request) -> Response:
        """In TypeSafe's protocol: choices among the labels, and yes-or-no questions that are named after one."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise Refusal(422, "Cannot answer", "The model reads no images. Send the text alone, as JSON.")
        content, model = await request.body(), models.current
        questions = Questions(content, model.description, limits)
        [prediction] = await model.predict([questions.input])
        return _with_request_id(questions.answered(prediction))

    @app.get("/v1/models", **_documented(schemas.ModelList))
    async def listed_models() -> Response:
        """In TypeSafe's protocol: the one model, which answers whatever name a request gives."""
        return _with_request_id(model_list(models.current.description))

    @app.get("/health", **_documented(schemas.Health, security=[]))
    @app.head("/health", include_in_schema=False)
    async def health() -> Response:
        """The server listens only once its model is loaded, so any answer means that it is ready."""
        return json_response(schemas.Health("ok"))

    @app.get("/model", **_documented(schemas.ServedModel))
    async def model() -> Response:
        """The model's id, labels, text columns, data counts, scores, thresholds and rules."""
        return json_response(models.current.description)

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def prometheus_metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(HTTPException)
    async def no_such_route(_: Request, error: HTTPException) -> Response:
        others = "GET /health, /model, /v1/models, /metrics and /openapi.json"
        detail = f"The routes are POST /predict, /explain and /v1/systemone, and {others}."
        response = json_response(schemas.Problem(error.detail, detail), error.status_code)
        response.headers.update(error.headers or {})
        return response

    app.openapi().update(components=schemas.components(), security=[{"token": []}] if token else [])
    return app


def _with_request_id(body: object) -> Response:
    """In TypeSafe's SDK, reading a response's `request_id` raises without it."""
    response = json_response(body)
    response.headers["x-typesafe-request-id"] = uuid4().hex
    return response


def _documented(response: type, request: type | None = None, **extra: Any) -> dict[str, Any]:
    responses = {200: schemas.content(response)}
    if request:
        extra["requestBody"] = {"required": True} | schemas.content(request)
        responses |= {code: {"description": why} | schemas.content(schemas.Problem) for code, why in _REFUSALS.items()}
    return {"responses": responses, "openapi_extra": extra}
