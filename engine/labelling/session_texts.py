"""What a labelling session reads: a dataset's texts, their labels as they stand, and which of them the model gets."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, get_args

from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.labelling.editing import load_all_rows, spell_labels
from topotext.engine.labelling.groups import distinct_texts, encoded_for_groups, sample_size
from topotext.engine.labelling.session_sample import SessionSample
from topotext.engine.presets import as_values, resolve
from topotext.engine.projects.answers import read_answers
from topotext.engine.projects.conflicts import Conflicts, find_conflicts
from topotext.engine.projects.edit_log import SAMPLED
from topotext.engine.projects.edit_requests import for_every_copy
from topotext.engine.projects.edits import LabelEdits, Labels
from topotext.engine.projects.names import parse_names
from topotext.engine.projects.origins import with_labels
from topotext.engine.projects.sample import RandomSample
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.records.label_queue import (
    Estimate,
    Reason,
    Start,
    TextGroup,
)
from topotext.engine.records.scores import FEWEST_FOR_ESTIMATE
from topotext.engine.scoring.metrics import side_by_side, wilson_interval
from topotext.engine.settings import Settings
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.copies import plain_form, text_key
from topotext.engine.wording import counted

ESTIMATE_WINDOW = 30
_MOST_UNLABELLED = 5_000
_MOST_CHARACTERS = 600_000
_MOST_LEARNT = 1_500
_MOST_TAUGHT = 2_500
_MOST_REQUESTED = 500
_MOST_GROUPED = 100_000
_ASKED = SAMPLED, *get_args(Reason)


def outcome(answer: Labels, guess: Labels, labels: Labels) -> tuple[bool | None, bool]:
    return None if answer is None else answer == labels, guess == labels


class SessionTexts:
    """Copies of a text count once. Of a large file, the model reads a random sample, and only that is offered."""

    counts: Counter[str]
    names: dict[str, str]
    """Every label, with its description."""
    conflicts: Conflicts
    _disputed: list[int]
    _edits_version: int
    _learnt: dict[int, tuple[str, ...]]
    _answered: int
    _outcomes: list[tuple[bool | None, bool]]
    """For each text drawn at random, whether the teacher was right, if it answered, and whether the guess was."""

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
        self._read_labels()
        self._requested = self._choose_sample(first[:_MOST_REQUESTED])

    @property
    def has_multi_label_edits(self) -> bool:
        return any(edit.labels is not None and len(edit.labels) != 1 for edit in self.edits.current())

    def start(self) -> Start:
        values: dict[str, Any] = {"language": self.settings.language, "device": "cpu"}
        if self.settings.uses_encoder:
            values["encoder"] = self.settings.encoder
        values |= {"prepare": self.settings.prepare, "text_column": self.dataset.text_column}
        texts = self.texts[:_MOST_GROUPED]
        labels = {index: labels for index, labels in self.labels.items() if index < len(texts)}
        reading = self.settings.read_options().given()
        return Start(values, texts, self._encoded, labels, self.dataset.multi_label, self.dataset.source, reading)

    def sample(self) -> RandomSample:
        return self._draws.sample()

    @property
    def estimate(self) -> Estimate | None:
        latest = self._outcomes[-ESTIMATE_WINDOW:]
        if len(latest) < FEWEST_FOR_ESTIMATE:
            return None
        right, beside = sum(own for _, own in latest), [(said, own) for said, own in latest if said is not None]
        return Estimate(right / len(latest), wilson_interval(right, len(latest)), len(latest), side_by_side(beside))

    @property
    def beyond_sample(self) -> int:
        """How many unlabelled texts the model has not read."""
        return sum(index not in self.labels for index in range(self._encoded, len(self.texts)))

    def row(self, index: int) -> Row:
        """The first that has this text, with its labels as they stand."""
        return replace(
            self.dataset.rows[self._copies[index][0]], labels=self.labels.get(index), answer=self.answers.get(index)
        )

    def rows_to_edit(self, *indices: int) -> list[Row]:
        """Those whose edits reach every copy of these texts."""
        return [
            replace(row, labels=self.labels.get(index))
            for index in indices
            for row in for_every_copy([self.dataset.rows[at] for at in self._copies[index]])
        ]

    def spell(self, typed: Iterable[str]) -> tuple[str, ...]:
        return spell_labels(typed, self.names, self.dataset.multi_label)

    def labels_in(self, group: TextGroup) -> Counter[str]:
        return Counter(label for index in group.members for label in self.labels.get(index, ()))

    def label_counts(self) -> list[tuple[str, int]]:
        """Every label with its number of texts, the commonest first."""
        return sorted(((name, self.counts[name]) for name in self.names), key=lambda each: (-each[1], each[0]))

    def known_name(self, typed: str) -> str | None:
        """The label that differs from this at most in case or spacing."""
        return next((name for name in self.names if label_key(name) == label_key(typed)), None)

    def training_settings(self) -> Settings:
        if len(self.names) < 2:
            cause = f"{self.dataset.name} has {counted(len(self.names), 'label')}, and a classifier needs two or more."
            raise InputError("Too few labels to train", cause, "Name groups, label texts, or type the labels' names.")
        return resolve(as_values(self.settings) | {"edits": True})

    def _read_labels(self) -> None:
        self._edits_version = self.edits.version
        edited = with_labels(self.dataset, self.edits)
        rows, said = edited.rows, read_answers(edited, self.edits)
        self._draws.read(rows)
        upcoming = set(self._draws.unanswered())
        self._text_of = {at: index for index, copies in enumerate(self._copies) for at in copies if at in upcoming}
        self.labels: dict[int, tuple[str, ...]] = {}
        self.answers: dict[int, tuple[str, ...]] = {}
        """A teacher model's. They are not among the `labels`."""
        for index, indices in enumerate(self._copies):
            for position in indices:
                row = rows[position]
                if row.labels is not None:
                    (self.answers if row.origin == "teacher" else self.labels)[index] = row.labels
                if (answer := said[position].labels if position in said else row.answer) is not None:
                    self.answers[index] = answer
        self.counts = Counter(chain.from_iterable(self.labels.values()))
        spelt = {label_key(name): name for name in chain(*self.answers.values(), self.counts)}
        described = parse_names(self._given_names()) | self.edits.names()
        self.names = dict.fromkeys(chain(self.counts, *self.answers.values()), "")
        self.names |= {spelt.get(label_key(name), name): description for name, description in described.items()}

        self.conflicts = find_conflicts(self.dataset, self.edits)
        disputed = {text_key(each.rows[0].text) for each in self.conflicts.conflicts}
        texts = self.texts[: self._encoded] if disputed else []
        self._disputed = [index for index, text in enumerate(texts) if text_key(text) in disputed]

        asked = (edit for edit in self.edits.current() if edit.origin in _ASKED and not edit.imported)
        answers = list({plain_form(edit.text): edit for edit in asked}.values())
        self._answered = len(answers)
        drawn = (edit for edit in answers if edit.origin == SAMPLED and edit.guess is not None)
        of_text = {self.texts[index]: answer for index, answer in self.answers.items()}
        self._outcomes = [outcome(of_text.get(edit.text), edit.guess, edit.labels) for edit in drawn]
        self._learnt = self._labels_to_learn({edit.text for edit in answers[-_MOST_LEARNT:]})
        unlabelled = (index for index in self.answers if index not in self.labels)
        self._taught = [*(index for index in self._learnt if index in self.answers), *islice(unlabelled, _MOST_TAUGHT)]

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
        chosen.update(self._taught)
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
