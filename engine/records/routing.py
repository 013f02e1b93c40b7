"""How many texts a run answers with nobody looking, and how often rightly."""

from msgspec import Struct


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
    lower_bound: float = 0.0
    """On that precision: Wilson's, one-sided, at 90 %."""
    rows_needed: int | None = 0
    """Roughly how many more held-out answers would show the target. None where the model is too often wrong."""
    coverage: float = 0.0
    """The share of texts that get a label, with its 95 % Wilson interval."""
    coverage_interval: tuple[float, float] = (0.0, 0.0)
    parent_coverage: float = 0.0
    """The further share that get only a parent label."""
    unchecked: tuple[str, ...] = ()
    """The labels with no held-out row, for which nothing is promised."""
    scarce_label: str | None = None
    """One with a far smaller share of the held-out rows than of the texts to come, whose rows would help most."""

    @property
    def tolerated(self) -> float:
        """A fifth more mistakes than the target allows: 94 % for 95 %."""
        return max(self.target - (1 - self.target) / 5, self.target / 2)

    @property
    def shown(self) -> bool:
        return self.lower_bound >= self.tolerated
