"""Which known row a common text such as `Nothing` is, if any. Only the rows around it can tell, as in a diff.

The file's rows go by index and the project's by number. `numbers` has the known row that each is, or 0.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise

_LONGEST_RUN = 50
_BY_CHANCE = 0.001
_MOST_MISSING = 5
_IN_ORDER = 0.8
"""The share of known rows that follow in one direction. In a shuffled file it is half."""

Candidates = Mapping[int, Collection[int]]
"""By index, the known rows that a row may be, in order. Rows that are alike share one collection."""


class Alignment:
    """It fills in `numbers`, and uses each known row once at most."""

    def __init__(self, numbers: list[int], candidates: Candidates) -> None:
        self._numbers, self._candidates = numbers, candidates
        self._taken = {*numbers} - {0}
        steps = Counter(1 if after > before else -1 for before, after in pairwise(filter(None, numbers)))
        self._step = -1 if steps[-1] > steps[1] else 1
        self._is_in_order = steps[self._step] >= _IN_ORDER * steps.total()

    def match_neighbours(self, known_rows: int) -> None:
        """A row beside a known one is the row that is beside it in the project, if it is like that."""
        if not self._is_in_order:
            return
        indices = range(len(self._numbers))
        for order, step in (indices, self._step), (indices[::-1], -self._step):
            self._match_start(order, step, known_rows)
            for before, index in pairwise(order):
                if self._numbers[before]:
                    self._match(index, self._numbers[before] + step)

    def match_moved(self, preferred: Candidates) -> None:
        """For a file that is evidently a new export: rows may have moved, within the part that it has again."""
        matched = [index for index, number in enumerate(self._numbers) if number]
        if not matched:
            return
        # Where the order is kept, new rows come before or after all the known ones.
        span = range(matched[0], matched[-1]) if self._is_in_order else range(len(self._numbers))
        exported = {*self._exported_again()}
        for candidates in preferred, self._candidates:
            self.match_any({index: its for index, its in candidates.items() if index in span}, exported)

    def match_any(self, candidates: Candidates, among: Collection[int] | None = None) -> None:
        left: dict[int, Iterator[int]] = {}
        for index, its in candidates.items():
            for number in () if self._numbers[index] else left.setdefault(id(its), iter(its)):
                if (among is None or number in among) and self._match(index, number):
                    break

    def _match(self, index: int, number: int) -> bool:
        if self._numbers[index] or number in self._taken or number not in self._candidates.get(index, ()):
            return False
        self._numbers[index] = number
        self._taken.add(number)
        return True

    def _match_start(self, order: range, step: int, known_rows: int) -> None:
        """The first rows may repeat a run of known ones: too many for chance, or all that the file or project has."""
        starts, length, by_chance = {*self._candidates.get(order[0], ())} - self._taken, 0, float(known_rows)
        for index in order[:_LONGEST_RUN]:
            its = [self._numbers[index]] if self._numbers[index] else self._candidates.get(index, ())
            if not (still := {start for start in starts if start + step * length in its}):
                break
            starts, length, by_chance = still, length + 1, by_chance * len(its) / known_rows
        if length and (by_chance < _BY_CHANCE or length in (len(order), known_rows, _LONGEST_RUN)):
            self._match(order[0], min(starts) if step > 0 else max(starts))

    def _exported_again(self) -> Iterable[int]:
        """The candidates between matched rows, where few rows there are missing from the file."""
        offered = {number for its in {id(its): its for its in self._candidates.values()}.values() for number in its}
        offered -= self._taken
        in_order = sorted(offered)
        for low, high in pairwise(sorted(self._taken)):
            between = in_order[bisect(in_order, low) : bisect(in_order, high)]
            if high - low - 1 - len(between) <= _MOST_MISSING:
                yield from between
        for number in () if self._is_in_order else self._taken:  # Nothing else shows where such a file's part ends.
            for step in 1, -1:
                beside = number
                while (beside := beside + step) in offered:
                    yield beside
