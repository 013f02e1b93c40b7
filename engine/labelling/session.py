"""Labelling one dataset: its texts and labels as they stand, the text on screen, and the steps to undo.

It needs no model. `state` is what a `LabellingQueue` is asked, and `receive` takes its answer.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice, takewhile, zip_longest
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.labelling.details import read_details
from topotext.engine.labelling.editing import load_all_rows, spell_labels
from topotext.engine.labelling.group_changes import ignoring
from topotext.engine.labelling.groups import distinct_texts, encoded_for_groups, sample_size
from topotext.engine.labelling.session_sample import SessionSample
from topotext.engine.migrations.label_edits import EARLIER_RANDOM
from topotext.engine.presets import as_values, resolve
from topotext.engine.projects.adding import add_files
from topotext.engine.projects.conflicts import SETTLED, Conflict, Conflicts, find_conflicts
from topotext.engine.projects.database import InUse
from topotext.engine.projects.edit_log import SAMPLED
from topotext.engine.projects.edit_requests import for_every_copy
from topotext.engine.projects.edits import LabelEdits, describe_change
from topotext.engine.projects.names import parse_names
from topotext.engine.projects.notes import group_changes, set_group_changes
from topotext.engine.projects.origins import with_labels
from topotext.engine.projects.sample import RandomSample
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.records.label_queue import (
    Candidate,
    Estimate,
    GroupChange,
    LabellingState,
    Reason,
    Start,
    TextGroup,
    Update,
)
from topotext.engine.scoring.metrics import wilson_interval
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.tables import project_table
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.copies import plain_form, text_key
from topotext.engine.wording import counted, quoted

ESTIMATE_WINDOW = 30
_FEWEST_FOR_ESTIMATE = 5
_MOST_UNLABELLED = 5_000
_MOST_CHARACTERS = 600_000
_MOST_LEARNT = 1_500
_MOST_REQUESTED = 500
_MOST_GROUPED = 100_000
_ASKED = SAMPLED, *get_args(Reason)


class _Step(NamedTuple):
    kind: Literal["edit", "skip", "groups"]
    candidate: Candidate | None = None


class LabellingSession:
    """Copies of a text count once. Of a large file, the model reads a random sample, and only that is offered."""

    counts: Counter[str]
    names: dict[str, str]
    """Every label, with its description."""
    conflicts: Conflicts
    _disputed: list[int]
    _edits_version: int
    _learnt: dict[int, tuple[str, ...]]
    _answered: int
    _outcomes: list[bool]

    def __init__(self, settings: Settings, first: Sequence[str] = (), report: Report | None = None) -> None:
        self.settings = settings
        self.dataset = load_all_rows(settings, report)
        self.edits = LabelEdits(self.dataset.source, self.dataset.rows)
        if not self.dataset.multi_label and self.has_multi_label_edits:  # They were saved with the switch on.
            self.settings = replace(settings, multi_label=True)
            self.dataset = load_all_rows(self.settings, report)
        self._copies = distinct_texts(self.dataset.rows)
        self.texts = [self.dataset.rows[indices[0]].text for indices in self._copies]
        if not self.texts:
            raise InputError("No texts", f"Every text of {self.dataset.name} is blank.", "Check the text column.")
        self._encoded = len(self.texts)
        self._draws = SessionSample(self.dataset.rows, self.edits)
        self.only_sample = False
        self._version = 0
        self._read_labels()
        self._requested = self._choose_sample(first[:_MOST_REQUESTED])
        self._group_changes = group_changes(self.edits)
        self._skipped: set[int] = set()
        self._steps: list[_Step] = []
        self._queue: list[Candidate] = []
        self._received = -1
        self._restarted = 0
        """The version before which an update's queue is of no use."""
        self.current: Candidate | None = None
        self.groups: list[TextGroup] = []
        self.details = read_details(settings, self.texts[: self._encoded])
        """The other columns of each text that may be offered."""

    @property
    def has_multi_label_edits(self) -> bool:
        return any(edit.labels is not None and len(edit.labels) != 1 for edit in self.edits.current())

    # The worker

    def start(self) -> Start:
        values: dict[str, Any] = {"language": self.settings.language, "device": "cpu"}
        if self.settings.uses_encoder:
            values["encoder"] = self.settings.encoder
        values |= {"prepare": self.settings.prepare, "text_column": self.dataset.text_column}
        texts = self.texts[:_MOST_GROUPED]
        labels = {index: labels for index, labels in self.labels.items() if index < len(texts)}
        reading = self.settings.read_options().given()
        return Start(values, texts, self._encoded, labels, self.dataset.multi_label, self.dataset.source, reading)

    def state(self) -> LabellingState:
        labelled = (index for index in range(self._encoded) if index in self.labels and index not in self._learnt)
        return LabellingState(
            version=self._version,
            labels=dict(self._learnt),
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
        self._received = update.version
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
            self._outcomes.append(guess == labels)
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

    def sample(self) -> RandomSample:
        return self._draws.sample()

    @property
    def estimate(self) -> Estimate | None:
        latest = self._outcomes[-ESTIMATE_WINDOW:]
        if len(latest) < _FEWEST_FOR_ESTIMATE:
            return None
        return Estimate(sum(latest) / len(latest), wilson_interval(sum(latest), len(latest)), len(latest))

    @property
    def beyond_sample(self) -> int:
        """How many unlabelled texts the model has not read."""
        return sum(index not in self.labels for index in range(self._encoded, len(self.texts)))

    def row(self, index: int) -> Row:
        """The first that has this text, with its labels as they stand."""
        return replace(self.dataset.rows[self._copies[index][0]], labels=self.labels.get(index))

    def rows_to_edit(self, *indices: int) -> list[Row]:
        """Those whose edits reach every copy of these texts."""
        return [
            replace(row, labels=self.labels.get(index))
            for index in indices
            for row in for_every_copy([self.dataset.rows[at] for at in self._copies[index]])
        ]

    def settle(self, conflict: Conflict, typed: Iterable[str]) -> tuple[str, ...]:
        labels = self.spell(typed)
        self.edits.set_many(((row, labels) for row in conflict.rows), SETTLED)
        self.refresh()
        return labels

    def spell(self, typed: Iterable[str]) -> tuple[str, ...]:
        return spell_labels(typed, self.names, self.dataset.multi_label)

    # Groups and labels

    def labels_in(self, group: TextGroup) -> Counter[str]:
        return Counter(label for index in group.members for label in self.labels.get(index, ()))

    def label_counts(self) -> list[tuple[str, int]]:
        """Every label with its number of texts, the commonest first."""
        return sorted(((name, self.counts[name]) for name in self.names), key=lambda each: (-each[1], each[0]))

    def known_name(self, typed: str) -> str | None:
        """The label that differs from this at most in case or spacing."""
        return next((name for name in self.names if label_key(name) == label_key(typed)), None)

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

    def training_settings(self) -> Settings:
        if len(self.names) < 2:
            cause = f"{self.dataset.name} has {counted(len(self.names), 'label')}, and a classifier needs two or more."
            raise InputError("Too few labels to train", cause, "Name groups, label texts, or type the labels' names.")
        return resolve(as_values(self.settings) | {"edits": True})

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

    def _read_labels(self) -> None:
        self._edits_version = self.edits.version
        rows = with_labels(self.dataset, self.edits).rows
        self._draws.read(rows)
        upcoming = set(self._draws.unanswered())
        self._text_of = {at: index for index, copies in enumerate(self._copies) for at in copies if at in upcoming}
        self.labels: dict[int, tuple[str, ...]] = {}
        for index, indices in enumerate(self._copies):
            for position in indices:
                if (labels := rows[position].labels) is not None:
                    self.labels[index] = labels
        self.counts = Counter(chain.from_iterable(self.labels.values()))
        spelt = {label_key(name): name for name in self.counts}
        described = parse_names(self._given_names()) | self.edits.names()
        self.names = dict.fromkeys(self.counts, "")
        self.names |= {spelt.get(label_key(name), name): description for name, description in described.items()}

        self.conflicts = find_conflicts(self.dataset, self.edits)
        disputed = {text_key(each.rows[0].text) for each in self.conflicts.conflicts}
        texts = self.texts[: self._encoded] if disputed else []
        self._disputed = [index for index, text in enumerate(texts) if text_key(text) in disputed]

        asked = (edit for edit in self.edits.current() if edit.origin in _ASKED and not edit.imported)
        answers = list({plain_form(edit.text): edit for edit in asked}.values())
        self._answered = len(answers)
        drawn = (edit for edit in answers if edit.origin in (SAMPLED, EARLIER_RANDOM) and edit.guess is not None)
        self._outcomes = [edit.guess == edit.labels for edit in drawn]
        self._learnt = self._labels_to_learn({edit.text for edit in answers[-_MOST_LEARNT:]})

    def _given_names(self, but: str = "") -> list[str]:
        """The names that came with the settings, as they are called now."""
        names: dict[str, str] = {}
        for given, description in parse_names(self.settings.label).items():
            [name] = self.edits.renamed((given,)) or ()
            names[name] = names.get(name) or description
        return [f"{name}: {text}" if text else name for name, text in names.items() if name != but]

    def _labels_to_learn(self, answered: set[str]) -> dict[int, tuple[str, ...]]:
        """A bounded number: the texts that were answered one by one, and then the labels' other texts in turn."""
        by_label: dict[tuple[str, ...] | None, list[int]] = defaultdict(list)
        for index, labels in self.labels.items():
            if index < self._encoded:
                by_label[None if self.texts[index] in answered else labels].append(index)
        first = by_label.pop(None, [])
        in_turn = (index for turn in zip_longest(*by_label.values()) for index in turn if index is not None)
        return {index: self.labels[index] for index in islice(chain(first, in_turn), _MOST_LEARNT)}

    def _choose_sample(self, first: Sequence[str]) -> list[int]:
        """Move the texts that the model is to read to the front, still in hash order, and find the requested ones."""
        by_key = {text_key(text): text for text in self.texts} if first else {}
        requested = dict.fromkeys(by_key[key] for key in map(text_key, first) if key in by_key)
        unlabelled = [index for index in range(len(self.texts)) if index not in self.labels]
        size = sample_size([self.texts[at] for at in unlabelled[:_MOST_UNLABELLED]], _MOST_UNLABELLED, _MOST_CHARACTERS)
        chosen = {*unlabelled[:size], *self._learnt, *(at for at in unlabelled if self.texts[at] in requested)}
        chosen.update(self._text_of[at] for at in self._draws.unanswered()[: _MOST_UNLABELLED // 20])
        # The groups are made of the first texts, labelled or not. The one after them shows where they end.
        chosen.update(range(min(encoded_for_groups(self.texts) + 1, len(self.texts))))
        self._encoded = len(chosen)
        if len(chosen) < len(self.texts):
            order = sorted(range(len(self.texts)), key=lambda index: index not in chosen)
            self._copies, self.texts = [self._copies[at] for at in order], [self.texts[at] for at in order]
            self._read_labels()
        indices = {text: index for index, text in enumerate(self.texts[: self._encoded])}
        return [indices[text] for text in requested if text in indices]

    def _save_group_changes(self, changes: list[GroupChange]) -> None:
        set_group_changes(self.edits, changes)
        self._group_changes = changes
