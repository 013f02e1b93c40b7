"""The labelling queue: a typical text of each group, then uncertain and varied ones, with a few drawn at random.

Where a teacher model has answered, the answers that its student doubts most come first.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, Protocol, Self, cast, runtime_checkable

import numpy as np
from msgspec.structs import replace

from topotext.engine import presets
from topotext.engine.inference.advice import encoder_advice
from topotext.engine.labelling.group_changes import ReadColumn, changed, column_values
from topotext.engine.labelling.groups import FEWEST_TEXTS, Grouping, group_texts
from topotext.engine.labelling.selection import Selector, uncertainty_weights
from topotext.engine.mail.preparation import Preparation
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.records.label_queue import Candidate, GroupChange, LabellingState, Reason, Start, TextGroup, Update
from topotext.engine.records.tickets import Ticket
from topotext.engine.topology.vocabulary import check_language

_LENGTH = 12
_LIKELIEST = 9
_LEAST_DOUBT = 0.05
_PREVIEWS, _PREVIEW_LENGTH = 30, 300


class Learner(Protocol):
    """A model of fixed texts that follows their labels as they change."""

    vectors: np.ndarray

    @property
    def labels(self) -> Sequence[str]: ...
    def set_names(self, names: Mapping[str, str]) -> None: ...
    def set_labels(self, labels: Mapping[int, Any]) -> None: ...
    def probabilities(self) -> np.ndarray: ...


@runtime_checkable
class HasAttention(Protocol):
    def top_sentence(self, index: int) -> tuple[int, int] | None:
        """The span of the text's sentence with most attention, if it has several."""


@runtime_checkable
class LearnsFromTeacher(Protocol):
    def set_answers(self, answers: Mapping[int, tuple[str, ...]]) -> None: ...
    def doubts(self) -> dict[int, float]: ...


def is_random_turn(position: int) -> bool:
    """None among the first ten, then one text in five until thirty have been drawn, and then one in ten."""
    return position >= 10 and position % (5 if position < 160 else 10) == 4


class LabellingQueue:
    """The texts must be in random order. The learner has the first of them, and only those are offered."""

    def __init__(
        self,
        texts: Sequence[str],
        learner: Learner,
        preparation: Preparation | None = None,
        notices: Sequence[str] = (),
        grouping: Grouping | None = None,
        read_column: ReadColumn = lambda name, texts: [""] * len(texts),
    ) -> None:
        """The `texts` are the user's own. Without a `grouping`, they are grouped by the learner's vectors."""
        self._texts, self._learner, self._notices = texts, learner, list(notices)
        self._preparation = preparation or Preparation()
        self._selector = Selector(learner.vectors)
        self._size = len(learner.vectors)
        if grouping is None and self._size >= FEWEST_TEXTS:
            grouping = Grouping(list(map(self._preparation.main_text, texts)), learner.vectors)
        self._read_column = read_column
        self._changes: list[GroupChange] = []
        self._groupings = [grouping] if grouping else []
        """The groups after no change, after the first, and so on."""
        self._groups_sent = False
        self._labelled: set[int] = set()
        self._covered = np.zeros(self._size, np.float32)

    @classmethod
    def open(cls, start: Start, report: Report | None = None) -> Self:
        from topotext.engine.models.matching.online import OnlineLearner
        from topotext.engine.models.matching.settings import MatchingSettings

        settings = cast(MatchingSettings, presets.resolve(start.settings).located())
        check_language(settings.language)
        rows = (Row(text, start.labels.get(index)) for index, text in enumerate(start.texts))
        preparation = Preparation.fit(rows, len(settings.text_column) > 1, settings.prepare)
        texts = list(map(preparation.parts, start.texts[: start.encoded]))
        learner = OnlineLearner(texts, settings, report, multi_label=start.multi_label)
        advice = encoder_advice(learner.encoder, [part.text for part in learner.heaviest_parts])
        grouping = group_texts(start.texts, settings, report=report)[0] if start.encoded >= FEWEST_TEXTS else None
        read_column = partial(column_values, start.data, presets.read_options(start.reading))
        return cls(start.texts, learner, preparation, advice, grouping, read_column)

    def update(self, state: LabellingState, length: int = _LENGTH) -> Update:
        groups = self._regroup(state.group_changes)
        names, probabilities, doubts = self._learn(state)

        def likeliest(index: int) -> dict[str, float]:
            order = np.argsort(-probabilities[index], kind="stable").tolist()
            said = [at for at in order[_LIKELIEST:] if index in doubts and names[at] in state.answers[index]][:1]
            return {names[at]: float(probabilities[index, at]) for at in order[: _LIKELIEST - len(said)] + said}

        def ticket(index: int) -> Ticket:
            learner = self._learner
            marked = learner.top_sentence(index) if can_guess and isinstance(learner, HasAttention) else None
            return replace(self._preparation.ticket(self._texts[index]), marked=marked)

        can_guess = len(names) > 1
        picks = self._pick(state, uncertainty_weights(probabilities, state.multi_label), doubts, can_guess, length)
        queue = [Candidate(index, reason, likeliest(index), count, ticket(index)) for index, reason, count in picks]
        current = None if state.current is None else (state.current, likeliest(state.current))
        is_useless = can_guess and state.answers and not doubts and isinstance(self._learner, LearnsFromTeacher)
        return Update(state.version, queue, current, groups, self._notices, bool(is_useless))

    def _learn(self, state: LabellingState) -> tuple[Sequence[str], np.ndarray, dict[int, float]]:
        if len(state.names) < 2:
            return list(state.names), np.ones((self._size, len(state.names))), {}
        self._learner.set_names(state.names)
        self._learner.set_labels(state.labels if state.multi_label else {at: of[0] for at, of in state.labels.items()})
        doubts = {}
        if isinstance(self._learner, LearnsFromTeacher):
            self._learner.set_answers(state.answers)
            doubts = self._learner.doubts()
        return self._learner.labels, self._learner.probabilities(), doubts

    def _coverage(self, labelled: set[int]) -> np.ndarray:
        """Only a text that has lost its label makes it start again."""
        if not self._labelled <= labelled:
            self._labelled, self._covered = set(), np.zeros_like(self._covered)
        added = self._selector.vectors[sorted(labelled - self._labelled)]
        self._labelled, self._covered = labelled, np.maximum(self._covered, self._selector.coverage(added))
        return self._covered.copy()

    def _pick(
        self, state: LabellingState, weights: np.ndarray, doubts: dict[int, float], can_guess: bool, length: int
    ) -> list[tuple[int, Reason, int]]:
        covered, seen = self._coverage(set(state.labels)), [*state.labels, *state.excluded]
        if state.current is not None:
            self._selector.take(state.current, covered)
            seen.append(state.current)
        groups = self._groupings[-1].members if self._groupings else []
        group_of = np.full(self._size, -1 if self._groupings else 0)
        for group, members in enumerate(groups):
            group_of[members[members < self._size]] = group
        available = group_of >= 0  # A dropped group's texts are in none.
        available[seen] = False
        visited = set(group_of[[*seen, *doubts]].tolist())
        doubt = np.zeros(self._size, np.float32)
        doubt[list(doubts)] = list(doubts.values())
        # Typical texts are for finding the labels. Where those are named ahead, uncertain texts teach more.
        named_ahead = len(state.names.keys() - chain.from_iterable(state.labels.values())) > 1
        typical = {} if named_ahead else {group: int(each[0]) for group, each in enumerate(groups)}

        picks: list[tuple[int, Reason, int]] = []
        reason: Reason
        while len(picks) < length:
            taken = {state.current, *(index for index, _, _ in picks)}
            drawn = next((index for index in state.sample if index not in taken), None)
            requested = next((index for index in state.requested if available[index]), None)
            is_turn = can_guess and state.position is not None and is_random_turn(state.position + len(picks))
            if drawn is not None and (state.only_sample or (is_turn and requested is None)):
                index, reason = drawn, "random"
            elif state.only_sample or not available.any():
                break
            elif requested is not None:
                index, reason = requested, "requested"
            elif (doubted := np.flatnonzero(available & (doubt >= _LEAST_DOUBT))).size:
                index, reason = self._selector.best(covered, doubt, doubted), "doubted"
            elif unvisited := [index for group, index in typical.items() if group not in visited]:
                index, reason = self._selector.best(covered, weights, unvisited), "typical"
            else:
                index, reason = self._selector.best(covered, weights, np.flatnonzero(available)), "uncertain"
            picks.append((index, reason, self._selector.take(index, covered)))
            available[index] = False
            visited.add(int(group_of[index]))
        return picks

    def _regroup(self, changes: list[GroupChange]) -> list[TextGroup] | None:
        if self._groups_sent and changes == self._changes:
            return None
        self._groups_sent = True
        if not self._groupings:
            return []
        while self._changes != changes[: len(self._changes)]:
            del self._changes[-1], self._groupings[-1]
        for change in changes[len(self._changes) :]:
            self._groupings.append(changed(self._groupings[-1], change, self._texts, self._read_column))
            self._changes.append(change)
        grouping, groups = self._groupings[-1], []
        for group, neighbours in enumerate(grouping.neighbours()):
            members = grouping.members[group].tolist()
            previews = [" ".join(grouping.texts[index][:_PREVIEW_LENGTH].split()) for index in members[:_PREVIEWS]]
            groups.append(TextGroup(grouping.words(group), members, neighbours, previews))
        return groups
