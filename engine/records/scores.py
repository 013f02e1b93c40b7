"""How well a run does."""

from typing import Literal

from msgspec import Struct

from topotext.engine.records.datasets import Origin
from topotext.engine.records.routing import FallbackPlan, FallbackScores, RoutingScores

ScoredBy = Literal["test split", "out of fold", "validation split", "file"]
FEWEST_TEXTS = 20
"""From which the coverage is measured."""
FEWEST_FOR_ESTIMATE = 5
"""From which an accuracy is shown while texts are labelled, or for a teacher."""
NOT_FINAL = "Training did not finish: these scores are of the weights saved so far."


class LabelScore(Struct, frozen=True):
    precision: float
    recall: float
    f1: float
    support: int


class SideBySide(Struct, frozen=True):
    """A teacher model and its student on the same texts, each with its 95 % Wilson interval."""

    rows: int
    teacher: float
    teacher_interval: tuple[float, float]
    student: float
    student_interval: tuple[float, float]
    origin: Origin = "random"


class Reliability(Struct, frozen=True, kw_only=True):
    """What a run has learnt of its teacher model."""

    models: tuple[str, ...] = ()
    """The names under which its answers were saved."""
    weight: float
    """The exponent of an answer's likelihood. It is 0 for a teacher that is no better than chance."""
    own_weight: float = 1.0
    """That of the run's own probabilities, beside it."""
    answers: int = 0
    checked: int = 0
    """The answers for texts that people have labelled too."""
    corrected: int = 0
    """The others that trained under another label."""
    confusions: dict[str, dict[str, float]] = {}
    """Estimated texts by true label, then answer. With several labels a text, "" stands for that label's absence."""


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
    teacher: SideBySide | None = None
    """On those of the rows that a teacher model answered, and that nobody chose."""
    fallback: FallbackScores | None = None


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
    teacher: Reliability | None = None
    fallback: FallbackPlan | None = None

    @property
    def scores(self) -> Scores | None:
        """Those that stand for the run: on the test split or out of fold, or else on the validation split."""
        return self.test or self.validation
