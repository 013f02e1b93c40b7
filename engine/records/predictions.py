"""A model's answer for one text."""

from typing import Any, Literal

from msgspec import Struct

Reason = Literal["blank", "unfamiliar", "uncertain"]


class Prediction(Struct, frozen=True, kw_only=True):
    text: str
    label: Any = None
    """The best guess, also when abstaining. None for a blank text and in a multi-label run."""
    labels: tuple[Any, ...] | None = None
    """The labels that apply, in a multi-label run."""
    probabilities: dict[Any, float]
    confidence: float
    """The best guess's probability; with several labels, the probability that the whole set is right."""
    abstained: bool = False
    reason: Reason | None = None
    truncated: bool = False
    """Whether the model read only the start of the text."""
    parent: str | None = None
    """Of a label `parent > child`. A text abstained on as uncertain may still have a confident one."""
    rule: str | None = None
    """The phrase of the rule that gave the label. The probabilities are still the model's."""
    answered_by: Literal["run", "fallback"] = "run"

    @property
    def guess(self) -> tuple[Any, ...]:
        """`labels`, or else `label` as a tuple, which is empty for a blank text."""
        return self.labels or (() if self.label is None else (self.label,))

    def as_json(self) -> dict[str, Any]:
        answer = {"label": self.label} if self.labels is None else {"labels": list(self.labels)}
        rest = ("probabilities", "confidence", "abstained", "reason", "truncated", "parent", "rule", "answered_by")
        return {"text": self.text, **answer, **{key: getattr(self, key) for key in rest}}
