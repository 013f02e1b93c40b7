"""Rows, datasets and splits."""

from typing import Literal

from msgspec import Struct, field

Labels = tuple[str, ...] | None
SplitName = Literal["train", "validation", "test", "unlabelled"]
Origin = Literal["random", "file", "chosen", "bulk", "teacher"]
"""How a row came by its label: it was drawn at random, had it in a file, was chosen by a model or a person to be
labelled, was one of many that got it at once, or got it from a teacher model."""
FAIR: tuple[Origin, ...] = ("random", "file", "chosen")
"""Labels of the other origins train, and never score, calibrate or choose a threshold."""
ENOUGH = 50
"""From this many labels on, scores rest on the random sample alone."""


class Row(Struct, frozen=True, omit_defaults=True, gc=False):
    text: str
    labels: Labels = None
    """None is unlabelled. Single-label data has exactly one; in multi-label data, () means that none applies."""
    id: str | None = None
    line: int = 0
    """Where a person finds the row in its file, from 1."""
    split: SplitName | None = field(default=None, name="side")
    """In a dataset, what its `split` column says. In a split, never None."""
    fold: int | None = None
    """In a split small enough to score out of fold, the fold of every labelled row."""
    key: int | None = None
    """In a project, what identifies the row whichever columns its text is read from."""
    origin: Origin = "file"
    group: int | None = None
    """In a split, a number that a labelled row shares with its copies and near copies, if it has any."""
    answer: tuple[str, ...] | None = None
    """What a teacher model said of it. In a run, a teacher's row may have trained under other `labels`."""
    shown: bool = False
    """Its label was an example in a question to a teacher. It can come back through the answers, so it cannot score."""
    suspected: bool = False
    """Its label was changed after a model had disputed it, so that it may agree with that model and be wrong."""


class Finding(Struct, frozen=True):
    """A warning about the data, from reading, auditing or splitting it."""

    kind: str
    message: str
    rows: tuple[int, ...] = ()
    """The `line` of the rows concerned, or of the first of them."""


class Dataset(Struct, frozen=True, kw_only=True):
    name: str
    source: str
    """What names it again from any folder: an absolute path, a catalogue name or `sample`."""
    rows: list[Row]
    multi_label: bool = False
    columns: tuple[str, ...] = ()
    text_column: tuple[str, ...] = ()
    label_column: str | tuple[str, ...] | None = None
    """A tuple for several, which are one-hot or each hold a label."""
    id_column: str | None = None
    findings: tuple[Finding, ...] = ()
    """What reading noticed, such as labels merged for differing only in case."""


class Split(Struct, frozen=True, kw_only=True):
    """The rows that a run uses, each assigned to a split. No text is blank."""

    name: str
    rows: list[Row]
    labels: tuple[str, ...]
    """The labels that a model can learn, sorted. A test row may carry another."""
    multi_label: bool = False
    fingerprint: str
    """Equal for two splits only when they assign the same labelled texts in the same way."""
    notices: tuple[Finding, ...] = ()
    descriptions: dict[str, str] = {}
    """What the user wrote about a label, where it was named with a description."""
    named: tuple[str, ...] = ()
    """The labels that the user named, and that so exist whether or not a row has them."""
    teachers: tuple[str, ...] = ()
    """The names of the models whose answers the rows have."""
    id_column: str | None = None
