"""Texts as points in a plane. Each coordinate runs from 0 to 1, from the top left."""

from msgspec import Struct

from topotext.engine.records.datasets import Row

Point = tuple[float, float]


class TextMap(Struct, frozen=True, kw_only=True, tag_field="event", tag=True):
    name: str
    space: str
    """Whose vectors were laid out: an encoder's name, or "the model"."""
    rows: list[Row]
    """Before any label edits. Copies of a text share a point."""
    points: list[Point]
    total: int
    """How many rows there are with a text. Where `rows` has fewer, they are a sample."""
    groups: list[int]
    """Each row's group of similar texts, as an index into `words`."""
    words: list[list[str]]
    source: str
    """The dataset that edits of these rows belong to. A run trained from Python has none."""
    multi_label: bool = False
    created: float = 0.0
    """When the run was made. Its labels have the renames up to then."""
    guesses: list[tuple[str, ...]] = []
    """For a run, each row's predicted labels."""
    confidence: list[float] = []
    held_out: list[bool] = []
    """Whether the prediction is from a model that had not trained on the row's label."""
    notices: list[str] = []


class Placed(Struct, frozen=True, tag_field="event", tag=True):
    """A text that is not on the map, among those that are."""

    text: str
    point: Point
    nearest: list[int]
    """Indices into the map's rows."""
    similarities: list[float]
    guess: tuple[str, ...] | None = None
    confidence: float | None = None


class BranchPoints(Struct, frozen=True):
    points: list[Point]
    wrong: list[int]
    """The indices of the points that this branch predicted wrongly."""


class Frame(Struct, frozen=True):
    """Some validation texts after one epoch. It is a line of the run's `map.jsonl`."""

    fit: str
    stage: str
    epoch: int
    rows: list[int]
    """Positions in `Run.rows()`."""
    branches: dict[str, BranchPoints]
    """A network that has no branches has one entry, under ""."""
    of_scores: bool = False
    """Whether the labels' scores were laid out, for want of vectors."""
