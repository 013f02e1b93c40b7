"""Random adds, labels, renames, imports, undos and removals, beside a model that knows which ticket each row is."""

import random
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count

import pytest

from tests.engine.projects.test_adding import WORDS, moment
from topotext.engine.projects.additions import undo_add

HEADER = "id,created,text,status,label"
DISPUTED = object()


@dataclass
class Ticket:
    id: int
    created: str
    text: str
    status: str = "open"
    label: str = ""


@dataclass
class Model:
    rows: dict[str, Ticket] = field(default_factory=dict)
    """By the time of creation, which no two tickets share, in the project's order."""
    steps: list[tuple[dict, dict]] = field(default_factory=list)
    """Each step's renames, and then its labels by row."""
    before_adds: list[dict[str, Ticket]] = field(default_factory=list)
    removed: set[str] = field(default_factory=set)

    def labels(self):
        labels = {created: ticket.label or None for created, ticket in self.rows.items()}
        for renames, given in self.steps:
            labels = {created: given.get(created, renames.get(label, label)) for created, label in labels.items()}
        return labels

    def is_edited(self, created):
        return any(created in given for _, given in self.steps)


class History:
    """Two help desks both number their tickets from 1, and many customers write the same few words."""

    def __init__(self, project, seed):
        self.project, self.model, self.random = project, Model(), random.Random(seed)
        self.desks, self.numbers, self.exports = ([], []), count(), []

    def new_label(self):
        return f"label {next(self.numbers)}"

    def add(self):
        tickets = self.random.choice(self.desks)
        for ticket in tickets:
            if self.random.random() < 0.3:
                ticket.status = f"stage {next(self.numbers)}"
            if self.random.random() < 0.15:
                ticket.label = self.new_label()
        for _ in range(self.random.randint(1, 3) if tickets else 5):
            words = " ".join(f"{word}{next(self.numbers)}" for word in self.random.sample(WORDS, 4))
            text = self.random.choice([words, "thanks", "no"]) if len(tickets) > 3 else words
            tickets.append(Ticket(len(tickets) + 1, moment(sum(map(len, self.desks))), text))
        self.exports.append(deepcopy(tickets))
        self._add(self.exports[-1], is_newest=True)

    def add_an_earlier_export(self):
        if exports := [*filter(None, self.exports)]:
            self._add(self.random.choice(exports), is_newest=False)
            self.exports.append([])

    def _add(self, tickets, is_newest):
        model, form = self.model, self.random.choice(["{}", "{}.0"])
        self.project.add(HEADER, [(form.format(t.id), t.created, t.text, t.status, t.label) for t in tickets])
        model.before_adds.append(deepcopy(model.rows))
        model.rows |= {t.created: deepcopy(t) for t in tickets if is_newest and t.created not in model.removed}

    def undo_add(self):
        if len((model := self.model).before_adds) > 1:
            undo_add(self.project.path)
            self.exports.pop()
            before = model.before_adds.pop()
            model.rows = {c: before.get(c, t) for c, t in model.rows.items() if c in before or model.is_edited(c)}
            for rows in model.before_adds:  # A row that stays belongs to no add any more.
                rows |= {c: t for c, t in model.rows.items() if c not in before}

    def label(self, project=None):
        index = self.random.randrange(len(self.model.rows))
        label = self.random.choice([self.new_label(), "common", None])
        (project or self.project).label(index, label)
        if not project:
            self.model.steps.append(({}, {[*self.model.rows][index]: label}))
        return [*self.model.rows][index], label

    def rename(self, project=None):
        in_use = sorted({label for label in self.model.labels().values() if isinstance(label, str)} - {"common"})
        renames = {self.random.choice(in_use): self.new_label()} if in_use else {}
        for old, new in renames.items():
            (project or self.project).edits.rename(old, new)
            self.model.steps += [] if project else [(renames, {})]
        return renames

    def undo(self):
        assert bool(self.project.edits.undo()) == bool(self.model.steps)
        del self.model.steps[-1:]

    def import_a_copy(self):
        copy = self.project.copy(f"copy {next(self.numbers)}")
        renames, theirs = self.rename(copy), dict(self.label(copy) for _ in range(4))
        mine, now, given = dict([self.label()]), self.model.labels(), {}
        for created, label in theirs.items():
            if created in mine and label is not None:
                given[created] = label if mine[created] in (None, label) else DISPUTED
            elif created not in mine and (label, now[created]) != (None, None):
                given[created] = label
        self.project.merge(copy)
        self.model.steps += [(renames, given)] * bool(renames or given)

    def remove(self):
        if len((model := self.model).rows) > 4:
            self.project.remove(index := self.random.randrange(len(model.rows)))
            gone = model.rows.pop([*model.rows][index])
            model.removed.add(gone.created)
            steps = [
                (renames, {c: its for c, its in given.items() if c != gone.created}) for renames, given in model.steps
            ]
            model.steps = [step for step in steps if any(step)]
            assert gone.created.encode() not in self.project.path.read_bytes()

    def check(self):
        project, labels = self.project, self.model.labels()
        rows = zip(project.rows(), project.column("created"), project.column("status"), strict=True)
        assert [(float(row.id), created, row.text, status, row.labels) for row, created, status in rows] == [
            (t.id, t.created, t.text, t.status, (labels[c],) if isinstance(labels[c], str) else None)
            for c, t in self.model.rows.items()
        ]


@pytest.mark.parametrize("seed", range(8))
def test_no_row_or_label_is_lost_and_none_lands_on_another_text(desk, seed):
    history = History(desk, seed)
    history.add()
    actions = [history.add, history.label] * 2 + [history.add_an_earlier_export, history.undo_add, history.rename]
    actions += [history.undo, history.import_a_copy, history.remove]
    for action in history.random.choices(actions, k=30):
        action()
        history.check()
