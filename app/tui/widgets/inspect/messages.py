"""What the panes ask of the Inspect screen."""

from dataclasses import dataclass

from textual.message import Message

from topotext.engine.records.explanations import Sentence
from topotext.engine.topology.neighbourhood import Simplex


@dataclass
class Select(Message):
    simplex: Simplex
    switch: bool = False
    """Whether to switch it off, or on again, as well."""


@dataclass
class StepSentence(Message):
    step: int
    to_last_word: bool = False


@dataclass
class Explain(Message):
    label: str | None
    """None follows the predicted label."""


@dataclass
class GoToSentence(Message):
    sentence: Sentence
