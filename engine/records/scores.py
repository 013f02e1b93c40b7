"""How well a run does."""

from typing import Literal

from msgspec import Struct

from topotext.engine.records.datasets import Origin
from topotext.engine.records.routing import RoutingScores

ScoredBy = Literal["test split", "out of fold", "validation split", "file"]
FEWEST_TEXTS = 20
"""From which the coverage is measured."""
NOT_FINAL = "Training did not finish: these scores are of the weights saved so far."


class LabelScore(Struct, frozen=True):
    precision: float
    recall: float
    f1: float
    support: int


class Scores(Struct, frozen=True, kw_only=True):
    accuracy: float
    """Of best guesses; with several labels, of exact matches."""
    interval: tuple[float, float]
    """The accuracy's 95 % Wilson interval, at `effective_rows`."""
    macro_f1: float
    micro_f1: float
    calibration_error: float
    coverage: float
    """The share of rows not abstained on."""
    rows: int
    scored_by: ScoredBy
    per_label: dict[str, LabelScore]
    confusion: dict[str, dict[str, int]]
    """Counts by true label, then predicted label; zeros are left out."""
    branches: dict[str, float] = {}
    """Each branch's own accuracy."""
    left_out: int = 0
    """Rows not scored because the run trained on their text."""
    routing: RoutingScores | None = None
    rests_on: dict[Origin, int] = {}
    """The rows by how they came by their labels. Earlier releases did not record it."""
    effective_rows: float | None = None
    """How many independent rows they are worth, where near copies make that fewer."""


class Metrics(Struct, frozen=True, kw_only=True):
    """A run's `metrics.json`."""

    test: Scores | None
    validation: Scores | None
    transductive_accuracy: float | None = None
    """Accuracy with the test texts in the model's graph, labels hidden, where the settings ask for that."""
    min_confidence: float
    min_familiarity: float
    seconds: float
    test_seconds: float
    """The part of `seconds` spent scoring the test split."""
    peak_memory: int
    details: dict[str, str | int | float] = {}
    """What the model says of itself, such as its parameter count."""
    shares: dict[str, float] | None = None
    """Each label's estimated share of the unlabelled texts, where the model estimates them."""
    unscored: tuple[str, ...] = ()
    """The labels that no scored row has, of which the scores say nothing."""
    answered: float | None = None
    """The share of new texts that is not abstained on. None where too few texts could measure it."""
    doubling_gain: float | None = None
    """The accuracy, as a fraction, that twice the labelled texts would probably add, from the learning curve."""

    @property
    def scores(self) -> Scores | None:
        """Those that stand for the run: on the test split or out of fold, or else on the validation split."""
        return self.test or self.validation
