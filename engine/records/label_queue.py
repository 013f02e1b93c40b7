"""What the Label screen and its worker send each other, a JSON line at a time. Texts go by their index."""

from typing import Any, Literal

from msgspec import Struct

from topotext.engine.records.review import Suggestions
from topotext.engine.records.scores import SideBySide
from topotext.engine.records.tickets import Ticket

Reason = Literal["requested", "typical", "uncertain", "doubted", "random"]
"""Why a text is offered. But for a random one, it is stored with the answer as the edit's origin."""


class Start(Struct, frozen=True):
    settings: dict[str, Any]
    texts: list[str]
    encoded: int
    """The model reads this many of the first texts. The others are only sorted into groups."""
    labels: dict[int, tuple[str, ...]] = {}
    """Those known at the start, which say whether a recurring line predicts a label."""
    multi_label: bool = False
    data: str = ""
    reading: dict[str, Any] = {}
    """Where and how to read a column that the groups are to ignore."""


class GroupChange(Struct, frozen=True, omit_defaults=True):
    """A group is identified by its most typical text, so that the change can be made again in a later session."""

    action: Literal["split", "merge", "drop", "ignore"]
    texts: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    """All that is to be ignored. That makes the groups afresh, so the changes before it no longer count."""


class LabellingState(Struct, frozen=True, kw_only=True):
    """All that the queue depends on."""

    version: int = 0
    labels: dict[int, tuple[str, ...]] = {}
    """Those that the model is to learn."""
    answers: dict[int, tuple[str, ...]] = {}
    """A teacher model's, for texts with and without a label."""
    names: dict[str, str] = {}
    """Every label, with its description or ""."""
    excluded: list[int] = []
    """Texts not to offer, apart from those in `labels`."""
    current: int | None = None
    """The text on screen."""
    position: int | None = 0
    """How many texts have been offered before the queue's first. With None, no text is drawn at random."""
    sample: list[int] = []
    """The texts that the random sample needs next. They may have a label that was given in bulk."""
    only_sample: bool = False
    requested: list[int] = []
    """Texts to offer before any other."""
    group_changes: list[GroupChange] = []
    multi_label: bool = False


class Candidate(Struct, frozen=True):
    index: int
    reason: Reason
    likeliest: dict[str, float] = {}
    """Likeliest first. Empty while no label is known."""
    stands_for: int = 1
    ticket: Ticket | None = None


class TextGroup(Struct, frozen=True):
    words: list[str]
    members: list[int]
    """The most typical first."""
    neighbours: list[int]
    """The other groups, the most similar first."""
    previews: list[str] = []
    """The first members' starts, as the model was given them."""


class Estimate(Struct, frozen=True):
    """How often the model's first guess was right, on the latest texts that were drawn at random."""

    accuracy: float
    interval: tuple[float, float]
    texts: int
    teacher: SideBySide | None = None
    """On those of them that a teacher model answered."""


class FileSuggestions(Suggestions, frozen=True):
    multi_label: bool
    notices: list[str] = []


class Update(Struct, frozen=True, tag_field="event", tag=True):
    """The answer to one state."""

    version: int
    queue: list[Candidate]
    current: tuple[int, dict[str, float]] | None = None
    """The text on screen, with its likeliest labels."""
    groups: list[TextGroup] | None = None
    """None where they are as in the last update."""
    notices: list[str] = []
    useless_teacher: bool = False
