"""The labelled texts most like a given one, in the model's own space."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from topotext.engine.mail.preparation import Preparation
from topotext.engine.records.explanations import Neighbour
from topotext.engine.runs.folder import Run
from topotext.engine.runs.weights import read_answers
from topotext.engine.scoring.policy import NeighbourIndex

_SHOWN = 5
_SEARCHED_FOR, _SEARCHED_AGAINST = 16, 8


class NearestTexts:
    def __init__(self, run: Run, index: NeighbourIndex, preparation: Preparation) -> None:
        """A run that is still training has only its index to search; one with no texts finds nothing."""
        rows, source = run.rows(), read_answers(run) or index
        known = [at for at, row in enumerate(source.rows) if rows and rows[row].split in ("train", "validation")]
        self._rows = [rows[row] for row in source.rows[known]]
        self._preparation, self._training_splits = preparation, run.settings().training_splits
        self._vectors = source.vectors[known].astype(np.float32)

    def to(self, vector: np.ndarray) -> list[Neighbour]:
        return [each for each in islice(self._ranked(vector), _SHOWN) if each.similarity > 0]

    def for_and_against(self, vector: np.ndarray, label: str, characters: int) -> list[Neighbour]:
        """The nearest that have the label, and then the nearest that do not, with about this many characters."""
        having, lacking = (self._ranked(vector, label, has) for has in (True, False))
        return [*_first(having, _SEARCHED_FOR, characters // 2), *_first(lacking, _SEARCHED_AGAINST, characters // 4)]

    def examples(self, vector: np.ndarray, count: int) -> list[tuple[str, tuple[str, ...]]]:
        """For a language model's prompt: the nearest that the run trained on, with labels that people gave them."""
        rows = (self._rows[at] for at in np.argsort(-(self._vectors @ vector))) if self._rows else ()
        usable = (row for row in rows if row.origin in ("file", "chosen") and row.split in self._training_splits)
        return [(self._preparation.main_text(row.text), row.labels or ()) for row in islice(usable, count)]

    def _ranked(self, vector: np.ndarray, label: str | None = None, has: bool = False) -> Iterator[Neighbour]:
        """Each text is as the model trained on it."""
        cosines = self._vectors @ vector if self._rows else np.zeros(0)
        for at in np.argsort(-cosines):
            if (label in (labels := self._rows[at].labels or ())) == has:
                yield Neighbour(self._preparation.main_text(self._rows[at].text), labels, min(float(cosines[at]), 1))


def _first(neighbours: Iterator[Neighbour], most: int, characters: int) -> Iterator[Neighbour]:
    for each in islice(neighbours, most):
        yield each
        if (characters := characters - len(each.text)) <= 0:
            return
