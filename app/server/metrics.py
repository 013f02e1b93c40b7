"""What the server counts, for Prometheus."""

from collections import Counter as Tally
from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from topotext.engine.records.predictions import Prediction

_ROUTES = {"/predict", "/explain", "/v1/systemone", "/v1/models", "/health", "/model", "/metrics", "/openapi.json"}
_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.queued = Gauge("topotext_queued_texts", "Texts not yet answered.", ["route"], registry=registry)
        self.reloads = Counter("topotext_reloads", "New models, taken or refused.", ["outcome"], registry=registry)
        self._requests = Counter("topotext_requests", "Requests answered.", ["route", "status"], registry=registry)
        self._seconds = Histogram(
            "topotext_request_seconds", "Time to answer a request.", ["route"], buckets=_SECONDS, registry=registry
        )
        self._batches = Histogram(
            "topotext_batch_texts", "Texts in a batch.", buckets=(1, 2, 4, 8, 16, 32, 64), registry=registry
        )
        self._labels = Counter("topotext_predictions", "Labels given, unless abstaining.", ["label"], registry=registry)
        self._abstentions = Counter("topotext_abstentions", "Texts abstained on.", ["reason"], registry=registry)
        self.passed = Counter("topotext_fallback_texts", "Texts passed on.", ["answered_by"], registry=registry)

    def count_request(self, path: str, status: int, seconds: float) -> None:
        route = path if path in _ROUTES else "other"  # A mistaken path can hold a text, and there is no end to them.
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_batch(self, texts: int) -> None:
        self._batches.observe(texts)

    def count_answers(self, predictions: Sequence[Prediction]) -> None:
        labels = Tally(label for each in predictions if not each.abstained for label in each.guess)
        for label, count in labels.items():
            self._labels.labels(label).inc(count)
        for reason, count in Tally(each.reason for each in predictions if each.abstained).items():
            self._abstentions.labels(reason).inc(count)
