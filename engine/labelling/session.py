"""Labelling one dataset: the text on screen, the changes that a person makes, and the steps to undo.

It needs no model. `state` is what a `LabellingQueue` is asked, and `receive` takes its answer.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.labelling.details import read_details
from topotext.engine.labelling.group_changes import ignoring
from topotext.engine.labelling.session_texts import SessionTexts, outcome
from topotext.engine.projects.adding import add_files
from topotext.engine.projects.conflicts import SETTLED, Conflict
from topotext.engine.projects.database import InUse
from topotext.engine.projects.edit_log import SAMPLED
from topotext.engine.projects.edits import describe_change
from topotext.engine.projects.names import parse_names
from topotext.engine.projects.notes import group_changes, set_group_changes
from topotext.engine.records.events import Report
from topotext.engine.records.label_queue import (
    Candidate,
    GroupChange,
    LabellingState,
    TextGroup,
    Update,
)
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.tables import project_table
from topotext.engine.wording import counted, quoted


class _Step(NamedTuple):
    kind: Literal["edit", "skip", "groups"]
    candidate: Candidate | None = None


class LabellingSession(SessionTexts):
    def __init__(self, settings: Settings, first: Sequence[str] = (), report: Report | None = None) -> None:
        super().__init__(settings, first, report)
        self.only_sample = False
        self._version = 0
        self._group_changes = group_changes(self.edits)
        self._skipped: set[int] = set()
        self._steps: list[_Step] = []
        self._queue: list[Candidate] = []
        self._received, self.useless_teacher = -1, False
        self._restarted = 0
        """The version before which an update's queue is of no use."""
        self.current: Candidate | None = None
        self.groups: list[TextGroup] = []
        self.details = read_details(settings, self.texts[: self._encoded])
        """The other columns of each text that may be offered."""

    # The worker

    def state(self) -> LabellingState:
        labelled = (index for index in range(self._encoded) if index in self.labels and index not in self._learnt)
        return LabellingState(
            version=self._version,
            labels=dict(self._learnt),
            answers={index: self.answers[index] for index in self._taught if index < self._encoded},
            names=dict(self.names),
            excluded=[*self._skipped, *self._disputed, *labelled],
            current=self.current.index if self.current else None,
            position=self._answered + len(self._skipped) + bool(self.current),
            sample=self._to_sample(),
            only_sample=self.only_sample,
            requested=self._requested,
            group_changes=list(self._group_changes),
            multi_label=self.dataset.multi_label,
        )

    def receive(self, update: Update, reorder: bool = True) -> None:
        """Without `reorder`, the guesses on screen keep their places, since a key may be on its way to one."""
        self._received, self.useless_teacher = update.version, update.useless_teacher
        if update.groups is not None:
            self.groups = update.groups
        if update.version < self._restarted:
            return
        self._queue = update.queue
        if self.current is None:
            self._advance()
            return
        fresh = dict([update.current] if update.current else []) | {each.index: each.likeliest for each in update.queue}
        if (likeliest := fresh.get(self.current.index)) is not None:
            kept = {} if reorder else {name: 0.0 for name in self.current.likeliest if name in self.names}
            likeliest = dict(islice((kept | likeliest).items(), max(len(kept), len(likeliest))))
            self.current = replace(self.current, likeliest=likeliest)

    @property
    def up_to_date(self) -> bool:
        """Whether the guesses and the queue follow from every answer so far."""
        return self._received == self._version

    # One text at a time

    def answer(self, typed: Iterable[str]) -> tuple[str, ...]:
        """Label the text on screen, and move on once that is on disk."""
        assert self.current
        index, labels = self.current.index, self.spell(typed)
        guess = self.guess(self.current)
        edited_elsewhere = self.edits.version != self._edits_version
        is_drawn, copies = self.current.reason == "random", self._copies[index]
        if is_drawn:
            self._draws.draw_through(copies)
        rows = [self.dataset.rows[at] for at in copies if at not in self._draws.answers]
        # A copy that somebody has labelled keeps its label, where an id tells it apart.
        rows = rows if 0 < len(rows) < len(copies) else self.rows_to_edit(index)
        self.edits.set_many(((row, labels) for row in rows), SAMPLED if is_drawn else self.current.reason, guess=guess)
        self._draws.answers |= {at: labels for at in copies if at not in self._draws.answers}
        self.counts.subtract(self.labels.get(index, ()))
        if not edited_elsewhere:
            self._edits_version = self.edits.version
        self.labels[index] = self._learnt[index] = labels
        self.counts.update(labels)
        self.names = dict.fromkeys(labels, "") | self.names
        self._answered += 1
        if is_drawn and guess is not None:
            self._outcomes.append(outcome(self.answers.get(index), guess, labels))
        self._record(_Step("edit", self.current))
        self._advance()
        return labels

    def skip(self) -> None:
        """It comes back in a later session."""
        assert self.current
        if self.current.reason == "random":
            self._draws.draw_through(self._copies[self.current.index])
        self._skipped.add(self.current.index)
        self._record(_Step("skip", self.current))
        self._advance()

    def guess(self, candidate: Candidate) -> tuple[str, ...] | None:
        if not candidate.likeliest:
            return None
        if self.dataset.multi_label:
            return tuple(sorted(name for name, probability in candidate.likeliest.items() if probability >= 0.5))
        return (max(candidate.likeliest, key=candidate.likeliest.__getitem__),)

    def request(self, indices: Sequence[int]) -> None:
        """Offer these texts next."""
        self._requested = [index for index in indices if index < self._encoded]
        self._restart_queue()

    def offer_only_sample(self, only: bool) -> None:
        if only != self.only_sample:
            self.only_sample = only
            self._restart_queue()

    def settle(self, conflict: Conflict, typed: Iterable[str]) -> tuple[str, ...]:
        labels = self.spell(typed)
        self.edits.set_many(((row, labels) for row in conflict.rows), SETTLED)
        self.refresh()
        return labels

    # Groups and labels

    def change_groups(self, action: Literal["split", "merge", "drop"], *groups: TextGroup) -> None:
        if action == "split" and sum(index < self._encoded for index in groups[0].members) < 2:
            raise InputError("Too few texts to split", "This group has a single text.", "Name it, merge it or drop it.")
        self._add_group_change(GroupChange(action, tuple(self.texts[group.members[0]] for group in groups)))

    @property
    def ignored(self) -> GroupChange:
        return ignoring(self._group_changes)

    def ignore(self, words: Iterable[str], columns: Iterable[str]) -> None:
        """Make the groups afresh, and take no notice of these."""
        self._add_group_change(GroupChange("ignore", words=tuple(words), columns=tuple(columns)))

    def _add_group_change(self, change: GroupChange) -> None:
        self._save_group_changes([*self._group_changes, change])
        self._record(_Step("groups"))
        self._restart_queue()

    def add_names(self, lines: Iterable[str]) -> dict[str, str]:
        """Each line is `NAME` or `NAME: description`. A known name takes the description, and needs one."""
        named = parse_names(line for line in lines if line.strip())
        if not named:
            raise InputError("No names", "No label was named.", "Type one a line, as NAME or NAME: description.")
        for name, description in named.items():
            if (known := self.known_name(name)) and not description:
                cause = f"There is a label {quoted(known)} already."
                raise InputError("Duplicate label", cause, "Leave it out, or add a description after a colon.")
        self.edits.add_names({self.known_name(name) or name: description for name, description in named.items()})
        self.refresh()
        return named

    def remove_name(self, name: str) -> None:
        if count := self.counts[name]:
            cause = f"{quoted(name)} is the label of {counted(count, 'text')}."
            raise InputError("Label in use", cause, "Merge it into another label, or rename it.")
        self.edits.remove_name(name)
        self.settings = replace(self.settings, label=tuple(self._given_names(but=name)))
        self.refresh()

    # Undoing, and edits made elsewhere

    def undo(self) -> str | None:
        """Take back the newest step, and say what it was."""
        self.refresh()
        step = self._steps.pop() if self._steps else _Step("edit")
        self._version += 1
        if step.kind == "groups":
            action = self._group_changes[-1].action
            undone = "the change of what the groups ignore" if action == "ignore" else f"the {action} of a group"
            self._save_group_changes(self._group_changes[:-1])
        elif step.kind == "skip" and step.candidate:
            undone = f"the skip of {quoted(self.texts[step.candidate.index])}"
            self._skipped.discard(step.candidate.index)
        elif change := self.edits.undo():
            undone = describe_change(change)
            self._read_labels()
        else:
            return None
        if step.candidate and self._is_open(step.candidate):
            self._queue = [*filter(None, [self.current]), *self._queue]
            self.current = step.candidate
        else:
            self._restart_queue()
        return undone

    def refresh(self) -> bool:
        """Follow the edits that were not made through `answer`, and say whether there were any."""
        if self.edits.version == self._edits_version:
            return False
        self._read_labels()
        self._record(_Step("edit"))
        self._restart_queue()
        return True

    def _record(self, step: _Step) -> None:
        self._steps.append(step)
        self._version += 1
        # A project remembers the switch once an answer needs it, so that every command reads that answer.
        if self.settings.multi_label and project_table.is_project(self.dataset.source) and self.has_multi_label_edits:
            with suppress(InUse):  # The next step tries again.
                add_files(Path(self.dataset.source), (), ReadOptions(multi_label=True))
                self.settings, self._edits_version = replace(self.settings, multi_label=False), self.edits.version

    def _restart_queue(self) -> None:
        self._version += 1
        self.current, self._queue = None, []
        self._restarted = self._version

    def _advance(self) -> None:
        previous = self.current and self.current.index
        self._queue = [each for each in self._queue if each.index != previous and self._is_open(each)]
        self.current = self._queue.pop(0) if self._queue else None

    def _is_open(self, candidate: Candidate) -> bool:
        if candidate.index in self._skipped:
            return False
        if candidate.reason == "random":
            return any(at not in self._draws.answers for at in self._copies[candidate.index])
        return not self.only_sample and candidate.index not in self.labels

    def _to_sample(self) -> list[int]:
        """Up to the first that the model has not read, since the sample must keep its order."""
        passed = {*self._skipped, *self._disputed}
        texts = dict.fromkeys(self._text_of[at] for at in self._draws.unanswered())
        return [*takewhile(self._encoded.__gt__, (index for index in texts if index not in passed))]

    def _save_group_changes(self, changes: list[GroupChange]) -> None:
        set_group_changes(self.edits, changes)
        self._group_changes = changes
