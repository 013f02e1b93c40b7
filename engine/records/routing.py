"""How many texts a run answers with nobody looking, and how often rightly."""

from msgspec import Struct

from topotext.engine.records.datasets import Origin


class Routed(Struct, frozen=True):
    """Some of the scored rows."""

    rows: int
    right: int

    @property
    def precision(self) -> float | None:
        return self.right / self.rows if self.rows else None


class RoutingScores(Struct, frozen=True, kw_only=True):
    """What the whole policy does with the scored rows. A row is in at most one of the first three."""

    by_model: Routed
    by_rule: Routed
    by_parent: Routed
    """Those that are abstained on, and still get a parent label."""
    per_label: dict[str, Routed]
    """By the label that the model or a rule gave."""
    per_parent: dict[str, Routed] = {}
    """By the parent label given, with a label or without."""
    parent_accuracy: float | None = None
    """How often the best guess has the true parent, abstaining or not. None where the labels have no parents."""

    @property
    def routed(self) -> Routed:
        parts = self.by_model, self.by_rule, self.by_parent
        return Routed(sum(part.rows for part in parts), sum(part.right for part in parts))


class PrecisionTarget(Struct, frozen=True, kw_only=True):
    """A precision that was asked for, and what the held-out answers say of the thresholds chosen for it."""

    target: float
    rows: int
    """The held-out answers."""
    precision: float | None = None
    """Among those of them that are routed. None where no threshold holds, and so none is."""
    shown: bool = False
    """Whether a test that allows for the choice of thresholds bears it out, at 90 %. Otherwise it is an aim."""
    interval: tuple[float, float] | None = None
    """On the precision, at 90 %, with the same allowance. Runs of earlier releases have none."""
    rows_needed: int | None = 0
    """Roughly how many more held-out answers would give a threshold or, with one, show it. None where none would."""
    coverage: float = 0.0
    """The share of texts that get a label, with its 95 % Wilson interval."""
    coverage_interval: tuple[float, float] = (0.0, 0.0)
    parent_coverage: float = 0.0
    """The further share that get only a parent label."""
    unchecked: tuple[str, ...] = ()
    """The labels with no held-out row, of which nothing is known."""
    scarce_label: str | None = None
    """One with a far smaller share of the held-out rows than of the texts to come, whose rows would help most."""
    rests_on: dict[Origin, int] = {}
    """The held-out answers by how their rows came by their labels."""


class FallbackThresholds(Struct, frozen=True):
    """An export's `fallback.json`."""

    kept: float
    """The confidence from which the run answers a text itself."""
    answered: float | None = None
    """That which the run's precision target needs of the fallback. None where no held-out texts could choose it."""


class FallbackPlan(Struct, frozen=True, kw_only=True):
    """What distilling found on held-out texts, for a student with its teacher as the fallback."""

    texts: int
    agreement_alone: float
    """How often the student gives the teacher's answer."""
    confidence: float
    """Under this, a text goes on."""
    share: float
    """That go on."""
    agreement: float
    """The pair's."""
    rate: float
    """The pair's, in texts a second of CPU time."""
    student_rate: float
    teacher_rate: float


class FallbackScores(Struct, frozen=True, kw_only=True):
    """What a fallback does with the scored rows."""

    name: str
    share: float
    """That go on."""
    unanswered: int
    """The rows that went on and got no answer."""
    accuracy_alone: float
    """The run's, on all the rows, with no fallback."""
