"""The random sample: rows drawn from all of a dataset's, whose labels say how it is as a whole.

Rows are drawn in the order of a hash of their text (bottom-k sampling). So copies of the data draw the same rows, and
a row that is added later has a place in the order, which says whether it belongs in the sample.
"""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from topotext.engine.projects.edit_log import BULK, DRAW, SAMPLED, SINGLE, Value, draw_value
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.origins import with_labels
from topotext.engine.records.datasets import ENOUGH, FAIR, Dataset, Row
from topotext.engine.tables.copies import text_key
from topotext.engine.wording import counted

_ONE_GAP_IN = 10


class RandomSample(NamedTuple):
    indices: list[int]
    """Into the dataset's rows."""
    rows: list[Row]
    """With their labels as they stand."""
    waiting: list[int]
    """Drawn, and with no label yet, or only one that was given in bulk or by a model."""
    skipped: int = 0
    """Those of them that were drawn before the sample's last row."""
    uncounted: int = 0
    """Drawn rows that have a label, and count once more of those before them do."""
    behind: int = 0
    """Rows that belong in the sample, and had no chance to be drawn."""

    @property
    def covers_all(self) -> bool:
        return _ONE_GAP_IN * self.behind <= len(self.rows) + self.behind

    def caveats(self) -> list[str]:
        sentences = []
        if self.uncounted:
            sentences.append(
                f"The random sample has {counted(len(self.rows), 'label')}. {self.uncounted:,} more will count once "
                f"the rows drawn before them have theirs: {len(self.waiting):,} are waiting."
            )
        elif self.skipped:
            sentences.append(f"The random sample leaves out {counted(self.skipped, 'drawn row')} with no label.")
        if not self.covers_all:
            sentences.append(
                "The random sample says nothing of rows that could not be drawn, such as those added since. "
                f"`topotext labels sample` draws the {self.behind:,} of them that belong in it first."
            )
        return sentences


class Sampler:
    """It puts the rows in order once, and reads what has been drawn from the edits at each call."""

    def __init__(self, rows: Sequence[Row], edits: LabelEdits) -> None:
        self._rows, self._edits = rows, edits
        self._by_rank = _by_rank(row.text for row in rows)
        self._ranks = {index: rank for rank, index in self._by_rank.items()}
        self._by_key = {rows[index].key: index for index in self._ranks if rows[index].key}
        self._order = [self._by_rank[rank] for rank in sorted(self._by_rank)]

    def drawn(self) -> dict[int, int]:
        """The index of each row in the order of the draws, with the rank that it had then."""
        drawn: dict[int, int] = {}
        for rank, key in _stored_draws(self._edits):
            if (index := self._by_rank.get(rank, self._by_key.get(key))) is not None:
                drawn.setdefault(index, rank)
        return drawn

    def undrawn(self, count: int) -> list[int]:
        """The rows that come next."""
        drawn = self.drawn()
        return [index for index in self._order[: count + len(drawn)] if index not in drawn][:count]

    def draw(self, indices: Iterable[int]) -> None:
        """The first of `undrawn`. This is no step to undo, since a draw that could be taken back would not be one."""
        if pairs := [(self._ranks[index], self._rows[index].key) for index in indices]:
            self._edits.append(draw_value(pairs, time.time()))

    def sample(self, answers: Mapping[int, tuple[str, ...]]) -> RandomSample:
        """`answers` has the labels that a person gave to rows one by one, or that came in a file."""
        drawn = self.drawn()
        answered = {index for index in drawn if index in answers}
        # Of all the rows that there are now, where that is enough, and otherwise of those that could be drawn.
        start, earlier = _usable_start(self._order[: 2 * len(drawn)], answered), _usable_start(list(drawn), answered)
        if len(answered.intersection(start)) < min(ENOUGH, len(answered.intersection(earlier))):
            start = earlier
        indices = [index for index in start if index in answered]
        # Other text columns give every row another rank, and leave the sample as good as it was.
        reach = max((drawn[index] for index in indices if drawn[index] == self._ranks[index]), default=0)
        passed = bisect_left(self._order, reach, key=self._ranks.__getitem__)
        waiting = [index for index in drawn if index not in answered]
        return RandomSample(
            indices,
            [replace(self._rows[index], labels=answers[index], origin="random") for index in indices],
            waiting,
            skipped=len({*start}.intersection(waiting)),
            uncounted=len(answered) - len(indices) if waiting else 0,
            behind=passed - sum(self._ranks[index] < reach for index in drawn),
        )


def sample_of(edited: Sequence[Row], edits: LabelEdits) -> RandomSample:
    """Of rows that have their labels as they stand, and their origins."""
    if not has_draws(edits):
        return RandomSample([], [], [])
    return Sampler(edited, edits).sample(fair_labels(edited))


def with_origins(dataset: Dataset, edits: LabelEdits) -> Dataset:
    """The dataset with its edits applied, in which each labelled row says how it came by its label."""
    edited = with_labels(dataset, edits)
    return replace(edited, rows=mark_sample(edited.rows, sample_of(edited.rows, edits)))


def mark_sample(edited: list[Row], sample: RandomSample) -> list[Row]:
    """Where nearly every row has a label that may score, all of those say more than a sample of them does."""
    if not sample.rows or _ONE_GAP_IN * len(fair_labels(edited)) >= (_ONE_GAP_IN - 1) * _count_texts(edited):
        return edited
    drawn = dict(zip(sample.indices, sample.rows, strict=True))
    return [drawn.get(index, row) for index, row in enumerate(edited)]


def draw_rows(dataset: Dataset, edits: LabelEdits, count: int) -> list[int]:
    """The indices of so many rows of the sample: those that are still waiting for a label, and then new ones."""
    edited = with_labels(dataset, edits).rows
    sampler = Sampler(edited, edits)
    waiting = sampler.sample(fair_labels(edited)).waiting[:count]
    sampler.draw(new := sampler.undrawn(count - len(waiting)))
    return waiting + new


def origin_of_edit(chosen: Sequence[Row], rows: Sequence[Row], edits: LabelEdits, by_search: bool) -> str:
    """Of one edit that gives the `chosen` rows a label. Several texts at once are bulk, unless each was drawn."""
    texts = {text_key(row.text) for row in chosen}
    if len(texts) > 1 and by_search:
        return BULK
    if has_draws(edits) and texts <= {text_key(rows[index].text) for index in Sampler(rows, edits).drawn()}:
        return SAMPLED
    return BULK if len(texts) > 1 else SINGLE


def has_draws(edits: LabelEdits) -> bool:
    return bool(_stored_draws(edits))


def fair_labels(edited: Sequence[Row]) -> dict[int, tuple[str, ...]]:
    return {index: row.labels for index, row in enumerate(edited) if row.labels is not None and row.origin in FAIR}


def with_keys(
    draws: Sequence[Value], readings: Iterable[Iterable[str]], row_now: Callable[[int], Row | None]
) -> list[Value]:
    """A plain file's draws as a project's, whose keys outlast a change of text columns.

    `readings` are the file's texts under the columns that it may have been drawn with.
    `row_now` gives the project's row for an index of those.
    """
    keys = dict(pair for draw in draws for pair in draw.value)
    remaining = iter(readings)
    while None in keys.values() and (texts := next(remaining, None)):
        for rank, index in _by_rank(texts).items():
            if rank in keys and keys[rank] is None and (row := row_now(index)):
                keys[rank] = row.key
    return [replace(draw, value=[[rank, keys[rank]] for rank, _ in draw.value]) for draw in draws]


def _by_rank(texts: Iterable[str]) -> dict[int, int]:
    """Each text's index. Each copy of a text has a rank of its own, so a text is drawn as often as it is written."""
    indices, copies = {}, Counter[int]()
    for index, text in enumerate(texts):
        if text.strip():
            key = text_key(text)
            indices[text_key(text, copies[key]) if key in copies else key] = index
            copies[key] += 1
    return indices


def _count_texts(rows: Sequence[Row]) -> int:
    return sum(bool(row.text.strip()) for row in rows)


def _stored_draws(edits: LabelEdits) -> list[tuple[int, int | None]]:
    """Each row's rank and key, in the order of the draws."""
    with edits.history() as history:
        draws = sorted((each for name, each in history.values().items() if name.startswith(DRAW)), key=lambda v: v.time)
    return msgspec.convert([pair for each in draws for pair in each.value], list[tuple[int, int | None]])


def _usable_start(order: Sequence[int], answered: Container[int]) -> Sequence[int]:
    """The longest that ends with an answer, and of which at most a tenth has none.

    So answering only the easy rows, or those of one label, gives a small sample and not a biased one.
    """
    gaps = end = 0
    for length, index in enumerate(order, 1):
        gaps += index not in answered
        if index in answered and _ONE_GAP_IN * gaps <= length:
            end = length
    return order[:end]
