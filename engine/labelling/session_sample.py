"""The random sample while it is labelled one text at a time. A row is drawn only once it is answered or skipped."""

from collections.abc import Container, Sequence
from itertools import islice

from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import RandomSample, Sampler, fair_labels
from topotext.engine.records.datasets import Row

_AHEAD = 300


class SessionSample:
    """Rows go by their index in the dataset."""

    def __init__(self, rows: Sequence[Row], edits: LabelEdits) -> None:
        self._sampler = Sampler(rows, edits)
        self.answers: dict[int, tuple[str, ...]] = {}
        self._undrawn: list[int] = []
        self._next: list[int] = []

    def read(self, edited: Sequence[Row]) -> None:
        """From the rows with their labels as they stand."""
        self.answers = fair_labels(edited)
        self._undrawn = self._sampler.undrawn(_AHEAD + len(self.answers))
        in_order = (*self._sampler.drawn(), *self._undrawn)
        self._next = [*islice((index for index in in_order if index not in self.answers), _AHEAD)]

    def unanswered(self) -> list[int]:
        """Some of the rows that the sample needs, in order."""
        return [index for index in self._next if index not in self.answers]

    def draw_through(self, copies: Container[int]) -> None:
        """Up to the first of these that is needed, with the rows before it, which have a label or were skipped."""
        if (needed := next((index for index in self.unanswered() if index in copies), None)) in self._undrawn:
            count = self._undrawn.index(needed) + 1
            self._sampler.draw(self._undrawn[:count])
            del self._undrawn[:count]

    def sample(self) -> RandomSample:
        return self._sampler.sample(self.answers)
