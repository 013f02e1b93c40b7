"""Labels' shares of a dataset, as a whole and by segment."""

from datetime import date
from typing import Any, Literal

from msgspec import Struct

Period = Literal["day", "week", "month"]
FEW_SAMPLED = 10
"""A segment with fewer sampled rows is marked, since its shares are little more than guesses."""


class By(Struct, frozen=True):
    """A column to divide the rows by: by its values, or with `every` by its dates."""

    column: str
    every: Period | None = None
    date_format: str | None = None

    @property
    def name(self) -> str:
        return self.every or self.column


class Segment(Struct, frozen=True, kw_only=True):
    """Its lists follow `Counts.labels`."""

    name: str
    rows: int
    sampled: int
    shares: list[float]
    intervals: list[tuple[float, float]] | None
    """None where no row of the random sample checks the model. The shares are then `model_shares`."""
    model_shares: list[float]
    """The shares of the rows whose best guess has each label."""
    start: date | None = None
    """Of a period."""


class Difference(Struct, frozen=True, kw_only=True):
    """One that is larger than chance."""

    label: str
    column: str
    kind: Literal["segment", "trend"]
    """A segment against all the others, or the periods from `by` on against those before."""
    by: str
    share: float
    other_share: float
    p_value: float
    """Allowing for all the comparisons."""


class Breakdown(Struct, frozen=True):
    by: By
    segments: list[Segment]
    differences: list[Difference]
    comparisons: int
    notices: list[str]

    @property
    def periods(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.start]


class Counts(Struct, frozen=True, kw_only=True, tag_field="event", tag=True):
    run: str
    data: str
    labels: list[str]
    """The commonest first."""
    multi_label: bool
    whole: Segment
    breakdowns: list[Breakdown]
    notices: list[str]
    divisions: list[By]
    """Every way in which the rows could be divided."""

    @property
    def checked(self) -> bool:
        return self.whole.intervals is not None

    @property
    def comparisons(self) -> int:
        return sum(each.comparisons for each in self.breakdowns)

    def as_json(self) -> dict[str, Any]:
        def shares(segment: Segment, column: str | None) -> list[dict[str, Any]]:
            return [
                {
                    "label": label,
                    "by": None if column is None else segment.name,
                    "share": segment.shares[at],
                    "interval": segment.intervals and segment.intervals[at],
                    "column": column,
                    "rows": segment.rows,
                    "sampled": segment.sampled,
                    "model_share": segment.model_shares[at],
                }
                for at, label in enumerate(self.labels)
            ]

        overall, breakdowns = shares(self.whole, None), self.breakdowns
        divided = [share for each in breakdowns for part in each.segments for share in shares(part, each.by.column)]
        return {
            "shares": divided or overall,
            "checked": self.checked,
            "overall": overall,
            "rows": self.whole.rows,
            "sampled": self.whole.sampled,
            "differences": [difference for each in breakdowns for difference in each.differences],
            "comparisons": self.comparisons,
            "notices": [*self.notices, *(notice for each in breakdowns for notice in each.notices)],
        }


class CountedText(Struct, frozen=True):
    line: int
    text: str
    labelled_by: str


class CountedTexts(Struct, frozen=True, tag_field="event", tag=True):
    """The rows that have a label, a person's or else the model's. Of many, only the most typical are listed."""

    label: str
    segment: str | None
    rows: int
    texts: list[CountedText]


class Divide(Struct, frozen=True, tag=True):
    """What the Count screen asks its worker, as are the next two. It gets `Counts`."""

    by: list[By]


class ListTexts(Struct, frozen=True, tag=True):
    label: str
    by: By | None = None
    segment: int = 0


class WriteWorkbook(Struct, frozen=True, tag=True):
    by: list[By]
    out: str


class Written(Struct, frozen=True, tag_field="event", tag=True):
    out: str
    notices: list[str]
